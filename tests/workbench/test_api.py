"""What the API answers, against the library and the models of /openapi.json."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import kb
from kb.documents import model_of, service
from kb.runtime.budget import Budget
from kb.runtime.text import dumps
from kb.workbench import answering, auditing, browsing, changing
from kb.workbench.jobs import Job
from tests.generated import ROOT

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
    edit = {"name": "more.rules", "text": "always tea = yes"}
    upload = ok(api.post("/api/uploads?name=a.csv", content=b"a,b\n1,x\n2,y\n"))
    ok(api.post("/api/classify", json=asked | {"record": True, "id": 7}))
    routes = (*answering.router.routes, *browsing.router.routes)
    routes += (*auditing.router.routes, *changing.router.routes)
    models = {route.path: route.response_model for route in routes}
    for path, body in [
        *((each, None) for each in ("base", "form", "rules", "table", "reducts", "graph")),
        *((each, None) for each in ("report", "check", "versions", "records", "verify")),
        *((each, None) for each in ("health", "methods", "file?name=loan.rules", "diff?before=1")),
        *((each, None) for each in ("rows?rule=r1", "impact?attribute=home", "formats")),
        *((each, asked) for each in ("classify", "query", "derivation")),
        *((each, asked | {"why_not": "decline"}) for each in ("explain", "why-not")),
        ("batch", {"cases": [CASE, {"age": "x"}], "ids": ["a", None]}),
        ("consult", {}),
        ("preview", edit),
        ("merge", edit | {"based_on": 1}),
        ("read", upload),
        ("tag", {"name": "live"}),
    ]:
        reply = ok(api.request("GET" if body is None else "POST", f"/api/{path}", json=body))
        models["/" + path.partition("?")[0]].model_validate(reply)
    described = ok(api.get("/openapi.json"))["paths"]["/api/classify"]["post"]
    assert "Classify" in json.dumps(described["requestBody"])
    assert "Answer" in json.dumps(described["responses"]["200"])
    assert api.get("/docs").status_code == 404


def test_numbers_are_read_with_all_their_digits_and_integers_written_so(connect, folder):
    text = "let total = a + b\nif total > 0.3 then over = true\notherwise over = false"
    kb.KnowledgeBase("b.kb").add("t.rules", text=text)
    api = connect("b.kb")

    def ask(case):
        headers = {"Content-Type": "application/json"}
        reply = api.post("/api/classify", content=f'{{"case": {case}}}', headers=headers)
        answer = json.loads(reply.text, parse_float=str)
        return answer["value"], answer["values"]["total"]

    assert ask('{"a": 0.1, "b": 0.2}') == (False, "0.3")
    assert ask('{"a": 0.1, "b": 0.20000000000000000001}') == (True, "0.3")
    assert ask('{"a": 612345678901234567, "b": 1}') == (True, 612345678901234568)


def test_cases_take_the_reading_options_of_files(connect, run):
    text = "if amount > 1000 and day < 2024-03-01 then d = p\notherwise d = q"
    kb.KnowledgeBase("b.kb").add("t.rules", text=text)
    api, case = connect("b.kb"), {"amount": "1.500", "day": "03/02/2024"}
    reading = {"decimal": ",", "date_order": "dmy"}
    assert ok(api.post("/api/classify", json={"case": case, "reading": reading}))["value"] == "p"
    batch = ok(api.post("/api/batch", json={"cases": [case, {"day": "x"}], "reading": reading}))
    assert [each["status"] for each in batch["answers"]] == ["decided", "invalid"]
    words = ("amount=1.500", "day=03/02/2024", "--decimal", ",", "--date-order", "dmy")
    assert run("classify", "b.kb", *words).stdout == "d is p.\n"
    content = b"who;amount;day\nann;1.500;03/02/2024\nbo;x;03/02/2024\n"
    found = ok(api.post("/api/cases", params={"name": "my.csv", **reading}, content=content))
    assert found["statuses"] == {"decided": 1, "invalid": 1}
    assert found["text"].splitlines()[1].startswith("ann,1.500,03/02/2024,decided,p")
    assert found["errors"] == ["line 3: amount: expected a number, found 'x'"]


def test_a_case_is_found_by_its_key_or_a_value(api, loan, run, write):
    answer = ok(api.post("/api/classify", json={"case": CASE, "id": 17, "record": True}))
    assert (answer["id"], answer["record"]) == (17, 1)
    cases = {"cases": [{"age": "x"}, {"age": 9}], "ids": ["a", "b"], "record": True}
    assert [each["id"] for each in ok(api.post("/api/batch", json=cases))["answers"]] == ["a", "b"]
    run("classify", loan.path, "age=10", "--record", "--case-id", "c")
    keyed = write("c.csv", "who,age\n007,11\n")
    shown = run("classify", loan.path, "--cases", keyed, "--record", "--id", "who").stdout
    assert shown == "007: loan is decline.\n"
    for search, numbers in [
        *[("id=17", [1]), ("id=a", []), ("id=b", [2]), ("case_id=c", [3]), ("id=007", [4])],
        ("attribute=age&value=9", [2]),
    ]:
        found = ok(api.get(f"/api/records?{search}"))["records"]
        assert [each["record"] for each in found] == numbers
    assert ok(api.post("/api/batch", json=cases | {"ids": ["a"]}), 422)["field"] == "ids"


def test_a_column_that_was_left_out_is_never_shown(connect, run, write):
    rows = (f"Person {n},p{n}@example.org,{n % 2 == 0},{n % 2}" for n in range(40))
    run("learn", "b.kb", write("t.csv", "\n".join(["name,email,smoker,ill", *rows])))
    api, asked = connect("b.kb"), {"case": {"smoker": True}}
    shown = [
        *(api.get(f"/api/{each}") for each in ("rows", "rows?rule=r1", "table", "form", "report")),
        api.post("/api/explain", json=asked),
    ]
    assert all(reply.is_success for reply in shown)
    text = "".join(reply.text for reply in shown) + run("explain", "b.kb", "smoker=true").stdout
    assert ("Person" in text, "example.org" in text, "smoker" in text) == (False, False, True)


def test_a_folder_of_rules_is_served_read_only(connect, folder):
    api = connect(ROOT / "examples" / "falls")
    answer = ok(api.post("/api/classify", json={"case": {"falls": 2, "walking_aid": True}}))
    assert (answer["value"], ok(api.get("/api/base"))["read_only"]) == ("high", True)
    inputs = {each["name"]: each for each in ok(api.get("/api/form"))["inputs"]}
    assert (inputs["weight"]["high"], inputs["walking_aid"]["values"]) == (250, ["true", "false"])
    assert (inputs["bmi"]["derived"], inputs["weight"]["optional"]) == (True, False)


def test_a_base_without_rows_answers_and_says_that_it_has_none(loan, connect):
    loan.export("shipped.kb", to="kb")
    api = connect("shipped.kb")
    assert ok(api.post("/api/explain", json={"case": CASE}))["decisions"] == ["refer"]
    for path in ("table", "reducts", "rows?rule=r1"):
        assert "holds no rows" in ok(api.get(f"/api/{path}"), 422)["error"]


def test_learning_is_auto_by_default_and_says_what_it_chose(connect, folder):
    api, content = connect("new.kb"), (ROOT / "examples/loan/history.csv").read_bytes()
    assert ok(api.get("/api/methods"))["methods"][0]["name"] == "auto"
    job = finished(api, start_learning(api, "h.csv", content))
    assert job["choice"].startswith(f"Chose {job['version']['method']}: ")
    assert ok(api.get("/api/base"))["decisions"][0]["choice"] == job["choice"]
    answer = ok(api.post("/api/classify", json={"case": {"late_payments": 5}}))
    assert max(answer["probabilities"], key=answer["probabilities"].get) == "poor"
    assert answer["reasons"] == ["late_payments"]
    assert ok(api.get("/api/rows?value=poor"))["count"] == content.count(b",poor")
    lines = content.splitlines(keepends=True)
    wrong = lines[0] + b"5,1,own,north,good\n5,1,own,north,poor\n"
    assert ok(api.post("/api/evaluate?name=t.csv", content=wrong))["accuracy"] == 0.5


def test_likely_slips_are_pointed_out_before_saving(api):
    file = ok(api.get("/api/file?name=loan.rules"))
    assert ok(api.post("/api/preview", json=file))["doubts"] == []
    for slip, hint in [
        ("if amont > 40000 then loan = refer", "did you mean amount?"),
        ("if age > 90 then loan = refr", "did you mean refer?"),
        ("if home = rennt then loan = refer", "did you mean rent?"),
    ]:
        reply = api.post("/api/preview", json=file | {"text": f"{file['text']}\n{slip}"}).json()
        assert hint in "".join(reply.get("doubts") or [reply["error"]])


def test_two_edits_of_a_file_are_merged(api):
    file = ok(api.get("/api/file?name=loan.rules"))
    theirs = file["text"].replace("50000", "70000")
    ok(api.post("/api/add", json=file | {"text": theirs}))

    def merge(old, new):
        edit = {"text": file["text"].replace(old, new), "based_on": 2}
        return ok(api.post("/api/merge", json=file | edit))

    found = merge("age < 18", "age < 21")
    assert (found["text"], found["clashes"]) == (theirs.replace("age < 18", "age < 21"), 0)
    found = merge("50000", "60000")
    assert found["clashes"] == 1
    assert re.search(r"<<<.*\n.*60000.*\n=+\n.*70000.*\n>>>", found["text"])


def test_reading_a_table_tells_what_it_would_replace_or_clash_with(api, loan):
    def read(content):
        upload = ok(api.post("/api/uploads?name=a.csv", content=content))
        return upload, ok(api.post("/api/read", json=upload))

    lines = (ROOT / "examples/loan/history.csv").read_bytes().splitlines(keepends=True)
    assert read(b"loan,age,grade\nrefer,1,A\nrefer,1,B\n")[1]["cycle"] == ["loan"]
    upload, sample = read(b"".join(lines[:2]))
    assert (sample["replaces"]["rows"], sample["cycle"]) == (300, [])
    job = finished(api, ok(api.post("/api/learn", json=upload | {"append": True}), 202)["job"])
    assert (job["error"], job["decision"], len(loan.table())) == (None, "credit", 301)


def test_a_batch_decides_no_case_that_lacks_its_facts(api, loan):
    cases = [CASE, {}, dict.fromkeys(CASE), {"age": "old"}, {"age": 17}]
    answers = ok(api.post("/api/batch", json={"cases": cases, "record": True}))["answers"]
    assert [each["status"] for each in answers] == [
        "decided", "needs_input", "needs_input", "invalid", "decided",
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
    sample = ok(api.post("/api/read", json=upload))
    assert (sample["count"], sample["columns"][-1]["name"]) == (6, "flu")
    assert not (folder / "new.kb").exists()
    job = model_of(Job)(
        **finished(api, start_learning(api, "my flu.csv", content, message="first"))
    )
    assert (job.state, job.version.source, job.version.message) == ("done", "my flu.csv", "first")
    assert job.version.sha256 == kb.read_table(data / "flu.csv").digest
    assert ok(api.get("/api/rows?inconsistent=true"))["objects"] == [2, 5]


def test_a_bad_table_is_refused_under_its_own_name(api):
    job = finished(api, start_learning(api, "bad.csv", b"a,b\n1,\xff\n"))
    assert job["state"] == "failed"
    assert job["error"].startswith("bad.csv, line 2")


def test_learning_holds_up_no_answer_and_stores_nothing_if_cancelled(api, loan, data, monkeypatch):
    searching = threading.Event()

    def search_until_stopped(table, *_, **__):
        rules, budget = kb.induce(table), Budget(60)
        budget.report("Searching", 1, 2)
        searching.set()
        while not budget.expired:
            time.sleep(0.005)
        return rules

    monkeypatch.setattr("kb.rules.induction.learning.learn", search_until_stopped)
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
    ("classify", '{"case": {"age": [1]}}', "case.age", "expected a number"),
    ("classify", '{"case": {"age": 1e999999999}}', "body", "too large"),
    ("classify", '{"case": {}, "id": " "}', "id", "1 to 200"),
    ("classify", '{"case": {}, "reading": {"sheet": 1}}', "reading.sheet", "not permitted"),
    ("read", '{"upload": "x", "reading": {"query": "select 1"}}', "reading.query", "not permitted"),
    ("add", '{"name": "a/b", "text": ""}', "name", "without a folder"),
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
