"""Decision tables in CSV files and workbooks: a row of names, and a rule in each further row.

A table is translated into the rule language, so that its rules mean just what written ones do.
"""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kb.errors import RuleError, TableError, unknown_name
from kb.exchange.hit_policies import HIT_POLICIES
from kb.exchange.sheet_cells import ANY, CellReader
from kb.exchange.sheet_grids import OUTPUT, Grid, cell_text, read_grids
from kb.rules.feel import ExpressionError
from kb.rules.language.parsing import RuleSyntaxError, parse_rules
from kb.rules.model.rule import quote
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies import POLICIES
from kb.runtime.text import dumps
from kb.values.attribute import Attribute, write_value
from kb.values.spelling import composed

Role = Literal["input", "premise", "output", "score", "id", "priority", "because", "comment"]


class TablePolicy(NamedTuple):
    """The policy of a table as rules state it, and where the priorities of its rules come from."""

    text: str = ""
    ranks: Literal["", "rows", "column"] = ""

    @property
    def one_row_wins(self) -> bool:
        return self.text in POLICIES and POLICIES[self.text].ranked


_HEADINGS: dict[Role, re.Pattern[str]] = {
    "output": OUTPUT,
    "score": re.compile(r"score for (.+)", re.IGNORECASE),
    "id": re.compile(r"id()", re.IGNORECASE),
    "priority": re.compile(r"priority()", re.IGNORECASE),
    "because": re.compile(r"because()", re.IGNORECASE),
    "comment": re.compile(r"#().*"),
    "premise": re.compile(r"if()", re.IGNORECASE),
    "input": re.compile(r"(?:if\s+)?(.*)", re.IGNORECASE),
}
_POLICY = re.compile(r"(?:hit[ _]?)?policy\s*[:,=][\s,]*(.*)", re.IGNORECASE)
_NAME = r'(?:[\w.-]+|"(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`)'
_STATEMENT = re.compile(
    rf"(?:(?:optional\s+)?attribute|policy|assert)\s+({_NAME})\s*:|let\s+({_NAME})\s*=",
    re.IGNORECASE,
)


class Heading(NamedTuple):
    """What a column holds. `name` is the attribute of an input, an output or a score."""

    role: Role
    name: str


_UNNAMED = Heading("input", "")


@dataclass
class Translation:
    """Text in the rule language, and the cell that each piece of it comes from."""

    pieces: list[str] = field(default_factory=list)
    starts: list[tuple[int, int]] = field(default_factory=list)
    origins: list[tuple[Grid, int, int]] = field(default_factory=list)
    n_lines: int = 0
    # The decisions whose policy the text states.
    with_policy: set[str] = field(default_factory=set)

    def add_line(self, grid: Grid, row: int, pieces: Sequence[tuple[int, str]]) -> None:
        """Add a statement. Each of its pieces is given with its column."""
        self.n_lines += 1
        offset = 1
        for column, text in pieces:
            self.starts.append((self.n_lines, offset))
            self.origins.append((grid, row, column))
            self.pieces.append(composed(text) + " ")
            offset += len(self.pieces[-1])
        self.pieces[-1] = self.pieces[-1][:-1] + "\n"

    def add_policy(self, grid: Grid, row: int, column: int, decision: str, policy: str) -> None:
        self.with_policy.add(decision)
        self.add_line(grid, row, [(column, f"policy {quote(decision)}: {policy}")])

    def explain(self, error: RuleSyntaxError) -> RuleError:
        """Turn a mistake in the text into one in a cell."""

        def row_of(line: re.Match[str]) -> str:
            return f"row {self._origin(int(line[1]), 1)[1] + 1}"

        grid, row, column = self._origin(error.line, error.column)
        cause = re.sub(r"\bline (\d+)", row_of, error.cause)
        return RuleError(f"{grid.at(row, column)}: {cause}")

    def _origin(self, line: int, column: int) -> tuple[Grid, int, int]:
        return self.origins[max(0, bisect_right(self.starts, (line, column)) - 1)]


