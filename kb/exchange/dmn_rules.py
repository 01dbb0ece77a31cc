"""The tables of a DMN file as rules that answer alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path

from kb.errors import RuleError
from kb.exchange.dmn_cells import Constant, Entry, Options, conditions_of
from kb.exchange.dmn_reading import DecisionTable, Line, Variable, at, read_tables
from kb.rules.language.parsing import MAX_ALTERNATIVES, MAX_CONDITIONS
from kb.rules.model.ids import UNNAMED
from kb.rules.model.rule import Conclusion, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.runtime.text import listed
from kb.values.attribute import Attribute, Kind, write_value
from kb.values.spelling import read_date

_POLICIES = {"FIRST": "priority", "PRIORITY": "priority", "COLLECT": "collect"}
_KINDS: dict[str, Kind] = {"number": "number", "integer": "integer", "date": "date"}


def read_dmn(content: bytes, file: str) -> RuleSet:
    """Return a rule for each row and output, named after the file and the row. Raises RuleError."""
    with at(file):
        tables = read_tables(content)
        attributes = _attributes(tables)
        rules: list[Rule] = []
        ids: set[str] = set()
        n_added = 0
        for table in tables:
            with at(f"decision {table.names[0]!r}"):
                for alternatives in _rules(table, attributes, Path(file).name):
                    if alternatives[0].id in ids:
                        raise RuleError(f"two rules have the id {alternatives[0].id}")
                    ids.add(alternatives[0].id)
                    rules += alternatives
                    n_added += sum(len(each.conditions) for each in alternatives[1:])
                    if n_added > MAX_CONDITIONS:
                        raise RuleError(f"multiplying out adds over {MAX_CONDITIONS:,} conditions")
        if not rules:
            raise RuleError("the tables have no rules")
    policies = {
        output.name: Policy(_POLICIES.get(table.hit_policy, "agree"))
        for table in tables
        for output in table.outputs
    }
    return RuleSet.of(rules, attributes.values(), policies)


def _attributes(tables: list[DecisionTable]) -> dict[str, Attribute]:
    """Give each name the one type that its columns state or its values show, if there is one."""
    columns: dict[str, list[Variable]] = defaultdict(list)
    constants: dict[str, list[Constant]] = defaultdict(list)
    for table in tables:
        for column in (*table.inputs, *table.outputs):
            columns[column.name].append(column)
            constants[column.name] += column.allowed.constants if column.allowed else []
            constants[column.name] += [column.default] if column.default else []
        for line in table.lines:
            for column, entry in zip(table.inputs, line.inputs, strict=True):
                constants[column.name] += entry.constants if entry else []
            for column, result in zip(table.outputs, line.outputs, strict=True):
                constants[column.name] += [result] if result else []
    outputs = {output.name for table in tables for output in table.outputs}
    return {
        name: _attribute(name, some, constants[name], given=name not in outputs)
        for name, some in columns.items()
        if constants[name] or any(each.type for each in some)
    }


def _attribute(
    name: str, columns: list[Variable], constants: list[Constant], *, given: bool
) -> Attribute:
    stated = {each.type for each in columns if each.type}
    # A date may be held as its ISO text.
    dated = "date" in stated
    types = stated | {"date" if dated and _is_date(each) else each.type for each in constants}
    if "integer" in types:
        types.discard("number")
    if len(types) > 1:
        raise RuleError(f"{name} has several types: {listed(sorted(types))}")
    only = next(iter(types), "string")
    if only == "boolean":
        return Attribute(name, "symbol", ("false", "true"), declared=True, fold=True)
    lists = [each.allowed for each in columns if each.allowed and each.allowed.listed]
    if only == "string" and given and len(lists) == len(columns):
        values = dict.fromkeys(str(each.value) for some in lists for each in some.constants)
        return Attribute(name, "symbol", tuple(values), declared=bool(values))
    return Attribute(name, _KINDS.get(only, "symbol"))


def _is_date(constant: Constant) -> bool:
    return constant.type == "string" and read_date(str(constant.value), "ymd") == constant.value


def _rules(
    table: DecisionTable, attributes: Mapping[str, Attribute], file: str
) -> Iterator[list[Rule]]:
    """Yield the alternatives of each rule."""
    premises = []
    for line in table.lines:
        with at(line.place):
            cells = zip(table.inputs, line.inputs, strict=True)
            options = [
                _options(column, entry, attributes.get(column.name) or Attribute(column.name))
                for column, entry in cells
            ]
            if prod(map(len, options)) > max([MAX_ALTERNATIVES, *map(len, options)]):
                raise RuleError(f"it multiplies out into over {MAX_ALTERNATIVES:,} alternatives")
            premises.append(options)
    priorities = _priorities(table)
    for place, output in enumerate(table.outputs):
        name, part = output.name, f".{output.name}" if len(table.outputs) > 1 else ""
        for line, options, priority in zip(table.lines, premises, priorities, strict=True):
            if (result := line.outputs[place]) is None:
                if _POLICIES.get(table.hit_policy) == "priority" or output.default:
                    raise RuleError(
                        f"{line.place}: a null output for {name} is not supported where it would "
                        "hide another"
                    )
            elif all(options):
                id_ = f"{file}#{line.id}{part}" if line.id else f"{UNNAMED}{name} {line.place}"
                said = Conclusion(name, (write_value(result.value),), priority=priority)
                yield [
                    Rule(id_, sum(each, ()), said, line.description) for each in product(*options)
                ]
        if output.default:
            said = Conclusion(name, (write_value(output.default.value),), otherwise=True)
            yield [Rule(f"{UNNAMED}{name}", (), said)]


def _options(column: Variable, entry: Entry | None, attribute: Attribute) -> Options:
    """Return what a cell asks, within the column's values unless the attribute declares them."""
    allowed = column.allowed
    if allowed and allowed.listed and {c.value for c in allowed.constants} == attribute.known:
        allowed = None
    entries = [each for each in (entry, allowed) if each]
    if attribute.kind == "symbol" and any(each.compares for each in entries):
        raise RuleError(f"{attribute.name} is no number or date, so ranges of it are not supported")
    return conditions_of(entries, attribute) if entries else [()]


def _priorities(table: DecisionTable) -> list[int]:
    """Rank rows by their order under FIRST, and under PRIORITY by that of their output values."""
    if table.hit_policy == "FIRST":
        return list(range(len(table.lines), 0, -1))
    if table.hit_policy != "PRIORITY":
        return [0] * len(table.lines)
    orders = {
        place: {value: rank for rank, value in enumerate(output.allowed.constants)}
        for place, output in enumerate(table.outputs)
        if output.allowed and output.allowed.listed
    }
    if not orders:
        raise RuleError("the hit policy PRIORITY needs a list of output values")
    keys = [_ranks(line, orders) for line in table.lines]
    levels = {key: level for level, key in enumerate(sorted(set(keys), reverse=True), 1)}
    return [levels[key] for key in keys]


def _ranks(line: Line, orders: Mapping[int, Mapping[Constant, int]]) -> tuple[int, ...]:
    ranks = []
    for place, order in orders.items():
        if (result := line.outputs[place]) is None or result not in order:
            raise RuleError(f"{line.place}: its output is not among the output values")
        ranks.append(order[result])
    return tuple(ranks)
