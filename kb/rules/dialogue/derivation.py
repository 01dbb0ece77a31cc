"""The tree of an explanation, for programs."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from kb.rules.dialogue.facts import json_case
from kb.rules.dialogue.steps import NearMiss, Step, Use
from kb.rules.inference.answer import Answer
from kb.rules.policies.verdict import Status
from kb.runtime.results import to_json

# A step that several rules rest on stands in full under each, until the tree has this many nodes.
_MAX_REPEATED_NODES = 2_000


class FiredRule(TypedDict):
    """A rule in a derivation.

    `working` is the arithmetic of its conclusion. `objects` are the rows that support a learned
    rule, and `effect` tells what its scores do to the odds.
    """

    id: str
    text: str
    premises: list["DerivationNode"]
    because: NotRequired[str]
    overruled: NotRequired[Literal[True]]
    working: NotRequired[str]
    effect: NotRequired[str]
    objects: NotRequired[list[int | str]]


class DerivationNode(TypedDict):
    """An attribute in a derivation: `given`, or derived by `rules` or by a `formula`.

    `working` is its arithmetic. `steps` bear on it though no rule that fired reads them. Where no
    rule but an `otherwise` fired, `nearest` tells what the others lacked. In a large tree, a step
    that stands elsewhere in full is `repeated`, without its rules.
    """

    attribute: str
    values: list[Any]
    given: NotRequired[Literal[True]]
    status: NotRequired[Status]
    rules: NotRequired[list[FiredRule]]
    formula: NotRequired[str]
    working: NotRequired[str]
    steps: NotRequired[list["DerivationNode"]]
    nearest: NotRequired[list[NearMiss]]
    scores: NotRequired[dict[str, float]]
    prices: NotRequired[dict[str, float]]
    repeated: NotRequired[Literal[True]]


def derivation(answer: Answer, steps: Mapping[str, Step]) -> DerivationNode:
    """Build the tree without recursion, as a chain may be thousands deep."""
    given = json_case(answer.system, answer.known)
    root = _node(answer.goal)
    stack, seen, n_nodes = [root], set(), 0
    while stack:
        node = stack.pop()
        name, n_nodes = node["attribute"], n_nodes + 1
        if name not in steps:
            node["values"] = [] if given.get(name) is None else [given[name]]
            node["given"] = True
            continue
        _describe(node, steps[name], answer)
        if name in seen and n_nodes > _MAX_REPEATED_NODES:
            node["repeated"] = True
            continue
        seen.add(name)
        step = steps[name]
        node["rules"] = [_fired(use, answer, name) for use in step.uses]
        others = [_node(each) for each in step.other_inputs if each in steps or not step.decision]
        if others:
            node["steps"] = others
        stack += reversed([*(each for rule in node["rules"] for each in rule["premises"]), *others])
    return root


def _node(name: str) -> DerivationNode:
    return {"attribute": name, "values": []}


def _describe(node: DerivationNode, step: Step, answer: Answer) -> None:
    verdict = step.result.verdict
    node["values"], node["status"], node["rules"] = list(verdict.decisions), verdict.status, []
    if not step.decision:
        node["formula"] = answer.system.formulas[step.name].formula.text
    if working := step.working:
        node["working"] = working
    if step.near_misses:
        node["nearest"] = to_json(step.near_misses)
    if verdict.risk:
        node["prices"] = dict(verdict.risk.prices)
    elif scores := step.scores:
        node["scores"] = scores


def _fired(use: Use, answer: Answer, decision: str) -> FiredRule:
    rule = use.rule
    fired: FiredRule = {"id": rule.id, "text": rule.text, "premises": list(map(_node, use.inputs))}
    if rule.because:
        fired["because"] = rule.because
    if use.overruled:
        fired["overruled"] = True
    if use.working:
        fired["working"] = use.working
    if rule.effect:
        fired["effect"] = rule.effect
    if use.rows is not None:
        fired["objects"] = answer.system.table(decision).objects(use.rows)
    return fired