def read_decision_tables(
    content: bytes, file: str, known: Sequence[Attribute] = ()
) -> RuleSet | None:
    """Read the decision table of a CSV file, or one from each sheet of a workbook.

    Args:
        content: The bytes of the file.
        file: Its name, for messages.
        known: The attributes of the rest of the base.

    Returns:
        The rules, whose `text` is their translation; None if no column is marked `then`.

    Raises:
        RuleError: At the first mistake, naming the sheet and the cell.

    >>> print(read_decision_tables(b"id,age,then fare\\nchild,< 16,free", "fares.csv"))
    child: if age < 16 then fare = free
    """
    try:
        grids = read_grids(content, file)
    except TableError as error:
        raise RuleError(str(error)) from None
    tables = [_Table(grid, header) for grid in grids if (header := grid.header) is not None]
    if not tables:
        return None
    names = {attribute.name for attribute in known}
    names.update(heading.name for table in tables for heading in table.headings if heading.name)
    translation = Translation()
    for grid in grids:
        for row, column, text in grid.preamble():
            if statement := _STATEMENT.match(text):
                names.add(name := _unquoted(composed(statement[1] or statement[2])))
                if text.lower().startswith("policy"):
                    translation.with_policy.add(name)
                translation.add_line(grid, row, [(column, text)])
            elif grid.only_statements and not text.startswith("#"):
                expected = "'attribute', 'let', 'policy' or 'assert'"
                raise RuleError(f"{grid.at(row, column)}: expected {expected}, found {text[:40]!r}")
    # Rows are often numbered from 1 in each sheet, so such ids get the number of their table.
    numbered = Counter(id for table in tables for id in table.ids if id.isdecimal())
    shared = {id for id, count in numbered.items() if count > 1}
    for number, table in enumerate(tables, 1):
        table.translate(translation, names, {id: f"{number}.{id}" for id in shared})
    try:
        return parse_rules("".join(translation.pieces).encode(), file, known)
    except RuleSyntaxError as error:
        raise translation.explain(error) from None


def has_decision_table(content: bytes, file: str) -> bool:
    """Tell whether a CSV file or a workbook has a column marked `then`."""
    try:
        return any(grid.header is not None for grid in read_grids(content, file))
    except TableError:
        return False


class _Table:
    """The table of one grid."""

    def __init__(self, grid: Grid, header: int) -> None:
        self.grid, self.header = grid, header
        self.headings = [_heading(cell) for cell in grid.rows[header]]
        names = [cell_text(cell) for cell in grid.rows[header]]
        self.rows = {
            index: row
            for index, row in grid.rows.items()
            if index > header and any(texts := list(map(cell_text, row))) and texts != names
        }
        self._check()
        self.ids = {
            cell_text(row[column]) for row in self.rows.values() for column in self._columns("id")
        }

    def translate(self, translation: Translation, names: set[str], renamed: dict[str, str]) -> None:
        """Add the policy of each output, and a rule for each row."""
        cells = [cell for row in self.rows.values() for cell in row if isinstance(cell, str)]
        commas = self.grid.separator == ";" and any(re.search(r"\d,\d", cell) for cell in cells)
        reader, policy = CellReader(names, commas), TablePolicy()
        for row, column, text in self.grid.preamble():
            if stated := _POLICY.fullmatch(text):
                policy = self._policy(stated[1], self.grid.at(row, column))
                for output in self._columns("output"):
                    name = self.headings[output].name
                    translation.add_policy(self.grid, row, column, name, policy.text)
        if not policy.text and self._columns("priority"):
            policy = self._implied_priority(translation)
        for rank, index in enumerate(self.rows):
            pieces = self._rule(index, reader, policy, len(self.rows) - rank, renamed)
            translation.add_line(self.grid, index, pieces)

    def _columns(self, role: Role) -> list[int]:
        return [column for column, heading in enumerate(self.headings) if heading.role == role]

    def _check(self) -> None:
        grid, width = self.grid, len(self.headings)
        if not self.rows:
            raise RuleError(f"{grid.at(self.header + 1, 0)}: expected a rule below the names")
        for column, heading in enumerate(self.headings):
            once = heading.role not in ("input", "premise", "comment")
            if once and heading in self.headings[:column]:
                raise RuleError(f"{grid.at(self.header, column)}: another column has this name")
        for index, row in self.rows.items():
            if len(row) > width or set(self.headings[len(row) :]) - {_UNNAMED}:
                raise self._ragged(index)
            for column, cell in enumerate(row):
                if cell_text(cell) and self.headings[column] == _UNNAMED:
                    raise RuleError(f"{grid.at(index, column)}: its column has no name")

    def _ragged(self, index: int) -> RuleError:
        found, width = len(self.rows[index]), len(self.headings)
        hint = "; a cell that holds the separator needs quotes" if found > width else ""
        where = self.grid.at(index, min(found, width))
        return RuleError(f"{where}: expected {width} cells in the row, found {found}{hint}")

    def _policy(self, text: str, where: str) -> TablePolicy:
        policy = _named_policy(text, where)
        has_column = bool(self._columns("priority"))
        if policy.ranks == "column" and not has_column:
            raise RuleError(
                f"{where}: this policy needs a column priority, in which the highest number wins"
            )
        if policy.one_row_wins and policy.ranks == "rows" and has_column:
            raise RuleError(f"{where}: the first row that fits wins, so no column priority counts")
        return policy._replace(ranks="column") if has_column else policy

    def _implied_priority(self, translation: Translation) -> TablePolicy:
        """Let a column of priorities count, for the outputs that no statement gives a policy."""
        for column in self._columns("output"):
            if (name := self.headings[column].name) not in translation.with_policy:
                translation.add_policy(self.grid, self.header, column, name, "priority")
        return TablePolicy("priority", "column")

    def _rule(
        self,
        index: int,
        reader: CellReader,
        policy: TablePolicy,
        rank: int,
        renamed: dict[str, str],
    ) -> list[tuple[int, str]]:
        """Return the pieces of one row's statement, each with its column."""
        parts: dict[Role, list[tuple[int, str]]] = {role: [] for role in _HEADINGS}
        otherwise = False
        for column, cell in enumerate(self.rows[index]):
            role, name = self.headings[column]
            if role in ("input", "premise") and cell_text(cell).lower() == "otherwise":
                otherwise = True
                continue
            try:
                if text := _translated(cell, role, name, reader):
                    parts["input" if role == "premise" else role].append((column, text))
            except ExpressionError as error:
                raise RuleError(f"{self.grid.at(index, column)}: {error.cause}") from None
        tests, conclusions, outputs = parts["input"], parts["output"], self._columns("output")
        if not conclusions:
            raise RuleError(f"{self.grid.at(index, outputs[0])}: expected a value to conclude")
        if otherwise and tests:
            raise RuleError(f"{self.grid.at(index, tests[0][0])}: 'otherwise' goes with no test")
        if policy.one_row_wins:
            # The row that wins gives every output, so no later row may fill in an empty one.
            empty = set(outputs).difference(column for column, _ in conclusions)
            conclusions += [(c, f"{quote(self.headings[c].name)} = (null)") for c in sorted(empty)]
        pieces = [(column, f"{dumps(renamed.get(id, id))}:") for column, id in parts["id"]]
        pieces += _joined("if", tests)
        pieces += _joined("then" if tests else "otherwise" if otherwise else "always", conclusions)
        if policy.ranks == "rows" and not otherwise:
            pieces.append((outputs[0], f"priority {rank}"))
        return [*pieces, *parts["score"], *parts["priority"], *parts["because"]]


