"""Who may ask, and what no request can do."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from kb.errors import OptionError
from kb.workbench import create_app
from kb.workbench.server import listen

EDIT = {"name": "more.rules", "text": "always tea = yes"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8000"},
        {"Host": "192.0.2.1:8000"},
        {"Host": ""},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_origin_or_host_can_neither_read_nor_write(api, loan, headers):
    for reply in (
        api.get("/api/rules", headers=headers),
        api.post("/api/add", json=EDIT, headers=headers),
    ):
        assert reply.status_code == 403
        assert "access-control-allow-origin" not in reply.headers
    assert len(loan.log()) == 2


def test_our_own_names_are_let_in(loan, connect):
    api = connect(loan.path, allow_hosts=["KB.example"])
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1", "kb.example"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert api.get("/api/base", headers=headers).status_code == 200


def test_a_token_guards_all_but_the_empty_pages(loan, connect):
    api, right = connect(loan.path, token="s3cret"), {"Authorization": "Bearer s3cret"}
    for path in ("/api/base", "/openapi.json"):
        assert api.get(path).status_code == 401
        assert api.get(path, headers={"Authorization": "Bearer s3cre"}).status_code == 401
        assert api.get(path, headers=right).status_code == 200
    assert api.post("/api/classify", json={"case": {}}).status_code == 401
    assert api.get("/api/base", headers=right | {"Host": "192.0.2.1"}).status_code == 200
    assert api.get("/api/base", headers=right | {"Host": "other.example"}).status_code == 403
    assert "default-src 'none'" in api.get("/decide").headers["content-security-policy"]


def test_the_guard_holds_when_mounted_under_a_prefix(loan):
    outer = FastAPI()
    outer.mount("/loans", create_app(loan.path, token="s3cret"))
    client = TestClient(outer, base_url="http://127.0.0.1")
    assert client.get("/loans/api/base").status_code == 401
    right = {"Authorization": "Bearer s3cret"}
    assert client.post("/loans/api/classify", json={"case": {}}, headers=right).is_success


def test_read_only_forbids_every_change(loan, connect):
    api, before = connect(loan.path, read_only=True), loan.path.read_bytes()
    for path, body in [
        ("add", EDIT),
        ("remove", {"names": ["large"]}),
        ("restore", {"version": 1}),
        ("tag", {"name": "live"}),
        ("uploads?name=a.csv", {}),
        ("learn", {"upload": "x"}),
        ("classify", {"case": {}, "record": True}),
        ("batch", {"cases": [{}], "record": True}),
    ]:
        assert api.post(f"/api/{path}", json=body).status_code == 403, path
    assert api.post("/api/classify", json={"case": {}}).status_code == 200
    assert loan.path.read_bytes() == before


def test_no_request_can_name_a_file(api, loan, write, folder):
    table, text = (
        write("own.csv", "age,loan\n17,private\n"),
        write("own.rules", "always a = private"),
    )
    for reply in [
        api.post("/api/batch", json={"cases": table}),
        api.post("/api/read", json={"upload": table}),
        api.post("/api/learn", json={"upload": str(folder / table)}),
        api.post("/api/uploads", params={"name": "../made.csv"}, content=b"a,b"),
        api.post("/api/add", json={"name": text}),
        api.post("/api/preview", json={"name": text, "text": None}),
        api.get("/api/file", params={"name": text}),
        api.get("/static/%2e%2e/app.py"),
    ]:
        assert 400 <= reply.status_code < 500
        assert "private" not in reply.text
    assert "private" not in api.post("/api/preview", json={"name": text, "text": ""}).text
    assert "cases" not in api.get("/api/diff", params={"before": 1, "cases": table}).json()


def test_written_rules_cannot_take_the_name_of_a_table(api, loan):
    assert api.post("/api/add", json=EDIT | {"name": "table:credit"}).status_code == 422
    assert len(loan.table()) == 300


def test_serve_refuses_before_it_listens(run, loan, monkeypatch):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        assert "cannot listen" in run("serve", loan.path, "--port", port, status=2).stderr
    monkeypatch.delenv("KB_TOKEN", raising=False)
    monkeypatch.setattr("kb.workbench.server.listen", lambda *_: pytest.fail("it listened"))
    assert "--token" in run("serve", loan.path, "--host", "0.0.0.0", status=2).stderr
    assert "no such" in run("serve", "none.kb", "--read-only", status=2).stderr
    monkeypatch.delitem(sys.modules, "kb.workbench")
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert 'pip install ".[serve]"' in run("serve", loan.path, status=2).stderr


def test_a_decide_token_gets_answers_and_sees_no_rows_records_or_history(loan, connect):
    case = {"age": 30, "amount": 900, "debt_ratio": 0.1, "late_payments": 5, "guarantor": "no"}
    loan.classify(case, record=True)
    api = connect(loan.path, token="all", decide_token="ask")
    whole = api.post("/api/explain", json={"case": case}, headers={"Authorization": "Bearer all"})
    assert '"objects"' in whole.text
    routes = api.get("/openapi.json", headers={"Authorization": "Bearer all"}).json()["paths"]
    api.headers["Authorization"] = "Bearer ask"
    open_to_it = {
        path.removeprefix("/api/")
        for path, methods in routes.items()
        for method in methods
        if api.request(method, path).status_code != 403
    }
    assert open_to_it == {
        *("classify", "batch", "explain", "consult", "derivation", "why-not"),
        *("form", "base", "health"),
    }
    explained = api.post("/api/explain", json={"case": case})
    assert explained.json()["decisions"] == ["decline"]
    assert '"objects"' not in explained.text
    assert {each["span"] for each in api.get("/api/form").json()["inputs"]} == {None}
    assert api.post("/api/explain", json={"record": 1}).status_code == 403
    assert api.post("/api/classify", json={"case": case, "record": True}).status_code == 403
    assert len(list(loan.decisions())) == 1


def test_a_decide_token_alone_leaves_nothing_open(loan, connect):
    api = connect(loan.path, decide_token="ask", record=True)
    assert api.get("/api/rows").status_code == 401
    assert api.get("/api/rows", headers={"Authorization": "Bearer "}).status_code == 401
    reply = api.post("/api/classify", json={"case": {}}, headers={"Authorization": "Bearer ask"})
    assert reply.json()["record"] == 1
    with pytest.raises(OptionError, match="decide_token= must differ"):
        create_app(loan.path, token="same", decide_token="same")


def test_health_needs_no_token_and_fails_with_the_base(loan, connect):
    api = connect(loan.path, token="s3cret")
    assert api.get("/api/health").json() == {"status": "ok"}
    loan.path.write_bytes(b"no base" * 1000)
    reply = api.get("/api/health")
    assert (reply.status_code, loan.path.name in reply.text) == (503, False)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no gentle SIGTERM")
def test_a_stop_finishes_the_requests_in_hand_and_loses_no_record(loan):
    command = [sys.executable, "-m", "kb", "serve", loan.path, "--port", "0", "--record"]
    answered, busy = [], threading.Event()

    def ask(url):
        with httpx2.Client(trust_env=False, timeout=60) as client, suppress(httpx2.TransportError):
            while True:
                reply = client.post(f"{url}api/classify", json={"case": {"age": 17}})
                answered.append(reply.json()["record"])
                if len(answered) > 20:
                    busy.set()

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = re.search(r"http://\S+", server.stdout.readline())[0]
        with ThreadPoolExecutor(6) as pool:
            clients = pool.map(ask, [url] * 6)
            busy.wait(60)
            server.terminate()
        list(clients)
    assert (server.returncode, busy.is_set()) == (0, True)
    assert sorted(answered) == [each.record for each in loan.decisions()]
    assert loan.verify().ok
