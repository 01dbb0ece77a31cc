"""A goal as a network of nodes, for engines without the policies of `kb`.

Such engines hold one value for each name. So the branches of a step that may be ambiguous or in
conflict are written out: what follows it is repeated for each value that it may pass on.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kb.exchange.clauses import (
    NOTHING,
    ORDINARY,
    OTHERWISE,
    Clause,
    Names,
    Refusal,
    clauses_of,
    holds,
    never_branches,
    reach,
    scalar,
    thresholds,
)
from kb.exchange.nodes import Formula, Network, Node, Ref, Result, Row, Table, Tests
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.ids import UNNAMED
from kb.rules.model.rule import Condition, Rule, quote
from kb.values.attribute import Attribute, Value

MAX_BRANCHES = 2_000
# Engines parse a sum by recursion.
_MAX_TERMS = 32


def network(system: RuleSystem, goal: str | None) -> Network:
    """Return nodes that give the status and decision of every complete case."""
    inputs = [system.attributes[name] for name in system.inputs(goal)]
    nodes = _Builder(system).build(system.plan(goal), inputs)
    needed, kept = {nodes[-1].name, nodes[-2].name}, []
    for node in reversed(nodes):
        if node.name in needed:
            needed.update(node.uses)
            kept.append(node)
    return Network(inputs, kept[::-1])


def plain_table(decision: Decision, attribute: Attribute, *, feeding: bool) -> Table:
    """Return the rules as one first-hit table, which is exact if the decision never branches."""
    rows, default = [], None
    for clause in clauses_of(decision):
        for value in clause.scores:
            result = scalar(decision.typed_outputs[value]) if feeding else value
            if clause.level == OTHERWISE:
                default = result
            else:
                rows += [_row(rule, result) for rule in clause.rules]
    return Table(decision.name, rows, default, kind=attribute.kind if feeding else "symbol")


class _Fact(NamedTuple):
    value: Value | None
    disputed: bool


class _Branch(NamedTuple):
    """Facts of earlier steps, and the tests that tell whether a case leads to them."""

    facts: Mapping[str, _Fact]
    tests: Tests


class _Outcome(NamedTuple):
    """A decision under some facts. The nodes `conflict` and `passes[value]` are 1 or 0."""

    status: str
    conflict: str
    passes: dict[str, str]


class _Builder:
    def __init__(self, system: RuleSystem) -> None:
        self.attributes = system.attributes
        self.names = Names(system.attributes)
        self.nodes: list[Node] = []

    def build(self, plan: Sequence[Decision], inputs: list[Attribute]) -> list[Node]:
        *steps, goal = plan
        status = self.names.fresh(f"{goal.name} status")
        branches = [_Branch({}, ())]
        for step in steps:
            if branches[0].facts.keys().isdisjoint(step.inputs) and never_branches(step):
                self.nodes.append(plain_table(step, self.attributes[step.name], feeding=True))
            else:
                passed = self._outcomes(step, branches)
                branches = [each for end in passed for each in _branches(step, *end)]
        ends = list(self._outcomes(goal, branches))
        invalid = [
            Row((Condition(each.name, "not in", each.values),), "invalid")
            for each in inputs
            if each.kind == "symbol" and each.declared and each.values
        ]
        rows, default, passes = self._over_branches(goal, ends)
        self.nodes.append(Table(status, invalid + rows, default, kind="symbol"))
        decided = [Row((_is(status, "decided"), _is(passes[v], 1)), v) for v in sorted(passes)]
        table = Table(goal.name, decided, kind="symbol")
        return [*self.nodes, table._replace(hit="collect") if _collects(goal) else table]

    def _over_branches(
        self, goal: Decision, ends: list[tuple[_Branch, _Outcome]]
    ) -> tuple[list[Row], Result | None, dict[str, str]]:
        """Return the rows and default of the goal's status, and the values that it passes."""
        if len(ends) == 1 and not ends[0][0].facts:
            only = ends[0][1]
            table = next(n for n in self.nodes if n.name == only.status and isinstance(n, Table))
            return list(table.rows), table.default, only.passes

        def some(name: str, tests: Iterable[Condition]) -> str:
            rows = [Row((*b.tests, test), 1) for (b, _), test in zip(ends, tests, strict=True)]
            return self._table(f"{goal.name} {name} in a branch", rows)

        outcomes = [outcome for _, outcome in ends]
        conflict = some("conflict", (_is(each.conflict, 1) for each in outcomes))
        matched = some("matched", (Condition(each.status, "!=", "no_match") for each in outcomes))
        unsure = some("undecided", (Condition(each.status, "!=", "decided") for each in outcomes))
        rows = [Row((_is(conflict, 1),), "conflict"), Row((_is(matched, 0),), "no_match")]
        rows.append(Row((_is(unsure, 1),), "ambiguous"))
        passes = {}
        for value in goal.values:
            passes[value] = some(value, (_is(each.passes[value], 1) for each in outcomes))
            lacks = some(f"not {value}", (_is(each.passes[value], 0) for each in outcomes))
            rows.append(Row((_is(passes[value], 1), _is(lacks, 1)), "ambiguous"))
        return rows, "decided", passes

    def _outcomes(
        self, decision: Decision, branches: list[_Branch]
    ) -> Iterator[tuple[_Branch, _Outcome]]:
        if len(branches) > MAX_BRANCHES:
            raise Refusal(
                f"{quote(decision.name)} follows steps that may be ambiguous or in conflict in "
                f"more than {MAX_BRANCHES:,} ways; export to SQL, or choose an earlier --goal"
            )
        clauses = clauses_of(decision)
        made: dict[object, _Outcome] = {}
        for branch in branches:
            facts = {name: fact for name, fact in branch.facts.items() if name in decision.inputs}
            if (key := tuple(facts.items())) not in made:
                made[key] = self._outcome(decision, clauses, facts)
            yield branch, made[key]

    def _outcome(
        self, decision: Decision, whole: list[Clause], facts: Mapping[str, _Fact]
    ) -> _Outcome:
        name = decision.name
        clauses = [each._replace(rules=list(self._given(each.rules, facts))) for each in whole]
        fired = self._fired(decision, [each for each in clauses if each.rules])
        top = self._most(f"{name} level", (node for node, _ in fired))
        support = {
            value: self._most(f"{name} for {value}", (n for n, said in fired if value in said))
            for value in decision.values
        }
        wins = named = {v: Condition(node, ">=", Ref(top)) for v, node in support.items()}
        if decision.scored:
            # A value that no fired rule names takes no part in a vote, so all others are lifted.
            lift = reach(clauses) if decision.policy.name == "vote" else 0
            scores = {
                value: self._sum(
                    f"{name} score of {value}",
                    [(node, lift), *((n, said.get(value, 0)) for n, said in fired)],
                )
                for value, node in support.items()
            }
            best = self._most(f"{name} best score", scores.values())
            wins = {value: Condition(node, ">=", Ref(best)) for value, node in scores.items()}
        elif _intersects(decision):
            against = {v: [node for node, said in fired if v not in said] for v in decision.values}
            wins = {
                value: Condition(self._most(f"{name} against {value}", nodes), "<", Ref(top))
                for value, nodes in against.items()
            }
        if decision.policy.name == "risk":
            rows = self._risk(decision, list(scores.values()), best)
        else:
            rows = [Row((_is(top, NOTHING),), "no_match"), *_verdicts(decision, wins)]
        default = "decided" if _collects(decision) else "ambiguous"
        status = self._add(Table(f"{name} verdict", rows, default, kind="symbol"))
        passes = {
            value: self._table(
                f"{name} may be {value}", _passing(decision, value, status, wins, named)
            )
            for value in decision.values
        }
        conflict = [Row((_is(status, "conflict"),), 1), *self._resting(name, whole, facts, top)]
        return _Outcome(status, self._table(f"{name} in conflict", conflict), passes)

    def _fired(self, decision: Decision, clauses: list[Clause]) -> list[tuple[str, dict[str, int]]]:
        """Add nodes that are 0 unless some rules fire, and return each with what those say.

        Where rules vote, a node is 1 when its rule counts. Else it is the highest level that fires.
        """
        name = decision.name
        if not decision.scored:
            alike: dict[tuple[str, ...], list[Row]] = {}
            for level, said, rules in clauses:
                alike.setdefault(tuple(said), []).extend(_row(rule, level) for rule in rules)
            return [
                (self._table(f"{name} is {' or '.join(said)}", rows), dict.fromkeys(said, 1))
                for said, rows in alike.items()
            ]
        fired: list[tuple[str, dict[str, int]]] = []
        for level, said, rules in clauses:
            rows = [_row(rule, 1) for rule in rules]
            if level == OTHERWISE:
                others = self._most(f"{name} rule fires", (node for node, _ in fired))
                rows = [rows[0]._replace(tests=(_is(others, 0),))]
            fired.append((self._table(f"{name} rule {len(fired) + 1}", rows), said))
        return fired

    def _risk(self, decision: Decision, scores: list[str], best: str) -> list[Row]:
        total = self._sum(f"{decision.name} total", [(score, 1) for score in scores])
        accept, reject = (
            self._sum(f"{decision.name} {word}", [(best, p.denominator), (total, -p.numerator)])
            for word, p in zip(("over alpha", "over beta"), thresholds(decision), strict=True)
        )
        return [
            Row((Condition(total, "<=", 0),), "no_match"),
            Row((Condition(accept, ">=", 0),), "decided"),
            Row((Condition(reject, "<=", 0),), "conflict"),
        ]

    def _resting(
        self, name: str, clauses: list[Clause], facts: Mapping[str, _Fact], top: str
    ) -> list[Row]:
        """Find a rule that tests a disputed fact, and that nothing else rules out or overrules."""
        disputed = {step for step, fact in facts.items() if fact.disputed}
        rows = [
            _row(hopeful, clause.level)
            for clause in clauses
            for rule in clause.rules
            if any(each.attribute in disputed for each in rule.conditions)
            for hopeful in self._given([rule], facts, disputed)
        ]
        if not rows:
            return []
        resting = self._table(f"{name} disputed level", rows)
        return [Row((Condition(resting, ">=", ORDINARY), Condition(top, "<=", Ref(resting))), 1)]

    def _given(
        self, rules: list[Rule], facts: Mapping[str, _Fact], ignored: Iterable[str] = ()
    ) -> Iterator[Rule]:
        """Yield the rules that the facts allow, without their conditions on those facts."""
        for rule in rules:
            tests = (c for c in rule.conditions if c[0] in facts and c[0] not in ignored)
            if all(holds(c, self.attributes[c[0]], facts[c[0]].value) for c in tests):
                yield replace(
                    rule, conditions=tuple(c for c in rule.conditions if c[0] not in facts)
                )

    def _table(self, name: str, rows: list[Row]) -> str:
        return self._add(Table(name, rows, 0))

    def _most(self, name: str, nodes: Iterable[str]) -> str:
        uses = list(nodes)
        if not uses:
            return self._table(name, [])
        return uses[0] if len(uses) == 1 else self._add(Formula(name, uses))

    def _sum(self, name: str, terms: list[tuple[str, int]]) -> str:
        weights: dict[str, int] = {}
        for node, weight in (term for term in terms if term[1]):
            weights[node] = weights.get(node, 0) + weight
        if len(terms := list(weights.items())) > _MAX_TERMS:
            parts = (terms[at : at + _MAX_TERMS] for at in range(0, len(terms), _MAX_TERMS))
            return self._sum(name, [(self._sum(f"{name} part", part), 1) for part in parts])
        if not weights:
            return self._table(name, [])
        return self._add(Formula(name, list(weights), list(weights.values())))

    def _add(self, node: Node) -> str:
        if isinstance(node, Table):
            node = node._replace(rows=list(_simplified(node.rows)))
        self.nodes.append(node._replace(name=self.names.fresh(node.name)))
        return self.nodes[-1].name


