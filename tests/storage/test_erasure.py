"""Personal data: what is never stored, what `erase` takes out, and a base to ship."""

import pytest

import kb
from kb.documents import model_of
from kb.errors import OptionError
from kb.storage import datasets
from kb.storage.erasure import Erasure

PEOPLE = """name,email,smoker,city,ill
Quentin Abara,qa@example.org,yes,Oslo,yes
Rosalind Tey,rt@example.org,no,Oslo,no
Wilhelmina Osk,wo@example.org,yes,Tromso,yes
Bartholomew Ix,bi@example.org,no,Bergen,no
Perpetua Vane,pv@example.org,no,Bergen,no
Thaddeus Orrin,to@example.org,yes,Bergen,yes
"""
LATER = "name,email,smoker,city,ill\nEvander Quill,eq@example.org,no,Kirkenes,no\n"


@pytest.fixture
def people(write):
    return write("people.csv", PEOPLE)


@pytest.fixture
def clinic(people, write, run, monkeypatch):
    monkeypatch.setattr(datasets, "ROWS_A_CHUNK", 4)
    run("learn", "b.kb", people, "--id", "name", "--ignore", "email")
    run("add", "b.kb", write("a.rules", "if ill = yes then advice = rest"))
    run("learn", "b.kb", write("later.csv", LATER), "--append")
    return kb.KnowledgeBase("b.kb")


def objects(base, version):
    table = base.table(version=version)
    return table.objects(range(len(table)))


@pytest.mark.parametrize("options", [[], ["--ignore", "name"]])
def test_a_column_that_is_left_out_is_not_stored(people, write, run, traces, options):
    run("learn", "b.kb", people, *options)
    run("learn", "b.kb", write("later.csv", LATER), "--append")
    assert traces("b.kb", "Quentin", "Evander", "example.org", "Oslo") == ["Oslo"]


@pytest.mark.parametrize("who", [("Wilhelmina Osk", "Tromso"), ("Evander Quill", "Kirkenes")])
def test_an_erased_row_leaves_every_version_and_the_file(clinic, run, traces, who):
    head, rules = clinic.verify().head, [each.line for each in clinic.rules()]
    expected = [[name for name in objects(clinic, v) if name != who[0]] for v in (1, 2, 3)]
    held = kb.KnowledgeBase("b.kb").system()
    clinic.classify({"smoker": "no"}, record=True)
    assert traces("b.kb", *who) == list(who)
    erased = model_of(Erasure).model_validate(run("erase", "b.kb", "--object", who[0], "--json"))
    assert traces("b.kb", *who, "Quentin") == ["Quentin"]
    assert [objects(clinic, version) for version in (1, 2, 3)] == expected
    assert len(held.table("ill")) == 6
    assert [each.line for each in clinic.rules()] == rules
    assert erased.rules == list(
        clinic.classify({"smoker": "yes" if "W" in who[0] else "no"}, goal="ill").rules
    )
    verified = clinic.verify(head)
    assert (verified.problems, verified.erasures[0].summary, verified.n_records) == ((), "1 row", 1)
    assert all(old != new for old, new in verified.erasures[0].replaced)
    assert "erasure 1, " in run("verify", "b.kb").stdout
    assert who[0] not in run("explain", "b.kb", "smoker=yes").stdout


def test_a_base_goes_on_after_erasures(clinic, people, write, run, traces):
    clinic.erase(object="Quentin Abara")
    clinic.erase(object="Rosalind Tey")
    clinic.restore(1)
    run("learn", "b.kb", "later.csv", "--append")
    assert traces("b.kb", "Quentin", "Rosalind") == []
    assert sum(each.support for each in clinic.rules()) == len(clinic.table()) == 5
    run("learn", "b.kb", people, "--id", "name", "--ignore", "email")
    assert [len(objects(clinic, version)) for version in (1, 6)] == [4, 6]
    assert clinic.verify().ok


def test_a_row_without_an_id_is_known_by_its_number_and_then_by_its_cells(base, flu):
    cells = flu.to_frame()
    base.learn(kb.read_table(cells.reverse()))
    base.learn(kb.read_table(cells.slice(1)))
    base.learn(flu)
    erased = base.erase(object=1)
    assert objects(base, 1) == objects(base, 4) == [2, 3, 4, 5, 6]
    assert objects(base, 2) == objects(base, 3) == [1, 2, 3, 4, 5]
    assert [note[:9] for note in erased.notes] == ["version 3"]
    base.erase(object=1, version=3)
    assert objects(base, 3) == [2, 3, 4, 5]


def test_an_id_finds_its_row_in_a_table_without_ids_and_spares_a_look_alike(folder, traces):
    columns = {"n": [2, 1, 3], "a": [None, "x", "y"], "size": [1, 1, 1], "d": ["p", "q", "q"]}
    base = kb.KnowledgeBase("b.kb")
    base.learn(kb.read_table(columns, ignore="n", symbolic=True))
    base.learn(kb.read_table(columns | {"n": [7, 8, 9]}, id="n"))
    base.learn(kb.read_table(columns, id="n"))
    base.erase(object=2)
    assert [objects(base, v) for v in (1, 2, 3)] == [[2, 3], ["7", "8", "9"], ["1", "3"]]


