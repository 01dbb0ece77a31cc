import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.reduction import clauses, proof
from kb.reduction.certification import certify
from kb.reduction.functions import base
from kb.reduction.implicants import PrimeImplicants
from kb.reduction.proof import Certificate
from kb.reduction.reducts import reducts
from kb.runtime.bits import pack
from kb.tables.reading import read_table
from tests.plain_theory import names, plains


@pytest.fixture(params=[10**9, 0], ids=["all pairs", "sorting"], autouse=True)
def either_evidence(request, monkeypatch):
    monkeypatch.setattr(proof, "MAX_CELLS_COMPARED", request.param)


@pytest.fixture
def weather(data):
    return read_table(data / "weather.csv")


def braced(attributes):
    return "{" + ", ".join(attributes) + "}" if attributes else "∅"


@given(plains() | plains(tolerant=True), st.sampled_from(["generalized", "absolute"]), st.data())
def test_only_the_true_list_is_certified(plain, criterion, drawn):
    table, true = plain.table(), [names(each) for each in plain.reducts(criterion)]
    one = drawn.draw(st.sampled_from(true))
    rest = [each for each in true if each != one]

    def verdict(claimed):
        certificate = certify(table, claimed, criterion=criterion)
        assert certificate.certified == (claimed is true)
        return certificate.verdict

    assert verdict(true) == "each set is a reduct, and none is missing"
    assert verdict(rest) == f"the reduct {braced(one)} is missing"
    for extra in sorted(set(table.names) - set(one)):
        assert "is not minimal" in verdict([*rest, (*one, extra)])
    if one:
        assert verdict([*true, one[1:]]) == f"{braced(one[1:])} does not keep the criterion"


def test_a_search_that_drops_a_reduct_is_caught(weather, monkeypatch):
    search = PrimeImplicants.__iter__
    monkeypatch.setattr(PrimeImplicants, "__iter__", lambda self: (s[1:] for s in search(self)))
    found = reducts(weather, certify=True)
    assert (len(found), found.complete, found.certified) == (1, True, False)
    assert "is missing" in found.verdict


def test_a_fault_in_the_clauses_is_caught(weather, monkeypatch):
    absorb = clauses.absorb
    monkeypatch.setattr(base, "absorb", lambda *given: absorb(*given)[:-1])
    assert reducts(weather, certify=True).verdict == "{outlook, windy} does not keep the criterion"


@pytest.mark.parametrize("goal", [{"shortest": True}, {"cost": {"a": 0.5}}])
def test_a_false_optimum_is_caught(monkeypatch, goal):
    table = read_table({"a": list("xxyy"), "b": list("xyxy"), "c": list("pqqp"), "d": list("pqqp")})
    guess = pack(table.conditions[0].codes[None, :3] == 1)
    monkeypatch.setattr(PrimeImplicants, "first_guess", lambda self: guess)
    monkeypatch.setattr(
        PrimeImplicants, "__iter__", lambda self: iter(setattr(self, "complete", True) or ())
    )
    best = reducts(table, certify=True, **goal)
    assert (list(best), best.optimal) == ([("a", "b")], True)
    assert (best.certified, best.verdict) == (False, "the reduct {c} is missing")


def test_reducts_that_lack_a_required_attribute_are_passed_over():
    table = read_table({name: ["x", "y"] for name in "abcd"})
    for name in table.names:
        found = reducts(table, require=[name], certify=True, seconds=2)
        assert (list(found), found.certified) == ([(name,)], True)


def test_a_list_that_was_cut_short_is_not_certified(weather):
    found = reducts(weather, limit=1, certify=True)
    assert (found.certified, found.verdict) == (
        False,
        "each set is a reduct, but the search was cut short",
    )


def test_a_proof_that_runs_out_of_time_says_so(weather):
    assert certify(weather, reducts(weather), seconds=1e-9) == Certificate(
        False, "the proof did not finish in time; allow more with seconds="
    )
