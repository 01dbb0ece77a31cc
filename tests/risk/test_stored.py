"""A least-risk decision in a base, used as any other."""

from pathlib import Path

import pytest

from tests.risk.plain import scattered, written

OPTIONS = ("--criterion", "risk", "--similarity", 0.5, "--losses", "0,2,6,8,3,0")
DEFERRED = ("load=[3,5]", "vibration=[2,5]", "heat=[3,5]")
ACCEPTED = ("load=1..4", "vibration=[0; 2]", "heat=[0,4]")
READINGS = Path(__file__).parents[2] / "examples" / "machine" / "readings.csv"


@pytest.fixture
def base(run, data):
    assert run("learn", "b.kb", data / "interval.csv", *OPTIONS, "--json")["complete"]
    return "b.kb"


def similar_objects(explained):
    return sorted(each for rule in explained["derivation"]["rules"] for each in rule["objects"])


def test_a_deferral_shows_its_similar_objects_and_prices(run, base):
    explained = run("explain", base, *DEFERRED, "--json")
    assert (explained["status"], explained["action"]) == ("ambiguous", "defer")
    assert (explained["confidence"], explained["expected_loss"]) == (2 / 3, 7 / 3)
    assert explained["derivation"]["prices"] == {"accept": 8 / 3, "defer": 7 / 3, "reject": 4}
    assert similar_objects(explained) == [2, 6, 10]


def test_versions_keep_their_own_losses_and_rows(run, base, data):
    run("learn", base, data / "interval.csv", "--append")
    assert similar_objects(run("explain", base, *DEFERRED, "--json")) == [2, 6, 10, 12, 16, 20]
    losses = ("--losses", "0,2,6,4,3,0", "--attributes", "load,vibration,heat")
    run("learn", base, data / "interval.csv", *OPTIONS[:4], *losses)
    answers = [run("classify", base, *DEFERRED, "--version", v, "--json") for v in (1, 2, 3)]
    assert [answer["action"] for answer in answers] == ["defer", "defer", "accept"]


def test_a_batch_agrees_with_the_definitions(run, write):
    def csv(rows):
        return "".join(";".join(map(written, row)) + "\n" for row in rows)

    plain, cases = scattered(60, 3, spread=4), scattered(80, 3, spread=5, seed=1).rows
    names = plain.names(range(3))
    rows = [(*row, decision) for row, decision in zip(plain.rows, plain.decisions, strict=True)]
    table = write("t.csv", csv([(*names, "d"), *rows]))
    run("learn", "b.kb", table, *OPTIONS, "--attributes", "a0,a2")
    answers = run("classify", "b.kb", "--cases", write("c.csv", csv([names, *cases])), "--json")
    shares = [plain.share(rows) if (rows := plain.around(case, (0, 2))) else 0 for case in cases]
    right = [(plain.action(p) if p else "defer", float(p)) for p in shares]
    assert [(each["action"], each["confidence"]) for each in answers["answers"]] == right
    assert {action for action, _ in right} == {"accept", "defer", "reject"}


def test_only_an_accepted_class_decides_what_rests_on_it(run, write, base):
    rules = "if state = ok then advice = run\nif state != ok then advice = inspect\n"
    run("add", base, write("advice.rules", rules))
    accepted, deferred = (run("classify", base, *case, "--json") for case in (ACCEPTED, DEFERRED))
    assert (accepted["status"], accepted["decisions"]) == ("decided", ["inspect"])
    assert (deferred["status"], deferred["decisions"]) == ("ambiguous", ["inspect", "run"])


def test_from_readings_to_an_explained_deferral(run):
    run("windows", READINGS, "--size", 20, "--ignore", "machine", "--output", "w.csv")
    run("learn", "b.kb", "w.csv", *OPTIONS)
    explained = run("explain", "b.kb", "vibration=5..8", "heat=57..73", "--json")
    assert (explained["action"], explained["decisions"]) == ("defer", ["fault", "worn"])
