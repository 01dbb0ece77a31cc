"""Versions, tags, rule ids, and what versions share."""

import hashlib
import json
import os
import shutil
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.documents import model_of
from kb.errors import OptionError, StorageError
from kb.rules.induction import learning
from kb.storage import datasets, patches, sources, store
from kb.storage.database import Database
from kb.storage.history import Log, Version

HIGH = {"headache": "no", "muscle_pain": "yes", "temperature": "high"}


def test_the_log_tells_who_stored_what(base, flu, run):
    (version,) = model_of(Log).model_validate(run("log", "b.kb", "--json")).versions
    assert (version.version, version.author, version.message) == (1, "clinic", "first survey")
    assert (version.sha256, version.options, version.rules) == (
        flu.digest,
        {"method": "minimal"},
        7,
    )


def test_the_author_is_taken_from_the_environment(base, monkeypatch):
    monkeypatch.setenv("KB_AUTHOR", "release job")
    assert base.remove("r1").author == "release job"


def test_stored_rules_and_table_come_back_as_they_were(base, flu, folder):
    again = kb.KnowledgeBase("b.kb")
    assert list(again.rules()) == list(kb.induce(flu, method="minimal"))
    assert again.table().to_frame().equals(flu.to_frame())
    assert [path.name for path in folder.iterdir()] == ["b.kb"]


def test_a_rule_keeps_its_id_while_it_is_unchanged_and_ids_are_never_reused(base, flu):
    base.learn(flu.take([0, 1, 2, 3, 5]), method="minimal")
    first, second = ({r.text: r.id for r in base.rules(version=v)} for v in (1, 2))
    common = first.keys() & second.keys()
    assert len(common) == 2
    assert all(first[text] == second[text] for text in common)
    assert {second[text] for text in second.keys() - common} == {"r8", "r9", "r10"}
    base.restore(1)
    base.learn(flu.take([0, 5]), method="minimal")
    assert {rule.id for rule in base.rules()} == {"r6", "r11"}


def test_old_versions_answer_as_they_did_by_number_or_tag(base, flu):
    case = {"headache": "yes", "muscle_pain": "no", "temperature": "high"}
    assert base.tag("survey") == 1
    base.learn(flu.take([0, 1, 2, 3, 5]))
    assert [base.classify(case, version=v).status for v in (None, 1, "1", "survey")] == [
        "decided", *["ambiguous"] * 3
    ]  # fmt: skip
    assert (base.restore("survey").version, base.classify(case).status) == (3, "ambiguous")
    with pytest.raises(OptionError, match="already names version 1"):
        base.tag("survey")
    with pytest.raises(OptionError, match="did you mean 'survey'"):
        base.classify(case, version="survy")
    with pytest.raises(OptionError, match="from 1 to 3"):
        base.classify(case, version=4)


@pytest.mark.parametrize("name", [" ", "12", "-1"])
def test_a_tag_is_neither_blank_nor_a_number(base, name):
    with pytest.raises(OptionError, match="blank or a whole number"):
        base.tag(name)
    assert [base.tag(each) for each in ("²", "9" * 19)] == [1, 1]


def test_a_table_with_another_cell_or_column_shares_no_rows_with_the_last(base, flu):
    for frame in (flu.to_frame().reverse(), flu.to_frame().reverse().rename({"headache": "ache"})):
        base.learn(kb.read_table(frame))
        assert kb.KnowledgeBase("b.kb").table().to_frame().equals(frame)


def test_another_handle_sees_a_new_version_at_once(base, flu):
    assert base.classify(HIGH).version == 1
    kb.KnowledgeBase("b.kb").learn(flu)
    assert base.classify(HIGH).version == 2


def test_a_handle_sees_a_file_that_takes_the_place_of_its_base(base, folder):
    assert base.classify(HIGH).value == "yes"
    kb.KnowledgeBase("next.kb").add("a.rules", text="if headache = no then flu = never")
    (folder / "next.kb").replace("b.kb")
    assert base.classify({"headache": "no"}).value == "never"


