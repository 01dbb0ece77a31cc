"""A decision as a grid with a rule to a row, and edits of that grid as edits of a file's text."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kb.documents.service import GridRow
from kb.errors import OptionError, RuleError
from kb.exchange.sheet_cells import CellReader
from kb.exchange.sheet_grids import DECLARATIONS
from kb.exchange.sheet_writing import decision_sheets
from kb.rules.feel import ExpressionError
from kb.rules.inference.system import RuleSystem
from kb.rules.language.reading import read_statements
from kb.rules.language.syntax import WrittenRule
from kb.rules.model.rule import Rule, quote
from kb.runtime.results import json_fields
from kb.values.spelling import composed
from kb.workbench.browsing import written_text

MAX_ROWS = 500
_PIECE = re.compile(r'"(?:[^"\\\n]|\\.)*"|`(?:[^`\\\n]|\\.)*`|#[^\n]*|\S')


class Row(NamedTuple):
    """A rule, or one alternative of it. A learned one has no `file`.

    `tests` are cells by attribute, as in a spreadsheet; `also` is what no such cell can say.
    """

    id: str
    file: str | None
    tests: dict[str, str]
    also: str
    then: str
    score: str
    priority: str
    because: str
    points: dict[str, float]


@json_fields(schema="service/decision-grid")
class DecisionGrid(NamedTuple):
    """The rules of a decision. Those of a `scorecard` give points, and test one attribute each."""

    goal: str
    policy: str
    columns: list[str]
    rows: list[Row]
    scorecard: bool


def decision_grid(system: RuleSystem, goal: str) -> DecisionGrid:
    """Lay out a decision's rules. Raises OptionError for a formula, or for too many rules."""
    system.plan(goal)
    if goal not in system.decisions:
        raise OptionError(f"{goal} is a formula, and has no rules")
    decision = system.decisions[goal]
    if len(decision.rules) > MAX_ROWS:
        raise OptionError(
            f"{goal} has {len(decision.rules):,} rules, and a grid holds {MAX_ROWS}; "
            "search them under Rules"
        )
    sheets = [each for each in decision_sheets(system, goal=goal) if each.title != DECLARATIONS]
    head, *body = ([str(cell or "") for cell in row] for row in sheets[-1].rows)
    written = {name: rules for name, rules in system.sources.items() if not rules.origin}
    files = {rule: name for name, rules in written.items() for rule in rules.ids}
    rows = [
        _row(rule, files.get(rule.id), dict(zip(head, cells, strict=True)))
        for rule, cells in zip(decision.rules, body, strict=True)
    ]
    tested = {name for row in rows for name in row.tests}
    additive = all(row.points and len(row.tests) <= 1 and not row.also for row in rows)
    columns = [name for name in system.attributes if name in tested]
    return DecisionGrid(goal, decision.policy.name, columns, rows, additive)


def edited_text(
    system: RuleSystem, goal: str, file: str, rules: Mapping[str, Sequence[GridRow]]
) -> str:
    """Return a file with these rows for these ids, and all else in it as it was written.

    A rule without rows goes. One that the file lacks is added, and so overrides a learned one.

    Raises:
        RuleError: A cell cannot be read.
    """
    text = composed(re.sub(r"\r\n?", "\n", written_text(system, file) or ""))
    held = list(system.sources[file]) if text else []
    ids = list(dict.fromkeys(rule.id for rule in held))
    reader = CellReader(system.attributes)
    new = {}
    for name, rows in rules.items():
        others = (r.conclusion for r in held if r.id == name and r.conclusion.attribute != goal)
        beside = [each._replace(scores=None, priority=0).text for each in dict.fromkeys(others)]
        if beside and not rows:
            raise RuleError(f"rule {name} also decides something else; remove it in the text")
        new[name] = "\n".join(_statement(name, goal, row, beside, reader) for row in rows)
    spans = dict(zip(ids, _spans(text), strict=True))
    edits = [
        (start, end, "" if index else new[name])
        for name in new.keys() & spans.keys()
        for index, (start, end) in enumerate(spans[name])
    ]
    for start, end, statement in sorted(edits, reverse=True):
        comments = [each for each in _PIECE.findall(text, start, end) if each[0] == "#"]
        text = text[:start] + "\n".join([*comments, statement]) + text[end:]
    added = [statement for name, statement in new.items() if name not in spans and statement]
    return "".join(f"{part}\n" for part in (text.rstrip("\n"), *added) if part)


def alternatives(ids: Sequence[str]) -> list[tuple[str, int]]:
    """Number the rows of each rule.

    >>> alternatives(["a", "a", "b"])
    [('a', 0), ('a', 1), ('b', 0)]
    """
    return [(name, index) for name, count in Counter(ids).items() for index in range(count)]


def _row(rule: Rule, file: str | None, cells: dict[str, str]) -> Row:
    def take(start: str) -> str:
        return cells.pop(next((each for each in cells if each.startswith(start)), ""), "")

    then, score, also = take("then "), take("score for "), cells.pop("if", "-")
    _, priority, because = (cells.pop(each, "") for each in ("id", "priority", "because"))
    tests = {
        json.loads(heading) if heading[0] == '"' else heading: cell
        for heading, cell in cells.items()
        if cell != "-"
    }
    points = dict(zip(rule.conclusion.values, rule.scores or (), strict=False))
    also = "" if also == "-" else also
    return Row(rule.id, file, tests, also, then, score, priority, because, points)


def _statement(name: str, goal: str, row: GridRow, beside: list[str], reader: CellReader) -> str:
    column = goal
    try:
        conclusion = reader.conclusion(row.then, goal)
        tests = []
        for column, cell in row.tests.items():
            tests.append(reader.test(cell, column))
    except ExpressionError as error:
        raise RuleError(f"rule {name}, under {column}: {error.cause}") from None
    if not conclusion:
        raise RuleError(f"rule {name} needs a value for {goal}")
    tests, also = [each for each in tests if each], row.also.strip()
    if also.lower() == "otherwise":
        if tests:
            raise RuleError(f"rule {name} applies when no other does, so it can test nothing")
        start = "otherwise"
    else:
        tests += [f"({also})" if tests else also] if also else []
        start = f"if {' and '.join(tests)} then" if tests else "always"
    because = row.because and json.dumps(row.because, ensure_ascii=False)
    options = {"score": row.score.strip(), "priority": row.priority.strip(), "because": because}
    ending = "".join(f" {word} {value}" for word, value in options.items() if value)
    return f"{quote(name)}: {start} {' and '.join([conclusion, *beside])}{ending}"


def _spans(text: str) -> Iterator[list[tuple[int, int]]]:
    """Yield for each rule where its statements start and end, without the comments after them."""
    statements = read_statements(text)
    starts = [each.start.start_pos for each in statements]
    spans: dict[str | int, list[tuple[int, int]]] = defaultdict(list)
    for index, (statement, start) in enumerate(zip(statements, starts, strict=True)):
        if not isinstance(statement, WrittenRule):
            continue
        # A declaration's first token is not its keyword, so go by the line that it is on.
        last = index + 1 == len(starts)
        limit = len(text) if last else text.rfind("\n", 0, starts[index + 1])
        if limit < start:
            raise RuleError("the grid needs each statement of the file on a line of its own")
        end = max(each.end() for each in _PIECE.finditer(text, start, limit) if each[0][0] != "#")
        spans[statement.name or start].append((start, end))
    yield from spans.values()
