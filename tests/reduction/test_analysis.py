"""Measures, approximations and matrices against brute force."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.errors import OptionError
from kb.reduction.approximations import approximate
from kb.reduction.description import describe
from kb.reduction.granules import Tally
from kb.reduction.matrix import matrix
from kb.reduction.working import Grid, Lines, Section, Working
from kb.tables.reading import read_table
from tests.plain_theory import CRITERIA, hitting_sets, names, plains
from tests.reduction.regions import positive_region

either_kind = plains() | plains(tolerant=True)


def subset(drawn, items):
    return tuple(sorted(drawn.draw(st.sets(st.sampled_from(items)))))


def numbers(objects):
    return sorted(x + 1 for x in objects)


@settings(max_examples=settings().max_examples // 2)
@given(plain=either_kind, drawn=st.data())
def test_measures_and_significance(plain, drawn):
    table = plain.table()
    used = plain.attributes if drawn.draw(st.booleans()) else subset(drawn, plain.attributes)
    about = describe(table, attributes=names(used))
    wanted = ["dependency"] if table.tolerant else list(plain.measures(()))

    def measured(attributes):
        measures = plain.measures(attributes)
        return {name: float(measures[name]) for name in wanted}

    def change(fewer, more):
        before, after = measured(fewer), measured(more)
        return pytest.approx({name: abs(after[name] - before[name]) for name in wanted}, abs=1e-9)

    assert about.measures == pytest.approx(measured(used), abs=1e-9)
    assert about.positive == len(plain.positive(used))
    assert about.missing == sum(row.count("?") for row in plain.rows)
    for at, profile in enumerate(about.significance):
        assert profile.alone == change((), (at,))
        if at in used:
            assert (profile.inner, profile.outer) == (change(set(used) - {at}, used), None)
        else:
            assert (profile.inner, profile.outer) == (None, change(used, (*used, at)))


def test_inner_significance_finds_the_one_attribute_in_many():
    columns = {f"a{at}": ["x", "x", "y"] for at in range(300)} | {"a170": ["x", "y", "y"]}
    about = describe(read_table(columns | {"d": ["p", "q", "q"]}))
    losses = {p.name: p.inner["dependency"] for p in about.significance if p.inner["dependency"]}
    assert losses == {"a170": pytest.approx(2 / 3)}


@settings(max_examples=settings().max_examples // 2)
@given(either_kind, st.sampled_from(["1", "0.6", "2/3", "0.75"]), st.data())
def test_approximations(both_ways, monkeypatch, plain, precision, drawn):
    monkeypatch.setattr("kb.reduction.relations.tolerant._STEPS_A_TASK", 20)
    table, used = plain.table(), subset(drawn, plain.attributes)
    some, value = set(subset(drawn, plain.objects)), plain.decisions[0]
    for wanted, asked in ((some, {"objects": numbers(some)}), (None, {"class_": value})):
        wanted = plain.of_class(value) if wanted is None else wanted
        regions = approximate(table, attributes=names(used), precision=precision, **asked)
        lower = plain.lower(wanted, used, Fraction(precision))
        upper = plain.upper(wanted, used, Fraction(precision))
        assert (regions.lower, regions.upper) == (numbers(lower), numbers(upper))
        assert regions.boundary == numbers(upper - lower)
        assert regions.negative == numbers(set(plain.objects) - upper)
    assert positive_region(table, names(used)) == numbers(plain.positive(used))


def test_objects_go_by_their_ids():
    table = read_table({"who": ["ann", "bo"], "a": ["x", "x"], "d": ["p", "q"]}, id="who")
    assert approximate(table, objects=["bo"]).boundary == ["ann", "bo"]
    assert matrix(table, criterion="absolute").entries == []
    with pytest.raises(OptionError, match="no object '1'; objects are named by who"):
        approximate(table, objects=[1])


@given(either_kind, st.sampled_from([c for c in CRITERIA if c not in ("shannon", "metric")]))
def test_the_entries_of_a_matrix_give_the_reducts(plain, criterion):
    if plain.tolerant and criterion in ("liang", "granulation"):
        criterion = "discernibility"
    made = matrix(plain.table(), criterion=criterion)
    entries = [plain.differences(x - 1, y - 1) for x, y in (e.pair for e in made.entries)]
    assert [e.attributes for e in made.entries] == [names(sorted(each)) for each in entries]
    assert hitting_sets(entries, len(plain.attributes)) == plain.reducts(criterion)
    absorbed = {names(sorted(e)) for e in entries if not any(other < e for other in entries)}
    assert made.clauses == sorted(absorbed, key=lambda clause: (len(clause), clause))
    assert made.n_entries == len(entries)
    assert max(map(len, Working(made.sections()).text().splitlines())) <= 80


@given(plains())
def test_a_matrix_has_each_pair_once(plain):
    firsts = sorted(min(block) for block in plain.blocks(plain.attributes))
    decisions = {x: plain.generalized(x, plain.attributes) for x in firsts}
    wanted = [(x + 1, y + 1) for x, y in combinations(firsts, 2) if decisions[x] != decisions[y]]
    assert [entry.pair for entry in matrix(plain.table()).entries] == wanted


def test_a_large_matrix_gives_its_clauses_and_a_note(data):
    table = read_table(data / "weather.csv")
    made = matrix(table, limit=44)
    assert (made.entries, made.clauses) == ([], matrix(table).clauses)
    assert "45 entries, too many" in made.notes[0]


def test_values_stay_text_in_markdown():
    blocks = ["# <b>*a*", Grid(["a|b"], [["[x](y)\nz"]]), Lines(["- _a_b_"])]
    assert Working([Section("T", blocks)]).markdown().split("\n\n") == [
        "## 1. T",
        r"\# \<b\>\*a\*",
        "| a\\|b |\n| --- |\n| \\[x\\](y) z |",
        r"- \- \_a_b\_",
    ]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(1, 9)), min_size=1),
    st.sampled_from([1, 10**9]),
)
def test_a_tally_counts_and_weighs_blocks_of_any_numbers(rows, spacing):
    blocks, classes, weights = np.array(rows).T
    tally = Tally.of(blocks * spacing, classes, 3, weights)
    cells = sorted({row[:2] for row in rows})
    held = [[row[2] for row in rows if row[:2] == cell] for cell in cells]
    assert list(zip(tally.granules // spacing, tally.classes, strict=True)) == cells
    assert tally.counts.tolist() == list(map(len, held))
    assert tally.weights.tolist() == list(map(sum, held))


@pytest.mark.parametrize("values", [list("abcdefghijkl"), list(range(3))], ids=["12", "grades"])
def test_few_values_each_get_a_group_under_their_own_name(values):
    (profile,) = describe({"a": values * 2, "d": ["no", "yes"] * len(values)}).significance
    assert [group.value for group in profile.groups] == list(map(str, values))


def test_an_information_system_loses_entropy_without_an_attribute():
    table = read_table({"a": list("xxyy"), "b": list("pqpq"), "c": list("xxyy")}, decision=None)
    losses = [profile.inner for profile in describe(table).significance]
    assert losses == [{"entropy": 0}, {"entropy": 1}, {"entropy": 0}]
