"""Tables in the browser: learning from them, and reading what was learned."""

import json
import random
import re
from urllib.parse import urlencode

from playwright.sync_api import expect

import kb
from kb.runtime.options import option_text

LOADS = ("/api/read", "/api/graph", "/api/diff")


def loans(write):
    """Write a noisy table in which few loans are bad."""
    chance = random.Random(1)
    lines = ["debt,job,home,risk"]
    for _ in range(200):
        debt, job, home = (chance.choice(each) for each in (["low", "high"], "abc", "xyz"))
        bad = chance.random() < 0.05 + 0.45 * (debt == "high") + 0.2 * (job == "a")
        lines.append(f"{debt},{job},{home},{'bad' if bad else 'good'}")
    return write("loans.csv", "\n".join(lines))


def test_a_search_for_a_condition_finds_only_the_rules_that_have_it(visit, write):
    rows = ["<0,big,a", "0<=X<200,<0,b", ">=200,big,c", "0<=X<200,big,d", "<0,<0,e"]
    base = kb.KnowledgeBase("a.kb")
    file = write("a.csv", "\n".join(["checking_status,savings,class", *rows]))
    base.learn(kb.read_table(file), method="minimal")
    condition = 'checking_status = "<0"'
    having = [rule.id for rule in base.rules() if condition in rule.text]
    near = [rule for rule in base.rules() if "checking_status" in rule.text and "<0" in rule.text]
    assert 0 < len(having) < len(near)
    page = visit(base.path)
    page.goto("/rules?order=order")
    page.get_by_label("Search").fill(condition)
    expect(page.locator(".rules .id")).to_have_text(having)


def test_figures_and_captions_hold_where_a_missing_cell_matches_anything(visit, write):
    rows = ["y,y,left", "y,n,left", "n,y,right", "n,n,right", "n,?,left", "m,y,left", "m,n,left"]
    base = kb.KnowledgeBase("a.kb")
    file = write("votes.csv", "\n".join(["tax,aid,party", *rows]))
    base.learn(kb.read_table(file, missing="any"))
    page = visit(base.path)
    page.goto("/data")
    matter = page.locator(".card", has_text="Which columns matter?")
    expect(matter.locator(".label")).to_have_text(["tax", "aid"])
    # Of the party's 0.863 bits, tax leaves 3/7 of 0.918.
    expect(matter.locator(".value")).to_have_text(["54%", "0%"])
    clashing = page.locator(".card", has_text="Rows that are contradicted")
    expect(clashing).to_contain_text("A missing cell matches anything")
    expect(clashing.locator("tbody th")).to_have_count(3)
    assert sorted(clashing.locator("tbody th").all_inner_texts()) == ["3", "4", "5"]


def test_a_record_of_a_removed_decision_is_explained_as_it_was(visit, folder):
    base = kb.KnowledgeBase("a.kb")
    base.add("old.rules", text="if a > 1 then old = p")
    base.classify({"a": 2}, record=True)
    base.add("new.rules", text="if a > 1 then new = q")
    base.remove("old.rules")
    page = visit(base.path)
    page.goto("/history?tab=decisions")
    expect(page.locator("tbody tr")).to_contain_text(["old: p"])
    page.get_by_role("link", name="Explain").click()
    expect(page.locator(".answer h2")).to_have_text("old = p")
    expect(page.locator(".past")).to_contain_text("as they were in version 1")


def test_a_changed_case_opens_on_both_sides_of_a_comparison(visit, folder):
    base = kb.KnowledgeBase("a.kb")
    for value in "pqr":
        base.add("a.rules", text=f"if a > 1 then d = {value}")
    page = visit(base.path)
    for side, value in enumerate("pq"):
        page.goto("/history?before=1&after=2")
        page.locator(".cases a[href^='/decide']").nth(side).click()
        expect(page.locator(".answer h2")).to_have_text(f"d = {value}")