def test_append_adds_rows_and_keeps_the_method(base, write, run):
    more = write("more.csv", "temperature,Headache,muscle_pain,flu\nlow,no,no,no\n")
    learned = run("learn", "b.kb", more, "--append", "--decision", "flu", "--json")
    assert learned["options"] == {"method": "minimal", "append": True}
    assert run("table", "b.kb").stdout.splitlines()[-2:] == ["no,yes,normal,no", "no,no,low,no"]
    assert len(base.table(version=1)) == 6


def test_an_appended_file_is_read_as_the_stored_table_was(write, run, data):
    run("learn", "b.kb", write("t.csv", "day,d\n22/03/2024,a\n23/04/2024,b\n"))
    more = write("more.csv", "day,d\n01/05/2024,b\n")
    learned = run("learn", "b.kb", more, "--append", "--json")
    assert learned["sha256"] == hashlib.sha256(b"day,d\n01/05/2024,b\n").hexdigest()
    run("learn", "b.kb", data / "flu.csv")
    run("learn", "b.kb", data / "flu.csv", "--append")
    assert (
        "no table for play"
        in run("learn", "b.kb", data / "weather.csv", "--append", status=2).stderr
    )
    base = kb.KnowledgeBase("b.kb")
    assert (base.table(goal="d").conditions[0].value(2), len(base.table(goal="flu"))) == (
        "2024-05-01",
        12,
    )


def test_remove_takes_out_rules_files_and_decisions(base, sql):
    base.add("a.rules", text="if flu = yes then advice = rest\nif flu = no then advice = work\n")
    base.remove("r1", "w2")
    assert [rule.id for rule in base.rules()] == ["r2", "r3", "r4", "r5", "r6", "r7", "w1"]
    assert [name for (name,) in sql("b.kb", "SELECT id FROM rule_texts WHERE version = 3")][
        -2:
    ] == ["r7", "w1"]
    base.remove("flu")
    assert base.classify({"flu": "yes"}).decisions == ("rest",)
    with pytest.raises(OptionError, match=r"did you mean 'a\.rules'"):
        base.remove("a.rule")
    assert len(base.log()) == 4


def test_a_written_rule_with_the_id_of_a_learned_one_takes_its_place(base):
    base.add("expert.rules", text="r4: if muscle_pain = no then flu = no\n")
    assert base.rules().ids.count("r4") == 1
    assert base.rules()[-1].text == "if muscle_pain = no then flu = no"
    base.remove("r4")
    assert base.classify({"muscle_pain": "no"}).decisions == ("no", "yes")


def test_small_edits_and_appends_do_not_copy_a_large_table(folder):
    rng = np.random.default_rng(0)
    columns = {f"a{at}": rng.integers(0, 200, 40_000) for at in range(6)}
    columns["d"] = columns["a0"] % 2
    base, size = kb.KnowledgeBase("b.kb"), lambda: (folder / "b.kb").stat().st_size
    table = kb.read_table(columns, symbolic=True)
    base.learn(table, method="cover", attributes=["a0"])
    before = size()
    for edit in range(20):
        base.add("a.rules", text=f"if d = 1 then e = v{edit}\n")
    base.learn(table.take([0, 1]), append=True)
    assert size() < 1.4 * before


def test_one_more_row_takes_at_most_8_kb_while_the_rules_stay(folder):
    rng = np.random.default_rng(0)
    columns = {f"a{at}": [f"v{n}" for n in rng.integers(0, 6, 2_000)] for at in range(40)}
    columns["d"] = [f"c{hash_ % 3}" for hash_ in map(zlib.crc32, _joined(columns, 3))]
    table = kb.read_table(columns)
    base, file = kb.KnowledgeBase("b.kb"), folder / "b.kb"
    base.learn(table, method="cover", attributes=["a0", "a1", "a2"])
    assert len(base.rules()) > 100
    for row in range(6):
        size = file.stat().st_size
        base.learn(table.take([row]), append=True)
        assert file.stat().st_size - size <= 8_000
    whole = table.take([*range(2_000), *range(6)])
    again = kb.KnowledgeBase("b.kb")
    assert again.table().to_frame().equals(whole.to_frame())
    induced = kb.induce(whole, method="cover", attributes=["a0", "a1", "a2"])
    assert {r.text: r.evidence for r in again.rules()} == {r.text: r.evidence for r in induced}


def _joined(columns, n):
    return ("".join(cells).encode() for cells in zip(*list(columns.values())[:n], strict=True))


