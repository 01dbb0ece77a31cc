"""A goal as one SELECT that runs on SQLite and on PostgreSQL.

Rows are branches of cases. Each decision turns them into the clauses that fire, those into a score
for each value, and those into the next branches. Each such table is read once, as SQLite copies the
text of a table into every place that reads it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import groupby
from textwrap import wrap

from kb.exchange.clauses import (
    AS_READ,
    NOTHING,
    SEPARATOR,
    Clause,
    Names,
    Refusal,
    clauses_of,
    holds,
    scalar,
    thresholds,
)
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Condition, Rule, quote
from kb.values.attribute import NUMERIC, Attribute, Value, write_value

# PostgreSQL allows 1,664 columns in a query and 63 bytes in a name.
MAX_COLUMNS, _LONGEST_NAME = 1_600, 63
# SQLite allows expressions 1,000 deep, so long lists of terms become shallow trees.
_WIDTH = 16
_BRANCH = "OVER (PARTITION BY branch)"
_ABOUT = (
    "One row for each row of the table cases, in order. The status is decided, ambiguous, conflict "
    "or no_match, or invalid for a value that a declaration forbids. The decision is NULL unless "
    f"decided. {AS_READ} NULL is a missing value. For SQLite 3.35 and PostgreSQL 12, or later."
)


def to_sql(system: RuleSystem, goal: str | None) -> str:
    """Return the query that answers every row of a table `cases`."""
    plan = system.plan(goal)
    inputs = [system.attributes[name] for name in system.inputs(goal)]
    _check_columns([each.name for each in inputs], len(plan) - 1)
    query = _Query(system, plan, inputs)
    tables = [query.numbered(), query.read()]
    for step in range(len(plan)):
        tables += query.decide(step)
    lines = [f"The decision {quote(plan[-1].name)}, exported by kb.", *wrap(_ABOUT, 96)]
    text = "".join(f"-- {line}\n" for line in lines)
    text += "WITH " + ",\n".join([*tables, query.answers()]) + "\n" + query.result()
    if "\0" in text:
        raise Refusal("its text cannot hold the character NUL")
    return text


class _Query:
    """Input i is the column `a<i>`. Step i is `s<i>`, and `x<i>` is 1 where that is disputed."""

    def __init__(self, system: RuleSystem, plan: Sequence[Decision], inputs: list[Attribute]):
        self.system, self.plan, self.inputs = system, plan, inputs
        self.steps = {each.name: step for step, each in enumerate(plan, 1)}
        self.columns = {each.name: [f"a{place}"] for place, each in enumerate(inputs, 1)}
        self.columns |= {name: [f"s{step}", f"x{step}"] for name, step in self.steps.items()}
        self.last_use = {name: step for step, each in enumerate(plan) for name in each.inputs}
        self.number = Names(system.attributes).fresh("case_number")
        self._tests: dict[Condition, str] = {}

    def numbered(self) -> str:
        return _table("numbered", f"SELECT ROW_NUMBER() OVER () AS {self.number}, * FROM cases")

    def read(self) -> str:
        cells = [f"{self.number} AS n", f"{self.number} AS branch"]
        cells += [f"{_cell(each)} AS {self.columns[each.name][0]}" for each in self.inputs]
        return _table("branches_1", "SELECT " + ",\n  ".join(cells) + "\nFROM numbered AS c")

    def decide(self, step: int) -> Iterator[str]:
        """Yield the tables that lead from the branches before a decision to those after it."""
        decision, i = self.plan[step], step + 1
        clauses = [Clause(NOTHING, {}, []), *clauses_of(decision)]
        tests = ["1 = 1", *(self._any(each.rules, resting=False) for each in clauses[1:])]
        levels = [f"{each.level}, 0" for each in clauses]
        chained = (r for r in clauses if any(map(self._steps_of, r.rules)))
        for level, some in groupby(chained, lambda each: each.level):
            rules = [rule for each in some for rule in each.rules if self._steps_of(rule)]
            tests.append(self._any(rules, resting=True))
            levels.append(f"0, {level}")
        says = ["0, CAST(NULL AS TEXT), 0, 0"] + [
            f"{number}, {_literal(value)}, {score}, {decision.ranks[value]}"
            for number, clause in enumerate(clauses)
            for value, score in clause.scores.items()
        ]
        later = (name for name in self.columns if self.last_use.get(name, 0) > step)
        known = (name for name in later if self.steps.get(name, 0) < i)
        kept = ", ".join(["n", *(column for name in known for column in self.columns[name])])
        yield f"\n-- {quote(decision.name)}, by the policy {decision.policy.text}\n" + _values(
            f"clauses_{i}(clause, level, resting)", [f"{n}, {e}" for n, e in enumerate(levels)]
        )
        yield _values(f"says_{i}(clause, value, score, place)", says)
        yield _table(
            f"fired_{i}",
            f"SELECT {kept}, branch, clause, level, MAX(level) {_BRANCH} AS top,\n"
            f"  MAX(resting) {_BRANCH} AS resting,\n"
            "  COUNT(*) OVER (PARTITION BY branch, level) AS n_fired\n"
            f"FROM branches_{i} CROSS JOIN clauses_{i}\nWHERE {_choice(tests, 0)}",
        )
        yield _table(
            f"scores_{i}",
            f"SELECT {kept}, branch, value, place, n_fired, SUM(score) AS score,\n"
            "  MAX(CASE WHEN resting > 0 AND resting >= top THEN 1 ELSE 0 END) AS disputed\n"
            f"FROM fired_{i} JOIN says_{i} USING (clause)\nWHERE NOT level < top\n"
            f"GROUP BY {kept}, branch, value, place, n_fired",
        )
        wins, status = _policy(decision)
        yield _table(
            f"verdicts_{i}",
            f"SELECT *, SUM(wins) {_BRANCH} AS n_wins,\n  CASE {status} END AS status\n"
            f"FROM (SELECT *, CASE WHEN {wins} THEN 1 ELSE 0 END AS wins FROM scores_{i}) AS s",
        )
        yield _table(
            f"ends_{i}",
            f"SELECT {kept}, branch, CASE WHEN status <> 'no_match' THEN value END AS s{i},\n"
            f"  CASE WHEN disputed = 1 OR status = 'conflict' THEN 1 ELSE 0 END AS x{i}, status\n"
            f"FROM verdicts_{i} WHERE wins > 0 OR n_wins < 1",
        )
        if i < len(self.plan):
            facts = f"{kept}, s{i}, x{i}"
            yield _table(
                f"branches_{i + 1}",
                f"SELECT ROW_NUMBER() OVER () AS branch, {facts}\nFROM ends_{i} GROUP BY {facts}",
            )

    def answers(self) -> str:
        """A case is decided when all its branches are, and for the same values."""
        goal, i = self.plan[-1], len(self.plan)
        decision = f"MAX(s{i})"
        if goal.policy.name == "collect":
            parts = [
                f"MAX(CASE s{i} WHEN {_literal(v)} THEN {_literal(SEPARATOR + v)} ELSE '' END)"
                for v in sorted(goal.values)
            ]
            decision = f"SUBSTR({_joined(parts, ' || ')}, {len(SEPARATOR) + 1})"
        return "\n" + _table(
            "answers",
            f"SELECT n, CASE WHEN MAX(x{i}) = 1 THEN 'conflict'\n"
            "    WHEN MIN(status) = 'no_match' THEN 'no_match'\n"
            "    WHEN MIN(status) = 'decided' AND MAX(status) = 'decided'\n"
            f"      AND COUNT(*) = COUNT(DISTINCT branch) * COUNT(DISTINCT s{i}) THEN 'decided'\n"
            f"    ELSE 'ambiguous' END AS status,\n  {decision} AS decision\n"
            f"FROM ends_{i} GROUP BY n",
        )

    def result(self) -> str:
        shown, status = "c.*", "a.status"
        if any(name.lower() in ("status", "decision") for name in self.system.attributes):
            names = Names(["status", "decision", self.number])
            own = [f"c.{_name(a.name)} AS {_name(names.fresh(a.name))}" for a in self.inputs]
            shown = ", ".join([f"c.{self.number}", *own])
        if faults := [fault for each in self.inputs if (fault := _forbidden(each))]:
            status = f"CASE WHEN {_joined(faults, ' OR ')} THEN 'invalid' ELSE a.status END"
        return (
            f"SELECT {shown}, {status} AS status,\n"
            f"  CASE WHEN {status} = 'decided' THEN a.decision END AS decision\n"
            f"FROM numbered AS c JOIN answers AS a ON a.n = c.{self.number}\n"
            f"ORDER BY c.{self.number};\n"
        )

    def _steps_of(self, rule: Rule) -> list[int]:
        return sorted({self.steps[c.attribute] for c in rule.conditions if c[0] in self.steps})

    def _any(self, rules: list[Rule], *, resting: bool) -> str:
        """Test that a rule fires; if `resting`, that only a disputed step could stop it."""
        terms = []
        for rule in rules:
            tests = [
                f"(x{self.steps[each.attribute]} = 1 OR {self._test(each)})"
                if resting and each.attribute in self.steps
                else self._test(each)
                for each in rule.conditions
            ]
            if resting:
                tests.append(f"1 IN ({', '.join(f'x{step}' for step in self._steps_of(rule))})")
            terms.append(f"-- {quote(rule.id)}\n    {_joined(tests, ' AND ') or '1 = 1'}")
        return _joined(terms, "\n    OR ")

    def _test(self, condition: Condition) -> str:
        if condition not in self._tests:
            name, op, values = condition.attribute, condition.op, condition.values
            column = self.columns[name][0]
            if name in self.steps:
                attribute, typed_outputs = (
                    self.system.attributes[name],
                    self.system.decisions[name].typed_outputs,
                )
                op, values = (
                    "in",
                    tuple(
                        v for v in typed_outputs if holds(condition, attribute, typed_outputs[v])
                    ),
                )
            listed = ", ".join(map(_literal, values))
            if condition.op == "missing":
                test = f"{column} IS NULL"
            elif not values:
                test = "1 = 0" if op == "in" else f"{column} IS NOT NULL"
            elif op in ("in", "not in"):
                test = f"{column} {op.upper()} ({listed})"
            else:
                test = f"{column} {op.replace('!=', '<>')} {listed}"
            self._tests[condition] = test
        return self._tests[condition]


def _policy(decision: Decision) -> tuple[str, str]:
    """Return the test for a value that wins, and the arms of a CASE that gives the status."""
    name = decision.policy.name
    if name == "risk":
        total, best = f"SUM(score) {_BRANCH}", f"MAX(score) {_BRANCH}"
        accept, reject = (
            f"{best} * {share.denominator} {sign} {total} * {share.numerator}"
            for share, sign in zip(thresholds(decision), (">=", "<="), strict=True)
        )
        return (
            f"ROW_NUMBER() OVER (PARTITION BY branch ORDER BY score DESC, place) = 1 AND {accept}",
            f"WHEN {total} <= 0 THEN 'no_match' WHEN {accept} THEN 'decided'\n"
            f"    WHEN {reject} THEN 'conflict' ELSE 'ambiguous'",
        )
    wins: Mapping[str, str] = {
        "agree": "score = n_fired",
        "priority": "score = n_fired",
        "vote": f"score = MAX(score) {_BRANCH}",
    }
    several = "decided" if name == "collect" else "ambiguous"
    return wins.get(name, "score > 0"), (
        "WHEN value IS NULL THEN 'no_match'\n"
        f"    ELSE CASE SUM(wins) {_BRANCH} WHEN 0 THEN 'conflict' WHEN 1 THEN 'decided'"
        f" ELSE '{several}' END"
    )


def _check_columns(names: list[str], n_steps: int) -> None:
    if len(names) + 2 * n_steps > MAX_COLUMNS:
        raise Refusal(f"its query would need more than {MAX_COLUMNS:,} columns")
    seen: dict[bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(name.encode()[:_LONGEST_NAME].lower(), name)) != name:
            raise Refusal(f"a database cannot tell the columns {other!r} and {name!r} apart")


def _cell(attribute: Attribute) -> str:
    """Read a column whatever its type: SQLite would compare a number in a text column as text."""
    column = f"c.{_name(attribute.name)}"
    cell = f"CAST({column} AS {'DOUBLE PRECISION' if attribute.kind in NUMERIC else 'TEXT'})"
    if marks := ", ".join(_literal(each) for each in attribute.na if each not in attribute.known):
        return f"CASE WHEN CAST({column} AS TEXT) NOT IN ({marks}) THEN {cell} END"
    return cell


def _forbidden(attribute: Attribute) -> str | None:
    cell = _cell(attribute)
    if attribute.kind == "integer":
        return f"{cell} <> ROUND({cell})"
    if attribute.kind == "symbol" and attribute.declared and attribute.values:
        return f"{cell} NOT IN ({', '.join(map(_literal, attribute.values))})"
    return None


def _choice(tests: list[str], first: int) -> str:
    """Pick the test of the row's clause, in a few steps."""
    if len(tests) <= _WIDTH:
        arms = "".join(f"\n  WHEN {n} THEN {test}" for n, test in enumerate(tests, first))
        return f"CASE clause{arms} END"
    size = -(-len(tests) // _WIDTH)
    arms = "".join(
        f"\n WHEN clause < {first + at + size} THEN {_choice(tests[at : at + size], first + at)}"
        for at in range(0, len(tests), size)
    )
    return f"CASE{arms} END"


def _joined(terms: list[str], operator: str) -> str:
    while len(terms) > _WIDTH:
        terms = [
            f"({operator.join(terms[at : at + _WIDTH])})" for at in range(0, len(terms), _WIDTH)
        ]
    return operator.join(terms)


def _table(name: str, select: str) -> str:
    return f"{name} AS MATERIALIZED (\n{select}\n)"


def _values(name: str, rows: list[str]) -> str:
    return _table(name, "VALUES " + ",\n  ".join(f"({row})" for row in rows))


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(value: Value) -> str:
    value = scalar(value)
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    text = write_value(value)
    # SQLite may round a decimal that lies almost midway between two floats to the wrong one.
    midway = abs(Fraction(text) - Fraction(value)) > 0.49 * math.ulp(value)
    return f"{value:.19g}" if midway else text
