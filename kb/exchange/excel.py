"""Rules and attributes as a workbook: two sheets for people, and tables that read back."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import Any

from kb.exchange.formats import Format
from kb.exchange.program.trees import SEPARATOR, Refusal
from kb.exchange.sheet_writing import Sheet, decision_sheets
from kb.rules.inference.node import Node
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule, premise_text
from kb.values.attribute import write_value

_log = logging.getLogger("kb")

Cells = Sequence[str | float | None]
_MAX_ROWS, _MAX_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_MAX_SYMBOLS = 100
_RULES = (
    *("id", "decision", "if", "then", "score", "priority"),
    *("support", "certainty", "strength", "coverage", "because"),
)
_ATTRIBUTES = ("attribute", "role", "kind", "policy", "declared", "values")
_SHARES = ("certainty", "strength", "coverage")
_WIDTHS, _USUAL_WIDTH = {"if": 70, "values": 70, "because": 50, "attribute": 24, "then": 20}, 14


@dataclass(frozen=True)
class Excel(Format):
    """The rules as sheets, for people and for `kb add`."""

    suffix = ".xlsx"

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        from xlsxwriter import Workbook

        nodes = list(system.nodes.values() if goal is None else system.plan(goal))
        decisions = [system.decisions[each.name] for each in nodes if each.name in system.decisions]
        if sum(len(each.rules) for each in decisions) > _MAX_ROWS:
            raise Refusal(f"a sheet holds {_MAX_ROWS:,} rules")
        rules = (rule for decision in decisions for rule in decision.rules)
        file = BytesIO()
        with Workbook(file, {"constant_memory": True}) as book:
            # A fixed date, so that the same rules give the same bytes.
            book.set_properties({"created": datetime(2000, 1, 1)})
            _write_summary(book, "Rules", _RULES, map(_rule, rules))
            _write_summary(book, "Attributes", _ATTRIBUTES, _attributes(system, nodes))
            for title, rows in _tables(system, nodes, goal):
                sheet = book.add_worksheet(title)
                sheet.set_column(0, len(rows[0]) - 1, 2 * _USUAL_WIDTH)
                _write_rows(sheet, rows, 0)
        return file.getvalue()


def _tables(system: RuleSystem, nodes: Sequence[Node], goal: str | None) -> list[Sheet]:
    """Return the sheets that read back; none, with a note, if they would give other answers."""
    for node in nodes:
        if node.name in system.formulas and system.formulas[node.name].formula.lenient:
            _log.info(
                f"the workbook is only for reading: its formula {node.name} comes from DMN, and "
                "treats null in a way that rules cannot; export to DMN or JSON to move the model"
            )
            return []
    return decision_sheets(system, ["Rules", "Attributes"], goal)


def _write_summary(book: Any, title: str, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    sheet = book.add_worksheet(title)
    bold, share = book.add_format({"bold": True}), book.add_format({"num_format": "0.0%"})
    sheet.freeze_panes(1, 1)
    for index, name in enumerate(columns):
        width = _WIDTHS.get(name, _USUAL_WIDTH)
        sheet.set_column(index, index, width, share if name in _SHARES else None)
        sheet.write_string(0, index, name, bold)
    sheet.autofilter(0, 0, _write_rows(sheet, rows, 1), len(columns) - 1)


def _write_rows(sheet: Any, rows: Iterable[Cells], first: int) -> int:
    """Write text so that it is never a formula, a link or a number. Return the last row."""
    row = 0
    for row, cells in enumerate(rows, first):
        if len(cells) > _MAX_COLUMNS:
            raise Refusal(f"a sheet holds {_MAX_COLUMNS:,} columns")
        for column, cell in enumerate(cells):
            if isinstance(cell, int | float):
                sheet.write_number(row, column, cell)
            elif cell and len(cell) > _LONGEST_CELL:
                raise Refusal(f"a cell holds {_LONGEST_CELL:,} characters; see {cell[:40]}...")
            elif cell:
                sheet.write_string(row, column, cell)
    return row


def _rule(rule: Rule) -> Cells:
    said, shares = rule.conclusion, list((rule.certainty or {}).values())
    return (
        rule.id,
        said.attribute,
        premise_text(rule.conditions) or ("otherwise" if said.otherwise else "always"),
        SEPARATOR.join(said.values),
        SEPARATOR.join(map(write_value, said.scores or ())),
        said.priority or None,
        rule.support,
        shares[0] if len(shares) == 1 else SEPARATOR.join(f"{each:.1%}" for each in shares),
        rule.strength,
        rule.coverage,
        rule.because,
    )


def _attributes(system: RuleSystem, nodes: Sequence[Node]) -> Iterator[Cells]:
    used = {name for node in nodes for name in (node.name, *node.inputs)}
    for name, attribute in system.attributes.items():
        if name in used:
            values = list(attribute.values)
            if len(values) > _MAX_SYMBOLS:
                values[_MAX_SYMBOLS:] = [f"and {len(values) - _MAX_SYMBOLS:,} more"]
            role, policy = "input", None
            if name in system.decisions:
                role, policy = "decision", system.decisions[name].policy.text
            elif name in system.formulas:
                role, policy = "formula", system.formulas[name].formula.text
            declared = "yes" if attribute.declared else "no"
            yield name, role, attribute.kind, policy, declared, SEPARATOR.join(values)