def test_many_appends_are_stored_afresh_past_the_limits(base, flu, sql, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_APPENDED_ROWS", 3)
    monkeypatch.setattr(datasets, "MAX_PATCHES", 2)
    for row in range(6):
        base.learn(flu.take([row]), append=True)
    whole = flu.take([*range(6)] * 2).to_frame()
    again = kb.KnowledgeBase("b.kb")
    assert all(again.table(version=v).to_frame().equals(whole.head(5 + v)) for v in range(1, 8))
    assert sql("b.kb", "SELECT parent IS NULL FROM datasets") == [(1,), (0,), (0,)] * 2 + [(1,)]
    assert (sql("b.kb", "SELECT count(*) FROM chunks"), again.verify().ok) == ([(2,)], True)


documents = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from("ab"),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=12,
)


@given(documents, documents)
def test_a_patch_turns_one_document_into_the_other(old, new):
    old, new = {"all": old}, {"all": new}
    patches.apply(old, json.loads(json.dumps(list(patches.edits(old, new)))))
    assert json.dumps(old) == json.dumps(new)


COMPUTING = """
attribute account: integer from 1 to 999999999999999999999
attribute born: date
optional attribute note: symbol
attribute tier: low < high
let sizes = [1.5, {a: @"P1Y", b: @"PT1H"}, null]
let total = sum(for n in 1..3 return n * weight) + (if born < 2020-01-01 then 0.1 else -2)
policy points: sum
if account > 612345678901234567890 or total / 2 >= 7 then points = weight * 2 and tier = high
otherwise tier = low
attribute weight: number from 0 to 9
assert either: if account > 612345678901234567890 or total / 2 > 8 then tier = high
assert more: points increases with account
"""


def described(rules):
    return repr((list(rules), rules.attributes, rules.policies, rules.formulas, rules.assertions))


def test_formulas_assertions_and_long_numbers_come_back_as_they_were(folder, write):
    expected = described(kb.load(write("a.rules", COMPUTING)).preview("a.rules").sources["a.rules"])
    kb.KnowledgeBase("b.kb").add("a.rules")
    kb.KnowledgeBase("b.kb").export("all.json")
    kb.KnowledgeBase("c.kb").add("all.json")
    for name in ("b.kb", "c.kb"):
        assert described(kb.KnowledgeBase(name).system().sources["a.rules"]) == expected
    case = {"born": "2021-01-01", "weight": 1, "account": "612345678901234567891"}
    assert kb.load("c.kb").classify(case, goal="points").value == 2


def test_weights_orders_and_long_cells_come_back_as_they_were(folder, write):
    rows = "1,612345678901234567,lo,no\n2.5,612345678901234568,hi,yes\n3,7,lo,no\n"
    options = {"weight": "n", "order": {"level": ["lo", "hi"]}, "types": {"account": "integer"}}
    table = kb.read_table(write("t.csv", f"n,account,level,d\n{rows}"), **options)
    base = kb.KnowledgeBase("b.kb")
    base.learn(table.take([0, 1]))
    base.learn(table.take([2]), append=True)
    base.export("all.json")
    kb.KnowledgeBase("c.kb").add("all.json")
    for stored in (kb.KnowledgeBase(name).table() for name in ("b.kb", "c.kb")):
        assert stored.weights.tolist() == [1, 2.5, 3]
        assert [list(c.values) for c in stored.columns] == [list(c.values) for c in table.columns]
        assert stored.conditions[1].attribute.order == ("lo", "hi")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path, _: path.write_text("a,b\n1,2\n" * 100), "not a knowledge base"),
        (lambda path, _: path.write_text("x"), "not a knowledge base"),
        (lambda path, sql: sql(path, "CREATE TABLE notes (text)"), "another program's file"),
        (lambda path, sql: sql(shutil.copy("b.kb", path), "PRAGMA user_version = 99"), "newer kb"),
        (lambda path, sql: sql(shutil.copy("b.kb", path), "PRAGMA user_version = 0"), "another"),
        (lambda path, sql: sql(shutil.copy("b.kb", path), "PRAGMA application_id = 1"), "another"),
    ],
)
def test_a_file_that_is_no_base_of_ours_is_refused_untouched(
    base, make, message, folder, data, run, sql
):
    make(path := folder / "other.kb", sql)
    before = path.read_bytes()
    for words in (["learn", path, data / "flu.csv"], ["classify", path, "a=b"], ["log", path]):
        assert message in run(*words, status=2).stderr
    assert path.read_bytes() == before


