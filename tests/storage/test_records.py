"""Recorded decisions: what they keep, and how they are found and replayed."""

import subprocess
import sys
import time
import uuid
import weakref
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.documents import model_of
from kb.documents.history import Records
from kb.errors import OptionError, StorageError
from kb.rules.inference.replay import Replay, agrees
from kb.rules.inference.system import RuleSystem
from kb.runtime.spool import Spool
from kb.storage import records, texts
from kb.tables.formats import parquet

HIGH = {"headache": "no", "muscle_pain": "yes", "temperature": "high"}


def test_records_are_kept_filtered_explained_and_replayed(base, flu, data, run):
    assert run("classify", "b.kb", "muscle_pain=no", "--record", "--json")["record"] == 1
    answers = run("classify", "b.kb", "--cases", data / "flu.csv", "--record", "--json")["answers"]
    assert [answer["record"] for answer in answers] == [2, 3, 4, 5, 6, 7]
    base.learn(flu.take([0, 1, 2, 3, 5]), method="minimal")

    def numbers(*filters):
        found = Records.model_validate(run("decisions", "b.kb", *filters, "--json"))
        assert found.count == len(found.records)
        return [each.record for each in found.records]

    assert numbers("--status", "ambiguous") == [1, 3, 6]
    assert numbers("--decision", "no", "headache=no") == [7]
    assert numbers("--until", "2000-01-01") == numbers("--version", "2") == []
    assert numbers("--goal", "other") == numbers("--since", "2999-01-01") == []
    assert numbers("--since", "2000-01-01", "--limit", "2") == [1, 2]
    moment = base.record(7).created
    assert numbers("--since", moment, "--until", moment)[-1] == 7
    day = base.record(7).created[:10]
    assert numbers("--since", day, "--until", day)[-1] == 7
    explained = run("explain", "b.kb", "--record", 1, "--json")
    assert (explained["version"], explained["derivation"]["rules"][0]["objects"]) == (1, [2, 5])
    assert run("replay", "b.kb", "--version", 1, "--json")["changed"] == 0
    replay = model_of(Replay).model_validate(run("replay", "b.kb", "--json"))
    assert (replay.replayed, replay.changed, replay.changes[0].after) == (7, 3, ["yes"])
    assert "no record 8" in run("explain", "b.kb", "--record", 8, status=2).stderr


def test_records_come_page_by_page_while_others_write(base, monkeypatch):
    monkeypatch.setattr(records, "PAGE_SIZE", 2)
    base.record_answers([base.classify(HIGH) for _ in range(5)])
    found = base.iter_decisions()
    assert next(found).record == 1
    base.classify(HIGH, record=True)
    assert [each.record for each in found] == [2, 3, 4, 5, 6]
    newest = base.decisions(newest_first=True, before=6, after=1)
    assert [each.record for each in newest] == [5, 4, 3, 2]
    assert len(base.decisions(limit=3)) == 3


def test_a_case_is_found_by_its_key_through_an_index(base, write, run, sql):
    key = uuid.uuid4()
    for case_id in (17.0, key, None, " 17 "):
        base.classify(HIGH, record=True, case_id=case_id)
    cases = write("c.csv", "who,temperature\n007,high\n17,normal\n")
    base.classify_many(cases, record=True, id="who")
    assert [each.case_id for each in base.decisions()] == ["17", str(key), None, "17", "007", "17"]
    assert [each.record for each in base.decisions(case_id=17)] == [1, 4, 6]
    assert "record 5 (007), " in run("decisions", "b.kb", "--case-id", "007").stdout
    assert base.replay(case_id=key).replayed == 1
    (plan,) = sql("b.kb", "EXPLAIN QUERY PLAN SELECT * FROM records WHERE case_id = 'x'")
    assert "records_by_case_id" in plan[-1]


@pytest.mark.parametrize("case_id", ["", " ", "x" * 1001, 1.5, ["a"]])
def test_a_bad_key_is_refused_and_nothing_is_kept(base, case_id):
    with pytest.raises(OptionError, match="key of a case"):
        base.record_answers([base.classify(HIGH)] * 2, ["fine", case_id])
    assert base.decisions() == []


def test_a_key_without_a_record_and_an_unknown_filter_are_refused(base):
    with pytest.raises(OptionError, match="goes with record=True"):
        base.classify(HIGH, case_id="a")
    with pytest.raises(OptionError, match="did you mean 'status'"):
        base.decisions(statsu="decided")


def test_a_record_has_every_attribute_of_the_base_and_no_other_column(folder, write):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="attribute region: symbol\nif age > 17 then adult = yes")
    base.classify_many(write("c.csv", "email,age,region\na@example.org,30,north\n"), record=True)
    assert base.record(1).case == {"age": 30, "region": "north"}
    base.add("a.rules", text="if age > 17 and region = north then adult = yes")
    assert base.replay().changed == 0


