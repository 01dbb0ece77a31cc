import shutil
import threading
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

import kb
from kb.workbench import create_app
from kb.workbench.server import listen, server_for

LOAN = Path(__file__).parents[2] / "examples" / "loan"
QUIET = "background-networking component-update sync quic"
FLAGS = [*(f"--disable-{each}" for each in QUIET.split()), "--no-first-run"]
PATIENCE = 20_000


@pytest.fixture(scope="session")
def stored_loan(tmp_path_factory):
    base = kb.KnowledgeBase(tmp_path_factory.mktemp("loan") / "loan.kb")
    base.learn(kb.read_table(LOAN / "history.csv"))
    base.add(LOAN / "loan.rules")
    return base.path


@pytest.fixture
def loan(stored_loan, folder):
    """A base of its own with a learned table (version 1) and written rules (version 2)."""
    return kb.KnowledgeBase(shutil.copy(stored_loan, folder / "loan.kb"))


@pytest.fixture
def connect():
    """Return a client of the application of a base."""
    clients = []

    def connect(path, **options):
        client = TestClient(create_app(path, **options), base_url="http://127.0.0.1:8000")
        clients.append(client.__enter__())
        return client

    yield connect
    for client in clients:
        client.__exit__(None, None, None)


@pytest.fixture
def api(loan, connect):
    return connect(loan.path)


@pytest.fixture(scope="module")
def browser(need):
    # The shell has no windows of its own to draw, and takes a third less time.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    need(program, "chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Serve a base and open it. Any script error, or request to another place, fails the test."""
    running, faults = [], []

    def visit(path, timezone=None, touch=False, **options):
        listener = listen("127.0.0.1", 0)
        server = server_for(create_app(path, **options))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        home = f"http://127.0.0.1:{listener.getsockname()[1]}"
        page = browser.new_page(base_url=home, timezone_id=timezone, has_touch=touch)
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
