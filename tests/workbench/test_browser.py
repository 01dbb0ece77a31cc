"""The workbench in a real browser."""

import json
import re
import sqlite3
from contextlib import closing
from urllib.parse import urlencode

from playwright.sync_api import expect

import kb
from kb.workbench.app import VIEWS
from tests.generated import ROOT

TRAP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def test_from_a_spreadsheet_to_an_explained_answer(visit, folder, data):
    page = visit("clinic.kb")
    page.goto("/")
    page.locator("input[type=file]").set_input_files(data / "flu.csv")
    expect(page.get_by_label("The outcome to decide")).to_have_value("flu")
    page.get_by_label("Kind of headache").select_option("number")
    expect(page.get_by_role("alert")).to_contain_text("expected a number")
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.locator(".notice")).to_contain_text("Chose cover")
    page.get_by_role("link", name="Explore the data").click()
    page.get_by_label("Rows of an approximation").select_option(label="surely yes")
    expect(page.locator(".columns tbody th")).to_have_text(["1", "3", "4"])
    page.locator("input[type=file]").first.set_input_files(data / "flu.csv")
    expect(page.locator("details.card").first).to_contain_text(re.compile("accuracy", re.I))
    page.get_by_role("link", name="Decide answer").click()
    page.get_by_label("temperature").select_option(label="very high")
    expect(page.locator(".answer h2")).to_have_text("flu = yes")
    expect(page.locator(".diagram")).to_contain_text("very high")
    page.locator("summary", has_text='temperature = "very high"').click()
    expect(page.locator(".evidence tbody th")).to_have_text(["3", "4"])
    page.get_by_label("Why not").select_option("no")
    page.get_by_role("button", name="Try it").first.click()
    expect(page.locator(".answer h2")).to_have_text("flu = no")
    page.reload()
    expect(page.locator(".answer h2")).to_have_text("flu = no")
    page.get_by_role("link", name="Check").click()
    page.get_by_role("link", name="Open in Decide").first.click()
    expect(page.locator(".answer .badge")).to_have_text(re.compile("No rule fits|Conflict"))


def test_an_edit_shows_its_mistake_and_then_its_effect(visit, loan):
    page = visit(loan.path)
    page.goto("/rules")
    page.get_by_role("link", name="Edit loan.rules").click()
    editor, save = page.get_by_label("Rules", exact=True), page.get_by_role("button", name="Save")
    text = editor.input_value()
    editor.fill(text + "if age then")
    expect(page.get_by_role("alert")).to_contain_text(
        f"line {len(text.splitlines()) + 1}, column 8"
    )
    expect(save).to_be_disabled()
    editor.fill(text.replace("50000", "40000"))
    expect(page.locator(".cases")).to_contain_text(re.compile(r"approve\s+→\s+refer"))
    expect(page.locator(".added")).to_contain_text("amount > 40000")
    assert len(loan.log()) == 2
    page.get_by_label("Why this change?").fill("a lower limit")
    save.click()
    expect(page.locator("#base-state")).to_have_text("version 3")
    assert loan.log()[-1].message == "a lower limit"
    page.get_by_role("link", name="History").click()
    expect(page.locator(".removed")).to_contain_text("amount > 50000")


def test_signing_in_and_the_guided_mode_work_by_keyboard(visit, folder):
    text = "attribute age: integer\nif age >= 18 then adult = yes\notherwise adult = no"
    kb.KnowledgeBase("age.kb").add("age.rules", text=text)
    page = visit("age.kb", token="s3cret")
    page.goto("/decide?mode=guided")
    page.get_by_label("Token").fill("s3cret")
    page.keyboard.press("Enter")
    expect(page.get_by_label("age", exact=True)).to_be_visible()
    page.get_by_label("age", exact=True).press_sequentially("x\n")
    expect(page.get_by_role("alert")).to_contain_text("expected a number")
    page.keyboard.press("Backspace")
    page.keyboard.type("20\n")
    expect(page.locator(".answer h2")).to_have_text("adult = yes")


