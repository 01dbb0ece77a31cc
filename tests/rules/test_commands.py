"""`rules`, `learn`, `classify`, `explain` and `query`, as a user runs them."""

import json
import shutil

import pandas as pd
import polars as pl
import pytest

import kb
from kb.runtime.text import dumps


@pytest.fixture
def clinic(folder, data, run):
    shutil.copy(data / "flu.csv", folder)
    run("learn", "b.kb", "flu.csv", "--method", "minimal")


def texts(document):
    return [rule["text"] for rule in document["rules"]]


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("a,d\nx,yes\ny,no\n", [], ["if a = x then d = yes", "if a = y then d = no"]),
        (
            "a,d\nx,one\ny,two\nz,three\n",
            [],
            [
                f"if a = {a} then d = {d}"
                for a, d in zip("xyz", ["one", "two", "three"], strict=True)
            ],
        ),
        ("a,b,d\nx,p,yes\ny,q,yes\n", ["--method", "minimal"], ["always d = yes"]),
        (
            "a,b,d\nx,p,yes\nx,q,yes\ny,p,no\ny,q,no\n",
            ["--method", "minimal"],
            ["if a = x then d = yes", "if a = y then d = no"],
        ),
        (
            "a,b,d\nx,p,yes\nx,q,no\ny,q,no\n",
            ["--method", "minimal"],
            ["if a = y then d = no", "if b = p then d = yes", "if b = q then d = no"],
        ),
        (
            "a,b,d\nx,p,yes\nx,q,no\ny,q,no\ny,p,no\n",
            [],
            ["if a = x and b = p then d = yes", "if a = y then d = no", "if b = q then d = no"],
        ),
    ],
)
def test_the_rules_of_small_tables(table, options, expected, write, run):
    path = write("t.csv", table)
    assert texts(run("rules", path, *options, "--json")) == expected
    assert [
        line.split(": ")[1].split("  #")[0]
        for line in run("rules", path, *options).stdout.splitlines()[1:]
    ] == expected
    assert options or [rule.text for rule in kb.induce(kb.read_table(path))] == expected


def test_rules_are_counted_written_joined_and_worked(clinic, folder, run):
    minimal = ["rules", "flu.csv", "--method", "minimal"]
    assert run(*minimal, "--count", "--json") == {"count": 7, "complete": True}
    assert "not complete" in run(*minimal, "--limit", 3).stdout
    run(*minimal, "--output", "all.rules")
    assert (folder / "all.rules").read_text().splitlines() == run(
        "rules", "b.kb"
    ).stdout.splitlines()[1:]
    assert "  or muscle_pain = no\n  then flu in {no, yes}" in run(*minimal, "--join").stdout
    assert "prime implicants: (headache ∧ temperature) ∨ muscle_pain" in run(
        *minimal, "--steps"
    ).stdout.replace(
        "muscle_pain ∨ (headache ∧ temperature)", "(headache ∧ temperature) ∨ muscle_pain"
    )
    assert len(texts(run(*minimal, "--attributes", "headache,temperature", "--json"))) == 4
    assert len(texts(run("rules", "b.kb", "--min-support", 2, "--conclusion", "no", "--json"))) == 2


@pytest.mark.parametrize(
    ("case", "status", "decisions", "best"),
    [
        (["temperature=very high"], "decided", ["yes"], "yes"),
        (["muscle_pain=no"], "ambiguous", ["no", "yes"], "yes"),
        (
            ["headache=yes", "muscle_pain=yes", "temperature=normal"],
            "conflict",
            ["no", "yes"],
            "yes",
        ),
        (["headache=no"], "needs_input", [], "yes"),
        ([], "needs_input", [], None),
        (["headache=no", "muscle_pain=yes", "temperature="], "needs_input", [], "yes"),
    ],
)
def test_the_five_statuses(case, status, decisions, best, clinic, run):
    answer = run("classify", "b.kb", *case, "--json")
    assert (answer["status"], answer["decisions"], answer["best"]) == (status, decisions, best)


def test_a_value_never_seen_is_no_error_and_the_answer_says_so(write, run):
    run("learn", "b.kb", write("t.csv", "colour,d\nred,stop\ngreen,go\n"), "--symbolic")
    answer = run("classify", "b.kb", "colour=blue", "--json")
    assert (answer["status"], answer["decisions"], answer["rules"]) == ("no_match", [], [])
    assert answer["notes"] == ["colour = blue was never seen before."]


def test_numbers_are_given_raw_and_classes_stay_symbols(write, run):
    run("learn", "b.kb", write("t.csv", "size,d\n1.5,1\n2.5,2\n3.5,3\n"))
    assert run("classify", "b.kb", "size=2.50", "--json")["decisions"] == ["2"]
    run("learn", "c.kb", write("t.csv", "x,d\n0.1,lo\n0.3,lo\n0.30000000000000004,hi\n9,hi\n"))
    answers = run("classify", "c.kb", "--cases", "t.csv", "--json")["answers"]
    assert [each["decisions"] for each in answers] == [["lo"], ["lo"], ["hi"], ["hi"]]


def test_an_explanation_shows_the_rows_behind_each_rule(clinic, run):
    words = ["explain", "b.kb", "temperature=very high"]
    (rule,) = run(*words, "--json")["derivation"]["rules"]
    assert (rule["id"], rule["objects"], rule["premises"][0]["given"]) == ("r7", [3, 4], True)
    assert "    4    no        yes          very high    yes" in run(*words).stdout


def test_a_query_finds_rules_that_were_not_stored(clinic, run):
    run("learn", "b.kb", "flu.csv")
    found = run("query", "b.kb", "headache=no", "muscle_pain=yes", "temperature=high", "--json")
    assert sorted(rule["id"][0] for rule in found["rules"]) == ["q", "r"]


