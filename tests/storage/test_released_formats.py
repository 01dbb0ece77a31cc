"""A base that a release stored opens whole. Its file in tests/data is never written again."""

import shutil

import pytest

import kb

HEAD = "fa25136f2a510763261d4669ad97fa0cb51b78c705ecee479613c28ec340e917"
NAMES_HEAD = "9d103cdc5ef8e7e889e5ded47a33e1d546ad6e43f49e02c82f36063c277ef48e"
BORROWER = {"age": 30, "amount": 9000, "debt_ratio": 0.3, "late_payments": 1}


@pytest.fixture
def base(data, folder):
    with kb.KnowledgeBase(shutil.copy(data / "format-1.kb", folder)) as base:
        yield base


def test_format_1_keeps_its_history(base):
    assert base.verify(HEAD).ok
    assert [(each.action, *each.tags) for each in base.log()] == [
        ("learn",),
        ("add", "approved"),
        ("learn",),
        ("learn",),
        ("learn",),
        ("remove",),
    ]


def test_format_1_keeps_its_tables_and_rules(base, data):
    stored, read = base.table(goal="flu"), kb.read_table(data / "flu.csv")
    assert stored.to_frame().equals(read.to_frame())
    induced = kb.induce(read, method="minimal")
    assert [(rule.text, rule.support) for rule in base.rules(goal="flu")] == [
        (rule.text, rule.support) for rule in induced
    ]
    assert (len(set(base.rules(version=5).ids)), "large" in base.rules().ids) == (37, False)


def test_format_1_answers_as_it_did(base):
    assert base.classify(BORROWER, version="approved").decisions == ("approve",)
    assert "loan is approve" in str(base.explain(record=1))
    replayed = base.replay(5)
    assert (replayed.replayed, replayed.changed) == (31, 0)


def test_reading_format_1_leaves_its_file_alone(base, data):
    base.classify(BORROWER, version="approved"), base.table(goal="flu"), base.decisions()
    assert base.verify().ok
    assert base.path.read_bytes() == (data / "format-1.kb").read_bytes()


def test_the_first_write_migrates_and_changes_nothing_that_was_there(base, sql):
    def everything(base):
        rules = [[each.line for each in base.rules(version=v)] for v in range(1, 7)]
        view = sql(base.path, "SELECT version, id, conditions FROM rule_texts WHERE version < 7")
        return rules, base.log()[:6], base.decisions(before=32), view

    before = everything(base)
    assert base.add("more.rules", text="if flu = yes then stay = indoors").version == 7
    assert base.classify({"flu": "yes"}, goal="stay", record=True, case_id="k").record == 32
    assert sql(base.path, "PRAGMA user_version") == [(2,)]
    assert everything(kb.KnowledgeBase(base.path)) == before
    assert base.verify(HEAD).problems == ()
    sql(base.path, "UPDATE records SET case_id = 'planted' WHERE number = 1")
    assert base.verify().problems == ("record 1 was changed",)


def test_an_erasure_leaves_the_other_tables_of_format_1_as_they_were(base):
    assert len(base.erase(object=1, goal="flu").replaced) == 1
    assert (len(base.table(goal="flu")), len(base.table(goal="play"))) == (5, 14)
    assert base.verify(HEAD).problems == ()


@pytest.fixture
def named(data, folder):
    """A base with names that were left out of learning, and text that is now refused."""
    return kb.KnowledgeBase(shutil.copy(data / "format-1-names.kb", folder))


def test_stored_text_answers_as_it_did_though_it_would_be_refused_today(named):
    assert named.classify({"billing": "DE", "shipping": "DE"}, goal="payout").value == "amount"
    with pytest.raises(kb.KBError, match="shipping"):
        named.add("orders.rules", text=named.system().sources["orders.rules"].text)
    named.add("other.rules", text="if ill = yes then advice = rest")
    assert named.classify({"smoker": None}, goal="ill", version=2).value == "maybe"


def test_a_record_keeps_its_answer_and_says_when_the_engine_now_gives_another(named):
    assert named.record(5).answer["decisions"] == ["5"]
    assert "The record holds another: fee is 5" in str(named.explain(record=5))
    assert "record holds" not in str(named.explain(record=4))
    assert [each["record"] for each in named.replay(2).changes] == [5]


def test_names_that_format_1_kept_are_pointed_out_not_copied_and_can_be_erased(named, traces):
    assert "column name" in named.verify().notes[0]
    row = {"name": ["Evander Quill"], "smoker": [None], "city": ["Oslo"], "ill": ["maybe"]}
    named.learn(kb.read_table(row, symbolic=True, ignore="name"), append=True)
    assert (named.table().ids, named.table(version=1).objects([0])) == (None, ["Quentin Abara"])
    assert "r1" not in named.rules().ids
    assert named.erase(ids=True).columns == ["name"]
    assert traces(named.path, "Quentin", "Rosalind", "Evander", "Tromso") == ["Tromso"]
    verified = named.verify(NAMES_HEAD)
    assert (verified.problems, verified.notes, len(named.table(version=1))) == ((), (), 6)


def test_rows_and_records_of_format_1_can_be_erased(named, traces, sql):
    rules = [each.line for each in named.rules(version=2)]
    erased = named.erase(object="Wilhelmina Osk", before="2100-01-01")
    assert (erased.rows, erased.records, erased.rules) == (1, 5, ["r3"])
    assert traces(named.path, "Wilhelmina", "Tromso", '"DE"', "Quentin") == ["Quentin"]
    assert [each.line for each in kb.KnowledgeBase(named.path).rules(version=2)] == rules
    assert len(sql(named.path, "SELECT * FROM rule_texts WHERE version = 2")) == len(rules)
    assert named.verify(NAMES_HEAD).problems == ()
    sql(named.path, "UPDATE erased SET digest = 'x' WHERE number = 2")
    assert "record 2 was changed" in named.verify().problems


def test_format_2_keeps_every_kind_of_expression_its_patches_keys_and_erasures(data):
    base = kb.KnowledgeBase(data / "format-2.kb")
    assert base.verify("ab35ec7e6fbf0e2242b68d475418baa482fe8b180fd6fa2d66499998c71f57b6").ok
    stored = base.system("approved").sources["all.rules"]
    parsed = base.preview("all.rules", text=stored.text).sources["all.rules"]
    assert (stored.formulas, stored.assertions) == (parsed.formulas, parsed.assertions)
    assert [each.answer["value"] for each in base.decisions(case_id="b")] == [25, "2021-02-01"]
    assert (base.replay().replayed, base.replay().changed) == (2, 0)
    assert base.table().numbers.tolist() == [1, 2, 4, 5, 6, 7]
    assert "r1" not in base.rules().ids


def test_a_number_erases_a_row_of_format_1_also_for_those_who_hold_the_version(named):
    held = kb.KnowledgeBase(named.path).system(1)
    assert named.erase(object=1, version=1).rows == 1
    assert len(held.table("ill")) == 5
