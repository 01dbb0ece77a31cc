"""Rules and attributes as a workbook for people to read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO

from kb.exchange.formats import Format
from kb.exchange.program.trees import SEPARATOR, Refusal
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import premise_text
from kb.values.attribute import write_value

Cells = Sequence[str | float | None]
_MAX_ROWS, _LONGEST_CELL = 1_048_575, 32_767
_MAX_SYMBOLS = 100
_RULES = {
    "id": 10,
    "decision": 16,
    "if": 70,
    "then": 20,
    "score": 12,
    "priority": 10,
    "support": 10,
    "certainty": 12,
    "strength": 11,
    "coverage": 12,
    "because": 50,
}
_ATTRIBUTES = {"attribute": 24, "role": 10, "kind": 10, "policy": 12, "declared": 11, "values": 70}


@dataclass(frozen=True)
class Excel(Format):
    """The rules and the attributes, as a workbook."""

    suffix = ".xlsx"

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        file = BytesIO()
        _write_workbook(system, goal, file)
        return file.getvalue()


def _write_workbook(system: RuleSystem, goal: str | None, file: BytesIO) -> None:
    """Write the sheets Rules and Attributes. Text is never a formula, a link or a number."""
    from xlsxwriter import Workbook

    nodes = system.nodes.values() if goal is None else system.plan(goal)
    plan = [each for each in nodes if isinstance(each, Decision)]
    if sum(len(each.rules) for each in plan) > _MAX_ROWS:
        raise Refusal(f"a sheet holds {_MAX_ROWS:,} rules")
    sheets = [
        ("Rules", _RULES, _rules(plan)),
        ("Attributes", _ATTRIBUTES, _attributes(system, plan)),
    ]
    with Workbook(file, {"constant_memory": True}) as book:
        # A fixed date, so that the same rules give the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        bold, share = book.add_format({"bold": True}), book.add_format({"num_format": "0.0%"})
        for title, widths, rows in sheets:
            sheet, row = book.add_worksheet(title), 0
            sheet.freeze_panes(1, 1)
            for column, (name, width) in enumerate(widths.items()):
                shares = name in ("certainty", "strength", "coverage")
                sheet.set_column(column, column, width, share if shares else None)
                sheet.write_string(0, column, name, bold)
            for row, cells in enumerate(rows, 1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, int | float):
                        sheet.write_number(row, column, cell)
                    elif cell and len(cell) > _LONGEST_CELL:
                        raise Refusal(f"a cell holds {_LONGEST_CELL:,} characters; see {cells[0]}")
                    elif cell:
                        sheet.write_string(row, column, cell)
            sheet.autofilter(0, 0, row, len(widths) - 1)


def _rules(plan: Sequence[Decision]) -> Iterator[Cells]:
    for rule in (rule for decision in plan for rule in decision.rules):
        said, shares = rule.conclusion, list((rule.certainty or {}).values())
        yield (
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


def _attributes(system: RuleSystem, plan: Sequence[Decision]) -> Iterator[Cells]:
    used = {name for decision in plan for name in (decision.name, *decision.inputs)}
    for name, attribute in system.attributes.items():
        if name in used:
            decision, values = system.decisions.get(name), list(attribute.values)
            if len(values) > _MAX_SYMBOLS:
                values[_MAX_SYMBOLS:] = [f"and {len(values) - _MAX_SYMBOLS:,} more"]
            yield (
                name,
                "decision" if decision else "input",
                attribute.kind,
                decision.policy.text if decision else None,
                "yes" if attribute.declared else "no",
                SEPARATOR.join(values),
            )