def test_a_record_keeps_exact_values_and_the_value_of_its_answer(folder):
    base = kb.KnowledgeBase("b.kb")
    text = "attribute items: any\nif x > 0.1 then total = sum(items.price) + x"
    base.add("a.rules", text=text)
    items = [{"price": Decimal("0.10"), "on": date(2024, 1, 31)}]
    case = {"x": Decimal("0.10000000000000000001"), "items": items}
    base.classify(case, record=True)
    base.classify({"x": 1, "items": []}, record=True)
    (record,) = base.decisions(case=case)
    assert (record.case["items"], record.answer["value"]) == (items, 0.2)
    assert record.to_json()["case"]["items"] == [{"price": 0.1, "on": "2024-01-31"}]
    assert base.explain(record=1).answer.value == Decimal("0.20000000000000000001")
    assert base.replay().changed == 0


def test_a_replay_reads_the_clock_of_the_record(folder, monkeypatch):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="if a = x then d = old")
    base.classify({"a": "x"}, record=True)
    base.add("a.rules", text="if a = x and today() < 2500-01-01 then d = old\notherwise d = new")
    base.classify({"a": "x"}, record=True)
    base.classify_many([{"a": "x"}], record=True)
    monkeypatch.setattr(RuleSystem, "now", lambda _: datetime(2600, 1, 1).isoformat())
    assert base.classify({"a": "x"}).value == "new"
    assert (base.replay().replayed, base.replay().changed) == (3, 0)
    assert base.explain(record=2).answer.value == "old"


def test_a_replay_counts_a_lost_goal_and_an_unreadable_case_as_changes(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="if a = x then d = y\nif b = x then e = y")
    base.classify({"a": "x"}, goal="d", record=True, case_id="k")
    base.classify({"b": "x"}, goal="e", record=True)
    base.add("a.rules", text="if b > 1 then e = y")
    changes = base.replay().changes
    assert [(c["after_status"], c.get("case_id")) for c in changes] == [
        ("no_match", "k"),
        ("invalid", None),
    ]


def test_no_answer_is_shown_before_it_is_kept(base, write):
    cases = write("c.csv", "temperature\n" + "normal\n" * 15_000)
    command = [sys.executable, "-m", "kb", "classify", "b.kb", "--cases", cases, "--record"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline().startswith(b"1: flu is no")
        process.kill()
    assert base.record(15_000).answer["decisions"] == ["no"]


@given(st.lists(st.none() | st.integers() | st.text() | st.binary(max_size=3)))
def test_the_quick_digest_is_the_one_that_the_format_defines(cells):
    every_escape = "".join(map(chr, range(0x100))) + "\u2028\ufeff\U0001f600"
    assert texts.quick_digest_of([*cells, every_escape]) == texts.digest_of([*cells, every_escape])


def test_a_batch_keeps_each_case_as_one_case_would_and_each_with_its_own_salt(folder, sql):
    base = kb.KnowledgeBase("b.kb")
    text = 'attribute items: any\noptional attribute "a\\"b": symbol\nif x > 0.1 then d = y'
    base.add("a.rules", text=text)
    deep = 1
    for _ in range(99):
        deep = [deep]
    cases = [
        {"x": 1e-7, 'a"b': "é\n\\", "items": [{"on": date(2024, 1, 31)}]},
        {"x": Decimal("0.10000000000000000001"), 'a"b': None},
        {"x": 3, "items": deep},
        {},
    ]
    frame = base.classify_many([*cases[:2], {"x": "many"}, *cases[2:]], record=True)
    assert frame["record"].to_list() == [1, 2, None, 3, 4]
    base.record_answers([base.classify(case) for case in cases])
    kept = [each.case for each in base.decisions()]
    assert (kept[:4], kept[1], kept[2]["items"]) == (kept[4:], cases[1] | {"x": kept[1]["x"]}, deep)
    assert repr(kept[1]["x"]) == "0.10000000000000000001"
    salts = {salt for (salt,) in sql("b.kb", "SELECT salt FROM records")}
    assert (len(salts), set(map(len, salts)), base.verify().ok) == (8, {16}, True)


def test_json_that_is_nested_deeply_is_written_and_read():
    deep = 1
    for _ in range(300):
        deep = {"a": deep}
    assert texts.quick_loads(texts.quick_json(deep).decode()) == deep


def test_a_file_in_many_chunks_is_recorded_whole_or_not_at_all(base, flu, run, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 2)
    cases = flu.to_frame().with_columns(who=pl.Series(list("abcdef")))
    cases.write_parquet("c.parquet")
    words = ["classify", "b.kb", "--cases", "c.parquet", "--id", "who", "--json"]
    plain = run(*words)["answers"]
    kept = run(*words, "--record", "--output", "o.csv")["answers"]
    assert kept == [each | {"record": number} for number, each in enumerate(plain, 1)]
    assert pl.read_csv("o.csv")["record"].to_list() == [1, 2, 3, 4, 5, 6]
    assert [each.case_id for each in base.decisions()] == list("abcdef")
    cases.with_columns(who=pl.Series([*"abcde", "x" * 1001])).write_parquet("c.parquet")
    assert run(*words, "--record", status=2).stdout == ""
    assert len(base.decisions()) == 6


def test_a_spool_holds_no_earlier_item_in_memory():
    columns = [pl.Series("a", [1, "x"], pl.Object), pl.Series("b", ["y", None])]
    shared, first = object(), {1}
    held = weakref.ref(first)
    with Spool([first, (shared, None, pl.DataFrame(columns)), 3], shared=shared) as spool:
        del first
        assert held() is None
        one, (same, nothing, frame), three = spool
    assert (one, same, nothing, three) == ({1}, shared, None, 3)
    assert (frame.rows(), frame.dtypes) == ([(1, "y"), ("x", None)], [pl.Object, pl.String])


def test_text_that_is_no_unicode_gets_one_clear_error(base):
    for write in (
        lambda: base.classify({"temperature": "\udcff"}, record=True),
        lambda: base.classify(HIGH, record=True, case_id="\udcff"),
        lambda: base.remove("r1", message="\udcff"),
        lambda: base.tag("\udcff"),
    ):
        with pytest.raises(StorageError, match="only valid Unicode"):
            write()
    assert (len(base.log()), base.decisions()) == (1, [])


def test_a_replay_goes_on_after_a_case_that_is_now_past_a_limit(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="let d = n + 1")
    base.classify_many([{"n": 10**12}, {"n": 2}], record=True)
    base.add("a.rules", text="let d = sum(for i in 1..n return i)")
    assert [(each["record"], each["after_status"]) for each in base.replay().changes] == [
        (1, "invalid")
    ]


def test_a_record_is_not_said_to_differ_from_the_answer_to_another_goal(base):
    base.add("a.rules", text="if flu = yes then advice = rest")
    base.classify(HIGH, record=True)
    assert "record holds" not in str(base.explain(record=1, goal="flu"))


def test_a_replay_finds_a_new_value_or_status_and_lists_only_the_first(folder, monkeypatch):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="if a in {value, status, same} then d = x")
    cases = [{"a": each} for each in ("value", "other", "same", "value")]
    base.classify_many(cases, record=True)
    text = "if a = value then d = y\nif a = same then d = x\nif a = other and b = 1 then d = x"
    base.add("a.rules", text=text)
    monkeypatch.setattr("kb.rules.inference.replay.MAX_CHANGES_LISTED", 2)
    replay = base.replay()
    found = [(each["record"], each["after_status"], each["after"]) for each in replay.changes]
    assert (replay.changed, found) == (3, [(1, "decided", ["y"]), (2, "needs_input", [])])


