"""A rule interpreter written from the definitions: it lists every branch and every completion."""

import operator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from hypothesis import strategies as st

from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Conclusion, Condition, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import Attribute

# Enough values to stand for all: each that a rule can name, those between, and the missing one.
INPUTS = {
    "a": ["p", "q", "unseen", None],
    "b": ["p", "q", "unseen", None],
    "n": [0.0, 1.0, 1.5, 2.0, 3.0, None],
}
VALUES = ("x", "y", "z")
TESTS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda value, values: value in values,
    "not in": lambda value, values: value not in values,
}


def holds(condition, value):
    if condition.op == "missing" or value is None:
        return condition.op == "missing" and value is None
    return TESTS[condition.op](value, condition.value)


def fires(rule, case, ignoring=()):
    tests = (each for each in rule.conditions if each.attribute not in ignoring)
    return all(each.attribute in case and holds(each, case[each.attribute]) for each in tests)


@dataclass(frozen=True)
class PlainSystem:
    """Rules, and the policy of each decision in the order of the chain. The last is the goal."""

    rules: tuple[Rule, ...]
    policies: dict[str, str]

    @property
    def goal(self):
        return list(self.policies)[-1]

    def system(self):
        attributes = [Attribute(name, optional=True) for name in ("a", "b", *self.policies)]
        attributes.append(Attribute("n", "number", optional=True))
        policies = {name: Policy(policy) for name, policy in self.policies.items()}
        rules = RuleSet.of(self.rules, attributes, policies)
        return RuleSystem({"plain": rules})

    def ordinary(self, name):
        return [r for r in self.rules if r.conclusion[0] == name and not r.conclusion.otherwise]

    def step(self, name, case):
        """Return the status, decisions and winning rules for the rules that fire."""
        policy, fired = self.policies[name], [r for r in self.ordinary(name) if fires(r, case)]
        fired = fired or [
            r for r in self.rules if r.conclusion[0] == name and r.conclusion.otherwise
        ]
        if not fired:
            return "no_match", (), set()
        if policy == "priority":
            top = max(rule.conclusion.priority for rule in fired)
            fired = [rule for rule in fired if rule.conclusion.priority == top]
        conclusions = {rule.id: rule.conclusion for rule in fired}
        sets = [set(each.values) for each in conclusions.values()]
        left = united = set.union(*sets)
        if policy == "vote":
            votes = dict.fromkeys(united, 0)
            for each in conclusions.values():
                for value, score in zip(each.values, each.scores or [1, 1], strict=False):
                    votes[value] += Fraction(str(score))
            left = {value for value in votes if votes[value] == max(votes.values())}
        elif policy in ("agree", "priority"):
            left = set.intersection(*sets)
        status = "decided" if len(left) == 1 or policy == "collect" else "ambiguous"
        return status if left else "conflict", tuple(sorted(left or united)), set(conclusions)

    def rests_on(self, name, case, disputed):
        """Return whether a rule tests a disputed step, and nothing sure rules it out or over."""

        def doubtful(rule):
            return any(each.attribute in disputed for each in rule.conditions)

        rules, ranked = self.ordinary(name), self.policies[name] == "priority"
        sure = [
            r.conclusion.priority for r in rules if ranked and not doubtful(r) and fires(r, case)
        ]
        return any(
            doubtful(r)
            and fires(r, case, disputed)
            and all(p <= r.conclusion.priority for p in sure)
            for r in rules
        )

    def answer(self, case):
        """Return the status, decisions and rules for a complete case, over all its branches."""
        worlds, ends = [(dict(case), frozenset())], []
        for name in (name for name in self.policies if name not in case):
            before, worlds = worlds, []
            for known, disputed in before:
                status, values, rules = self.step(name, known)
                if self.rests_on(name, known, disputed):
                    status = "conflict"
                wider = disputed | {name} if status == "conflict" else disputed
                worlds += [({**known, name: value}, wider) for value in values or [None]]
                if name == self.goal:
                    ends.append((status, values, rules))
        verdicts = {(status, values) for status, values, _ in ends}
        rules = set().union(*(rules for _, _, rules in ends))
        if len(verdicts) == 1:
            return *verdicts.pop(), rules
        united = tuple(sorted({value for _, values in verdicts for value in values}))
        return (
            "conflict" if any(s == "conflict" for s, _ in verdicts) else "ambiguous",
            united,
            rules,
        )


def completions(case):
    choices = [[case[name]] if name in case else values for name, values in INPUTS.items()]
    return [dict(zip(INPUTS, values, strict=True)) for values in product(*choices)]


def _condition(rng, names):
    name = rng.choice(names)
    values = [1.0, 2.0] if name == "n" else ["p", "q"] if name in INPUTS else list(VALUES)
    op = rng.choice(["=", "=", "=", "missing", *(TESTS if name == "n" else ["!=", "in", "not in"])])
    value = tuple(sorted(rng.sample(values, 2))) if op.endswith("in") else rng.choice(values)
    return Condition(name, op, None if op == "missing" else value)


def _conclusion(rng, name, policy):
    values = tuple(sorted(rng.sample(VALUES, rng.choice([1, 1, 2]))))
    scores = tuple(rng.choice([-0.3, 0.1, 0.2, 0.3, 2.0]) for _ in values)
    scored = policy == "vote" and rng.random() < 0.7
    return Conclusion(name, values, scores if scored else None, rng.choice([0, 0, 1, 2]))


@st.composite
def plain_systems(draw, *, most_steps=4, policies=("agree", "priority", "vote", "unite")):
    rng = draw(st.randoms(use_true_random=True))
    names = [f"d{step}" for step in range(rng.randint(1, most_steps))]
    chosen = {name: rng.choice(policies) for name in names}
    chosen[names[-1]] = rng.choice([*policies, "collect"])
    rules = []
    for step, (name, policy) in enumerate(chosen.items()):
        usable = [*INPUTS, *names[:step], *names[:step]]
        for number in range(rng.randint(1, 6)):
            conclusion = _conclusion(rng, name, policy)
            for _ in range(rng.choice([1, 1, 1, 2])):
                conditions = tuple(
                    _condition(rng, usable) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))
                )
                rules.append(Rule(f"{name}_{number}", conditions, conclusion))
        if rng.random() < 0.4:
            rules.append(
                Rule(f"{name}_else", (), Conclusion(name, (rng.choice(VALUES),), otherwise=True))
            )
    return PlainSystem(tuple(rules), chosen)


@st.composite
def partial_cases(draw):
    names = draw(st.sets(st.sampled_from(list(INPUTS))))
    return {name: draw(st.sampled_from(INPUTS[name])) for name in sorted(names)}