def test_reading_creates_no_base_and_odd_names_work(folder, flu):
    with pytest.raises(StorageError, match="no such knowledge base"):
        kb.KnowledgeBase("absent.kb").log()
    with pytest.raises(StorageError, match="folder does not exist"):
        kb.KnowledgeBase("nowhere/b.kb").learn(flu)
    kb.KnowledgeBase("a #1 %41 é.kb").learn(flu)
    assert [path.name for path in folder.iterdir()] == ["a #1 %41 é.kb"]


def test_a_tag_may_be_given_again_and_keeps_its_author(base, sql):
    assert base.tag("approved", author="board") == base.tag("approved") == 1
    assert sql("b.kb", "SELECT name, author FROM tags") == [("approved", "board")]


def test_an_empty_file_is_a_base_yet_to_be_made(write, flu):
    base = kb.KnowledgeBase(write("b.kb", ""))
    assert not base.exists
    with pytest.raises(StorageError, match="the file is empty"):
        base.log()
    assert base.learn(flu).version == 1


def test_a_fault_of_sqlite_is_told_in_its_own_words(base, sql):
    sql("b.kb", "UPDATE links SET hash = CAST(x'ff' AS TEXT)")
    with pytest.raises(StorageError, match=r"^b\.kb: Could not decode .*nothing was changed"):
        base.verify()


@pytest.mark.parametrize(
    ("old", "new", "patched"),
    [([1] * 50, [1] * 51, True), ([1] * 50, [2] * 50, False), ([1] * 50, [1.0] * 50, False)],
)
def test_a_dataset_is_a_patch_only_if_that_is_shorter_and_exact(old, new, patched):
    parent, _ = datasets.to_row({"counts": old}, None)
    stored, (_, based_on, _) = datasets.to_row({"counts": new}, parent)
    assert (based_on, stored.n_patches) == ((parent.digest, 1) if patched else (None, 0))


def test_a_column_of_blanks_is_stored_again_once_it_has_another_kind(folder):
    base = kb.KnowledgeBase("b.kb")
    for kind, cells in (("symbol", [None, None]), ("number", [None, None, 2.5])):
        columns = {"a": cells, "b": [*"xyz"][: len(cells)], "d": [*"pqq"][: len(cells)]}
        base.learn(kb.read_table(columns, types={"a": kind}))
    assert kb.KnowledgeBase("b.kb").table().to_frame()["a"].to_list() == cells


def test_a_patch_holds_only_what_changed():
    old = {"same": 1, "counts": [3, 1], "rows": ["a", "b", "c"], "now": {"x": 1}, "kind": [1]}
    new = {"same": 1, "counts": [4, 1], "rows": ["a", "x", "y", "c"], "now": {"y": 1}, "kind": {}}
    assert list(patches.edits(old, new)) == [
        [["counts", 0], 4],
        [["rows"], 1, 2, ["x", "y"]],
        [["now"], {"y": 1}],
        [["kind"], {}],
    ]


