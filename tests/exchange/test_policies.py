"""One table: every policy against every back end, at exact ties and thresholds.

A scenario has rules, each named by a letter, and the answer when the rules of some letters fire.
The answers are worked out from the definitions.
"""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pytest

from kb.errors import OptionError, RuleError
from kb.rules.feel import compile_expression
from kb.rules.model.expression import Constant
from kb.rules.policies import POLICIES
from tests.exchange.systems import written
from tests.proofs.by_proof import answer_by_proof

STATUSES = ("ambiguous", "conflict", "no_match", "invalid")


class Scenario(NamedTuple):
    policy: str
    rules: dict[str, str]
    answers: dict[str, str]
    more: str = ""
    goal: str = "d"
    # The back ends that refuse it.
    refused: tuple[str, ...] = ()

    def system(self):
        lines = [f"policy d: {self.policy}", "attribute fired: symbol", self.more]
        for letter, conclusion in self.rules.items():
            cases = ", ".join(f'"{each}"' for each in self.answers if letter in each)
            lines.append(f"if fired in {{{cases}}} then d {conclusion}")
        return written("\n".join(lines))

    def cases(self):
        constants = {name: value for name, value in CONSTANTS.items() if name in self.more}
        return [{"fired": each, **constants} for each in self.answers]

    def verdicts(self):
        words = [each.split() for each in self.answers.values()]
        return [
            (each[0], tuple(each[1:])) if each and each[0] in STATUSES else ("decided", tuple(each))
            for each in words
        ]


# Inputs for computed conclusions.
CONSTANTS = {"two": 2, "five": 5, "gap": None, "zero": 0}
NUMBERS = """
attribute d: integer
attribute two: integer
attribute five: integer
optional attribute gap: integer
"""
COMPUTED = {"a": "= 2", "b": "= two", "c": "= five", "e": "= 7", "g": "= gap"}
BY_SIZE = (
    "if d < 3 then after = low\nif d >= 3 then after = high\nif d is missing then after = none"
)
NO_LISTS = ("sqlite", "postgres", "clips", "pmml")
# 0.1 + 0.2 against 0.3 is a tie only in exact arithmetic.
VOTES = {
    "a": "= x score 0.1",
    "b": "= x score 0.2",
    "c": "= y score 0.3",
    "e": "= y score 0.000000001",
    "f": "= z score -1",
    "g": "in {x, y} score -2, -2",
    "h": "= z",
}
# With these losses a share is accepted from 5/7 on, and rejected up to 3/7.
SHARES = {
    "a": "= x score 5",
    "b": "= y score 2",
    "c": "= y score 0.000001",
    "e": "in {x, y, z} score 3, 2, 2",
    "f": "= x score 0.000001",
    "g": "= x score 0",
    "h": "= x score -1",
}
AFTER = "if d = x then after = go\nif d in {y, z} then after = {}\nif d is missing then after = ask"

