"""What the API answers, against the library and the models of /openapi.json."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import kb
from kb.documents import analysis, checking, expert, history, model_of, rules, service
from kb.rules.dialogue.forms import Form
from kb.runtime.budget import Budget
from kb.runtime.text import dumps

CASE = {"age": 35, "amount": 60_000, "debt_ratio": 0.2, "guarantor": "no"}
CASE |= {"late_payments": 0, "years_employed": 6, "home": "rent"}


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


def as_json(result):
    return json.loads(dumps(result.to_json()))


def until(ask, done):
    deadline = time.monotonic() + 60
    while not done(found := ask()):
        assert time.monotonic() < deadline, found
        time.sleep(0.01)
    return found


def start_learning(api, name, content, **options):
    upload = ok(api.post("/api/uploads", params={"name": name}, content=content))
    return ok(api.post("/api/learn", json=upload | options), 202)["job"]


def finished(api, job):
    return until(lambda: ok(api.get(f"/api/jobs/{job}")), lambda found: found["state"] != "running")


def test_answers_are_those_of_the_library(api, loan):
    asked = {"case": CASE}
    assert ok(api.post("/api/classify", json=asked)) == as_json(loan.classify(CASE))
    assert ok(api.post("/api/explain", json=asked)) == as_json(loan.explain(CASE))
    assert ok(api.post("/api/query", json=asked)) == as_json(loan.query(CASE))
    why_not = ok(api.post("/api/explain", json=asked | {"why_not": "approve"}))
    assert why_not == as_json(loan.explain(CASE, why_not="approve"))
    old = ok(api.post("/api/classify", json={"case": {"late_payments": 5}, "version": 1}))
    assert (old["version"], old["goal"], old["decisions"]) == (1, "credit", ["poor"])


def test_every_reply_fits_its_model(api):
    asked = {"case": CASE}
    ok(api.post("/api/classify", json=asked | {"record": True}))
    for path, body, model in [
        ("base", None, service.Overview),
        ("form", None, model_of(Form)),
        ("rules", None, service.RulePage),
        ("file?name=loan.rules", None, service.File),
        ("table", None, service.Survey),
        ("reducts", None, analysis.Reducts),
        ("rows?rule=r1", None, service.Grid),
        ("graph", None, service.Text),
        ("report", None, service.Text),
        ("impact?attribute=home", None, service.Impact),
        ("check", None, checking.Findings),
        ("versions", None, history.Log),
        ("diff?before=1", None, service.ShortDiff),
        ("records", None, service.RecordPage),
        ("verify", None, history.Verification),
        ("batch", {"cases": [CASE, {"age": "x"}]}, rules.Answers),
        ("consult", {}, expert.Consultation),
        ("derivation", asked, service.Derivation),
        ("why-not", asked | {"why_not": "decline"}, service.Obstacles),
        ("tag", {"name": "live"}, history.Version),
    ]:
        model.model_validate(
            ok(api.request("GET" if body is None else "POST", f"/api/{path}", json=body))
        )
    described = ok(api.get("/openapi.json"))["paths"]["/api/classify"]["post"]
    assert "Classify" in json.dumps(described["requestBody"])
    assert "Answer" in json.dumps(described["responses"]["200"])
    assert api.get("/docs").status_code == 404


def test_a_batch_keeps_unknown_and_missing_apart(api, loan):
    cases = [CASE, {}, dict.fromkeys(CASE), {"age": "old"}, {"age": 17}]
    answers = ok(api.post("/api/batch", json={"cases": cases, "record": True}))["answers"]
    assert [each["status"] for each in answers] == [
        "decided", "needs_input", "decided", "invalid", "decided",
    ]  # fmt: skip
    assert "age" in answers[3]["error"]
    assert [each.get("record") for each in answers] == [1, 2, 3, None, 4]
    assert loan.record(4).case == {"age": 17}


def test_a_consultation_ends_with_the_answer(api):
    case = {}
    while not (step := ok(api.post("/api/consult", json={"case": case})))["done"]:
        case[step["question"]["attribute"]] = CASE[step["question"]["attribute"]]
    assert step["answer"]["decisions"] == ["refer"]
    first = next(iter(case))
    assert ok(api.post("/api/consult", json={"skipped": [first]}))["question"]["attribute"] != first


def test_recorded_decisions_are_paged_and_explained_as_they_were(loan, connect):
    api = connect(loan.path, record=True)
    for number in (1, 2, 3):
        assert ok(api.post("/api/classify", json={"case": CASE}))["record"] == number
    ok(api.post("/api/remove", json={"names": ["large"]}))
    assert ok(api.post("/api/explain", json={"case": CASE}))["decisions"] == ["approve"]
    assert ok(api.post("/api/explain", json={"record": 2}))["decisions"] == ["refer"]
    first = ok(api.get("/api/records?limit=2"))
    rest = ok(api.get(f"/api/records?limit=2&before={first['next']}"))
    assert [each["record"] for each in first["records"] + rest["records"]] == [3, 2, 1]
    assert rest["next"] is None
    assert "large" not in ok(api.get("/api/file?name=loan.rules"))["text"]


def test_decisions_made_at_once_are_each_recorded_once(loan, connect):
    api = connect(loan.path, record=True)

    def ask(age):
        return ok(api.post("/api/classify", json={"case": {"age": age}}))["record"]

    with ThreadPoolExecutor(10) as pool:
        numbers = list(pool.map(ask, range(40)))
    assert {each.record: each.case["age"] for each in loan.decisions()} == {
        number: age for age, number in enumerate(numbers)
    }
    assert loan.verify().ok


def test_a_version_made_elsewhere_is_picked_up(api, loan):
    def ask():
        return ok(api.post("/api/classify", json={"case": CASE}))

    assert ask()["version"] == 2
    loan.remove("large")
    assert until(ask, lambda answer: answer["version"] == 3)["decisions"] == ["approve"]


def test_an_edit_is_previewed_then_saved_and_never_undoes_another(api, loan):
    file = ok(api.get("/api/file?name=loan.rules"))
    edit = file | {"text": file["text"].replace("50000", "70000")}
    diff = ok(api.post("/api/preview", json=edit))
    assert (diff["n_added"], diff["n_removed"], diff["equivalent"]) == (1, 1, False)
    assert len(loan.log()) == 2
    assert ok(api.post("/api/add", json=edit | {"based_on": 2}))["version"] == 3
    assert ok(api.post("/api/classify", json={"case": CASE}))["decisions"] == ["approve"]
    assert ok(api.post("/api/add", json=file | {"based_on": 2}), 409)["field"] == "based_on"
    assert ok(api.post("/api/restore", json={"version": 2}))["version"] == 4
    assert ok(api.get("/api/diff?before=2"))["equivalent"] is True
    mistake = ok(api.post("/api/preview", json=file | {"text": "\nif a = 1 than b = 2"}), 422)
    assert (mistake["field"], mistake["line"], mistake["column"]) == ("text", 2, 10)


def test_learning_makes_a_base_that_did_not_exist(connect, folder, data):
    api, content = connect("new.kb"), (data / "flu.csv").read_bytes()
    assert ok(api.get("/api/base"))["version"] is None
    assert "empty" in ok(api.post("/api/classify", json={"case": {}}), 404)["error"]
    upload = ok(api.post("/api/uploads?name=my flu.csv", content=content))
    sample = service.Sample(**ok(api.post("/api/read", json=upload)))
    assert (sample.count, sample.columns[-1].name) == (6, "flu")
    assert not (folder / "new.kb").exists()
    job = service.Job(**finished(api, start_learning(api, "my flu.csv", content, message="first")))
    assert (job.state, job.version.source, job.version.message) == ("done", "my flu.csv", "first")
    assert job.version.sha256 == kb.read_table(data / "flu.csv").digest
    assert ok(api.get("/api/rows?inconsistent=true"))["objects"] == [2, 5]


def test_a_bad_table_is_refused_under_its_own_name(api):
    job = finished(api, start_learning(api, "bad.csv", b"a,b\n1,\xff\n"))
    assert job["state"] == "failed"
    assert job["error"].startswith("bad.csv, line 2")


def test_learning_holds_up_no_answer_and_stores_nothing_if_cancelled(api, loan, data, monkeypatch):
    searching = threading.Event()

    def search_until_stopped(table, **options):
        rules, budget = kb.induce(table, **options), Budget(60)
        budget.report("Searching", 1, 2)
        searching.set()
        while not budget.expired:
            time.sleep(0.005)
        return rules

    monkeypatch.setattr("kb.workbench.changing.induce", search_until_stopped)
    content = (data / "flu.csv").read_bytes()
    job = start_learning(api, "flu.csv", content)
    assert searching.wait(60)
    assert ok(api.post("/api/classify", json={"case": CASE}))["decisions"] == ["refer"]
    assert ok(api.get(f"/api/jobs/{job}"))["step"] == "Searching"
    assert ok(api.get("/api/base"))["job"] == job
    ok(api.post("/api/learn", json=ok(api.post("/api/uploads?name=b.csv", content=content))), 409)
    ok(api.delete(f"/api/jobs/{job}"), 202)
    assert finished(api, job)["state"] == "cancelled"
    assert len(loan.log()) == 2


def test_a_chain_1000_deep_is_explained(connect, folder):
    text = "\n".join(f"if a{n} = x then a{n + 1} = x" for n in range(1000))
    kb.KnowledgeBase("deep.kb").add("deep.rules", text=text)
    api, asked = connect("deep.kb"), {"case": {"a0": "x"}}
    assert api.post("/api/explain", json=asked).text.count('"premises"') == 1000
    assert len(ok(api.post("/api/derivation", json=asked))["steps"]) == 1000


BAD = [
    ("classify", "{", "body", "not JSON"),
    ("explain", "{", "body", "not JSON"),
    ("classify", "[]", "body", "object"),
    ("classify", "{}", "case", "required"),
    ("classify", '{"case": {}, "gaol": "x"}', "gaol", "not permitted"),
    ("classify", '{"case": {"age": {"a": 1}}}', "case.age", "expected a number"),
    ("classify", '{"case": {"age": NaN}}', "case.age", "finite"),
    ("classify", '{"case": {"age": "old"}}', "case.age", "expected a number"),
    ("query", '{"case": {"agee": 1}}', "case.agee", "did you mean 'age'"),
    ("classify", '{"case": {}, "goal": "lone"}', "goal", "did you mean 'loan'"),
    ("classify", '{"case": {}, "version": 9}', "version", "no version 9"),
    ("classify", '{"case": {}, "version": true}', "version", "a number or a tag"),
    ("explain", '{"case": {}, "why_not": "maybe"}', "why_not", "maybe"),
    ("explain", '{"case": {}, "why_not": "refer", "fixed": ["agee"]}', "fixed", "did you mean"),
    ("explain", '{"record": 7}', "record", "no record 7"),
    ("explain", "{}", "case", "either"),
    ("add", '{"name": "a", "text": "\\ud800"}', "text", "unicode"),
    ("batch", '{"cases": [{"home": "\\ud800"}]}', "cases.0.home", "expected a text"),
    ("consult", '{"skipped": ["x"]}', "skipped", "unknown attribute"),
    ("batch", json.dumps({"cases": [{}] * 10_001}), "cases", "at most 10000"),
    ("rules?limit=0", None, "limit", "greater"),
    ("rules?sort=size", None, "sort", "support"),
    ("diff?before=7", None, "before", "no version 7"),
    ("graph?impact=x", None, "impact", "unknown attribute"),
    ("graph?goal=x", None, "goal", "unknown goal"),
    ("records?since=2027-01-01&until=soon", None, "until", "a date"),
    ("rows?rule=large", None, "rule", "no learned rule"),
]


def test_a_bad_request_is_told_its_field_and_cause(api):
    for path, body, field, cause in BAD:
        headers = {"Content-Type": "application/json"}
        reply = api.request(
            "POST" if body else "GET", f"/api/{path}", content=body, headers=headers
        )
        problem = service.Problem(**reply.json())
        assert 400 <= reply.status_code < 500
        assert (problem.field, cause in problem.error) == (field, True), (path, problem)


@pytest.mark.parametrize("declared", [True, False])
def test_bodies_and_uploads_have_a_limit(api, monkeypatch, declared):
    monkeypatch.setattr("kb.workbench.guard.MAX_BODY_BYTES", 100)
    monkeypatch.setattr("kb.workbench.guard.MAX_UPLOAD_BYTES", 200)
    for path, size in (("classify", 101), ("explain", 101), ("uploads?name=a.csv", 201)):
        content = b" " * size if declared else iter([b" " * size])
        assert "limit" in ok(api.post(f"/api/{path}", content=content), 413)["error"]
    ok(api.post("/api/uploads?name=a.csv", content=b" " * 200))