def test_a_bad_row_is_invalid_and_the_others_are_answered(write, run, folder):
    run("learn", "b.kb", write("t.csv", "size,d\n1,small\n2,small\n8,big\n9,big\n"))
    cases = write("c.csv", "status;Size;d\nnew;1;big\nold;lots;big\nnew;9;\n")
    found = run("classify", "b.kb", "--cases", cases, "--json", status=1)["answers"]
    assert [each["decisions"] for each in found] == [["small"], [], ["big"]]
    assert found[1]["error"] == "line 3: size: expected a number, found 'lots'"
    assert found[0]["extra"] == {"status": "new", "d": "big"}
    run("classify", "b.kb", "--cases", cases, "--output", "out.csv", status=1)
    written = pl.read_csv(folder / "out.csv")
    assert written.select("case_status", "status").rows()[:2] == [
        ("new", "decided"),
        ("old", "invalid"),
    ]


def test_frames_in_give_frames_out(clinic):
    base, frame = kb.KnowledgeBase("b.kb"), pd.read_csv("flu.csv").set_axis(list("uvwxyz"))
    answers, same = base.classify_many(frame), base.classify_many(pl.read_csv("flu.csv"))
    assert list(answers.index) == list("uvwxyz")
    assert list(answers.columns) == same.columns
    for name in ("flu", "status", "decisions", "best", "rules"):
        assert answers[name].tolist() == same[name].to_list()
    assert same["rules"].to_list()[:2] == [["r1", "r5"], ["r3", "r4"]]
    assert base.classify_many(pl.read_csv("flu.csv").clear()).columns == same.columns


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["learn", "b.kb", "absent.csv"], "absent.csv"),
        (["learn", "new.kb", "empty.csv"], "empty.csv"),
        (["learn", "b.kb", "ragged.csv"], "line 3"),
        (["learn", "new.kb", "flu.csv", "--decision", "flue"], "did you mean 'flu'"),
        (["learn", "flu.csv", "flu.csv"], "flu.csv: not a knowledge base"),
        (["classify", "b.kb", "temprature=high"], "did you mean 'temperature'"),
        (["classify", "b.kb", "high"], "expected name=value"),
        (["classify", "absent.kb", "a=b"], "no such knowledge base"),
        (["classify", "b.kb", "--cases", "flu.csv", "--output", "flu.csv"], "is an input"),
        (["classify", "b.kb", "--cases", "other.csv"], "no column is an input"),
        (["rules", "flu.csv", "--conclusion", "maybe"], "unknown class 'maybe'"),
        (["rules", "flu.csv", "--precision", "0.4"], "precision"),
        (["add", "new.kb", "cycle.rules"], "cycle: a -> b -> a"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(words, message, clinic, folder, write, run):
    write("empty.csv", "a,d\n")
    write("other.csv", "a,d\nx,y\n")
    write("ragged.csv", "a,b,d\nx,p,yes\ny,no\n")
    write("cycle.rules", "if a = x then b = x\nif b = x then a = x\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(*words, status=2)
    assert (message in result.stderr, result.stdout) == (True, "")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_chain_1000_deep_answers_and_explains(write, run):
    chain = "".join(f"if s{step} = on then s{step + 1} = on\n" for step in range(1000))
    run("add", "b.kb", write("chain.rules", chain))
    explanation = kb.KnowledgeBase("b.kb").explain({"s0": "on"})
    assert explanation.answer.decisions == ("on",)
    assert str(explanation).count("In turn") == 999
    assert dumps(explanation.to_json()).count('"premises"') == 1000


def test_json_of_any_depth_is_that_of_the_standard_library():
    inner = {"a": [1, "é", None, {}, []], "b": (2.5, True)}
    deep = inner
    for _ in range(100_000):
        deep = [deep]
    assert dumps(deep) == "[" * 100_000 + json.dumps(inner, ensure_ascii=False) + "]" * 100_000


@pytest.mark.parametrize("policy", ["agree", "priority", "vote"])
def test_independent_ambiguous_steps_do_not_multiply(policy, folder):
    lines = [f"policy goal: {policy}"]
    for step in range(60):
        lines.append(f"if x = on then s{step} in {{low, high}}")
        lines.append(f"if s{step} = high then goal = alarm")
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="\n".join([*lines, "otherwise goal = calm"]))
    answer = base.classify({"x": "on"})
    assert (answer.status, answer.decisions, len(answer.rules)) == (
        "ambiguous",
        ("alarm", "calm"),
        61,
    )


def test_adding_rules_points_out_what_has_no_effect(write, run):
    rules = write("a.rules", "policy e: vote\nif a = x then d = y priority 2\n")
    assert run("add", "b.kb", rules, "--json")["notes"] == [
        "e has a policy, but no rule concludes it",
        "priorities count only after 'policy d: priority'",
    ]


def test_cases_as_a_spreadsheet_saves_them(run, write):
    text = "if debt_ratio < 0.5 and home = own then loan = yes\notherwise loan = no"
    run("add", "b.kb", write("a.rules", text))
    write("c.csv", "Debt Ratio;Home\n0,25;own\n;\n0,25;own.\n0,75;own\n;\n;\n")
    result = run("classify", "b.kb", "--cases", "c.csv", "--output", "o.csv")
    assert pl.read_csv("o.csv")["decision"].to_list() == ["yes", None, "no", "no"]
    assert 'line 4: home = "own." was never seen before' in result.stderr
    assert "skipped 2 blank rows at the end, starting at line 6" in result.stderr