SCENARIOS = {
    "agree": Scenario(
        "agree",
        {"a": "= x", "b": "= x", "c": "= y priority 5"},
        {"-": "no_match", "a": "x", "ab": "x", "c": "y", "ac": "conflict x y"},
    ),
    "agree on sets": Scenario(
        "agree",
        {"a": "in {x, y}", "b": "in {y, z}", "c": "in {x, z}", "e": "= w"},
        {"-": "no_match", "a": "ambiguous x y", "ab": "y", "abc": "conflict x y z"}
        | {"e": "w", "be": "conflict w y z"},
    ),
    "agree on sets, before a step": Scenario(
        "agree",
        {"a": "in {x, y}", "b": "in {y, z}", "c": "= z"},
        {"a": "ambiguous go stop", "ab": "stop", "ac": "conflict go stop", "bc": "stop"},
        more=AFTER.replace("{}", "stop"),
        goal="after",
    ),
    "a computed value that is missing, before a step": Scenario(
        "unite",
        COMPUTED,
        {"ag": "none", "acg": "none", "ac": "ambiguous high low", "b": "low", "e": "high"},
        more=NUMBERS + BY_SIZE,
        goal="after",
    ),
    "a conflict beside a missing value, before a step": Scenario(
        "agree",
        COMPUTED,
        {"acg": "none", "ac": "conflict high low", "ab": "low", "e": "high"},
        more=NUMBERS + BY_SIZE,
        goal="after",
    ),
    "a conflict in one branch": Scenario(
        "unite",
        {"a": "= y", "b": "= z"},
        {"-": "go", "a": "go", "b": "conflict go stop"},
        more="always d = x\nif d in {x, y, z} then after = go\nif d = z then after = stop",
        goal="after",
    ),
    "sets beside a missing value": Scenario(
        "unite", {each: COMPUTED[each] for each in "acg"}, {"acg": "no_match"}, more=NUMBERS
    ),
    "a conflict that a rule for another value rests on": Scenario(
        "agree",
        {"a": "= x", "b": "= y", "c": "= z"},
        {"ab": "conflict", "c": "stop", "a": "no_match"},
        more="if d = z then after = stop",
        goal="after",
    ),
    "a conflict passed on by a formula": Scenario(
        "agree",
        {"a": "= 2", "b": "= 7"},
        {"ab": "conflict 4 9", "a": "4"},
        more="attribute d: integer\nattribute two: integer\nlet after = d + two",
        goal="after",
    ),
    "agree, otherwise": Scenario(
        "agree", {"a": "= x"}, {"-": "y", "a": "x"}, more="otherwise d = y"
    ),
    "agree on computed values": Scenario(
        "agree",
        COMPUTED,
        {
            "ab": "2",
            "c": "5",
            "ac": "conflict 2 5",
            "bc": "conflict 2 5",
            "ag": "no_match",
            "e": "7",
        },
        more=NUMBERS,
    ),
    "agree, before a step": Scenario(
        "agree",
        {"a": "= x", "b": "= y", "c": "in {y, z}", "e": "in {x, y}"},
        {"-": "ask", "a": "go", "c": "stop", "e": "ambiguous go stop", "ab": "conflict go stop"},
        more=AFTER.replace("{}", "stop"),
        goal="after",
    ),
    "agree, before a step that does not care": Scenario(
        "agree",
        {"a": "= x", "b": "= y", "e": "in {x, y}"},
        {"e": "go", "ab": "conflict go"},
        more=AFTER.replace("{}", "go"),
        goal="after",
    ),
    "a conflict that is overruled, or ruled out": Scenario(
        "agree",
        {"a": "= x", "b": "= y"},
        {"ab above": "high", "ab level": "conflict level low", "ab out": "no_match"}
        | {"ab below": "conflict below low"},
        more="""
        policy after: priority
        if d = x and fired != "ab out" then after = low priority 1
        if fired = "ab above" then after = high priority 2
        if fired = "ab level" then after = level priority 1
        if fired = "ab below" then after = below
        """,
        goal="after",
    ),
    "priority": Scenario(
        "priority",
        {"a": "= x priority 2", "b": "= y priority 1", "c": "= z priority 1", "e": "= w"}
        | {"f": "in {x, y} priority 2", "g": "= v priority -1"},
        {"-": "no_match", "abc": "x", "bc": "conflict y z", "be": "y", "eg": "w", "g": "v"}
        | {"fb": "ambiguous x y", "af": "x"},
    ),
    "priority, otherwise": Scenario(
        "priority", {"a": "= x priority -3"}, {"-": "y", "a": "x"}, more="otherwise d = y"
    ),
    "priority over a fault": Scenario(
        "priority",
        {"a": "= 1 priority 2", "b": "= floor(two / zero) priority 1", "c": "= 3"},
        {"ab": "1", "bc": "invalid", "c": "3"},
        more="attribute d: integer\nattribute two: integer\nattribute zero: integer",
    ),
    "a fault beside an alternative that holds": Scenario(
        "agree",
        {"a": "= x", "b": "= y"},
        {"a": "go", "b": "invalid"},
        more="attribute two: integer\nattribute zero: integer\n"
        "if d = x or two / zero > 1 then after = go",
        goal="after",
    ),
    "a fault that an alternative takes for a missing value": Scenario(
        "agree",
        {"a": "= x", "b": "= y"},
        {"a": "go", "b": "invalid"},
        more="attribute two: integer\nattribute zero: integer\nlet q = floor(two / zero)\n"
        "if d = x or q is missing then after = go",
        goal="after",
    ),
    "branches without a match": Scenario(
        "unite",
        {"a": "= x", "b": "= y", "c": "= z"},
        {"ab": "ambiguous go", "ac": "no_match", "bc": "ambiguous go", "b": "go"},
        more="if d = y then after = go",
        goal="after",
    ),
    "branches that nothing reads": Scenario(
        "unite",
        {"a": "= x", "b": "= y"},
        {"ab": "1", "a": "1"},
        more='let after = if 1 > 2 then (if d = "x" then 2 else 3) else 1',
        goal="after",
    ),
    "vote with large scores": Scenario(
        "vote", {"a": "= x score 9000000", "b": "= y score 8000000"}, {"ab": "x", "b": "y"}
    ),
    "vote": Scenario(
        "vote",
        VOTES,
        {"-": "no_match", "ac": "y", "abc": "ambiguous x y", "abce": "y", "ab": "x", "f": "z"}
        | {"g": "ambiguous x y", "fg": "z", "ag": "x", "hc": "z", "fha": "x", "fh": "z"},
    ),
    "vote, before a step": Scenario(
        "vote",
        {letter: VOTES[letter] for letter in "abcefg"},
        {"-": "ask", "abc": "ambiguous go stop", "abce": "stop", "fg": "stop", "a": "go"},
        more=AFTER.replace("{}", "stop"),
        goal="after",
    ),
    "vote, otherwise": Scenario(
        "vote", {"a": "= x score -1"}, {"-": "y", "a": "x"}, more="otherwise d = y"
    ),
    "unite": Scenario(
        "unite",
        {"a": "= x", "b": "= x", "c": "in {x, y}", "e": "= z"},
        {"-": "no_match", "ab": "x", "ac": "ambiguous x y", "ae": "ambiguous x z"},
    ),
    "collect": Scenario(
        "collect",
        {"a": "= y", "b": "= y", "c": "in {x, z}"},
        {"-": "no_match", "ab": "y", "ac": "x y z"},
    ),
    "list": Scenario(
        "list",
        {"a": "= y", "b": "= x", "c": "= y", "e": "= z priority 1"},
        {"-": "", "abc": "y x y", "ae": "z y"},
    ),
    "list of computed values": Scenario(
        "list", COMPUTED, {"abc": "2 2 5", "ce": "5 7", "ag": "2 null"}, NUMBERS, refused=NO_LISTS
    ),
    "sequence": Scenario(
        "sequence",
        {"a": "= y", "b": "= x priority 1", "c": "= y"},
        {"-": "no_match", "abc": "x y y"},
    ),
    "unique": Scenario(
        "unique",
        {"a": "= x", "b": "= x", "c": "= y"},
        {"-": "no_match", "a": "x", "ab": "conflict x", "bc": "conflict x y"},
    ),
    "risk": Scenario(
        "risk 0, 2, 6, 8, 3, 0",
        SHARES,
        {"-": "no_match", "a": "x", "ab": "x", "abc": "ambiguous x y", "e": "conflict x y z"}
        | {"ef": "ambiguous x y z", "g": "no_match", "h": "no_match", "f": "x", "b": "y"},
    ),
    # Deferring never pays here, and a share is accepted from one half on.
    "risk without deferring": Scenario(
        "risk 0, 5, 6, 6, 5, 0",
        {"a": "= x", "b": "= y", "c": "= z score 0.000001", "e": "= y score 0.000001"},
        {"ab": "x", "abe": "y", "abc": "conflict x y z", "b": "y"},
    ),
    "risk with the least score there is": Scenario(
        "risk 0, 2, 6, 8, 3, 0", {"a": "= x score 0.000000001"}, {"a": "x"}
    ),
    "risk, before a step": Scenario(
        "risk 0, 2, 6, 8, 3, 0",
        {letter: SHARES[letter] for letter in "abce"},
        {"-": "ask", "ab": "go", "abc": "ambiguous go stop", "e": "conflict go stop"},
        more=AFTER.replace("{}", "stop"),
        goal="after",
    ),
    # A lead of 1.386294362 is just over odds of 4 to 1, and so a probability of 0.8.
    "threshold": Scenario(
        "threshold y, 0.2",
        {"a": "= x score 1.386294362", "b": "= y score 0", "c": "= x score 0.000000001"},
        {"-": "no_match", "ab": "y", "abc": "x", "b": "y", "a": "x"},
    ),
    "threshold with a scale": Scenario(
        "threshold y, 0.2, 0.5",
        {"a": "= x score 2.772588724", "b": "= y score 0", "c": "= x score 0.000000002"},
        {"ab": "y", "abc": "x"},
    ),
    "threshold of a class that no rule concludes": Scenario(
        "threshold y, 0.2", {"a": "= x"}, {"a": "x", "-": "no_match"}, more="attribute d: x, y"
    ),
    "threshold of the only class": Scenario("threshold y, 0.9", {"a": "= y"}, {"a": "y"}),
    "threshold beside a class without votes": Scenario(
        "threshold y, 0.5",
        {"a": "= y score -3", "b": "= x score -1"},
        {"a": "y", "ab": "x", "b": "x"},
    ),
    "threshold among three": Scenario(
        "threshold y, 0.25",
        {
            "a": "in {x, y, z, w}",
            "b": "= x score 0.000001",
            "c": "= z score 0.000001",
        }
        | {"e": "= z score 900", "f": "= z score -2", "g": "= y score -9"},
        {"a": "y", "ab": "x", "abc": "ambiguous x z", "ae": "z", "b": "x", "fg": "z"},
        refused=("prover",),
    ),
    # A probability is accepted from 0.5 on, and rejected up to 0.25.
    "losses": Scenario(
        "losses 0, 1, 4, 2, 1, 0",
        {"a": "in {x, y} score 0, 0", "b": "= z score 0", "c": "= w score 0"}
        | {"e": "= y score 0.000001", "f": "= z score -9"},
        {"-": "no_match", "a": "x", "ae": "y", "af": "ambiguous x y z", "ab": "ambiguous x y z"}
        | {"abc": "conflict w x y z", "abce": "ambiguous w x y z"},
        refused=("prover",),
    ),
    # A probability is accepted from 5/7 on, and rejected up to 3/5.
    "losses between two": Scenario(
        "losses 0, 2, 4, 8, 3, 0",
        {"a": "in {x, y} score 0, 0", "b": "= x score 0.916290732", "c": "= y score 0.000001"}
        | {"e": "= y score 0.405466", "f": "= x score 0.000001"},
        {"a": "conflict x y", "ab": "x", "abc": "ambiguous x y", "ae": "ambiguous x y"}
        | {"aef": "conflict x y", "e": "y"},
    ),
    # A probability is accepted from 2/3 on, and only 0 would be rejected.
    "losses that reject nothing": Scenario(
        "losses 0, 1, 4, 2, 0, 0", {"a": "= x", "b": "= y"}, {"ab": "ambiguous x y", "a": "x"}
    ),
    "losses, before a step": Scenario(
        "losses 0, 2, 6, 8, 3, 0",
        {"a": "in {x, y}", "b": "= z"},
        {"b": "stop", "a": "go"},
        more="if d in {x, y} then after = go\nif d = z then after = stop",
        goal="after",
    ),
    "losses with a tie": Scenario(
        "losses 0, 5, 6, 6, 5, 0", {"a": "= x", "b": "= y"}, {"ab": "x", "b": "y"}
    ),
    "risk with a class that has no votes": Scenario(
        "risk 0, 2, 6, 8, 3, 0",
        {"a": "in {x, y} score 1, 1", "b": "= z", "c": "= w"},
        {"a": "ambiguous x y", "abc": "conflict w x y z"},
    ),
    "sum": Scenario(
        "sum",
        {"a": "= 0.1", "b": "= 0.2", "c": "= 0.1", "e": "= -0.3"},
        {"-": "0", "ab": "0.3", "ac": "0.2", "abe": "0", "e": "-0.3"},
    ),
    "sum, at a threshold": Scenario(
        "sum",
        {"a": "= 0.1", "b": "= 0.2", "c": "= 0.000001"},
        {"a": "under", "ab": "at", "abc": "over"},
        more="if d < 0.3 then e = under\nif d = 0.3 then e = at\nif d > 0.3 then e = over",
        goal="e",
    ),
    "sum of computed values": Scenario(
        "sum", COMPUTED, {"abc": "9", "e": "7", "ag": "no_match"}, more=NUMBERS
    ),
    "count": Scenario(
        "count", {"a": "= x", "b": "= x", "c": "= y"}, {"-": "0", "ab": "2", "abc": "3"}
    ),
    "min": Scenario(
        "min",
        {"a": "= 9", "b": "= 10", "c": "= -0.5", "e": "= 9.0"},
        {"-": "no_match", "ab": "9", "abc": "-0.5", "ae": "9", "b": "10"},
    ),
    "min of computed values": Scenario(
        "min", COMPUTED, {"ab": "2", "ce": "5", "bc": "2", "ac": "2", "ag": "no_match"}, NUMBERS
    ),
    "max": Scenario(
        "max",
        {"a": "= low", "b": "= mid", "c": "= high"},
        {"-": "no_match", "ab": "mid", "bc": "high", "a": "low"},
        more="attribute d: low < mid < high",
    ),
    "max of computed values": Scenario(
        "max", COMPUTED, {"ab": "2", "ce": "7", "bc": "5", "ac": "5", "g": "no_match"}, NUMBERS
    ),
}
scenarios = pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)


