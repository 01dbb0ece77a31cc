"""The grid, uploads of rules and the editor's help: through the API, and in a browser."""

import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import kb
from tests.workbench.conftest import LOAN

CELLS = ("tests", "also", "then", "score", "priority", "because")
ADULT = {"age": 40, "amount": 5000, "credit": "good", "debt_ratio": 0.1, "guarantor": "no"}


def rules_of(api, goal):
    rules = {}
    for row in api.get("/api/grid", params={"goal": goal}).json()["rows"]:
        rules.setdefault(row["id"], []).append({key: row[key] for key in CELLS})
    return rules


def edit(api, goal, name, rules):
    return api.post("/api/grid", json={"goal": goal, "name": name, "rules": rules})


@pytest.mark.parametrize("goal", ["loan", "grade", "burden", "credit"])
def test_writing_every_row_back_changes_no_answer(api, goal):
    file = edit(api, goal, "loan.rules", rules_of(api, goal)).json()
    assert api.post("/api/preview", json=file).json()["equivalent"] is True


def test_an_edit_leaves_the_rest_of_its_file_as_written(connect, folder):
    text = """# Top
if a > 1  # why
  then x = "# one" and y = p  # after
attribute b: u, v
two: if a <= 1 and (a * a > 0 or b = u) then x = two
"""
    kb.KnowledgeBase("a.kb").add("a.rules", text=text)
    api = connect("a.kb")
    rules = rules_of(api, "x")
    rules["w1"][0]["tests"] = {"a": "[2..5)", "b": "not(u)"}
    changed = edit(api, "x", "a.rules", {"w1": rules["w1"], "two": []}).json()["text"]
    assert changed.splitlines() == [
        "# Top",
        "# why",
        'w1: if a >= 2 and a < 5 and b != "u" then x = "# one" and y = p  # after',
        "attribute b: u, v",
    ]
    assert "also decides" in edit(api, "x", "a.rules", {"w1": []}).json()["error"]
    file = edit(api, "x", "a.rules", rules_of(api, "x")).json()
    assert api.post("/api/preview", json=file).json()["equivalent"] is True


def test_a_cell_shows_its_gap_and_changed_cases_before_it_is_saved(visit, loan):
    page = visit(loan.path)
    page.goto("/grid?goal=burden")
    page.get_by_label("debt_ratio", exact=True).fill("0.32")
    expect(page.locator("tr.fires th")).to_have_text(["light fires"])
    cell = page.get_by_label("debt_ratio of light")
    cell.fill("<")
    expect(page.get_by_role("alert")).to_contain_text("rule light, under debt_ratio")
    cell.fill("<= 0.3")
    expect(page.locator(".flaws .badge")).to_have_text(["Gap"])
    expect(page.get_by_text("Some cases get another answer")).to_be_visible()
    page.get_by_label("debt_ratio of heavy").fill("> 0.2")
    expect(page.locator(".flaws .badge")).to_have_text(["Overlap"])
    page.get_by_label("debt_ratio of heavy").fill("> 0.3")
    expect(page.locator(".flaws")).to_contain_text("No gaps")
    expect(page.locator("tr.fires th")).to_have_text(["heavy fires"])
    assert len(loan.log()) == 2
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("#base-state")).to_have_text("version 3")
    written = (LOAN / "loan.rules").read_text()
    expected = re.sub(r"0.35 then burden = (\w+)", r'0.3 then burden = "\1"', written)
    assert loan.system().sources["loan.rules"].text == expected


def test_the_grid_keeps_what_another_saved_meanwhile(visit, loan):
    page = visit(loan.path)
    page.goto("/decide?goal=loan&case=" + quote(json.dumps(ADULT | {"age": 17})))
    page.get_by_role("button", name="See it in the grid").click()
    expect(page.locator(".state .badge")).to_have_text(["fires", "overruled"])
    page.get_by_label("age of minor").fill("< 21")
    loan.add("loan.rules", text=(LOAN / "loan.rules").read_text().replace("50000", "60000"))
    page.get_by_role("button", name="Save as").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone has saved")
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("#base-state")).to_have_text("version 4")
    expect(page.get_by_label("amount of large")).to_have_value("> 60000")
    expect(page.get_by_label("age of minor")).to_have_value("< 21")


@pytest.mark.parametrize("name", ["fares.csv", "fares.xlsx"])
def test_a_decision_table_is_edited_after_a_rule_was_removed(connect, write, name):
    base = kb.KnowledgeBase("a.kb")
    base.add(write("fares.csv", "id,age,then fare\na,< 3,free\nb,[3..18),half\nc,>= 18,full\n"))
    if name == "fares.xlsx":
        base.export(name)
        base = kb.KnowledgeBase("b.kb")
        base.add(name)
    api = connect(base.path)
    for fare in ("low", "lower"):
        rows = [rules_of(api, "fare")["b"][0] | {"then": fare}]
        assert api.post("/api/add", json=edit(api, "fare", name, {"b": rows}).json()).is_success
        assert base.classify({"age": 9}).decisions == (fare,)
        base.remove("a" if fare == "low" else "c")