def test_an_id_leaves_the_list_that_its_file_declared(write, traces):
    head = (
        "@relation r\n@attribute who {Quentin,Rosalind}\n@attribute a {x,y}\n@attribute d {p,q}\n"
    )
    base = kb.KnowledgeBase("b.kb")
    base.learn(write("t.arff", f"{head}@data\nQuentin,x,p\nRosalind,y,q\n"), reading={"id": "who"})
    base.erase(object="Quentin")
    assert (traces("b.kb", "Quentin", "Rosalind"), objects(base, 1)) == (["Rosalind"], ["Rosalind"])
    base.erase(object="Rosalind")
    assert (traces("b.kb", "Rosalind"), base.explain({"a": "x"}).answer.value) == ([], "p")


def test_a_symbol_stays_if_a_row_a_rule_or_a_declaration_still_has_it(write):
    kinds = {
        "ruled": "string",
        "shared": "string",
        "own": "string",
        "listed": "{x,y}",
        "d": "string",
    }
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    file = write("t.arff", f"@relation r\n{head}@data\nx,x,x,x,x\ny,x,y,y,y\n")
    base = kb.KnowledgeBase("b.kb")
    base.learn(file, reading={"symbolic": True}, attributes=["ruled"])
    base.erase(object=1)
    having = [
        each.name for each in base.system().sources["table:d"].attributes if "x" in each.values
    ]
    assert having == ["ruled", "shared", "listed", "d"]


def test_of_two_equal_rows_only_the_one_asked_for_goes(base, flu):
    base.learn(flu.take([0]), append=True)
    base.learn(flu.take([0]), append=True)
    assert [note[:9] for note in base.erase(object=7).notes] == ["version 1"]
    assert [objects(base, v)[5:] for v in (1, 2, 3)] == [[6], [6], [6, 8]]


def test_a_table_of_other_columns_keeps_its_row_of_that_number(base):
    base.learn(kb.read_table({"sky": ["a", "b", "c", "d"] * 2, "flu": ["yes", "no"] * 4}))
    assert [note[:9] for note in base.erase(object=1).notes] == ["version 1"]
    assert base.erase(object=8).notes == []
    assert [len(objects(base, v)) for v in (1, 2)] == [6, 6]


def test_a_row_is_found_where_its_column_was_read_as_another_kind(folder):
    columns = {"size": [1.5, 2.5], "span": ["[1,2]", "[3,4]"], "d": ["p", "q"]}
    base = kb.KnowledgeBase("b.kb")
    base.learn(kb.read_table(columns, symbolic=True))
    base.learn(kb.read_table(columns), attributes=["size"])
    base.erase(object=2)
    assert objects(base, 1) == objects(base, 2) == [1]


def test_rows_can_be_appended_after_their_ids_were_erased(clinic, run, traces):
    assert "erased the column name" in run("erase", "b.kb", "--ids").stdout
    run("learn", "b.kb", "later.csv", "--append")
    assert (traces("b.kb", "Quentin", "Evander"), len(clinic.table())) == ([], 8)
    with pytest.raises(OptionError, match="nothing was erased"):
        clinic.erase(ids=True)


def test_a_number_that_several_tables_have_needs_a_goal(base, data):
    base.learn(kb.read_table(data / "weather.csv"))
    with pytest.raises(OptionError, match="flu or play"):
        base.erase(object=2)
    base.erase(object=2, goal="play")
    assert (len(base.table(goal="flu")), len(base.table(goal="play"))) == (6, 13)


def test_erased_records_leave_the_file_with_their_keys(clinic, traces, run):
    keys = [f"customer-{number % 100:03}-key" for number in range(300)]
    answers = [clinic.classify({"smoker": "no", "city": key.upper()}) for key in keys]
    clinic.record_answers(answers, keys)
    head = clinic.verify().head
    assert "3 recorded decisions" in run("erase", "b.kb", "--case-id", keys[99]).stdout
    assert traces("b.kb", keys[99], keys[99].upper(), keys[98]) == [keys[98]]
    assert clinic.classify({"smoker": "no"}, record=True).record == 301
    with pytest.raises(OptionError, match="record 100 is gone, by erasure 1"):
        clinic.explain(record=100)
    assert (
        run("erase", "b.kb", "--before", clinic.record(1).created).stdout
        == "b.kb: erased nothing\n"
    )
    assert clinic.erase(before="2999-01-01", goal="ill").erasure is None
    assert clinic.erase(before="2999-01-01").records == 298
    assert traces("b.kb", "customer", "CUSTOMER") == []
    verified = clinic.verify(head)
    assert (verified.problems, verified.n_records, len(verified.erasures)) == ((), 0, 2)