def plain(status, decisions):
    return status, tuple(map(str, decisions))


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("policy d: max\nif a = p then d = low", "no order"),
        ("policy d: min\nif a = p then d in {1, 2}", "not a set"),
        ("policy d: sum\nif a = p then d in {1, 2}", "not a set"),
        ("policy d: unique\nif a = p then d in {x, y}", "not a set"),
        ("attribute d: symbol\npolicy d: sum\nif a = p then d = x", "only numbers"),
        ("policy d: vote\nif a = p then d = n + 1", "cannot be computed"),
        ("if a = p then d = n + 1\nif a = q then d in {1, 2}", "both sets"),
        ("policy d: vote 0", "above 0"),
        ("policy d: vote 1, 2", "at most one"),
        ("policy d: threshold x, 1", "between 0 and 1"),
        ("policy d: threshold x, 0", "between 0 and 1"),
        ("policy d: threshold x, 0.5, 0", "is written as"),
        ("policy d: threshold x, 0.5, 1, 1", "is written as"),
        ("policy d: threshold x, 0.5\nif a = p then d = y", "unknown class 'x'"),
    ],
)
def test_what_a_policy_cannot_decide_is_refused(rules, reason):
    with pytest.raises(RuleError, match=reason):
        written(rules)


def test_the_table_has_every_policy():
    assert {each.policy.split()[0] for each in SCENARIOS.values()} == set(POLICIES)