def test_rows_and_columns_are_added_and_removed_by_keyboard(visit, loan):
    page = visit(loan.path)
    page.goto("/grid?goal=loan")
    page.get_by_label("Remove this row of minor").press("Enter")
    page.get_by_label("Add a column").select_option("credit")
    page.get_by_role("button", name="Add a rule").press("Enter")
    page.keyboard.type("< 21")
    page.get_by_label("credit of loan_7").fill("good, fair")
    page.get_by_label("Then loan of loan_7").fill("refer")
    page.get_by_label("Priority of loan_7").fill("5")
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("#base-state")).to_have_text("version 3")
    assert loan.classify(ADULT | {"age": 17}).decisions == ("refer",)
    assert loan.classify(ADULT).decisions == ("approve",)


def test_a_scorecard_is_learned_with_a_direction_and_shown_as_a_card(visit, write):
    rows = [f"{n % 50},{'ab'[n % 2]},{'yes' if n % 50 + n % 7 > 30 else 'no'}" for n in range(300)]
    table = write("risk.csv", "\n".join(["age,kind,ill", *rows]))
    page = visit("risk.kb")
    page.goto("/learn")
    page.locator("input[type=file]").set_input_files(table)
    page.get_by_text("Directions that").click()
    with page.expect_response("**/api/read"):
        page.get_by_label("More age").select_option("increasing")
    page.get_by_role("radio", name="scorecard").check()
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.locator(".plots")).to_contain_text("Points by attribute", timeout=120_000)
    assert kb.KnowledgeBase("risk.kb").table().directions == {"age": 1}
    page.get_by_role("link", name="Grid a rule").click()
    expect(page.locator("table.points")).to_contain_text("Points for yes")
    page.get_by_label("age").fill("49")
    expect(page.get_by_role("status").last).to_contain_text(re.compile(r"ill = yes.*\d for yes"))
    expect(page.locator("tr.fires").last).to_contain_text(">")


def test_new_cases_are_plotted_and_their_drift_is_told(visit, loan, write):
    head, *rows = (LOAN / "history.csv").read_text().splitlines()
    page = visit(loan.path)
    page.goto("/data")
    page.get_by_text("Measure the rules").click()
    page.locator("input[type=file]").first.set_input_files(LOAN / "history.csv")
    expect(page.locator("details .plots")).to_contain_text("Calibration")
    page.get_by_text("See whether new cases").click()
    page.locator("input[type=file]").last.set_input_files(LOAN / "history.csv")
    expect(page.locator("details .notice")).to_contain_text("No drift")
    alike = write("alike.csv", "\n".join([head, *[rows[0]] * 200]))
    page.locator("input[type=file]").last.set_input_files(alike)
    expect(page.locator("details .notice")).to_contain_text("Drift in")


def test_the_editor_completes_and_underlines_and_tries_assertions(visit, loan):
    page = visit(loan.path)
    page.goto("/rules?file=")
    text = page.get_by_role("textbox", name="Rules")
    text.press_sequentially("if guar")
    text.press("Tab")
    text.press_sequentially(" = ")
    expect(page.get_by_role("option")).to_have_text(["yes", "no"])
    text.press("ArrowDown")
    text.press("Enter")
    text.press_sequentially(" and wealth > 5 then loan = maybe")
    expect(text).to_have_value("if guarantor = no and wealth > 5 then loan = maybe")
    expect(page.locator(".backdrop mark")).to_have_text(["wealth", "maybe"])
    text.fill("assert never: loan != approve")
    expect(page.locator(".flaws")).to_contain_text("Assertion broken")
    text.fill("assert adults: if age < 18 then loan = decline")
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("ul.rules").first).to_contain_text("assert adults")


@pytest.mark.parametrize("suffix", ["xlsx", "dmn"])
def test_rules_are_uploaded(visit, folder, suffix):
    source = kb.KnowledgeBase("source.kb")
    source.add("fare.rules", text="if age < 18 then fare = half\nif age >= 18 then fare = full")
    source.export(f"fares.{suffix}")
    page = visit("new.kb")
    page.goto("/rules?file=")
    page.locator("input[type=file]").set_input_files(f"fares.{suffix}")
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("ul.rules").first).to_contain_text("half")
    page.get_by_role("link", name="Grid a rule").click()
    expect(page.locator(".sheet tbody tr")).to_have_count(2)
    assert kb.KnowledgeBase("new.kb").classify({"age": 9}).decisions == ("half",)
