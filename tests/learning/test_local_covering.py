"""LEM2, MLEM2 and rules of dominance, against plain versions from their definitions."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.errors import OptionError
from kb.rules.induction.local_covering import Found, _mark_needless
from tests.plain_theory import plains
from tests.reduction.plain_numbers import numbers

PUPILS = """maths,conduct,grade
8,good,high
6,good,mid
6,poor,low
9,poor,mid
4,good,low
"""
ORDERS = ("--order", "grade=low,mid,high", "--order", "conduct=poor,fair,good")
ORDERS += ("--increasing", "maths", "--increasing", "conduct")


def meets(cell, op, value):
    if op == "missing" or cell is None:
        return op == "missing" and cell is None
    if op == "=":
        return cell == value or (not isinstance(value, str) and float(cell) == value)
    return {"<": float(cell) < value, "<=": float(cell) <= value, ">=": float(cell) >= value}[op]


def matched(plain, conditions, gaps_pass=False):
    def passes(cell, op, value):
        return (gaps_pass and cell is None) or meets(cell, op, value)

    return {
        x
        for x, row in enumerate(plain.rows)
        if all(passes(row[int(name[1:])], op, value) for name, op, value, *_ in conditions)
    }


def all_conditions(plain):
    for at in plain.attributes:
        name, cells = f"a{at}", {row[at] for row in plain.rows}
        if None in cells:
            yield name, "missing", None
        if plain.symbolic[at]:
            yield from ((name, "=", cell) for cell in sorted(cells - {None}))
            continue
        values = sorted(map(Fraction, cells - {None}))
        cuts = [float((low + high) / 2) for low, high in pairwise(values)]
        yield from ((name, op, cut) for op in ("<", ">=") for cut in cuts)
        if None in cells and not cuts:
            yield name, ">=", float(values[0])


def implied(condition, rule):
    name, op, value = condition
    tighter = {"<": lambda own: own <= value, ">=": lambda own: own >= value}.get(op)
    return any(c == condition or (c[:2] == (name, op) and tighter and tighter(c[2])) for c in rule)


def plain_lem2(plain, wanted):
    rules, uncovered = [], set(wanted)
    all_blocks = {c: matched(plain, [c]) for c in all_conditions(plain)}
    while uncovered:
        rule, goal = [], uncovered
        while not matched(plain, rule) <= wanted:
            blocks = {c: block for c, block in all_blocks.items() if not implied(c, rule)}
            best = min(
                blocks, key=lambda c: (-plain.weight(blocks[c] & goal), plain.weight(blocks[c]))
            )
            rule, goal = [*rule, best], goal & blocks[best]
        for condition in list(rule):
            if matched(plain, [c for c in rule if c != condition]) <= wanted:
                rule.remove(condition)
        rules.append(rule)
        uncovered = uncovered - matched(plain, rule)
    for rule in list(rules):
        if set().union(*(matched(plain, r) for r in rules if r is not rule)) == wanted:
            rules.remove(rule)
    return rules


@given(numbers(most_rows=12), st.sampled_from(["lower", "upper"]))
def test_lem2_gives_the_rules_of_the_definition(both_ways, plain, approximation):
    plain = replace(plain, missing="value")
    wanted = []
    for value in sorted(map(str, set(plain.classes))):
        members = {x for x in plain.objects if str(plain.classes[x]) == value}
        blocks = [{y for y in plain.objects if plain.rows[y] == row} for row in plain.rows]
        lower = {x for x in plain.objects if blocks[x] <= members}
        upper = {x for x in plain.objects if blocks[x] & members}
        rules = plain_lem2(plain, lower if approximation == "lower" else upper)
        wanted += [(set(rule), (value,)) for rule in rules]
    found = kb.induce(plain.table(), method="lem2", approximation=approximation)
    assert [({c[:3] for c in r.conditions}, r.conclusion.values) for r in found] == wanted


@given(plains(tolerant=True))
def test_lem2_is_certain_where_missing_cells_match_anything(plain):
    covered = set()
    for rule in kb.induce(plain.table(), method="lem2"):
        tests = [(int(c.attribute[1:]), c.value) for c in rule.conditions]
        possible = [x for x in plain.objects if all(plain.rows[x][a] in (v, "?") for a, v in tests)]
        assert {plain.decisions[x] for x in possible} == set(rule.conclusion.values)
        covered |= {x for x in possible if all(plain.rows[x][a] == v for a, v in tests)}
    assert covered >= plain.positive(plain.attributes)


@given(numbers(most_rows=12), st.sampled_from([0, 0, 0.2, 0.4]))
def test_dominance_rules_are_valid_and_minimal_and_cover_the_unions(plain, consistency):
    rules = list(kb.induce(plain.table(directed=True), method="dominance", consistency=consistency))
    classes = sorted(set(plain.classes))

    def valid(conditions, union):
        outside = set(plain.objects) - union
        wrong = matched(plain, conditions, gaps_pass=True) & outside
        return plain.weight(wrong) <= Fraction(str(consistency)) * plain.weight(outside)

    for rule in rules:
        values = list(map(int, rule.conclusion.values))
        direction = 1 if values[-1] == classes[-1] else -1
        assert values == classes[::-direction][: len(values)][::-direction]
        union, conditions = plain.union(values[::direction][0], direction), set(rule.conditions)
        assert valid(conditions, union)
        for each in conditions:
            at = int(each.attribute[1:])
            side = direction * plain.directions[at]
            assert each.op == {1: ">=", -1: "<=", 0: "="}[side]
            assert not valid(conditions - {each}, union)
    for value, direction in product(classes, (1, -1)):
        union = {str(plain.classes[x]) for x in plain.union(value, direction)}
        saying = [r for r in rules if set(r.conclusion.values) <= union]
        covered = set().union(*(matched(plain, r.conditions) for r in saying))
        assert len(union) == len(classes) or covered >= plain.lower(value, direction, consistency)


def test_rules_whose_rows_others_cover_are_dropped_first_to_last():
    rules = [Found(None, [], [], np.array(rows)) for rows in ([0, 1], [1, 2], [0, 3], [2, 3])]
    _mark_needless(rules, n_rows=4)
    assert [rule.redundant for rule in rules] == [True, False, False, True]


def test_a_rule_that_a_stronger_one_implies_is_left_out():
    table = kb.read_table(
        {
            "x": [1, 2, 2, 2],
            "d": ["1", "3", "3", "3"],
        },
        increasing="x",
    )
    more = kb.read_table({"x": [1, 1, 2], "d": ["1", "2", "3"]}, increasing="x")
    assert len(kb.induce(table, method="dominance")) == 2
    assert [rule.text for rule in kb.induce(more, method="dominance")] == [
        "if x >= 2 then d = 3",
        "if x <= 1 then d in {1, 2}",
    ]


def test_dominance_rules_are_stored_explained_checked_and_exported(run, write, folder):
    run("learn", "b.kb", write("t.csv", PUPILS), "--method", "dominance", *ORDERS)
    base, grades = kb.KnowledgeBase("b.kb"), ["low", "mid", "high"]
    assert base.classify({"maths": 10, "conduct": "good"}).decisions == ("high",)
    assert "grade is at most low" in run("explain", "b.kb", "maths=3", "conduct=fair").stdout
    for conduct in ("poor", "fair", "good"):
        answers = [base.classify({"maths": n, "conduct": conduct}) for n in range(2, 12)]
        ranks = [min(map(grades.index, each.decisions)) for each in answers if each.decisions]
        assert ranks == sorted(ranks)
    assert base.check().to_json()["findings"] == []
    run("add", "b.kb", write("x.rules", "if maths >= 20 then grade = low"))
    assert "conflict" in run("check", "b.kb", status=1).stdout
    run("export", "b.kb", "--to", "sql", "--output", "b.sql")
    assert "maths" in (folder / "b.sql").read_text()


def test_steps_show_how_each_rule_grew(run, write, data):
    text = run("rules", data / "flu.csv", "--method", "lem2", "--steps").stdout
    assert "For flu = yes" in text and "The set to cover is {1, 3, 4}." in text
    text = run("rules", write("t.csv", PUPILS), "--method", "dominance", *ORDERS, "--steps").stdout
    assert "For grade in {mid, high}" in text and "maths >= 8" in text


def test_possible_rules_need_blocks_that_do_not_overlap():
    table = kb.read_table({"a": ["x", "?"], "d": ["p", "q"]}, missing="any")
    with pytest.raises(OptionError, match="where blocks overlap"):
        kb.induce(table, method="lem2", approximation="upper")


@pytest.mark.parametrize("consistency", [0, 0.2])
def test_the_best_class_never_falls_for_a_better_case(folder, consistency):
    x, y, luck = np.random.default_rng(0).integers(0, 8, (3, 60))
    columns = {"x": x, "y": y, "d": (x + y + luck) // 6}
    with kb.KnowledgeBase("b.kb") as base:
        table = kb.read_table(columns, increasing=["x", "y"])
        base.learn(table, method="dominance", consistency=consistency)
        base.export("ship.kb", to="kb")
    cases = [{"x": x, "y": y} for x, y in product(range(8), repeat=2)]
    answers = kb.load("b.kb").classify_many(cases)
    best = np.array(answers["best"], int).reshape(8, 8)
    assert set(answers["status"]) > {"decided"}
    assert min(np.diff(best, axis=0).min(), np.diff(best, axis=1).min()) == 0
    shipped = kb.load("ship.kb")
    assert [shipped.classify(case).best for case in cases] == answers["best"].to_list()
