"""`check`, `diff` and `assert` through formulas, against running every case through the engine."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from kb.rules.proofs.assertions import check_assertions
from kb.rules.proofs.checking import check
from kb.rules.proofs.diffing import diff
from tests.proofs.programs import CASES, compiled, program

# Now and then a product of quotients is too hard for the solver.
LIMITS = {"limit": None, "seconds": 30}
RANKS = {"low": 0, "mid": 1, "high": 2}

randoms = st.randoms(use_true_random=True)
fewer = settings(max_examples=settings.default.max_examples // 6)


def verdict(system, case, goal):
    answer = system.classify(case, goal)
    return answer.status, answer.decisions


def verdicts(system, goal):
    return [verdict(system, case, goal) for case in CASES]


def all_are_hard(reasons):
    return all("rounding" in reason or "in time" in reason for reason in reasons)


@fewer
@given(randoms)
def test_check_finds_a_fault_gap_or_conflict_just_if_some_case_has_it(random):
    system = compiled(program(random))
    findings = check(system, goal="d", **LIMITS)
    assert all_are_hard(findings.cut_short.values())
    answers = [system.classify(case, "d") for case in CASES]
    for kind, status in (("fault", "invalid"), ("gap", "no_match"), ("conflict", "conflict")):
        found = [each for each in findings if each.kind == kind]
        assert all(verdict(system, each.witness, each.goal)[0] == status for each in found)
        if kind not in findings.cut_short:
            expected = any(answer.status == status for answer in answers)
            assert any(each.goal == "d" for each in found) == expected
    used = {rule for answer in answers if answer.status != "invalid" for rule in answer.rules}
    assert used.isdisjoint(each.rules[0] for each in findings if each.kind == "unreachable")


@fewer
@given(randoms)
def test_a_rule_is_redundant_only_if_no_answer_needs_it(random):
    lines = program(random)
    system = compiled(lines)
    for finding in check(system, **LIMITS):
        if finding.kind == "redundant" and len(system.decisions[finding.attribute].rules) > 1:
            without = compiled(
                line for line in lines if not line.startswith(finding.rules[0] + ":")
            )
            assert verdicts(without, finding.attribute) == verdicts(system, finding.attribute)


def edited(random, lines):
    """Change one operator or number, which often changes no answer."""
    swaps = {
        " < ": " <= ",
        " >= ": " > ",
        " + ": " - ",
        "min(": "max(",
        " 2": " 3",
        "floor": "round",
    }
    indices = [index for index, line in enumerate(lines) if re.match(r"let|\w+:", line)]
    index = random.choice(indices)
    fitting = [pair for pair in swaps.items() if pair[0] in lines[index]] or [("", "")]
    return [*lines[:index], lines[index].replace(*random.choice(fitting), 1), *lines[index + 1 :]]


@fewer
@given(randoms, st.sampled_from(["d", "d", "n", "f"]))
def test_versions_are_equivalent_just_if_no_case_differs(monkeypatch, random, goal):
    monkeypatch.setattr("kb.rules.proofs.differences.Comparison._likely", lambda _: iter(()))
    lines = program(random)
    before, after = compiled(lines), compiled(edited(random, lines))
    result = diff(before, after, goal=goal, **LIMITS)
    for change in result.changes:
        assert change.before != change.after
        assert change.before[:2] == verdict(before, change.witness, goal)
        assert change.after[:2] == verdict(after, change.witness, goal)
    if result.equivalent is None:
        assert all_are_hard([result.cut_short])
    else:
        assert result.equivalent == (verdicts(before, goal) == verdicts(after, goal))


@fewer
@given(randoms)
def test_an_assertion_is_violated_just_if_some_cases_violate_it(random):
    along, bound = random.choice("xy"), random.randint(-1, 3)
    sign, verb = random.choice([(1, "increases"), (-1, "decreases")])
    assertions = [
        f"assert rule: if x >= {bound} and s = p then d != high",
        f"assert bound: n <= {bound} + y",
        f"assert ordered: d {verb} with {along}",
        f"assert amount: n {verb} with {along}",
    ]
    system = compiled([*program(random), *assertions])

    def value(case, goal):
        answer = system.classify(case, goal)
        return RANKS.get(answer.value, answer.value) if answer.status == "decided" else None

    def falls(goal):
        lines = {}
        for case in CASES:
            others = tuple(each for name, each in case.items() if name != along)
            if (found := value(case, goal)) is not None:
                lines.setdefault(others, []).append(sign * found)
        return any(line != sorted(line) for line in lines.values())

    expected = {
        "rule": any(c["x"] >= bound and c["s"] == "p" and value(c, "d") == 2 for c in CASES),
        "bound": any((n := value(c, "n")) is not None and n > bound + c["y"] for c in CASES),
        "ordered": falls("d"),
        "amount": falls("n"),
    }
    results = check_assertions(system, seconds=LIMITS["seconds"])
    assert all_are_hard(results.undecided.values())
    violated = {each.rules[0] for each in results.violations}
    assert violated == {name for name in expected.keys() - results.undecided if expected[name]}
    for each in (each for each in results.violations if each.other):
        assert each.witness[along] < each.other[along]
        assert sign * value(each.witness, each.goal) > sign * value(each.other, each.goal)
