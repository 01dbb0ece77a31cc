import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.documents import model_of
from kb.reduction import listing
from kb.reduction.approximations import Approximation
from kb.reduction.comparison import Comparison
from kb.reduction.description import Description
from kb.reduction.matrix_layout import Matrix
from kb.reduction.reduct_list import Reducts
from kb.reduction.reducts import Core
from kb.runtime.bits import pack

THREE = "a,b,c,d\n0,0,0,n\n1,1,1,y\n"


@pytest.fixture
def flu(data):
    return data / "flu.csv"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Description, "describe"),
        (Description, "describe --no-decision --attributes headache"),
        (Approximation, "approximate --class yes --precision 0.6"),
        (Matrix, "matrix --simplified"),
        (Core, "core --precision 0.7"),
        (Reducts, "reducts --steps --certify"),
        (Reducts, "reducts --count --require headache --max-size 2 --jobs 1"),
        (Reducts, "reducts --cost headache=3 --cost temperature=0.5"),
        (Reducts, "reducts --strategy top-down --steps --criterion vprs --precision 0.65"),
        (Reducts, "reducts --steps --criterion vprs --precision 0.65"),
        (Comparison, "reducts --compare --precision 0.65"),
    ],
)
def test_documents_fit_their_models_and_text_fits_80_columns(run, flu, model, words):
    document = run(*words.split(), flu, "--json")
    parsed = model_of(model).model_validate_json(json.dumps(document), strict=True)
    assert parsed.model_dump(mode="json", exclude_unset=True) == document
    assert 0 < max(map(len, run(*words.split(), flu).stdout.splitlines())) <= 80


def test_standard_output_is_one_reduct_a_line(run, flu):
    result = run("reducts", flu)
    assert result.stdout == "headache, temperature\nmuscle_pain, temperature\n"
    assert "2 reducts (generalized); core: temperature" in result.stderr
    assert run("core", flu).stdout == "temperature\n"


def test_cheapest(run, flu):
    found = run("reducts", flu, "--cost", "headache=3,temperature=0.5", "--json")
    assert found["reducts"] == [["muscle_pain", "temperature"]]
    assert (found["cost"], found["optimal"]) == (1.5, True)


def test_one_attribute(run, write):
    found = run("reducts", write("t.csv", "a,d\nx,yes\ny,no\n"), "--json")
    assert (found["reducts"], found["core"], found["engine"]) == ([["a"]], ["a"], "pyeda")


def test_one_class_has_the_empty_reduct(run, write):
    table = write("t.csv", "a,b,d\nx,p,yes\ny,q,yes\n")
    found = run("reducts", table, "--symbolic", "--json")
    assert [found[key] for key in ("reducts", "count", "core", "complete")] == [[[]], 1, [], True]
    assert run("reducts", table).stdout == "∅\n"


def test_a_limit_shows_in_json_and_in_text(run, write):
    words = ("reducts", write("t.csv", THREE), "--symbolic")
    cut, whole = run(*words, "--limit", 2, "--json"), run(*words, "--json")
    assert (cut["reducts"], cut["complete"], cut["core"]) == ([["a"], ["b"]], False, [])
    assert (whole["count"], whole["complete"]) == (3, True)
    assert "incomplete" in run(*words, "--limit", 2).stdout


def test_a_plain_listing_stops_but_a_count_does_not(run, write, monkeypatch):
    monkeypatch.setattr("kb.cli.reducts.MAX_LISTED", 2)
    words = ("reducts", write("t.csv", THREE), "--symbolic")
    assert run(*words).stdout.splitlines()[2].startswith("# incomplete: stopped at 2;")
    counted = run(*words, "--count", "--json")
    assert "reducts" not in counted
    assert (counted["count"], counted["occurrences"]) == (3, {"a": 1, "b": 1, "c": 1})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.txt", "a\nb\nc\n"),
        ("r.jsonl", '["a"]\n["b"]\n["c"]\n'),
        ("r.json", '[\n["a"],\n["b"],\n["c"]\n]\n'),
    ],
)
def test_output(run, write, monkeypatch, name, text):
    monkeypatch.setattr(listing, "_BYTES_A_CHUNK", 1)
    table = write("t.csv", THREE)
    assert run("reducts", table, "--symbolic", "--output", name, "--json")["count"] == 3
    assert Path(name).read_text(encoding="utf-8") == text
    assert "is an input" in run("reducts", table, "--output", table, status=2).stderr


@given(st.lists(st.text(max_size=4), min_size=1, max_size=70, unique=True), st.integers(0, 99))
def test_lines_spell_any_names(names, seed):
    flags = np.random.default_rng(seed).random((5, len(names))) < 0.5
    flags[:, seed % len(names)] = True
    wanted = [[name for name, has in zip(names, row, strict=True) if has] for row in flags]
    arrays = b"".join(listing.Lister(names, arrays=True).chunks(pack(flags)))
    assert list(map(json.loads, arrays.splitlines())) == wanted
    text = b"".join(listing.Lister(names).chunks(pack(flags)))
    assert text.splitlines() == [", ".join(map(listing.spelt, each)).encode() for each in wanted]


def test_steps_as_markdown(run, flu):
    lines = run("reducts", flu, "--steps", "--markdown").stdout.splitlines()
    assert [line for line in lines if line.startswith("#")] == [
        "## 1. Granules",
        "## 2. Discernibility matrix",
        "## 3. Discernibility function",
        "## 4. Absorption",
        "## 5. Prime implicants",
    ]
    assert "| {2, 5} | yes | no | high | {no, yes} |" in lines
    assert "- temperature ∧ (headache ∨ muscle_pain)" in lines


def test_describe_tells_how_numbers_were_cut(run, write):
    table = write("t.csv", "temp;d\n9,5;cold\n10,25;cold\n28,7;warm\n30,1;warm\n")
    about = run("describe", table, "--json")
    assert (about["objects"], about["conditions"], about["decision"]) == (4, ["temp"], "d")
    assert any("cut" in note for note in about["notes"])
    assert (about["significance"][0]["ranges"], about["granules"]) == (2, 2)


def test_na_is_a_value_unless_declared(run, write):
    table = write("t.csv", "region,d\nNA,yes\nEU,no\n,no\n")
    plain, marked = (run("describe", table, *more, "--json") for more in ([], ["--na", "NA"]))
    assert (plain["missing"], plain["consistent"]) == (1, True)
    assert (marked["missing"], marked["consistent"]) == (2, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("approximate --class maybe", "unknown class 'maybe'; expected one of: no, yes"),
        ("approximate --class yes --precision 0.5", "above 0.5 and at most 1, not 0.5"),
        ("approximate --objects 1,7", "no object '7'; objects are numbered, from 1 to 6"),
        ("approximate", "either a class or some objects"),
        ("describe --attributes headach", "did you mean 'headache'"),
        ("reducts --cost headache=-1", "the cost of headache must be 0 or more, not -1"),
        ("reducts --cost headache", "expected NAME=COST"),
        ("reducts --precision high", "above 0.5 and at most 1, not high"),
        ("reducts --compare --shortest", "--compare takes only"),
        ("matrix --criterion vprs --precision 0.8", "no matrix; use vprs-lower"),
        ("matrix --criterion risk --losses 0,2,6,8,3,0", "no matrix"),
        ("matrix --simplified --criterion absolute", "criterion 'positive'"),
        ("repair --method vote --output x.csv", "unknown method 'vote'"),
    ],
)
def test_bad_input(run, flu, words, message):
    result = run(*words.split(), flu, status=2)
    assert message in result.stderr
    assert result.stdout == ""
