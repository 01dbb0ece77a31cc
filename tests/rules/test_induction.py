"""Minimal and possible rules, and the rules for one object, against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.reduction.granules import Granules
from kb.rules.induction._clauses import object_clauses
from kb.rules.induction.literals import Planes
from kb.rules.induction.query import rules_for
from kb.runtime.bits import pack
from kb.runtime.budget import Budget
from tests.plain_theory import GAP, plains


def short(rule):
    tests = " and ".join(f"{each.attribute}={each.value}" for each in rule.conditions)
    return f"{tests} -> {'|'.join(rule.conclusion.values)}"


def as_tuples(rules):
    """Return each rule as (conditions, decisions) with its support; fail on a repeat."""
    found = {
        (
            tuple((int(c.attribute[1:]), c.value or GAP) for c in r.conditions),
            r.conclusion.values,
        ): r.support
        for r in rules
    }
    assert len(found) == len(rules)
    return found


def plain_rules(plain, *, possible=False):
    everything, found = plain.attributes, {}
    for x in plain.objects:
        own = plain.generalized(x, everything)
        usable = [at for at in everything if not (plain.tolerant and plain.rows[x][at] == GAP)]
        for values in [{each} for each in own] if possible else [own]:

            def valid(attributes, x=x, values=values):
                block = plain.block(x, attributes)
                if possible:
                    return all(values <= plain.generalized(y, everything) for y in block)
                if plain.tolerant and any(GAP in row for row in plain.rows):
                    return all(plain.decisions[y] in values for y in block)
                return all(plain.generalized(y, everything) == values for y in block)

            for subset in (
                s for size in range(len(usable) + 1) for s in combinations(usable, size)
            ):
                if valid(subset) and not any(valid(set(subset) - {at}) for at in subset):
                    tests = tuple((at, plain.rows[x][at]) for at in subset)
                    matched = (
                        y for y in plain.objects if all(plain.rows[y][a] == v for a, v in tests)
                    )
                    found[tests, tuple(sorted(values))] = sum(
                        plain.decisions[y] in values for y in matched
                    )
    return found


@pytest.mark.parametrize("name", ["flu", "weather", "significance", "criteria", "simplified"])
def test_the_minimal_rules_of_the_worked_tables(name, data, expected):
    rules = kb.induce(kb.read_table(data / f"{name}.csv", symbolic=True), method="minimal")
    assert sorted(map(short, rules)) == expected[name]["minimal_rules"]
    assert rules.complete


def test_the_flu_table_has_possible_rules_and_other_rules_without_object_5(data, expected):
    table = kb.read_table(data / "flu.csv")
    assert (
        sorted(map(short, kb.induce(table, method="possible"))) == expected["flu"]["possible_rules"]
    )
    rules = kb.induce(table.take([0, 1, 2, 3, 5]), method="minimal")
    assert sorted(map(short, rules)) == expected["flu"]["minimal_rules_without_object_5"]


def test_the_measures_of_a_rule(data):
    rule = kb.induce(kb.read_table(data / "flu.csv"), method="minimal")[3]
    assert (rule.id, rule.text) == ("r4", "if muscle_pain = no then flu in {no, yes}")
    assert (rule.support, rule.strength, rule.coverage) == (2, 2 / 6, 2 / 6)
    assert (rule.certainty, rule.deterministic) == ({"no": 0.5, "yes": 0.5}, False)


@pytest.mark.usefixtures("both_ways")
@given(plains() | plains(tolerant=True))
def test_all_rules_are_found_once(plain):
    table = plain.table()
    assert as_tuples(kb.induce(table, method="minimal")) == plain_rules(plain)
    assert as_tuples(kb.induce(table, method="possible")) == plain_rules(plain, possible=True)


def test_an_object_with_thousands_of_clauses_gets_just_the_minimal_ones():
    cells = np.random.default_rng(0).integers(0, 3, (6000, 27))
    table = kb.read_table(cells, symbolic=True)
    levels = np.column_stack([column.levels for column in table.conditions]).astype(np.int32)
    rows, seeds = np.arange(len(cells)), 3
    planes = Planes.of(Granules(table))
    clauses, starts, _ = object_clauses(planes, pack(rows >= seeds), levels[:seeds])
    for seed, found in enumerate(np.split(clauses[:, 0], starts[1:-1])):
        every = np.unique(pack(levels[seeds:] != levels[seed])[:, 0])
        minimal = [each for each in every if np.count_nonzero(every & ~each == 0) == 1]
        assert len(minimal) > 1000
        assert sorted(found) == minimal


@given(plains(), st.sampled_from(["minimal", "possible"]), st.integers(1, 3), st.integers(0, 3))
def test_filters_keep_just_the_rules_that_pass(plain, method, support, length):
    value = plain.decisions[0]
    rules = kb.induce(
        plain.table(), method=method, min_support=support, max_length=length, conclusion=value
    )
    assert as_tuples(rules) == {
        (tests, values): count
        for (tests, values), count in plain_rules(plain, possible=method == "possible").items()
        if count >= support and len(tests) <= length and value in values
    }


@given(
    plains() | plains(tolerant=True),
    st.lists(st.sampled_from([*"012", GAP, "new", None]), min_size=5, max_size=5),
)
def test_the_rules_for_an_object_are_the_minimal_rules_that_it_meets(plain, values):
    case = {at: values[at] for at in plain.attributes if values[at]}
    read = {f"a{at}": None if value == GAP else value for at, value in case.items()}
    found = rules_for(plain.table(), read, limit=None, budget=Budget())
    assert as_tuples(found) == {
        rule: support
        for rule, support in plain_rules(plain).items()
        if set(rule[0]) <= case.items()
    }


@given(plains())
def test_each_training_row_gets_its_generalized_decision(plain):
    table = plain.table()
    both = [kb.induce(table, method=method) for method in ("cover", "minimal")]
    for x, row in enumerate(plain.rows):
        own = tuple(sorted(plain.generalized(x, plain.attributes)))
        for rules in both:
            answer = rules.classify({f"a{at}": value for at, value in enumerate(row)})
            assert (answer.status, answer.decisions) == ("ambiguous" if own[1:] else "decided", own)


@given(plains(tolerant=True))
def test_no_training_row_is_a_conflict_where_missing_values_match_anything(plain):
    table = plain.table()
    for method in "cover", "minimal", "possible":
        assert "conflict" not in kb.induce(table, method=method).system.answer_table(table).statuses


def wide_table(n_rows, n_attributes):
    rng = np.random.default_rng(0)
    columns = {f"a{at}": rng.integers(0, 3, n_rows) for at in range(n_attributes)}
    return kb.read_table({**columns, "d": rng.integers(0, 2, n_rows)}, symbolic=True)


def test_long_searches_pause_and_go_on_with_the_same_rules_for_any_number_of_jobs():
    table = wide_table(150, 16)
    one, two = (kb.induce(table, method="minimal", jobs=jobs) for jobs in (1, 2))
    assert one.complete
    meanings = set(one.meanings())
    assert len(meanings) == len(one) > 40_000
    assert one.same_as(two)
    streamed = []
    result = kb.induce(table, method="minimal", each=lambda some: streamed.extend(some.meanings()))
    assert (result.n_found, len(result), set(streamed)) == (len(one), 0, meanings)


def test_a_search_cut_short_says_so_and_keeps_true_rules():
    table = wide_table(100, 130)
    limited, timed = (
        kb.induce(table, method="minimal", limit=50),
        kb.induce(table, method="minimal", seconds=0.01),
    )
    assert (len(limited), limited.complete, timed.complete) == (50, False, False)
    assert all(rule.support == rule.evidence.matched > 0 for rule in limited)


def test_a_query_cut_short_keeps_the_shortest_rules():
    table = wide_table(150, 16)
    case = {column.name: column.value(0) for column in table.conditions}
    everything, some = (rules_for(table, case, limit=n, budget=Budget()) for n in (None, 100))
    assert (everything.complete, some.complete, len(some)) == (True, False, 100)
    assert some.premises.lengths.tolist() == everything.premises.lengths[:100].tolist()
