"""The command, its refusals, JSON that comes back whole, and the workbook."""

import json
import random
import re
from contextlib import suppress
from zipfile import ZipFile

import numpy as np
import openpyxl
import polars as pl
import pytest

import kb
from kb.documents.exchange import Export
from kb.errors import KBError, OptionError, RuleError
from kb.exchange.exporting import FORMATS, export
from kb.exchange.json_reading import read_json
from kb.exchange.json_writing import to_json
from kb.rules.inference.system import RuleSystem
from kb.tables.frames import layout, to_frame
from tests.exchange import systems
from tests.exchange.systems import written


@pytest.mark.parametrize("to", [name for name in FORMATS if name != "kb"])
def test_the_same_rules_give_the_same_bytes(run, data, folder, to):
    suffix = FORMATS[to].suffix
    run("learn", "b.kb", data / "flu.csv")
    assert run("export", "b.kb", "--output", f"one{suffix}", "--json")["version"] == 1
    run("export", "b.kb", "--to", to, "--output", "two")
    assert (folder / f"one{suffix}").read_bytes() == (folder / "two").read_bytes() != b""


def test_the_base_is_never_overwritten_and_the_format_must_be_known(run, data):
    run("learn", "b.kb", data / "flu.csv")
    assert "is an input" in run("export", "b.kb", "--to", "sql", "-o", "b.kb", status=2).output
    assert "give --to" in run("export", "b.kb", "-o", "x.txt", status=2).output
    assert "'clips'?" in run("export", "b.kb", "--to", "clip", "-o", "x", status=2).output


FINE_SCORES = """policy d: vote
always d = x score 9000000
if a = p then d = x score 0.000000001
always d = y"""
WIDE = "\n".join(f"if a = p then s{n} in {{x, y}}\nif s{n} = x then d = x" for n in range(11))


@pytest.mark.parametrize(
    ("rules", "to", "reason"),
    [
        *(("if a ~ [1,2] at 0.5 then d = x", to, "similarity") for to in [*FORMATS][:4]),
        ("if a = p and A = q then d = x", "sql", "cannot tell the columns"),
        ('if a = "\\u0001" then d = x', "pmml", "U.0001"),
        ('policy d: list\nif a = p then d = "x\\ue000y"', "pmml", "U.E000"),
        *(('if a = p then d = "x\\u0000"', to, "NUL") for to in ("sql", "clips")),
        (FINE_SCORES, "sql", "digits"),
        (WIDE, "pmml", "more than 2,000 ways; export to SQL"),
    ],
)
def test_what_would_differ_is_refused_and_leaves_the_old_file(tmp_path, rules, to, reason):
    (old := tmp_path / "old").write_text("old")
    with pytest.raises(OptionError, match=f"cannot export to {to}: .*{reason}"):
        export(written(rules), old, to=to)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def described(base):
    system = base.system()
    table = system.table("grade")
    return (
        list(system.rules),
        system.attributes,
        system.policies,
        {
            name: (r.text, r.complete, r.origin and r.origin.options)
            for name, r in system.sources.items()
        },
        layout(table),
        to_frame(table).rows(),
    )


@pytest.mark.parametrize("method", systems.LEARNING)
def test_json_comes_back_whole(folder, method):
    old, new = kb.KnowledgeBase("old.kb"), kb.KnowledgeBase("new.kb")
    old.learn(systems.noisy_table(), **systems.LEARNING[method])
    old.add(
        "a.rules", text=systems.AFTER_LEARNING + 'mine: if b = p or n = 1 then e = y because "ż"'
    )
    old.add("kinds.rules", text=systems.KINDS)
    old.remove("r2")
    old.export("all.json")
    Export.model_validate_json((folder / "all.json").read_bytes())
    new.add("all.json")
    assert described(new) == described(old)


def test_json_keeps_ids_that_are_out_of_order(folder):
    old, new = kb.KnowledgeBase("old.kb"), kb.KnowledgeBase("new.kb")
    table = systems.noisy_table()
    old.learn(table.take(np.arange(50)))
    old.learn(table)
    numbers = [int(rule.id[1:]) for rule in old.rules()]
    assert numbers != sorted(numbers)
    old.export("all.json")
    new.add("all.json")
    assert described(new) == described(old)


def test_json_keeps_intervals_dates_and_object_names(folder):
    frame = pl.DataFrame(
        {
            "id": ["k", "l", "m"],
            "span": ["[1,2]", "[1,2.5]", "[7,9]"],
            "day": ["2024-01-01", None, "2024-03-01"],
            "grade": ["x", "y", "x"],
        }
    )
    old, new = kb.KnowledgeBase("old.kb"), kb.KnowledgeBase("new.kb")
    options = {"losses": "0,2,6,8,3,0", "similarity": 0.5, "attributes": ["span"]}
    old.learn(kb.read_table(frame, id="id"), **options)
    old.export("all.json")
    new.add("all.json")
    assert described(new) == described(old)


@pytest.fixture(scope="module")
def exported():
    return to_json(written(systems.AFTER_LEARNING, "cover"))


def read(document):
    return RuleSystem(read_json(json.dumps(document).encode(), "x.json"))