def test_markup_stays_text_in_every_view_of_a_narrow_window(visit, write):
    name, goal = f"a{TRAP}", f"d{TRAP}"
    file = write("trap.csv", f"{name},b,{goal}\n{TRAP},x,{TRAP}\ny,y,no\n{TRAP},y,no\nz,x,no\n")
    base = kb.KnowledgeBase("trap.kb")
    base.learn(kb.read_table(file), message=TRAP, author=TRAP)
    trap, case = json.dumps(TRAP), {name: TRAP, "b": "x"}
    base.add(
        "t.rules", text=f"{trap}: if {json.dumps(goal)} = {trap} then e = {trap} because {trap}"
    )
    base.tag(TRAP)
    base.classify(case, record=True)
    page = visit(base.path)
    page.set_viewport_size({"width": 375, "height": 700})
    others = ["decide?mode=guided", "history?tab=decisions", f"graph?{urlencode({'impact': name})}"]
    for view in [*VIEWS, *others, f"decide?{urlencode({'case': json.dumps(case)})}"]:
        page.goto(f"/{view}")
        if view == "learn":
            page.locator("input[type=file]").set_input_files(file)
        expect(page.locator("main")).to_contain_text(TRAP)
        expect(page.locator(".waiting:visible, [aria-busy=true]")).to_have_count(0)
        assert page.locator("main :is(script, img, .problem)").count() == 0, view
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view


def test_a_second_table_is_added_or_replaces_by_choice_and_its_job_is_followed(visit, folder):
    base = kb.KnowledgeBase("clinic.kb")
    base.learn(kb.read_table(ROOT / "examples/flu.csv"))
    base.add("tea.rules", text="\n".join(f"if n = {n} then tea = yes" for n in range(20)))
    page = visit(base.path)
    page.goto("/learn")
    page.locator("input[type=file]").set_input_files(ROOT / "examples/flu-later.csv")
    expect(page.get_by_text("flu.csv goes, with its 6 rows")).to_be_visible()
    page.get_by_role("link", name="Graph").click()
    page.get_by_role("link", name="Learn rules from").click()
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose whether")
    page.get_by_label("Add these rows").check()
    page.route("**/api/jobs/*", lambda route: route.abort())
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.get_by_text("Waiting for the server")).to_be_visible()
    page.get_by_role("link", name="Check").click()
    page.unroute("**/api/jobs/*")
    page.get_by_text("Learning is done").click()
    page.get_by_role("link", name="Decide a case").click()
    expect(page.locator(".answer h2")).to_contain_text("flu = ")
    assert len(base.table()) == 8


def test_guided_takes_one_reply_at_a_time_and_keeps_the_case_in_its_link(visit, folder):
    text = "if a = yes and b = yes and c = yes then d = p\notherwise d = q"
    kb.KnowledgeBase("b.kb").add("t.rules", text=text)
    page = visit("b.kb")
    page.goto("/decide?mode=guided")
    page.get_by_role("button", name="yes").dblclick(delay=150)
    expect(page.locator(".question h2")).to_have_text("What is b?")
    page.get_by_role("button", name="yes").press("Enter")
    expect(page.locator(".question h2")).to_have_text("What is c?")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator(".question h2")).to_have_text("What is c?")
    page.go_back()
    expect(page.locator(".question h2")).to_have_text("What is b?")
    page.get_by_role("link", name="Form", exact=True).click()
    expect(page.locator(".inputs option:checked").first).to_have_text("yes")
    page.locator(".inputs select").last.select_option(label="(something else)")
    expect(page.locator(".answer h2")).to_have_text("d = q")