def test_only_rules_that_must_all_agree_narrow_an_answer():
    stated = {each.policy.split()[0]: each.system().decisions["d"] for each in SCENARIOS.values()}
    assert {name for name, each in stated.items() if each.policy.narrows} == {"agree", "unique"}
    assert stated["risk"].policy.summary.startswith("The likeliest class among similar objects")


@pytest.mark.parametrize(
    ("policy", "odds"),
    [
        # A negative sum counts as none, and the prior as one more object.
        ("agree", [2 + 0.5, 0.5 + 0.25, 0 + 0.25]),
        ("vote", [math.exp(2), math.exp(0.5), math.exp(-1)]),
        ("vote 0.5", [math.exp(1), math.exp(0.25), math.exp(-0.5)]),
    ],
)
def test_probabilities_as_numbers_and_as_expressions(policy, odds):
    policy = written(f"policy d: {policy}\nalways d = x").decisions["d"].policy
    votes, prior = [2, 0.5, -1], [0.5, 0.25, 0.25]
    wanted = pytest.approx([each / sum(odds) for each in odds])
    assert policy.probabilities(np.array([votes, [900, 0, 0]]), np.array(prior))[0] == wanted
    assert policy.probabilities(np.array([[0, 0, 0], [9e9, 0, 0]]), np.array(prior))[1, 0] > 0.99
    votes, prior = ([Constant(Decimal(each)) for each in some] for some in (votes, prior))
    trees = map(policy.lower_probability, votes, [votes] * 3, prior)
    assert [float(compile_expression(each)({})) for each in trees] == wanted


