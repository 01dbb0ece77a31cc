"""The workbench in a real browser."""

import json
import re
import shutil
import threading
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import kb
from kb.workbench import create_app
from kb.workbench.app import VIEWS
from kb.workbench.server import listen, server_for

QUIET = "background-networking component-update sync quic"
FLAGS = [*(f"--disable-{each}" for each in QUIET.split()), "--no-first-run"]
PATIENCE = 60_000
TRAP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
def browser(need):
    program = shutil.which("chromium")
    need(program, "chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Serve a base and open it. Any script error, or request to another place, fails the test."""
    running, faults = [], []

    def visit(path, **options):
        listener = listen("127.0.0.1", 0)
        server = server_for(create_app(path, **options))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        home = f"http://127.0.0.1:{listener.getsockname()[1]}"
        page = browser.new_page(base_url=home)
        running.append((page, server, thread))
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        return page

    yield visit
    for page, server, thread in running:
        page.close()
        server.should_exit = True
        thread.join()
    assert not faults


def test_from_a_spreadsheet_to_an_explained_answer(visit, folder, data):
    page = visit("clinic.kb")
    page.goto("/")
    page.locator("input[type=file]").set_input_files(data / "flu.csv")
    expect(page.get_by_label("The outcome to decide")).to_have_value("flu")
    page.get_by_label("Kind of headache").select_option("number")
    expect(page.get_by_role("alert")).to_contain_text("expected a number")
    page.get_by_role("button", name="Learn the rules").click()
    page.get_by_role("link", name="Decide a case").click()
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