def test_a_replay_takes_a_number_in_another_spelling_for_the_same(folder):
    system = kb.KnowledgeBase("b.kb").preview("a.rules", text="let d = a + 1")
    recorded = {"goal": "d", "status": "decided", "decisions": ["19.90"]}
    alike = [agrees(system, recorded, "decided", [each]) for each in ("19.9", "19", "x")]
    assert alike == [True, False, False]
    assert not agrees(system, recorded | {"goal": "gone"}, "decided", ["19.9"])


def test_a_record_has_the_clock_that_its_rules_read_and_no_other(folder, monkeypatch):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="if today() < 2000-01-01 then d = old\nif a = x then e = y")
    monkeypatch.setattr(RuleSystem, "now", lambda _: "1999-01-01T00:00:00")
    base.decide({"a": "x"}, ["d"], record=True)
    base.classify({"a": "x"}, goal="e", record=True)
    assert base.explain(record=1).answer.value == "old"
    assert base.explain(record=2).answer.case == {"a": "x"}


def test_a_record_shows_its_key_only_if_it_has_one_and_its_numbers_as_they_were(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="attribute items: any\nif n > 1 then d = x\notherwise d = y")
    base.classify({"n": 2, "items": [1]}, record=True, case_id="k")
    base.classify_many([{}], record=True)
    first, second = (each.to_json() for each in base.decisions())
    assert (first["case_id"], "case_id" in second, second["case"]) == ("k", False, {})
    assert repr(base.record(1).case["n"]) == "2"
    assert base.verify().notes == ()


def test_what_cannot_be_a_record_is_refused(base):
    with pytest.raises(OptionError, match="a key for each of 1 answers, found 2"):
        base.record_answers([base.classify(HIGH)], ["a", "b"])
    with pytest.raises(OptionError, match="only the answers of a stored version"):
        base.record_answers([base.preview("a.rules", text="always d = x").classify({}, "d")])
    with pytest.raises(OptionError, match="there is no record"):
        base.record(1 << 63)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs to set the time zone")
def test_a_time_is_in_utc_unless_it_says_otherwise(monkeypatch):
    try:
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("TZ", "EST5")
            time.tzset()
            given = (date(2027, 3, 1), "2027-03-01T00:00:00", "2027-03-01T02:00:00+02:00")
            assert set(map(records.moment, given)) == {"2027-03-01T00:00:00Z"}
    finally:
        time.tzset()