def test_an_erasure_tells_where_the_key_still_stands_and_never_keeps_it(clinic, traces):
    with pytest.raises(OptionError, match="must not name the key"):
        clinic.erase(object="Quentin Abara", message="Quentin Abara asked")
    with pytest.raises(OptionError, match="must not name the key"):
        clinic.erase(object="Quentin Abara", author="Quentin Abara")
    clinic.restore(3, message="for Quentin Abara")
    clinic.classify({"smoker": "no"}, record=True, case_id="Quentin Abara")
    erased = clinic.erase(object="Quentin Abara", author="officer")
    assert erased.notes == ["Quentin Abara still stands in the log and a recorded decision"]
    assert erased.author == "officer"
    unknown = [{"object": each} for each in ("Quentin Abara", 2, "²", 10**40)]
    for nothing in ({}, {"case_id": "x"}, *unknown):
        with pytest.raises(OptionError):
            clinic.erase(**nothing)
    assert len(clinic.verify().erasures) == 1


def test_a_shipped_base_answers_and_explains_without_rows_or_records(clinic, run, traces):
    clinic.classify({"smoker": "yes"}, record=True, case_id="customer-1")
    run("export", "b.kb", "--to", "kb", "--output", "ship.kb")
    shipped = kb.KnowledgeBase("ship.kb")
    assert traces("ship.kb", "Quentin", "Evander", "customer-1", "people.csv") == []
    assert list(shipped.rules()) == list(clinic.rules())
    for case in ({"smoker": "yes"}, {"city": "Oslo"}):
        ours, theirs = (each.classify(case, goal="ill").to_json() for each in (clinic, shipped))
        assert ours | {"version": 1} == theirs
    assert "if smoker = yes then ill = yes" in run("explain", "ship.kb", "smoker=yes").stdout
    assert (shipped.verify().ok, shipped.decisions()) == (True, [])
    for words in (["table"], ["query", "smoker=yes"], ["learn", "later.csv", "--append"]):
        assert "holds no rows" in run(words[0], "ship.kb", *words[1:], status=2).stderr
    shipped.add("b.rules", text="if ill = no then advice = work")
    assert shipped.rules().ids[-2:] == ["w1", "w2"]
    run("learn", "ship.kb", "people.csv")
    assert len(shipped.table()) == 6


def learned(*tables, **reading):
    """Return a base with a version for each table, given as rows of the columns a, b and d."""
    base = kb.KnowledgeBase("b.kb")
    for rows in tables:
        records = [dict(zip("abd", row, strict=True)) for row in rows]
        base.learn(kb.read_table(records, symbolic=True, **reading))
    return base


def test_a_key_that_stands_nowhere_gets_no_note_and_old_records_go_with_any_key(base):
    for key in ("P-1", "P-2", None):
        base.classify({}, record=True, case_id=key)
    assert base.erase(case_id="P-1").notes == []
    assert base.erase(before="2999-01-01").records == 2


def test_two_tables_that_differed_only_in_the_erased_row_become_one(folder):
    base = kb.KnowledgeBase("b.kb")
    for name in ("Quentin", "Rosalind"):
        base.learn(kb.read_table({"who": [name, "Z"], "a": ["x", "y"], "d": ["p", "q"]}, id="who"))
    base.erase(ids=True)
    assert (base.verify().problems, objects(base, 1), objects(base, 2)) == ((), [1, 2], [1, 2])
    assert base.table().unused == ("who",)


def test_a_blank_cell_and_an_interval_help_to_find_a_row(folder):
    columns = {"a": [None, 1.5, 2.5], "span": ["[1,2]", "[1,2]", "[3,4]"], "d": ["p", "p", "q"]}
    base = kb.KnowledgeBase("b.kb")
    for order in (-1, 1):
        table = kb.read_table({name: cells[::order] for name, cells in columns.items()})
        base.learn(table, attributes=["a"])
    assert base.erase(object=1).notes == []
    assert (objects(base, 1), objects(base, 2)) == ([1, 2], [2, 3])


def test_a_number_finds_its_row_in_an_earlier_table_that_has_ids(folder):
    columns = {"who": ["A", "B"], "a": ["x", "y"], "d": ["p", "q"]}
    base = kb.KnowledgeBase("b.kb")
    base.learn(kb.read_table(columns, id="who"))
    base.learn(kb.read_table(columns, ignore="who"))
    base.erase(object=1)
    assert objects(base, 1) == ["B"]


@pytest.mark.parametrize(
    ("earlier", "left", "n_notes"),
    [
        (["xqp"], [1], 1),  # no row is alike, but one has the number of the first
        (["xpp", "zzq", "zzq"], [2, 3], 0),  # the first is found, whatever is in doubt besides
    ],
)
def test_an_id_with_two_rows_leaves_doubt_only_if_none_is_found(folder, earlier, left, n_notes):
    base = learned(earlier)
    columns = {"who": ["A", "A", "B"], "a": [*"xyz"], "b": [*"pqz"], "d": [*"pqq"]}
    base.learn(kb.read_table(columns, id="who"))
    erased = base.erase(object="A")
    assert (len(erased.notes), objects(base, 1)) == (n_notes, left)
    assert all(old != new for old, new in erased.replaced)


def test_a_file_that_is_named_like_a_table_does_not_disturb_an_erasure(base):
    base.add("table:a.rules", text="if flu = yes then advice = rest")
    assert base.erase(object=1).rows == 1