def test_evidence_is_counted_afresh(exported):
    document = json.loads(exported)
    honest = list(read(document).rules)
    document["sources"][0]["rules"][0]["evidence"]["matched"] = 999
    assert list(read(document).rules) == honest


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("rules.0.conclusion.values", ["w"], "which the table does not have"),
        ("rules.0.conditions.0.attribute", "other", "no condition of the table"),
        ("rules.0.conditions.0.op", "like", r"sources\.0\.rules\.0\.conditions\.0\.op"),
        ("table.decision.cells.0", None, "a symbol for every object"),
        ("table.conditions.0.cells", ["p"], "1 cells for 70 objects"),
        ("table.conditions.2.cells.0", "p", "n holds numbers"),
        ("table.conditions.2.cuts", [2, 1], "ascending"),
    ],
)
def test_faulty_json_is_refused(exported, path, value, cause):
    document = json.loads(exported)
    *steps, last = [int(each) if each.isdigit() else each for each in path.split(".")]
    part = document["sources"][0]
    for step in steps:
        part = part[step]
    part[last] = value
    with pytest.raises(RuleError, match=f"^x.json: .*{cause}"):
        read(document)


def test_damaged_json_gives_rules_or_one_clear_error(exported):
    rng, n_read = random.Random(0), 0
    spare = [None, 1, True, [], ["x"], [1, 2], {}]
    spare += ["", "x", "a", "<", "~", "in", "risk", "date", "number"]
    for _ in range(600):
        part = document = json.loads(exported)
        while True:
            key = rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if not (part[key] and isinstance(part[key], dict | list)) or rng.random() < 0.05:
                break
            part = part[key] if key != "sources" else rng.choice(part[key])
        part[key] = rng.choice(spare)
        with suppress(KBError):
            system = read(document)
            n_read += bool(str(system.rules) and system.classify({}, system.goals[0]))
    assert 20 < n_read < 500


def test_a_workbook_keeps_text_as_text(tmp_path):
    rules = '"=id": if "=a" = "<b>" then "=d" = "=1+1" because "=HYPERLINK(\\"x\\")"'
    export(written(rules, "cover"), tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    header, own, learned, *_ = book["Rules"].values
    assert own[:4] == ("=id", "=d", '"=a" = "<b>"', "=1+1")
    assert own[-1] == '=HYPERLINK("x")'
    assert learned[header.index("support")] >= 1
    assert ("=d", "decision", "symbol", "agree", "no", "=1+1") in book["Attributes"].values
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)


@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "+x", "@a", "<r>x</r>", "007"])
def test_a_workbook_reads_back_with_its_text_unchanged(write, text):
    quoted = json.dumps(text)
    kb.load(write("r.rules", f"if a = {quoted} then d = {quoted} because {quoted}")).export(
        "r.xlsx"
    )
    book = openpyxl.load_workbook("r.xlsx")
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert [*book["Rules"].values][1][3] == text
    base = kb.KnowledgeBase("b.kb")
    base.add("r.xlsx")
    assert base.classify({"a": text}).value == text


def test_a_workbook_for_one_goal_has_its_formulas_and_no_other_rules(write):
    text = "let bmi = weight / height ^ 2\nif bmi >= 30 then d = x\nif a = p then other = y"
    kb.load(write("r.rules", text)).export("r.xlsx", goal="d")
    book = openpyxl.load_workbook("r.xlsx")
    assert book.sheetnames == ["Rules", "Attributes", "d", "Declarations"]
    roles = {row[0]: row[1] for row in book["Attributes"].values}
    assert (roles["bmi"], roles["weight"], roles.get("a")) == ("formula", "input", None)
    assert kb.load("r.xlsx").classify({"weight": 120, "height": 2}).value == "x"


def unpacked(path):
    if path.suffix != ".xlsx":
        return path.read_bytes()
    with ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("visits", [1, 2])
def test_names_that_were_left_out_reach_no_export_and_no_report(run, write, folder, visits):
    people = [f"Zq{n} Xv{n},zq{n}@example.org" for n in range(80)] * visits
    rows = [
        f"{each},{'yes' if n % 2 else 'no'},{n % 2 == 1 and n % 7 > 0}"
        for n, each in enumerate(people)
    ]
    run("learn", "b.kb", write("t.csv", "\n".join(["name,email,smoker,ill", *rows])))
    outputs = [f"out{each.suffix}" for each in FORMATS.values()]
    for output in outputs:
        run("export", "b.kb", "--output", output)
    run("report", "b.kb", "--output", "out.html")
    for output in [*outputs, "out.html"]:
        content = unpacked(folder / output)
        assert re.findall(rb"(?i)zq\d", content) == [], output
        assert b"smoker" in content


def test_an_option_belongs_to_its_formats(run, write):
    write("r.rules", "if a * 2 > 1 then d = x")
    refused = run("export", "r.rules", "-o", "r.dmn", "--decimals", 2, status=2).output
    assert "--decimals goes with the format sql, clips or pmml, not dmn" in refused
    assert "0 to 9" in run("export", "r.rules", "-o", "r.sql", "--decimals", 10, status=2).output
    assert (
        "leave out --goal" in run("export", "r.rules", "-o", "r.kb", "--goal", "d", status=2).output
    )
    run("export", "r.rules", "-o", "r.sql", "--decimals", 9)