def test_a_handle_looks_at_its_base_only_now_and_then_and_compiles_once(base, sql, monkeypatch):
    now, looks, reading = [0], [], Database.reading
    monkeypatch.setattr(store, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(Database, "reading", lambda self: looks.append(1) or reading(self))
    first = base.system()
    shutil.copy("b.kb", "next.kb")
    kb.KnowledgeBase("next.kb").remove("r1")
    assert base.system(1) is base.system() is first
    shutil.copy("next.kb", "b.kb")  # as another process would write
    looks.clear()
    assert (base.system(), looks) == (first, [])
    now[0] += 1
    assert base.system().version == 2
    looks.clear()
    now[0] += 1
    assert (base.system().version, looks) == (2, [1])
    kb.KnowledgeBase("b.kb").remove("r2")
    assert base.system().version == 3


def test_a_change_reads_and_packs_only_the_sources_that_it_must(base, monkeypatch):
    base.system()
    monkeypatch.setattr(sources, "load", None)
    monkeypatch.setattr(datasets, "pack", None)
    assert base.add("a.rules", text="if flu = yes then advice = rest").version == 2


def test_a_change_starts_again_if_another_came_first(base):
    def change(draft):
        if len(base.log()) == 1:
            kb.KnowledgeBase("b.kb").remove("r1")
        draft.remove(["r2"])
        return Version.new("remove")

    assert store.Store(Database("b.kb")).commit(change).version == 3
    assert {"r1", "r2"}.isdisjoint(base.rules().ids)


def test_an_append_stores_a_patch_and_no_chunk(base, flu, sql):
    base.learn(flu.take([0]), append=True)
    assert sql("b.kb", "SELECT parent IS NULL FROM datasets") == [(1,), (0,)]
    assert sql("b.kb", "SELECT count(*) FROM chunks") == [(1,)]


def test_a_change_that_says_nothing_or_too_much_is_refused(base, sql):
    written = base.preview("a.rules", text="always d = x").sources["a.rules"]
    for call, message in (
        (base.remove, "name a file"),
        (lambda: base.keep(written), "not learned"),
        (lambda: base.add("a.rules", "b.rules", text=""), "content of one file"),
    ):
        with pytest.raises(OptionError, match=message):
            call()
    sql("other.db", "CREATE TABLE notes (text)")
    with pytest.raises(StorageError, match="another program's file"):
        kb.KnowledgeBase("other.db")


def test_each_way_to_learn_is_logged_as_what_it_was(folder, flu, write, sql):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="if d = p then e = x")
    first = base.learn(write("t.csv", "n,d\n1,p\n5,q\n9,q\n"), cutting={"cuts": {"n": [2]}})
    assert "if n < 2 then d = p" in [rule.text for rule in base.rules()]
    assert "append" not in first.options and first.notes
    appended = base.learn(write("more.csv", "d,n\nq,7\n"), append=True)
    assert set(appended.notes).isdisjoint(first.notes)
    sql("rows.db", "CREATE TABLE t AS SELECT 8 AS n, 'q' AS d")
    assert not base.learn("rows.db", reading={"query": "SELECT * FROM t"}, append=True).sha256
    assert len(base.table()) == 5
    assert (base.keep(kb.induce(flu)).sha256, base.remove("flu").action) == (flu.digest, "remove")
    with pytest.raises(kb.KBError, match=r"absent\.csv"):
        base.learn("absent.csv", append=True)


def test_a_table_is_not_learned_again_because_another_source_changed(base, flu, monkeypatch):
    calls, learn = [], learning.learn

    def interrupted(*arguments, **options):
        calls.append(kb.KnowledgeBase("b.kb").add("a.rules", text="always e = x"))
        assert len(calls) == 1
        return learn(*arguments, **options)

    monkeypatch.setattr(learning, "learn", interrupted)
    assert base.learn(flu).version == 3


def test_an_appended_file_keeps_a_symbol_that_looks_like_a_number(write):
    base = kb.KnowledgeBase("b.kb")
    base.learn(write("t.csv", "code,d\nx,p\ny,q\n"))
    base.learn(write("more.csv", "code,d\n1.50,p\n2,q\n3e2,p\n"), append=True)
    assert base.table().to_frame()["code"].to_list() == ["x", "y", "1.50", "2", "3e2"]


def test_a_file_that_has_not_changed_is_opened_only_once_a_second(base, monkeypatch):
    now, looks, reading = [0], [], Database.reading
    monkeypatch.setattr(store, "time", SimpleNamespace(monotonic=lambda: now[0]))
    shutil.copy("b.kb", "next.kb")
    kb.KnowledgeBase("next.kb").remove("r1")
    os.utime("b.kb", (1, 1))
    base = kb.KnowledgeBase("b.kb")
    first = base.system()
    monkeypatch.setattr(Database, "reading", lambda self: looks.append(1) or reading(self))
    now[0] = 0.5
    assert (base.system(), looks) == (first, [])
    now[0] = 1.5
    assert (base.system(), looks) == (first, [1])
    shutil.copy("next.kb", "b.kb")  # as another process would write
    os.utime("b.kb", (2, 2))
    now[0] = 1.6
    assert base.system().version == 2
