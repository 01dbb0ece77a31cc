"""What `verify` finds, and that nothing damaged is used."""

import json
import shutil
from hashlib import sha256

import pytest
from sqlalchemy import TableClause

import kb
from kb.documents import model_of
from kb.errors import StorageError
from kb.storage import schema
from kb.storage.texts import digest_of
from kb.storage.verification import Verification

HIGH = {"headache": "no", "muscle_pain": "yes", "temperature": "high"}
TABLES = [each for each in vars(schema).values() if isinstance(each, TableClause)]


@pytest.fixture
def audited(base, flu):
    base.add("a.rules", text='if flu = yes then advice = rest because "guideline"\n')
    base.learn(flu.take([0]), append=True)
    base.tag("approved")
    for key in ("a", "b", "c", "b"):
        base.classify(HIGH, record=True, case_id=key)
    base.erase(case_id="b")
    return base


def test_verify_finds_a_change_to_any_cell_and_the_loss_of_any_row(audited, run, sql):
    assert model_of(Verification).model_validate(run("verify", "b.kb", "--json")).ok
    stored = {name for (name,) in sql("b.kb", "SELECT name FROM sqlite_master WHERE type='table'")}
    assert stored == {each.name for each in TABLES}
    altered = kb.KnowledgeBase("altered.kb")
    for table in TABLES:
        key = "number" if "number" in table.c else "digest"
        rows = [f"WHERE {key} = (SELECT {end}({key}) FROM {table.name})" for end in ("min", "max")]
        edits = [f"DELETE FROM {table.name} {row}" for row in rows]
        for _, name, kind, *_ in sql("b.kb", f"PRAGMA table_info({table.name})"):
            values = [f"coalesce({name}, 0) + 50"] if kind == "INTEGER" else ["'x'", "x'ff'"]
            edits += [
                f"UPDATE {table.name} SET {name} = {value} {row}"
                for value, row in zip(values * 2, rows, strict=False)
            ]
        for edit in edits:
            shutil.copy("b.kb", "altered.kb")
            sql("altered.kb", edit)
            assert not altered.verify().ok, edit
    assert "was altered" in run("verify", "altered.kb", status=1).stdout


def test_only_a_kept_head_finds_a_history_that_was_cut(audited, sql):
    audited.classify(HIGH, record=True)
    head = audited.verify().head
    audited.classify(HIGH, record=True)
    assert audited.verify(f" {head.upper()}\n").ok
    sql("b.kb", "DELETE FROM records WHERE number > 4")
    sql("b.kb", "DELETE FROM links WHERE kind = 'record' AND entry > 4")
    assert audited.verify().ok
    assert not audited.verify(head).ok


def test_verify_counts_the_records_that_are_there(audited, sql):
    assert audited.verify().n_records == 2
    sql("b.kb", "DELETE FROM records WHERE number = 1")
    assert (audited.verify().n_records, audited.verify().problems) == (1, ("record 1 was deleted",))


def test_a_salted_record_is_linked_and_erased_as_the_format_says(base, sql):
    base.classify(HIGH, record=True)
    (row,) = sql("b.kb", "SELECT * FROM records")
    digest = sha256(json.dumps(row, separators=(",", ":")).encode()).hexdigest()
    (before,), (own,) = sql("b.kb", "SELECT hash FROM links")
    assert own == sha256(f"{before}{digest}".encode()).hexdigest()
    base.erase(before="2999-01-01")
    assert sql("b.kb", "SELECT digest FROM erased") == [(digest,)]
    assert base.tag("after") == base.remove("r1").version - 1 == 1
    assert sql("b.kb", "SELECT number FROM tags") == [(1,)]


def test_a_record_cannot_be_passed_off_as_erased(audited, sql):
    (row,) = sql("b.kb", "SELECT * FROM records WHERE number = 1")
    sql("b.kb", "DELETE FROM records WHERE number = 1")
    sql("b.kb", f"INSERT INTO erased VALUES (1, 9, '{digest_of(row)}')")
    assert audited.verify().problems == ("a record is marked as erased, but no erasure took it",)


def test_verify_finds_a_planted_record_and_a_damaged_index(base, sql):
    base.classify(HIGH, record=True, case_id="first-key")
    assert (base.verify().n_versions, base.verify().n_records) == (1, 1)
    sql("b.kb", "DELETE FROM links WHERE kind = 'record'")
    assert base.verify().problems == ("record 1 is not in the chain",)
    base.path.write_bytes(base.path.read_bytes().replace(b"first-key", b"other-key", 1))
    (problem,) = base.verify().problems
    assert problem.startswith("the file is damaged")


DROPPING = "CREATE TRIGGER quiet BEFORE INSERT ON records BEGIN SELECT RAISE(IGNORE); END"