def _verdicts(decision: Decision, wins: Mapping[str, Condition]) -> list[Row]:
    """Return the rows of the status, for a case that some rule matches."""
    if _collects(decision):
        return []
    loses = {value: _negated(test) for value, test in wins.items()}
    rows = [Row(tuple(loses[v] for v in loses if v != value), "decided") for value in loses]
    return [Row(tuple(loses.values()), "conflict"), *rows] if _intersects(decision) else rows


def _passing(
    decision: Decision,
    value: str,
    status: str,
    wins: Mapping[str, Condition],
    named: Mapping[str, Condition],
) -> list[Row]:
    """Return the rows that tell whether a value is among the decisions of a verdict."""
    if decision.policy.name == "risk":
        ahead = (_negated(wins[each]) for each in decision.values[: decision.ranks[value]])
        undecided = Condition(status, "in", ("ambiguous", "conflict"))
        return [
            Row((_is(status, "decided"), wins[value], *ahead), 1),
            Row((undecided, named[value]), 1),
        ]
    rows = [Row((Condition(status, "in", ("decided", "ambiguous")), wins[value]), 1)]
    return (
        [*rows, Row((_is(status, "conflict"), named[value]), 1)] if _intersects(decision) else rows
    )


def _branches(step: Decision, branch: _Branch, outcome: _Outcome) -> Iterator[_Branch]:
    """Yield a branch for each fact that a step may pass on."""
    passed: list[tuple[Value | None, Condition]] = [(None, _is(outcome.status, "no_match"))]
    passed += [(step.typed_outputs[value], _is(node, 1)) for value, node in outcome.passes.items()]
    inherits = any(fact.disputed for name, fact in branch.facts.items() if name in step.inputs)
    for value, test in passed:
        own = value is not None and step.policy.name not in ("vote", "unite")
        for disputed in (False, True) if own or inherits else (False,):
            tests = (*branch.tests, test, _is(outcome.conflict, int(disputed)))
            yield _Branch({**branch.facts, step.name: _Fact(value, disputed)}, tests)


def _simplified(rows: Iterable[Row]) -> Iterator[Row]:
    """Settle the comparisons of a node with itself."""
    for row in rows:
        own = [t for t in row.tests if isinstance(t.value, Ref) and t.value == t.attribute]
        if all(test.op != "<" for test in own):
            yield row._replace(tests=tuple(test for test in row.tests if test not in own))


def _collects(decision: Decision) -> bool:
    return decision.policy.name == "collect"


def _intersects(decision: Decision) -> bool:
    return decision.policy.name in ("agree", "priority")


def _row(rule: Rule, result: Result) -> Row:
    name = "" if rule.id.startswith(UNNAMED) else rule.id
    return Row(rule.conditions, result, ": ".join(filter(None, (name, rule.because))))


def _is(name: str, value: Result) -> Condition:
    return Condition(name, "=", value)


def _negated(test: Condition) -> Condition:
    return test._replace(op="<" if test.op == ">=" else ">=")