@scenarios
def test_one_case(scenario):
    system = scenario.system()
    answers = [system.classify(case, scenario.goal) for case in scenario.cases()]
    assert [plain(each.status, each.decisions) for each in answers] == scenario.verdicts()


@scenarios
def test_a_batch(scenario):
    # A handful of cases would be answered one by one.
    chunks = scenario.system().answer_cases(scenario.cases() * 40, scenario.goal)
    found = [each for chunk in chunks for each in chunk.answers.documents()]
    verdicts = [plain(each["status"], each["decisions"]) for each in found]
    assert verdicts == scenario.verdicts() * 40


@scenarios
def test_the_prover(scenario):
    system = scenario.system()
    if "prover" in scenario.refused:
        with pytest.raises(ValueError, match="cannot follow the function exp"):
            answer_by_proof(system, system.read(scenario.cases()[1]), "d")
        return
    for case, wanted in zip(scenario.cases(), scenario.verdicts(), strict=True):
        found = plain(*answer_by_proof(system, system.read(case), scenario.goal)[:2])
        # A proof follows one branch at a time.
        step = "decided" if scenario.goal == "d" else system.classify(case, "d").status
        if step == "conflict":
            assert found[0] == wanted[0]
        elif step == "ambiguous":
            assert set(found[1]) <= set(wanted[1])
        else:
            assert found == wanted


@scenarios
def test_an_export(engine, scenario):
    arguments = scenario.system(), scenario.goal, scenario.cases()
    if engine.name in scenario.refused:
        with pytest.raises(OptionError, match="cannot export"):
            engine.run(*arguments)
    else:
        assert engine.run(*arguments) == [
            (status, "; ".join(values) if status == "decided" else None)
            for status, values in scenario.verdicts()
        ]