@pytest.mark.parametrize(
    ("edit", "problem", "writable"),
    [
        (DROPPING, "the trigger quiet was added", False),
        ("ALTER TABLE records ADD COLUMN extra", "the table records was changed", False),
        ("DROP TABLE tags", "the table tags was dropped", False),
        ("DROP VIEW rule_texts", "the view rule_texts was dropped", True),
        ("CREATE TABLE notes (text)", "the table notes was added", True),
    ],
)
def test_verify_checks_the_schema_and_no_write_goes_astray(base, sql, edit, problem, writable):
    sql("b.kb", edit)
    assert base.verify().problems == (problem,)
    if writable:
        assert base.classify(HIGH, record=True).record == 1
    else:
        with pytest.raises(StorageError, match=problem):
            base.classify(HIGH, record=True)


def test_the_schema_of_format_1_is_checked_too(data, folder, sql):
    sql(shutil.copy(data / "format-1.kb", "b.kb"), DROPPING)
    assert kb.KnowledgeBase("b.kb").verify().problems == ("the trigger quiet was added",)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("UPDATE rules SET conditions = '[99]'", ["classify", "headache=no"]),
        ("UPDATE conclusions SET choices = '[\"no\"]'", ["classify", "headache=no"]),
        ("UPDATE conditions SET attribute = 'other'", ["rules"]),
        ("DELETE FROM sources", ["rules"]),
        ("UPDATE datasets SET body = replace(body, 'muscle', 'joint')", ["rules"]),
        ("UPDATE datasets SET parent = digest", ["rules"]),
        ("UPDATE chunks SET parquet = 'x'", ["table"]),
        ("UPDATE versions SET contents = replace(contents, '[]', '[\"r1\"]')", ["rules"]),
        ("DELETE FROM versions WHERE number = 1", ["rules", "--version", 1]),
        ("UPDATE versions SET author = 'x'", ["log"]),
        ("UPDATE tags SET version = 1", ["rules", "--version", "approved"]),
        ("UPDATE records SET answer = replace(answer, 'rest', 'run')", ["explain", "--record", 1]),
        ("UPDATE records SET given = '['", ["decisions"]),
        ("UPDATE erasures SET details = '{}'", ["rules"]),
    ],
)
def test_what_fails_its_hash_is_not_used(audited, run, sql, edit, words):
    sql("b.kb", edit)
    assert "kb verify" in run(words[0], "b.kb", *words[1:], status=2).stderr


def test_a_sound_version_can_be_restored_over_a_damaged_one(base, sql):
    base.add("a.rules", text="if flu = yes then advice = rest")
    sql("b.kb", "UPDATE conclusions SET choices = '[\"run\"]' WHERE attribute = 'advice'")
    again = kb.KnowledgeBase("b.kb")
    with pytest.raises(StorageError, match="damaged"):
        again.remove("r1")
    assert again.restore(1).notes == ()
    assert again.classify(HIGH).value == "yes"
    assert again.verify().problems == ("version 2, a.rules: its rules were changed or deleted",)


def test_rows_that_are_sound_parquet_but_not_the_stored_ones_are_not_used(base, flu, sql):
    base.learn(flu.take([0, 1]))
    sql("b.kb", "UPDATE chunks SET parquet = (SELECT parquet FROM chunks WHERE rowid = 1)")
    with pytest.raises(StorageError, match="rows were changed"):
        kb.KnowledgeBase("b.kb").table()


def test_ids_that_the_caller_chose_get_no_note(folder):
    base = kb.KnowledgeBase("b.kb")
    base.learn(kb.read_table({"who": ["a", "b"], "x": ["p", "q"], "d": ["p", "q"]}, id="who"))
    assert base.verify().notes == ()


def test_a_record_cannot_be_added_to_an_erasure_that_did_not_take_it(audited, sql):
    (row,) = sql("b.kb", "SELECT * FROM records WHERE number = 1")
    sql("b.kb", "DELETE FROM records WHERE number = 1")
    sql("b.kb", f"INSERT INTO erased VALUES (1, 1, '{digest_of(row)}')")
    (problem,) = audited.verify().problems
    assert problem.startswith("erasure 1 does not match")


@pytest.mark.parametrize(
    ("edits", "problem"),
    [
        (["DROP VIEW rule_texts", "UPDATE tags SET name = 'x'"], "tag 1 was changed"),
        (["CREATE TABLE notes (text)", "UPDATE tags SET name = 'x'"], "tag 1 was changed"),
        (["UPDATE links SET entry = 'x' WHERE number = 4"], "link 4 of the chain was changed"),
        (["DELETE FROM links WHERE number = 4"], "the chain is broken before record 1"),
    ],
)
def test_verify_names_what_is_wrong_with_the_chain(audited, sql, edits, problem):
    for edit in edits:
        sql("b.kb", edit)
    assert problem in " ".join(audited.verify().problems)
