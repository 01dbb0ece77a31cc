"""Versions, tags, rule ids, sharing, records and the hash chain."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import kb
from kb.documents import model_of
from kb.documents.history import Records
from kb.errors import OptionError, StorageError
from kb.rules.inference.replay import Replay
from kb.storage.history import Log

HIGH = {"headache": "no", "muscle_pain": "yes", "temperature": "high"}


@pytest.fixture
def flu(data):
    return kb.read_table(data / "flu.csv")


@pytest.fixture
def base(folder, flu):
    with kb.KnowledgeBase("b.kb") as base:
        base.learn(flu, method="minimal", message="first survey", author="clinic")
        yield base


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_log_tells_who_stored_what(base, flu, run):
    (version,) = model_of(Log).model_validate(run("log", "b.kb", "--json")).versions
    assert (version.version, version.author, version.message) == (1, "clinic", "first survey")
    assert (version.sha256, version.options, version.rules) == (
        flu.digest,
        {"method": "minimal"},
        7,
    )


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


def test_another_handle_sees_a_new_version_at_once(base, flu):
    assert base.classify(HIGH).version == 1
    kb.KnowledgeBase("b.kb").learn(flu)
    assert base.classify(HIGH).version == 2


def test_append_adds_rows_and_keeps_the_method(base, write, run):
    more = write("more.csv", "temperature,Headache,muscle_pain,flu\nlow,no,no,no\n")
    learned = run("learn", "b.kb", more, "--append", "--decision", "flu", "--json")
    assert learned["options"] == {"method": "minimal", "append": True}
    assert run("table", "b.kb").stdout.splitlines()[-2:] == ["no,yes,normal,no", "no,no,low,no"]
    assert len(base.table(version=1)) == 6


def test_remove_takes_out_rules_files_and_decisions(base):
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
    columns = {f"a{at}": rng.integers(0, 200, 140_000) for at in range(6)}
    columns["d"] = columns["a0"] % 2
    base, size = kb.KnowledgeBase("b.kb"), lambda: (folder / "b.kb").stat().st_size
    table = kb.read_table(columns, symbolic=True)
    base.learn(table, attributes=["a0"])
    before = size()
    for edit in range(100):
        base.add("a.rules", text=f"if d = 1 then e = v{edit}\n")
    base.learn(table.take([0, 1]), append=True)
    assert size() < 1.4 * before


def test_records_are_kept_filtered_explained_and_replayed(base, flu, data, run):
    assert run("classify", "b.kb", "muscle_pain=no", "--record", "--json")["record"] == 1
    answers = run("classify", "b.kb", "--cases", data / "flu.csv", "--record", "--json")["answers"]
    assert [answer["record"] for answer in answers] == [2, 3, 4, 5, 6, 7]
    base.learn(flu.take([0, 1, 2, 3, 5]), method="minimal")

    def numbers(*filters):
        found = Records.model_validate(run("decisions", "b.kb", *filters, "--json"))
        return [each.record for each in found.records]

    assert numbers("--status", "ambiguous") == [1, 3, 6]
    assert numbers("--decision", "no", "headache=no") == [7]
    assert numbers("--until", "2000-01-01") == numbers("--version", "2") == []
    assert numbers("--since", "2000-01-01", "--limit", "2") == [1, 2]
    explained = run("explain", "b.kb", "--record", 1, "--json")
    assert (explained["version"], explained["derivation"]["rules"][0]["objects"]) == (1, [2, 5])
    assert run("replay", "b.kb", "--version", 1, "--json")["changed"] == 0
    replay = model_of(Replay).model_validate(run("replay", "b.kb", "--json"))
    assert (replay.replayed, replay.changed, replay.changes[0].after) == (7, 3, ["yes"])
    assert "no record 8" in run("explain", "b.kb", "--record", 8, status=2).stderr


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2\n" * 100), "not a knowledge base"),
        (lambda path: path.write_text("x"), "not a knowledge base"),
        (lambda path: sql(path, "CREATE TABLE notes (text)"), "another program's file"),
        (lambda path: sql(shutil.copy("b.kb", path), "PRAGMA user_version = 99"), "newer kb"),
    ],
)
def test_a_file_that_is_no_base_of_ours_is_refused_untouched(
    base, make, message, folder, data, run
):
    make(path := folder / "other.kb")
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
