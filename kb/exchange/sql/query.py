"""The query. Each table in it adds the columns that can be computed from the table before.

A row is a case, and after an ambiguous step one branch of a case. Each table is read once, as
SQLite copies the text of a table into every place that reads it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from textwrap import wrap
from typing import NamedTuple

from sqlglot import exp

from kb.exchange.formats import STATUSES, BinaryArithmeticFormat
from kb.exchange.program.definitions import Split, Stage, Trees
from kb.exchange.program.goal import OVERRIDING, Program
from kb.exchange.program.inlining import shortened
from kb.exchange.program.trees import Names, Refusal, first_of, names_in
from kb.exchange.sql.expressions import Cell, CommonSql, SqlWriter, call, case, comment
from kb.exchange.sql.reading import SPACES, Database
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import FALSE, Compare, Name
from kb.rules.model.rule import quote
from kb.rules.policies.logic import number

# PostgreSQL allows 1,664 columns in a query and 63 bytes in a name.
MAX_COLUMNS, _LONGEST_NAME = 1_600, 63
# When columns run short, definitions of up to so many nodes are repeated where they are used.
_COPIED_SIZES = (1, 8, 64, 512)
# The key of a case, by a name that no table is likely to have, and the column of a VALUES list.
_ROW, _CHOICE = "kb row", "column1"
_ABOUT = (
    f"One row for each row of the table cases, in order. The status is {STATUSES}. The decision is "
    "NULL unless decided. For SQLite 3.35 and PostgreSQL 12, or later."
)


@dataclass(frozen=True)
class Sql(BinaryArithmeticFormat):
    """One goal, as one SELECT for SQLite and PostgreSQL."""

    suffix = ".sql"
    engine = Database()

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        program = self.lower(system, goal)
        _check_names([each.name for each in program.inputs])
        trees = program.stages[0].trees
        # Only the first table can read the cells of a case.
        first = [name for name, tree in trees.items() if isinstance(tree, Cell) or tree is SPACES]
        for size in _COPIED_SIZES:
            short = shortened(program, keep=first, max_copied=size)
            layers = _layers(short)
            if all(len(each.kept) + len(each.trees) < MAX_COLUMNS for each in layers):
                break
        else:
            raise Refusal(f"its query would need more than {MAX_COLUMNS:,} columns")
        about = [f"The decision {comment(quote(program.goal))}, exported by kb.", *wrap(_ABOUT, 96)]
        select = _Query(short).select(layers)
        query = select.sql(CommonSql, pretty=True, copy=False, max_text_width=100)
        if "\0" in query:
            raise Refusal("its text cannot hold the character NUL")
        return "\n".join([*(f"-- {line}" for line in about), f"{query};\n"]).encode()


class _Layer(NamedTuple):
    """One table: the columns that it keeps and computes, or the step that it splits."""

    kept: list[str]
    trees: Trees
    split: Split | None = None


def _layers(program: Program) -> list[_Layer]:
    """Compute each definition as early as its stage allows, and keep it while it is needed."""
    layers: list[_Layer] = []
    for stage in program.stages:
        layers += [_Layer([], trees) for trees in _by_depth(stage)]
        if stage.split:
            layers.append(_Layer([], {}, stage.split))
    needed = dict.fromkeys(program.outputs.values())
    for layer in reversed(layers):
        made = [layer.split.name] if layer.split else layer.trees
        layer.kept.extend(name for name in needed if name not in made)
        read = chain(*layer.split.choices) if layer.split else layer.trees.values()
        needed = dict.fromkeys([*layer.kept, *(name for tree in read for name in names_in(tree))])
    return layers


def _by_depth(stage: Stage) -> Iterable[Trees]:
    depths: dict[str, int] = {}
    layers: dict[int, Trees] = defaultdict(dict)
    for name, tree in stage.trees.items():
        depths[name] = 1 + max((depths.get(each, 0) for each in names_in(tree)), default=0)
        layers[depths[name]][name] = tree
    return [layers[depth] for depth in sorted(layers)]


class _Query:
    def __init__(self, program: Program) -> None:
        self._program = program
        names = Names([_CHOICE])
        self._columns = {name: names.fresh(_short_name(name)) for name in program.kinds}
        self._choice = Names(program.kinds).fresh(_CHOICE)
        self._writer = SqlWriter(self._columns | {self._choice: _CHOICE}, program.kinds)
        self._tables: list[exp.CTE] = []

    def select(self, layers: list[_Layer]) -> exp.Expr:
        row_number = exp.Window(this=call("ROW_NUMBER"), over="OVER")
        self._add("numbered", exp.select(_named(row_number, _ROW), "*").from_("cases"))
        for layer in layers:
            self._add(f"step_{len(self._tables)}", self._layer(layer))
        if len(self._program.stages) > 1:
            self._add("answers", self._merged())
        result = self._result()
        result.set("with_", exp.With(expressions=self._tables))
        return result

    def _layer(self, layer: _Layer) -> exp.Select:
        writer, kinds = self._writer, self._program.kinds
        trees = dict(layer.trees)
        select = exp.select(_column(_ROW), *map(writer.column, layer.kept)).from_(self._last("c"))
        if layer.split:
            name, choices = layer.split
            turns = [Compare("=", Name(self._choice), number(n)) for n in range(len(choices))]
            conditions, values = zip(*choices, strict=True)
            trees[name] = first_of(list(zip(turns, values, strict=True)))
            taken = first_of(list(zip(turns, conditions, strict=True)), FALSE)
            numbers = exp.values([(n,) for n in range(len(choices))], alias="choices")
            select = select.join(numbers, join_type="CROSS").where(writer.write(taken)).distinct()
        computed = (
            _named(writer.typed(tree, kinds[name]), self._columns[name])
            for name, tree in trees.items()
        )
        return select.select(*computed, copy=False)

    def _merged(self) -> exp.Select:
        """A case has the status and the decision that all its branches have, or is ambiguous."""
        status, decision = (self._columns[name] for name in self._program.outputs.values())

        def if_alike(column: str) -> exp.Expr:
            counts = (exp.Distinct(expressions=[_column(each)]) for each in (status, decision))
            alike = exp.and_(*(call("COUNT", each) <= 1 for each in counts))
            return case([(alike, call("MAX", _column(column)))])

        overriding = (
            call("MAX", case([(_column(status).eq(word), _column(status))])) for word in OVERRIDING
        )
        merged = call("COALESCE", *overriding, if_alike(status), exp.convert("ambiguous"))
        columns = _column(_ROW), _named(merged, status), _named(if_alike(decision), decision)
        return exp.select(*columns).from_(self._last("c")).group_by(_column(_ROW))

    def _result(self) -> exp.Query:
        """Join the answers to the cases. An empty first part gives the columns their names.

        The key cannot have its final name from the start, as `cases` may have such a column too.
        """
        program = self._program
        words = [word for word in program.outputs if word not in ("status", "decision")]
        words += ["status", "decision"]
        shown: list[exp.Expr] = [exp.Column(this=exp.Star(), table=exp.to_identifier("c"))]
        own, names = shown, Names(program.attributes)
        key = names.fresh("case_number")
        if any(name.lower() in words for name in program.attributes):
            names = Names([key, *words])
            shown = [_named(_column(a.name, "c"), names.fresh(a.name)) for a in program.inputs]
            own = [_column(_ROW, "c"), *shown]
        empty = (_named(exp.null(), word) for word in words)
        heading = exp.select(_named(exp.null(), key), *shown, *empty).from_("cases AS c")
        answers = (_column(self._columns[program.outputs[word]], "a") for word in words)
        rows = exp.select(*own, *answers).from_("numbered AS c")
        rows = rows.join(self._last("a"), on=_column(_ROW, "a").eq(_column(_ROW, "c")))
        return heading.where(exp.false()).union(rows, distinct=False).order_by(exp.convert(1))

    def _add(self, name: str, select: exp.Select) -> None:
        alias = exp.TableAlias(this=exp.to_identifier(name))
        self._tables.append(exp.CTE(this=select, alias=alias, materialized=True))

    def _last(self, alias: str) -> exp.Table:
        return exp.table_(self._tables[-1].alias, alias=alias)


def _column(name: str, table: str | None = None) -> exp.Column:
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(table))


def _named(expression: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=expression, alias=exp.to_identifier(name, quoted=True))


def _short_name(name: str) -> str:
    """Return a name in ASCII that leaves room for a number."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII)[:50] or "_"


def _check_names(names: list[str]) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(name.encode()[:_LONGEST_NAME].lower(), name)) != name:
            raise Refusal(f"a database cannot tell the columns {other!r} and {name!r} apart")