def _named_policy(text: str, where: str) -> TablePolicy:
    """Read a hit policy of DMN by its name or its sign, or else a policy of the rule language."""
    words = re.findall(r"[A-Z]+|[+<>#]", text.upper())
    for name, hits in HIT_POLICIES.items():
        if " ".join(words) == name or "".join(words).replace("COLLECT", "C") == hits.sign:
            if hits.ranking == "outputs":
                return TablePolicy(hits.policy, "column")
            return TablePolicy(hits.policy, "rows" if hits.ranking or hits.many else "")
    if not words or words[0].lower() not in POLICIES:
        choices = dict.fromkeys([*map(str.lower, HIT_POLICIES), *POLICIES])
        raise RuleError(f"{where}: {unknown_name('policy', text, choices)}")
    # An argument may be a class, which keeps its spelling.
    return TablePolicy(re.sub("[A-Za-z]+", words[0].lower(), text, count=1))


def _translated(cell: object, role: Role, name: str, reader: CellReader) -> str:
    """Return a cell's piece of its rule; "" if it adds nothing."""
    text = cell_text(cell)
    if role == "input":
        return reader.test(cell, name)
    if role == "output":
        return reader.conclusion(cell, name)
    if text in ANY or role == "comment":
        return ""
    if role == "because":
        return f"because {dumps(write_value(cell).strip())}"
    if role == "premise":
        return f"({text})"
    if role == "id":
        return text
    if not re.fullmatch(r"[-+\d.eE, ]+", text):
        raise ExpressionError(f"expected a number, found {text[:40]!r}", 0)
    return f"{role} {text}"


def _joined(keyword: str, parts: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    return [
        (column, f"{'and' if index else keyword} {text}")
        for index, (column, text) in enumerate(parts)
    ]


def _heading(cell: object) -> Heading:
    text = composed(cell_text(cell))
    matches = ((role, pattern.fullmatch(text)) for role, pattern in _HEADINGS.items())
    return next(Heading(role, _unquoted(match[1])) for role, match in matches if match)


def _unquoted(name: str) -> str:
    if re.fullmatch(r"`.*`", name):
        return re.sub(r"\\(.)", r"\1", name[1:-1])
    if re.fullmatch(r'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"', name):
        return str(json.loads(name, strict=False))
    return " ".join(name.split())
