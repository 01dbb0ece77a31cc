from hypothesis import given, settings
from hypothesis import strategies as st

from kb.reduction.reducts import reducts
from kb.rules.induction.methods import induce
from kb.rules.inference.evidence import supporters
from kb.runtime.budget import watching
from kb.tables.reading import read_table
from tests.risk.plain import CELLS, problems, scattered, written

OPTIONS = {"similarity": 0.5, "losses": "0,2,6,8,3,0"}


@settings(max_examples=settings().max_examples // 2)
@given(problems(), st.data())
def test_the_rules_that_fire_are_the_tolerance_class(plain, data):
    rules = induce(plain.table, **plain.options)
    least, reducts = plain.reducts()
    options = rules.origin.options
    assert tuple(options["reduct"]) in reducts and len(options["reduct"]) == len(reducts[0])
    assert (options["risk"], options["search"], rules.complete) == (float(least), "exact", True)
    places = [int(name[1:]) for name in options["reduct"]]
    rows = dict(zip(rules.ids, supporters(rules, rules.origin.table()), strict=True))
    assert [rule.support for rule in rules] == list(map(len, rows.values()))
    names = plain.names(range(len(plain.kinds)))
    for case in (*plain.rows, data.draw(st.tuples(*(CELLS[kind] for kind in plain.kinds)))):
        if None in case and plain.missing == "any":
            continue
        answer = rules.classify(dict(zip(names, map(written, case), strict=True)))
        if not (similar := plain.around(case, places)):
            assert (answer.status, answer.action) == ("no_match", "defer")
            continue
        assert sorted(row for rule in answer.rules for row in rows[rule]) == list(similar)
        p = plain.share(similar)
        assert (answer.action, answer.confidence) == (plain.action(p), float(p))
        assert answer.expected_loss == float(min(plain.prices(p).values()))
        assert (answer.status == "decided") == (answer.action == "accept")


def test_equal_objects_share_a_rule():
    columns = {"load": ["1..2", "1..2", "1..2", ""], "mode": list("xxxy"), "d": list("pqpq")}
    rules = induce(read_table(columns), attributes=["load", "mode"], **OPTIONS)
    assert [(rule.text, rule.support) for rule in rules] == [
        ("if load ~ [1,2] at 0.5 and mode = x then d in {p, q} score 2, 1", 3),
        ("if load is missing and mode = y then d = q score 1", 1),
    ]
    assert rules.origin.options["search"] == "given"


def test_an_ordinary_table_gets_ranges():
    rules = induce(
        read_table({"age": [30, 61, 68, 80], "d": list("ppqq")}), losses=OPTIONS["losses"]
    )
    assert rules.classify({"age": 99}).decisions == ("q",)


def test_with_no_time_for_the_search_the_heuristic_chooses():
    table = scattered(60, 9, spread=2).table
    with watching(lambda what, *_: what.startswith("Sets") and watch.stop.set()) as watch:
        rules = induce(table, **OPTIONS)
    assert (rules.origin.options["search"], rules.complete) == ("heuristic", False)
    assert tuple(rules.origin.options["reduct"]) == reducts(table, one=True, **OPTIONS)[0]