def test_arrow_keys_walk_a_list_without_reordering_it_or_losing_the_focus(visit, loan, write):
    loan.add("more.rules", text="if age > 1 then more = yes")
    page = visit(loan.path)
    lists = [
        ("/learn", "The outcome to decide", "ArrowUp"),
        ("/graph", "Decision", "ArrowDown"),
        ("/history", "To version", "ArrowDown"),
    ]
    for address, label, key in lists:
        page.goto(address)
        if address == "/learn":
            page.locator("input[type=file]").set_input_files(loans(write))
        chooser = page.get_by_role("combobox", name=label)
        expect(chooser).to_be_visible()
        options = chooser.locator("option").all_inner_texts()
        start = chooser.evaluate("(list) => list.selectedIndex")
        chooser.focus()
        for step in (1, 2):
            with page.expect_response(lambda reply: reply.url.split("?")[0].endswith(LOADS)):
                page.keyboard.press(key)
            expect(page.locator(".waiting, [aria-busy=true]")).to_have_count(0)
            expect(chooser).to_be_focused()
            expect(chooser.locator("option")).to_have_text(options)
            at = start + (step if key == "ArrowDown" else -step)
            expect(chooser.locator("option:checked")).to_have_text(options[at])


def test_a_wide_table_stays_where_it_was_scrolled_to(visit, write):
    rows = [[f"c{n}" for n in range(30)], *([str(n % 2)] * 30 for n in range(6))]
    page = visit("a.kb")
    page.goto("/learn")
    file = write("wide.csv", "\n".join(map(",".join, rows)))
    page.locator("input[type=file]").set_input_files(file)
    kind = page.get_by_label("Kind of c25")
    kind.focus()
    before = page.locator(".scroll").evaluate("(frame) => frame.scrollLeft")
    assert before > 1000
    with page.expect_response("**/api/read"):
        kind.select_option("symbol")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    expect(kind).to_have_value("symbol")
    expect(kind).to_be_in_viewport()
    expect(kind).to_be_focused()


def test_size_and_costs_are_chosen_and_the_answer_has_probabilities_and_reasons(visit, write):
    file = loans(write)
    page = visit("a.kb")
    page.goto("/learn")
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("radio", name=re.compile("^weighted")).check()
    page.get_by_text("Size, costs").click()
    page.get_by_label("Size, in rules").fill("3")
    page.get_by_label("Weight of an outcome").fill("bad=5")
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.get_by_role("link", name="Decide a case")).to_be_visible()

    def learned(name, **options):
        base = kb.KnowledgeBase(name)
        base.learn(kb.read_table(file), method="weighted", **options)
        return [rule.text for rule in base.rules()]

    base = kb.KnowledgeBase("a.kb")
    rules = [rule.text for rule in base.rules()]
    assert rules == learned("both.kb", max_rules=3, class_weight={"bad": 5})
    assert rules != learned("size.kb", max_rules=3)
    assert rules != learned("costs.kb", class_weight={"bad": 5})

    case = {"debt": "high", "job": "a", "home": "x"}
    answer = base.classify(case)
    page.goto(f"/decide?{urlencode({'case': json.dumps(case)})}")
    expect(page.locator(".answer")).to_contain_text(f"bad {answer.probabilities['bad']:.0%}")
    expect(page.locator(".answer")).to_contain_text(f"What weighed most: {answer.reasons[0]}")


def test_messages_name_the_controls_of_the_page(visit, write):
    page = visit("a.kb")
    page.goto("/learn")
    page.locator("input[type=file]").set_input_files(loans(write))
    page.get_by_role("radio", name=re.compile("^weighted")).check()
    page.get_by_text("Size, costs").click()
    page.get_by_label("Size, in rules").fill("0")
    page.get_by_role("button", name="Learn the rules").click()
    expect(page.get_by_role("alert")).to_contain_text("“Size, in rules”: expected 1")

    messages = {
        f"use {option_text('date_order', 'dmy')}": "use “Dates: day first”",
        f"use {option_text('decimal', ',')}": "use “Decimal mark: comma”",
        f"try {option_text('types', {'zip': 'symbol'})}": "try “Kind of column: category”",
        f"no century; use {option_text('first_year', 1930)}": "no century",
        "found 'limit=5' and bad=5": "found 'limit=5' and bad=5",
    }
    reword = "async (texts) => texts.map((await import('/static/words.js')).plain)"
    assert page.evaluate(reword, list(messages)) == list(messages.values())
    offered = page.request.get("/api/methods").json()["methods"]
    worded = page.evaluate("async () => Object.keys((await import('/static/words.js')).LEARNING)")
    assert {each["keyword"] for method in offered for each in method["options"]} == set(worded)
