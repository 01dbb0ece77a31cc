"""A base that a release stored opens whole. Its file in tests/data is never written again."""

import shutil

import pytest

import kb

BORROWER = {"age": 30, "amount": 9000, "debt_ratio": 0.3, "late_payments": 1}


@pytest.fixture
def base(data, folder):
    with kb.KnowledgeBase(shutil.copy(data / "format-1.kb", folder)) as base:
        yield base


def test_format_1_keeps_its_history(base):
    assert base.verify("fa25136f2a510763261d4669ad97fa0cb51b78c705ecee479613c28ec340e917").ok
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


def test_format_1_takes_new_versions(base):
    assert base.add("more.rules", text="if flu = yes then stay = indoors").version == 7
    assert base.verify().ok
