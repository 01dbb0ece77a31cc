"""The default for tables of measurements, and what describe says of each attribute."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris

import kb
from kb.reduction.criteria.relevant import Relevant
from kb.reduction.independence import association, trend
from kb.reduction.relevance import midranks
from kb.runtime.budget import Budget
from tests.reduction.plain_numbers import within_tolerance


def noisy_iris(seed):
    iris, rng = load_iris(), np.random.default_rng(seed)
    columns = dict(zip(["sl", "sw", "pl", "pw"], iris.data.T, strict=True))
    noise = {"n1": rng.random(150), "n2": rng.normal(size=150), "n3": rng.choice([*"xyz"], 150)}
    return {**noise, **columns, "kind": iris.target_names[iris.target]}


def generated(decide, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    columns = dict(zip("abcdefg", rng.random((7, n_rows)), strict=True))
    flipped = rng.random(n_rows) < 0.03
    return {**columns, "y": np.where(decide(**columns) ^ flipped, "p", "q")}


@pytest.mark.parametrize("seed", range(4))
def test_noise_stays_out_of_reducts_and_significance(seed):
    table = kb.read_table(noisy_iris(seed))
    found, about = kb.reducts(table), kb.describe(table)
    assert (found.criterion, found.complete) == ("relevant", True)
    assert "pw" in found.core and not {"n1", "n2", "n3"} & set().union(*found)
    assert [profile.relevant for profile in about.significance] == [False] * 3 + [True] * 4
    assert not any(any(p.inner.values()) or any(p.alone.values()) for p in about.significance[:3])
    assert about.consistent


@pytest.mark.parametrize(
    ("decide", "wanted"),
    [
        (lambda a, b, **_: (a > 0.5) ^ (b > 0.5), "ab"),
        (lambda b, d, g, **_: (b > 0.5) ^ (d > 0.5) ^ (g > 0.5), "bdg"),
        (lambda a, c, **_: (4 * a // 1 + 4 * c // 1) % 2 == 1, "ac"),
        (lambda e, f, **_: e > f, "ef"),
        (lambda a, **_: np.arange(len(a)) % 2 == 0, ""),
    ],
)
def test_attributes_that_matter_only_together_are_found(decide, wanted):
    table = kb.read_table(generated(decide))
    assert list(kb.reducts(table)) == [kb.core(table)] == [kb.reduct(table)] == [tuple(wanted)]
    lost = [p.name for p in kb.describe(table).significance if p.inner["shannon"] > 0.1]
    assert lost == list(wanted)


def test_weights_do_not_turn_noise_into_signal():
    columns = generated(lambda a, **_: a > 0.5)
    weights = np.random.default_rng(0).integers(1, 1000, 400)
    assert kb.core(kb.read_table({"w": weights, **columns}, weight="w")) == ("a",)


def test_small_symbolic_and_cut_tables_keep_their_exact_answers():
    columns = noisy_iris(0)
    table = kb.read_table(columns)
    graded = {name: np.random.default_rng(0).integers(0, 5, 150) for name in "ab"}
    for exact in (
        table.take(np.arange(0, 150, 2)),
        kb.read_table(columns, symbolic=True),
        kb.read_table({**graded, "kind": columns["kind"]}),
        kb.discretize(table),
    ):
        assert kb.reducts(exact).criterion == "generalized"
        assert kb.describe(exact).significance[0].relevant is None
    assert kb.matrix(table).criterion == "generalized"


def test_the_reducts_are_all_the_minimal_sets_within_the_tolerance():
    columns = generated(lambda a, b, c, **_: a + b + c > 1.5)
    columns = {"h": columns["a"] + columns["g"] / 20, "i": columns["b"] ** 2, **columns}
    table = kb.read_table({f"a{at}": each for at, each in enumerate(columns.values())})
    measure = Relevant().solver(table, Budget()).clauses_for("test").measure
    wanted = within_tolerance(lambda some: measure.loss(np.isin(range(9), some)), 9, 0.04)
    found = kb.reducts(table, certify=True)
    assert (list(found), found.certified) == (wanted, True) and len(wanted) > 1
    for smaller in combinations(range(9), 2):
        flags = np.isin(range(9), smaller)
        assert measure.gains(flags).min() > -1e-12


def test_the_statistics_are_those_of_scipy():
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 3, 600).astype(np.int32)
    codes = (rng.integers(0, 4, 600) + (classes == 1) * (rng.random(600) < 0.4)).astype(np.int32)
    counts = stats.contingency.crosstab(codes, classes).count
    tests = [stats.chi2_contingency(counts, lambda_=kind) for kind in ("pearson", "log-likelihood")]
    found = association(codes[None], np.zeros_like(codes), classes, None)
    assert found.statistic[0] == pytest.approx(min(each.statistic for each in tests))
    assert found.freedom[0] == tests[0].dof
    ranked = trend(midranks(codes), classes, None)
    wanted = stats.kruskal(*(codes[classes == each] for each in range(3)))
    assert ranked.statistic[0] == pytest.approx(wanted.statistic * 600 / 599)
    assert wanted.pvalue <= ranked.chance[0] < 10 * wanted.pvalue


def test_the_command_says_what_it_left_out(run, folder):
    kb.write_table(kb.read_table(noisy_iris(0)), "t.csv")
    assert "n1, n2 and n3: not shown to beat chance" in run("core", "t.csv").stderr
    assert "left out" in run("reducts", "t.csv", "--steps").stdout
    assert run("reducts", "t.csv", "--discretize", "mdl", "--json")["criterion"] == "generalized"


def test_describe_gives_ranges_values_and_class_rates():
    columns = {"age": [20, 30, 61, 68, None], "sex": [*"mfmff"], "ill": ["no"] * 2 + ["yes"] * 3}
    age, sex = kb.describe(columns).to_json()["significance"]
    assert (age["low"], age["high"], age["cuts"]) == (20, 68, [50])
    assert age["groups"] == [
        {"value": "< 50", "objects": 2, "rates": {"no": 1}},
        {"value": "≥ 50", "objects": 2, "rates": {"yes": 1}},
        {"value": None, "objects": 1, "rates": {"yes": 1}},
    ]
    assert sex["groups"][0] == {"value": "f", "objects": 3, "rates": {"no": 1 / 3, "yes": 2 / 3}}


def test_many_values_are_joined_into_few_groups():
    columns = {"x": np.arange(60) / 2, "s": [f"v{n % 20}" for n in range(60)]}
    x, s = kb.describe(kb.read_table(columns, decision=None, types={"s": "symbol"})).significance
    assert [group.objects for group in x.groups] == [5] * 12
    assert (x.groups[1].value, s.groups[-1].value) == ("[2.5, 5)", "(9 other values)")


def test_results_show_in_a_notebook_and_values_stay_text():
    columns = {"<b>": ["x|y", "z"], "d": ["p", "q"]}
    results = [kb.describe(columns), kb.reducts(columns), kb.matrix(columns), kb.compare(columns)]
    for result in results:
        assert r"\<b\>" in result._repr_markdown_() and "<b>" not in result._repr_markdown_()
    assert "| lower | 1 | {1} |" in kb.approximate(columns, "p")._repr_markdown_()
    assert "| accept | 2 |" in kb.risk(columns, losses="0,2,6,8,3,0")._repr_markdown_()


def test_one_direction_among_measurements_lets_no_noise_in(caplog):
    columns, order = noisy_iris(0), {"kind": ["setosa", "versicolor", "virginica"]}
    with caplog.at_level("INFO", "kb"):
        found = kb.reducts(kb.read_table(columns, increasing=["pw"], order=order))
    assert not {"n1", "n2", "n3"} & set().union(*found)
    assert "directions count only under" in caplog.text
    directed = kb.read_table(columns, increasing=["n1", "n2", "sl", "sw", "pl", "pw"], order=order)
    assert kb.reducts(directed).criterion == "dominance"
