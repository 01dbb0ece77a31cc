"""Rules as the sheets of decision tables, which `sheet_rules` reads back."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kb.exchange.sheet_grids import DECLARATIONS
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Conclusion, Condition, Rule, premise_text, quote
from kb.rules.model.ruleset import RuleSet
from kb.runtime.text import dumps
from kb.values.attribute import Attribute, Value, write_value
from kb.values.spelling import NUMBER

Cell = str | float | None

_MAX_TITLE = 31
_BARE = re.compile(r"[^\W\d]\w*")
_KEYWORDS = frozenset({"null", "true", "false", "otherwise"})
_PLAIN_NAME = re.compile(r"(?!(if|then|id|priority|because|score for)\b)\w[\w.-]*( [\w.-]+)*", re.I)


class Sheet(NamedTuple):
    """A sheet to write. A table has its names in the first row."""

    title: str
    rows: list[list[Cell]]


def decision_sheets(
    system: RuleSystem, taken: Collection[str] = (), goal: str | None = None
) -> list[Sheet]:
    """Return a table for each decision, and a sheet of declarations.

    No title is one of `taken`. With a `goal`, only what it depends on is written.
    """
    names = list(system.nodes) if goal is None else [node.name for node in system.plan(goal)]
    titles = {title.lower() for title in (*taken, DECLARATIONS, "History")}
    sheets, statements = [], list(_rules_for(system, names, goal).declarations())
    for name in (name for name in names if name in system.decisions):
        decision, title = system.decisions[name], _title(name, titles)
        titles.add(title.lower())
        sheets.append(Sheet(title, _table(name, list(decision.rules), system)))
        # Unless a policy is stated, a column of priorities implies one.
        if any(each.priority for each in decision.rules.conclusions):
            statements.append(f"policy {quote(name)}: {decision.policy.text}")
    if statements:
        sheets.append(Sheet(DECLARATIONS, [[each] for each in dict.fromkeys(statements)]))
    return sheets


def _rules_for(system: RuleSystem, names: Collection[str], goal: str | None) -> RuleSet:
    """Return the rules with only the declarations that the named nodes need."""
    rules = system.rules
    if goal is None:
        return rules
    used = {each for name in names for each in (name, *system.nodes[name].inputs)}
    return replace(
        rules,
        attributes=tuple(each for each in rules.attributes if each.name in used),
        policies={name: policy for name, policy in rules.policies.items() if name in used},
        formulas=tuple(each for each in rules.formulas if each.name in used),
        assertions=tuple(each for each in rules.assertions if used.issuperset(each.names)),
    )


def _title(name: str, taken: Collection[str]) -> str:
    """Return a title that a workbook allows."""
    stem = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)[:_MAX_TITLE]
    title, number = stem, 1
    while title.lower() in taken:
        number += 1
        title = f"{stem[: _MAX_TITLE - 6]} ({number})"
    return title


def _table(decision: str, rules: Sequence[Rule], system: RuleSystem) -> list[list[Cell]]:
    records = [dict(_cells(rule, system)) for rule in rules]
    inputs = [_heading(name) for name in system.attributes if name != decision]
    output = _heading(decision)
    ending = [f"then {output}", f"score for {output}", "priority", "because"]
    used = {heading for record in records for heading, cell in record.items() if cell is not None}
    headings = [heading for heading in ("id", *inputs, "if", *ending) if heading in used]
    blanks = dict.fromkeys([*inputs, "if"], "-")
    return [[*headings], *([each.get(h, blanks.get(h)) for h in headings] for each in records)]


def _cells(rule: Rule, system: RuleSystem) -> Iterator[tuple[str, Cell]]:
    """Yield the cells of a rule, each with its heading."""
    by_name: dict[str, list[Condition]] = {}
    for condition in rule.conditions:
        by_name.setdefault(condition.attribute, []).append(condition)
    others = []
    for name, conditions in by_name.items():
        test = _test(conditions, system.attributes) if name in system.attributes else None
        if test is None:
            others += conditions
        else:
            yield _heading(name), test
    said = rule.conclusion
    if others or said.otherwise:
        yield "if", premise_text(others) or "otherwise"
    yield "id", rule.id
    yield f"then {_heading(said.attribute)}", _conclusion(said, system.attributes)
    if said.scores:
        yield f"score for {_heading(said.attribute)}", ", ".join(map(write_value, said.scores))
    yield "priority", said.priority or None
    yield "because", rule.because or None


def _heading(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else dumps(name)


def _test(conditions: Sequence[Condition], attributes: Mapping[str, Attribute]) -> str | None:
    """Write the conditions on one attribute as a cell; None if no cell says them."""
    attribute = attributes[conditions[0].attribute]
    if attribute.kind == "interval":
        return None
    values = [_values(each.values, attribute, attributes) for each in conditions]
    match [each.op for each in conditions]:
        case ["missing"]:
            return "null"
        case ["=" | "in"] if values[0]:
            return values[0]
        case ["!=" | "not in"]:
            return f"not({values[0] or 'null'})"
        case ["<" | "<=" | ">" | ">=" as op]:
            return f"{op} {values[0]}"
        case [">" | ">=" as low, "<" | "<=" as high]:
            if conditions[0].values <= conditions[1].values:
                opening, closing = "[" if low == ">=" else "(", "]" if high == "<=" else ")"
                return f"{opening}{values[0]}..{values[1]}{closing}"
    return None


def _conclusion(said: Conclusion, attributes: Mapping[str, Attribute]) -> str:
    if said.computed:
        return f"= {said.values[0]}"
    values = _values(said.values, attributes[said.attribute], attributes)
    return values if len(said.values) == 1 else f"{{{values}}}"


def _values(values: Iterable[Value], attribute: Attribute, names: Collection[str]) -> str:
    def written(text: str) -> str:
        is_word = _BARE.fullmatch(text) and text not in names and text.lower() not in _KEYWORDS
        if is_word or NUMBER.fullmatch(text) or attribute.kind not in ("symbol", "any", "interval"):
            return text
        return dumps(text)

    return ", ".join(written(write_value(value)) for value in values)
