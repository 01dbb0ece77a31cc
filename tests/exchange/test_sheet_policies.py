"""The policy of a sheet of rules, however it is stated."""

import pytest

from kb.exchange.hit_policies import HIT_POLICIES
from kb.exchange.sheet_rules import read_decision_tables


def policy_of(above):
    text = f"{above}\na;priority;then d\np;1;Bad\nq;2;bad"
    return read_decision_tables(text.encode(), "t.csv").policies["d"].text


@pytest.mark.parametrize("name", [name for name in HIT_POLICIES if name != "FIRST"])
def test_a_hit_policy_has_a_name_and_a_sign(name):
    sign, policy, *_ = HIT_POLICIES[name]
    spellings = [name, name.lower(), sign, sign.lower(), sign.replace("C", "Collect ")]
    assert {policy_of(f"policy: {each}") for each in spellings} == {policy}


def test_the_class_of_a_threshold_keeps_its_spelling():
    assert policy_of("policy: Threshold Bad, 0.2") == "threshold Bad, 0.2"


@pytest.mark.parametrize("start", ["policy d:", "policy  d :", "policy `d`:"])
def test_a_column_of_priorities_leaves_a_stated_policy_alone(start):
    assert policy_of(f"{start} list") == "list"
