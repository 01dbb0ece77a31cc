"""The workbench by keyboard, on a phone, on a bad connection and behind a proxy."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

import openpyxl
import pytest
from playwright.sync_api import expect

import kb
from kb.workbench.app import VIEWS
from tests.generated import ROOT

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
CASE = quote('{"age":17,"amount":5000,"credit":"good","debt_ratio":0.1,"guarantor":"no"}')
PAGES = [
    *(f"/{view}?case={CASE}" for view in VIEWS),
    *("/rules?file=loan.rules", "/decide?mode=guided", "/decide?mode=file"),
    *("/rules?file=", "/history?tab=decisions"),
]
CONTROLS = """() => [...document.querySelectorAll(
    "main :is(a[href], button, input, select, textarea, summary, [role=link])"
)].filter((each) => each.checkVisibility() && !each.disabled)"""


def settled(page, address):
    page.goto(address)
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator(".waiting, [aria-busy=true]")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_view_passes_axe_and_fits_its_window(visit, loan, need, width, scheme):
    need(AXE.exists(), "axe-core, which `make lint` installs")
    page = visit(loan.path)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    faults = []
    for address in PAGES:
        settled(page, address)
        page.evaluate(AXE.read_text("utf-8"))
        for each in page.evaluate("axe.run()")["violations"]:
            faults.append((address[:16], each["id"], each["nodes"][0]["html"][:90]))
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((address, "too wide"))
    assert not faults


def test_the_tab_key_reaches_every_control_of_every_view(visit, loan):
    page = visit(loan.path)
    for address in PAGES:
        settled(page, address)
        count = page.evaluate(f"(window.unmet = new Set(({CONTROLS})())).size")
        page.evaluate("addEventListener('focusin', (event) => unmet.delete(event.target))")
        page.evaluate("unmet.delete(document.activeElement)")
        page.locator("main").focus()
        # A date has a stop for each of its parts, and a frame that scrolls has one too.
        for _ in range(count + 12):
            page.keyboard.press("Tab")
        assert count
        assert page.evaluate("[...unmet].map((each) => each.outerHTML)") == [], address


def test_buttons_and_fields_are_large_enough_for_a_finger(visit, loan):
    page = visit(loan.path, touch=True)
    for view in ("grid", "decide", "history"):
        settled(page, f"/{view}")
        controls = page.locator("nav a, main :is(button, select, input):visible")
        assert min(controls.evaluate_all("(all) => all.map((each) => each.offsetHeight)")) >= 44


def test_the_graph_zooms_and_opens_a_node_by_keyboard(visit, loan):
    page = visit(loan.path)
    settled(page, "/graph")
    before = page.locator(".diagram").bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").press("Enter")
    assert page.locator(".diagram").bounding_box()["width"] > 1.3 * before
    page.locator(".node[data-name=debt_ratio]").press("Enter")
    expect(page.get_by_role("heading", name="What debt_ratio bears on")).to_be_visible()


def test_a_dropped_workbook_offers_its_sheets(visit, folder):
    book = openpyxl.Workbook()
    for sheet, outcome in ((book.active, "flu"), (book.create_sheet("Later"), "cold")):
        for row in (["fever", outcome], ["high", "yes"], ["low", "no"]):
            sheet.append(row)
    book.save("two.xlsx")
    page = visit("new.kb")
    page.goto("/learn")
    dropped = page.evaluate_handle(
        """(bytes) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "two.xlsx"));
            return transfer;
        }""",
        list((folder / "two.xlsx").read_bytes()),
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.get_by_label("The outcome to decide")).to_have_value("flu")
    page.get_by_label("Sheet").select_option("Later")
    expect(page.get_by_label("The outcome to decide")).to_have_value("cold")


def test_a_list_that_is_cut_shows_its_rest(visit, folder):
    base = kb.KnowledgeBase("a.kb")
    base.add("a.rules", text="if a = 0 then b = x")
    base.add("b.rules", text="\n".join(f"if a = {n} then b = y" for n in range(1, 36)))
    page = visit("a.kb")
    page.goto("/history")
    expect(page.locator(".changed.added")).to_have_count(30)
    page.get_by_role("button", name="Show 5 more").click()
    expect(page.locator(".changed.added")).to_have_count(35)


def test_a_slow_reply_is_never_shown_for_a_later_case_or_view(visit, loan):
    page = visit(loan.path)
    settled(page, "/decide?goal=burden")
    held = []
    page.route("**/api/derivation", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/derivation"):
        page.get_by_label("debt_ratio").first.fill("0.1")
    page.get_by_label("debt_ratio").first.fill("0.9")
    expect(page.locator(".region[aria-busy=true]").first).to_be_visible()
    held.pop().continue_()
    expect(page.locator(".answer h2")).to_have_text("burden = heavy")

    page.route("**/api/versions", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/versions"):
        page.get_by_role("link", name="History").click()
    page.get_by_role("link", name="Rules browse").click()
    expect(page.locator("h1")).to_have_text("Rules")
    with page.expect_response("**/api/formats"):
        held.pop().continue_()
    expect(page.locator("h1")).to_have_text("Rules")


def test_what_is_typed_during_a_slow_save_is_saved_next(visit, loan):
    page = visit(loan.path)
    settled(page, "/rules?file=loan.rules")
    editor, save = page.get_by_label("Rules", exact=True), page.get_by_role("button", name="Save")
    text, held = editor.input_value().replace("50000", "40000"), []
    page.route("**/api/add", lambda route: held.append(route), times=1)
    editor.fill(text)
    with page.expect_request("**/api/add"):
        save.click()
    editor.fill(text.replace("age < 18", "age < 21"))
    held.pop().continue_()
    expect(page.locator("#base-state")).to_have_text("version 3")
    save.click()
    expect(page.locator("#base-state")).to_have_text("version 4")
    assert "age < 21" in loan.system().sources["loan.rules"].text


def test_a_lost_connection_is_told_and_loses_no_edit(visit, loan):
    page = visit(loan.path)
    settled(page, "/grid?goal=burden")
    page.context.set_offline(True)
    page.get_by_label("debt_ratio of light").fill("<= 0.3")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("#base-state")).to_have_text("version 3")

    page.context.set_offline(True)
    page.get_by_role("link", name="Rules browse").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("h1")).to_have_text("Rules")


def test_a_token_works_behind_a_proxy(visit, loan, browser):
    direct = visit(loan.path, token="sesame")
    direct.goto("/")
    port = urlsplit(direct.url).port

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream = http.client.HTTPConnection("127.0.0.1", port)
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.read())
            upstream.close()

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy, browser.new_page() as page:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://127.0.0.1:{proxy.server_port}/decide?goal=loan&case={CASE}")
            page.get_by_label("Token").fill("wrong")
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text("not accepted")
            page.get_by_label("Token").fill("sesame")
            page.keyboard.press("Enter")
            expect(page.locator(".answer h2")).to_have_text("loan = decline")
            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_label("Token")).to_be_visible()
        finally:
            proxy.shutdown()
