"""Rule systems to export, each with cases."""

import random
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import kb
from kb.errors import CaseError
from kb.exchange.exporting import export
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import Attribute
from tests.plain_rules import completions

RISK = Policy("risk", (0, 2, 6, 8, 3, 0))
AWKWARD = {
    "a": "=SUM(\"a\") <b> & 'c'",
    "b": "1st; -- ż",
    "n": "status",
    "d0": 'if "d"',
    "d1": "</text>",
    "p": '=1+1, "by rail"',
    "q": "it's <b>&amp; \\n\nü",
    "x": "=cmd|' /C'!A0",
    "y": '"y") ]]> \\',
    "z": "null",
}


def awkward(word):
    return tuple(map(awkward, word)) if isinstance(word, tuple) else AWKWARD.get(word, word)


def made_awkward(plain):
    """Return a random system, its goal and all its cases, with hard names and values."""
    rules = [
        replace(
            rule,
            id=f"{rule.id}\n*/ ' \"",
            conditions=tuple(
                c._replace(attribute=awkward(c.attribute), value=awkward(c.value))
                for c in rule.conditions
            ),
            conclusion=rule.conclusion._replace(
                attribute=awkward(rule.conclusion.attribute), values=awkward(rule.conclusion.values)
            ),
        )
        for rule in plain.rules
    ]
    attributes = [Attribute(awkward(name), optional=True) for name in ("a", "b", *plain.policies)]
    attributes.append(Attribute(awkward("n"), "number", optional=True))
    # Every second vote becomes a least-risk decision.
    policies = {
        awkward(name): RISK
        if policy == "vote" and len(plain.ordinary(name)) % 2
        else Policy(policy)
        for name, policy in plain.policies.items()
    }
    cases = [{awkward(k): awkward(v) for k, v in case.items()} for case in completions({})]
    return RuleSystem({"r": RuleSet.of(rules, attributes, policies)}), awkward(plain.goal), cases


@cache
def written(text, learned_by=None):
    """Return some rules, perhaps after those that a method learns. Tests share the result."""
    sources = learned(learned_by).sources if learned_by else {}
    return RuleSystem({**sources, "written": parse_rules(text.encode(), "written")})


@cache
def learned(method):
    return RuleSystem({"table": kb.induce(noisy_table(), **LEARNING[method])})


@cache
def exported(system, suffix, goal, **options):
    """Return the file of a system. It is made once, though several engines run it."""
    with TemporaryDirectory() as folder:
        export(system, path := Path(folder, f"rules{suffix}"), goal=goal, **options)
        return path.read_bytes()


def every(**values):
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def answers(system, goal, cases):
    """Return what `kb` says, in the form that the engines give."""
    return [answer(system, goal, case) for case in cases]


def answer(system, goal, case):
    try:
        found = system.classify(case, goal)
    except CaseError:
        return "invalid", None
    return found.status, "; ".join(found.decisions) if found.status == "decided" else None


@cache
def noisy_table():
    """A generated table with gaps, numbers and contradictions."""
    rng = random.Random(1)
    rows = [
        {
            "a": rng.choice(["p", "q", None]),
            "b": rng.choice("pqr"),
            "n": rng.choice([0.1, 1.7, 25.5]),
        }
        for _ in range(70)
    ]
    for row in rows:
        row["grade"] = "x" if row["a"] == "p" else "y" if row["n"] > 1 else "z"
        row["grade"] = rng.choice("xyz") if rng.random() < 0.25 else row["grade"]
    return kb.read_table(pl.DataFrame(rows))


LEARNING = {
    "cover": {"method": "cover"},
    "weighted": {"method": "weighted", "max_rules": 6},
    "risk": {"losses": "0,2,6,8,3,0"},
    "risk without deferring": {"losses": "0,5,6,8,7,0"},
}
AFTER_LEARNING = """
optional attribute n: number
policy action: priority
if b = r then action = stop priority 2
if grade = x then action = go priority 1
if grade in {y, z} and n < 20 then action = wait priority 1
if grade is missing then action = ask
otherwise action = go
"""
LEARNED_CASES = every(a=["p", "q", "new", None], b=["p", "q", "r", "new"], n=[0.1, 1.7, 25.5, None])

KINDS = """
optional attribute day: date
attribute span: interval
attribute size: small, large
policy points: priority
if size = small and day >= "2024-02-01" then points = 10 priority 2
if day < "2024-02-01T12:00:00" and day != "2023-12-31" then points = 2.50 priority 1
if points > 2.5 and x <= 0.30000000000000004 then d = high
if points = 2.5 and span is not missing and x > -1e-7 then d = low
if points is missing and (span = [1,2] or x = 1e22) then d = odd
"""
KINDS_CASES = every(
    day=["2023-12-31", "2024-02-01", "2024-02-01T11:59:59", "2024-02-01T12:00:00", None],
    span=["[1,2]", None],
    size=["small", "large"],
    x=[-1e-7, 0.30000000000000004, 0.3000000000000001, 1e22],
)
