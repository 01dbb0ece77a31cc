import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks import risk as benchmark
from kb.documents import model_of
from kb.reduction.approximations import approximate
from kb.reduction.reducts import core, reduct, reducts
from kb.reduction.risk import reducts as risk_reducts
from kb.reduction.risk import regions
from kb.reduction.risk import sweep as sweeping
from kb.reduction.risk.sweep import sweep
from kb.runtime.budget import watching
from kb.tables.reading import read_table

Risk, RiskReducts, Sweep = map(model_of, (regions.Risk, risk_reducts.RiskReducts, sweeping.Sweep))
LOSSES = ("--losses", "0,2,6,8,3,0")
OPTIONS = ("--similarity", 0.5, *LOSSES)
BEST = ["load", "vibration", "heat"]
MACHINE = Path(__file__).parents[2] / "examples" / "machine"


@pytest.fixture
def path(data):
    return data / "interval.csv"


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind("{*}text")]


def test_risk_gives_thresholds_and_regions(run, path):
    found = Risk(**run("risk", path, *OPTIONS, "--json"))
    assert found.regions == {"accept": [1, 4, 5, 6, 7, 8, 9], "defer": [2, 3, 10], "reject": []}
    assert (found.alpha, found.risk, found.alone) == (5 / 7, 55 / 6, 4)
    assert "8.266667" in run("risk", path, *OPTIONS, "--attributes", ",".join(BEST)).stdout
    assert "nothing is deferred" in run("risk", path, "--losses", "0,5,6,8,7,0").stdout


def test_reducts_add_their_risk(run, path, folder):
    found = RiskReducts(
        **run("reducts", path, "--criterion", "risk", *OPTIONS, "--steps", "--json")
    )
    assert (found.reducts, found.risk, found.complete) == ([BEST], 124 / 15, True)
    assert len(found.steps[-2].blocks[0].rows) == 15
    assert "least risk 8.266667" in run("reducts", path, *OPTIONS, "--output", "r.txt").stdout
    assert (folder / "r.txt").read_text() == "load, vibration, heat\n"


def test_the_heuristic_is_never_called_least(run, path):
    assert not RiskReducts(**run("reducts", path, *OPTIONS, "--one", "--json")).optimal
    assert "least" not in run("reducts", path, *OPTIONS, "--one").stdout
    assert "stop before current" in run("reducts", path, *OPTIONS, "--one", "--steps").stdout


def test_a_list_cut_short_says_so(run, path):
    assert "# incomplete: raise --limit" in run("reducts", path, *LOSSES, "--limit", 2).stdout
    text = run("reducts", path, *OPTIONS, "--seconds", 1e-9).stdout
    assert "# incomplete: allow more --seconds" in text and "least" not in text


def test_python_has_the_same_words(path):
    table, options = read_table(path), {"criterion": "risk", "similarity": 0.5, "losses": LOSSES[1]}
    assert reducts(table, **options)[0] == reduct(table, **options) == core(table, **options)
    assert list(core(table, **options)) == BEST
    regions = approximate(table, "ok", similarity=0.5)
    assert (regions.lower, regions.upper) == ([4], [2, 3, 4, 6, 10])


def test_numbers_beside_intervals_stay_points(run, write):
    path = write("t.csv", "load,age,state\n1..2,20,p\n1..2,35,p\n1..2,70,q\n1..2,81,q\n")
    assert run("risk", path, *OPTIONS, "--json")["alone"] == 4
    assert run("risk", path, *OPTIONS, "--cuts", "age=50", "--json")["alone"] == 0
    assert run("approximate", path, "--objects", 1, *OPTIONS[:2], "--json")["lower"] == [1]


def test_a_sweep_equals_its_levels_one_by_one(run, path, folder):
    words = ("reducts", path, "--similarity", "0.7,0.3,0.5", *LOSSES)
    found = Sweep(**run(*words, "--plot", "s.svg", "--json"))
    assert [level.similarity for level in found.sweep] == [0.3, 0.5, 0.7] and found.complete
    for level in found.sweep:
        alone = run("reducts", path, "--similarity", level.similarity, *LOSSES, "--json")
        assert (level.reducts, level.risk) == (alone["reducts"], alone["risk"])
    assert {"8.2667", "0.5", "heat"} <= set(texts((folder / "s.svg").read_bytes()))
    assert (
        "0.5   8.266667       8      2       0      3  load, vibration, heat" in run(*words).stdout
    )
    run(*words, "--one", "--plot", "s.svg")
    assert "Least" not in (folder / "s.svg").read_text()


def test_names_stay_text_in_a_plot():
    table = read_table({"<b>&\x01": ["1..2", "5..6"], "d": ["p", "q"]})
    assert "<b>& " in texts(sweep(table, similarity=[0.5], losses=LOSSES[1]).svg())


def test_a_sweep_with_no_time_still_draws(path):
    with watching() as watch:
        watch.stop.set()
        found = sweep(read_table(path), similarity=[0.3, 0.5], losses=LOSSES[1])
    assert not Sweep(**found.to_json()).complete and texts(found.svg()).count("no time") == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--criterion", "risk"), "needs --losses"),
        (("--similarity", 0, *LOSSES), "above 0 and at most 1"),
        (("--similarity", "0.5,x", *LOSSES), "0.3,0.5,0.7"),
        (("--losses", "0,7,6,8,3,0"), "BP < NP"),
        ((*OPTIONS, "--criterion", "positive"), "goes with the criterion risk"),
        ((*OPTIONS, "--max-size", 0), "takes no --max-size"),
        ((*OPTIONS, "--one", "--shortest"), "just one of"),
        ((*OPTIONS, "--plot", "s.png"), "ends in .svg"),
        (("--plot", "s.svg"), "goes with --criterion risk"),
        (("--similarity", "0.3,0.5", *LOSSES, "--steps"), "takes no --steps"),
    ],
)
def test_bad_options(run, path, words, message):
    assert message in run("reducts", path, *words, status=2).stderr


@pytest.mark.parametrize("cell", ["[6,2]", "[2,", "2...x"])
def test_a_bad_interval_is_named_by_row_and_column(run, write, path, cell):
    text = path.read_text().replace("[3,7]", cell, 1)
    error = run("reducts", write("t.csv", text), *OPTIONS, status=2).stderr
    assert "line 4" in error and "load" in error and cell in error


def test_the_example_is_what_its_generator_writes():
    rows = runpy.run_path(str(MACHINE / "generate.py"))["readings"]()
    lines = (MACHINE / "readings.csv").read_text().splitlines()
    assert [",".join(map(str, row)) for row in rows] == lines


def test_both_versions_of_the_benchmark_agree():
    table = benchmark.generate(300, 9)
    (chosen, risk), (right, right_risk) = benchmark.ours(*table)(), benchmark.plain(*table)()
    assert (chosen, risk) == (right, pytest.approx(right_risk))