def test_a_stale_link_says_so_and_a_trial_on_a_record_is_not_recorded(visit, folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("t.rules", text="if a > 1 and b > 1 then d = p")
    page = visit("b.kb", timezone="Pacific/Kiritimati")
    page.goto("/decide")
    for name in "ab":
        page.get_by_label(name, exact=True).fill("2")
    page.get_by_label("Key of the case").fill("K-7")
    page.get_by_role("button", name="Record this decision").click()
    expect(page.get_by_role("link", name="Kept as record 1")).to_be_visible()
    base.add("t.rules", text="if a > 1 then e = q")
    page.reload()
    expect(page.locator(".answer h2")).to_have_text("e = q")
    expect(page.locator(".past")).to_contain_text("Not used for e: b.")
    page.get_by_role("link", name="Use version 1").click()
    expect(page.locator(".answer h2")).to_have_text("d = p")
    today = page.evaluate("new Date().toLocaleDateString('sv')")
    page.goto(f"/history?tab=decisions&id=K-7&since={today}&until={today}")
    page.get_by_role("link", name="Explain").click()
    expect(page.locator(".answer h2")).to_have_text("d = p")
    expect(page.get_by_role("button", name="Record this decision")).to_have_count(0)


def test_the_editor_marks_a_slip_and_merges_what_another_saved(visit, loan):
    page = visit(loan.path)
    page.goto("/rules?file=loan.rules")
    editor = page.get_by_label("Rules", exact=True)
    text = editor.input_value()
    editor.fill(text + "if amont > 1 then loan = refer")
    expect(page.get_by_role("alert")).to_contain_text("did you mean amount?")
    editor.fill(text.replace("age < 18", "age < 21"))
    loan.add("loan.rules", text=text.replace("guarantor: yes, no", "guarantor: yes, no, maybe"))
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Merge").click()
    expect(editor).to_have_value(re.compile("maybe.*age < 21", re.S))
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#base-state")).to_have_text("version 4")
    page.goto("/history?before=2&after=3")
    expect(page.locator(".cases .badge.bad").first).to_have_text("Invalid")


def test_history_warns_of_a_base_that_was_altered(visit, loan):
    with closing(sqlite3.connect(loan.path)) as connection:
        connection.execute("CREATE TRIGGER t BEFORE INSERT ON records BEGIN SELECT 1; END")
    page = visit(loan.path)
    page.goto("/history")
    expect(page.get_by_role("alert").first).to_contain_text("altered or damaged")


def test_formulas_are_explained_and_a_file_is_answered(visit):
    folder = ROOT / "examples/parcel"
    case = {"weight": 3, "length": 20, "width": 20, "depth": 20, "zone": "europe"}
    page = visit(folder)
    page.goto(f"/decide?{urlencode({'case': json.dumps(case | {'parcels_a_month': 20})})}")
    page.get_by_role("combobox", name="express").select_option(label="false")
    expect(page.locator(".answer h2")).to_have_text("price = 14.35")
    expect(page.locator(".working").first).to_contain_text("round(15.1 * (1 - 0.05) + 0, 2)")
    page.get_by_label("Why not").fill("< 10")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Try it").first.click()
    expect(page.locator(".answer h2")).to_have_text(re.compile(r"price = \d\."))
    page.get_by_role("link", name="A file of cases").click()
    page.locator("input[type=file]").set_input_files(folder / "tests.csv")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the answers").click()
    assert ",decided,5.25," in download.value.path().read_text("utf-8")


def test_a_learned_rule_is_overridden_and_a_file_removed(visit, loan):
    page = visit(loan.path)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/rules?search=r2")
    page.locator("summary.line").first.click()
    page.get_by_role("link", name="Override it").click()
    editor = page.get_by_label("Rules", exact=True)
    editor.fill(editor.input_value().replace(" then ", " and region = north then "))
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#base-state")).to_have_text("version 3")
    assert "region = north" in next(each.text for each in loan.rules() if each.id == "r2")
    page.get_by_text("Remove a file or").click()
    page.get_by_role("button", name="Remove my.rules").click()
    expect(page.locator("#base-state")).to_have_text("version 4")


def test_history_finds_a_record_by_key_and_by_the_day_that_it_shows(visit, loan):
    loan.tag("first", 1)
    loan.record_answers([loan.classify({"age": 17}), loan.classify({"age": 16})], ["ann", "bo"])
    # At any hour, one of these zones is on another day than UTC.
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        page = visit(loan.path, timezone=zone)
        page.goto("/history?tab=decisions&id=ann")
        expect(page.locator("tbody tr")).to_have_count(1)
        shown = page.locator("tbody td").nth(2).inner_text()
        day = page.evaluate("(text) => new Date(text).toLocaleDateString('sv')", shown)
        page.goto(f"/history?tab=decisions&id=ann&since={day}&until={day}")
        expect(page.locator("tbody tr")).to_contain_text(["ann"])
    page.goto("/history?before=2&after=first")
    expect(page.get_by_label("To version")).to_have_value("1")


def test_a_gap_in_a_step_and_a_new_value_are_shown(visit, loan):
    text = loan.system().sources["loan.rules"].text
    text = text.replace("yes, no", "yes, no, maybe").replace("<= 0.35", "<= 0.3")
    loan.add("loan.rules", text=text)
    page = visit(loan.path)
    page.goto("/history")
    expect(page.locator("main")).to_contain_text("attribute guarantor")
    page.goto("/check")
    expect(page.locator(".card", has_text="Cases that no rule answers")).to_contain_text("burden")


def test_learning_the_other_way_round_is_stopped_before_the_job(visit, folder, data):
    kb.KnowledgeBase("a.kb").learn(kb.read_table(data / "flu.csv", decision="temperature"))
    page = visit("a.kb")
    page.goto("/learn")
    page.locator("input[type=file]").set_input_files(data / "flu.csv")
    page.get_by_role("button", name="Remove the decision temperature").click()
    expect(page.locator(".problem")).to_have_count(0)
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.get_by_role("link", name="Decide a case")).to_be_visible()
