"""Five ways to make an inconsistent table consistent."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kb.errors import OptionError, StorageError, TableError, check_choice
from kb.reduction.approximations import Objects, class_index, unknown_object
from kb.reduction.decimals import sums_by
from kb.reduction.granules import Granules
from kb.reduction.relations import indiscernibility
from kb.reduction.steps import cell
from kb.reduction.working import braces, object_set
from kb.runtime.bits import Flags, Ints
from kb.runtime.files import PathLike, check_replaceable
from kb.runtime.options import option_text
from kb.runtime.results import Result, json_fields
from kb.runtime.text import listed
from kb.tables.coding import column_of
from kb.tables.coercion import as_table
from kb.tables.table import Table
from kb.values.attribute import Attribute

METHODS = ("expert", "split", "quantitative", "qualitative", "generalized")
_MAX_NAMED = 8


@dataclass(frozen=True)
class Question:
    """An inconsistent granule: its objects, its values, and how many objects have each decision."""

    objects: Objects
    values: dict[str, str]
    decisions: dict[str, int]


# A decision for one object of each inconsistent granule, a file of those, or someone to ask.
Answers = Mapping[int | str, str] | PathLike | Callable[[Question], str]


@json_fields(
    *("method", "inconsistent", "removed", "changed", "ties", "parts", "files", "notes"),
    renamed={"inconsistent": "n_inconsistent"},
    schema="analysis/repair",
)
@dataclass(frozen=True, eq=False)
class Repair(Result):
    """What a repair did. Objects are given by their numbers.

    `ties` are the granules where the method could not choose, and the class seen first won.
    `split` loses no object, so `removed` is empty; `parts` lists what each table leaves out.
    """

    method: str
    n_inconsistent: int
    removed: list[int]
    changed: list[int]
    ties: list[list[int]]
    parts: list[list[int]]
    files: tuple[str, ...]
    notes: tuple[str, ...]
    _whole: Table = field(repr=False)
    _kept: Sequence[Flags] = field(repr=False)

    @property
    def tables(self) -> Iterator[Table]:
        """The consistent tables: several for `split`, else one."""
        return (self._whole.take(kept) for kept in self._kept)

    @property
    def table(self) -> Table:
        """The consistent table; for `split`, the first."""
        return next(self.tables)

    def named(self, numbers: Sequence[int]) -> Objects:
        """Turn object numbers into ids, if the table has ids."""
        return self._whole.objects(np.flatnonzero(np.isin(self._whole.numbers, numbers)).tolist())


def repair(
    table: Table,
    *,
    method: str,
    output: PathLike | None = None,
    answers: Answers | None = None,
    upper: bool = False,
) -> Repair:
    """Make a table consistent, and write it to `output` if given; never over an input.

    >>> from kb.tables.reading import read_table
    >>> table = read_table({"cough": ["yes", "yes", "yes"], "flu": ["no", "yes", "yes"]})
    >>> repair(table, method="quantitative").removed
    [1]

    Args:
        table: A table, or anything that `read_table` takes.
        method: `expert` gives each inconsistent granule the decision that `answers` name. `split`
            makes a table for each rival decision. `quantitative` keeps a granule's most frequent
            decision, and `qualitative` the one whose class has the largest lower approximation.
            `generalized` replaces the decision by ∂.
        output: The file to write; `split` numbers its files.
        answers: For `expert`: a decision for one object of each granule, a file of those, or a
            function that is asked.
        upper: For `qualitative`: compare upper approximations.

    Returns:
        What was changed, and the consistent tables.

    Raises:
        OptionError: The options do not fit the method, or the answers are bad or too few.
        StorageError: The output is an input, or cannot be written.
    """
    table = as_table(table)
    _check(table, method, answers, upper)
    rivals = _Rivals(Granules(table))
    inputs = [table.source, answers if isinstance(answers, str | Path) else None]
    files = _files(output, rivals.most if method == "split" else None, inputs)
    whole, kept = table, [np.ones(len(table), np.bool_)]
    changed, tied = np.zeros(len(table), np.bool_), np.zeros(0, np.int64)
    if method == "split":
        kept = [rivals.keeping(rivals.nth(index)) for index in range(rivals.most)]
    elif method == "generalized":
        whole, changed = _generalized(table, rivals.granules), rivals.in_mixed
    elif answers is not None:
        whole, changed = _decided(table, rivals, _answered(rivals, answers))
    else:
        winners, tied = rivals.best(_merits(rivals, method, upper))
        kept = [rivals.keeping(winners)]

    def objects(rows: Flags | Ints) -> list[int]:
        numbers: list[int] = table.numbers[rows].tolist()
        return numbers

    unwritten = listed(name for name in table.unused if not table.ids or name != table.ids.name)
    done = Repair(
        method,
        len(rivals.mixed),
        removed=[] if method == "split" else objects(~kept[0]),
        changed=objects(changed),
        ties=[objects(rivals.rows(granule)) for granule in tied.tolist()],
        parts=[objects(~flags) for flags in kept] if method == "split" else [],
        files=files,
        notes=(f"{unwritten}: left out in reading, and so not in the output",) if unwritten else (),
        _whole=whole,
        _kept=kept,
    )
    _write(done, inputs)
    return done


def _check(table: Table, method: str, answers: Answers | None, upper: bool) -> None:
    check_choice("method", method, METHODS)
    table.require_decision()
    if indiscernibility(table).overlapping:
        raise OptionError(
            "a repair needs granules that do not overlap; "
            f"leave out {option_text('missing', 'any')}"
        )
    if (method == "expert") != (answers is not None):
        raise OptionError("the method expert needs answers, and no other method takes any")
    if upper and method != "qualitative":
        raise OptionError("only the method qualitative can go by upper approximations")


def _files(
    output: PathLike | None, n_parts: int | None, inputs: Sequence[PathLike | None]
) -> tuple[str, ...]:
    """Name the files: `out.csv`, or `out-1.csv` and on. Refuse bad ones before anyone is asked."""
    if output is None:
        return ()
    from kb.tables.writing import table_suffix

    paths = [path := Path(output)]
    if n_parts is not None and path.name:
        stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
        ending = path.name.removeprefix(stem)
        paths = [path.with_name(f"{stem}-{part + 1}{ending}") for part in range(n_parts)]
    for path in paths:
        table_suffix(path)
        if not os.access(path.parent, os.W_OK):
            raise StorageError(f"{path}: cannot write: the folder is absent or read-only")
        check_replaceable(path, inputs)
    return tuple(map(str, paths))


def _write(done: Repair, inputs: Sequence[PathLike | None]) -> None:
    from kb.tables.writing import write_table

    for path, table in zip(done.files, done.tables, strict=False):
        write_table(table, path, inputs=inputs)


class _Rivals:
    """The decisions that each granule holds. A cell is the objects of one class in one granule."""

    def __init__(self, granules: Granules) -> None:
        self.granules, self.tally = granules, granules.tally
        self.decision = granules.table.require_decision()
        self.classes = self.decision.codes.astype(np.int64) - 1
        self.starts = np.searchsorted(self.tally.granules, np.arange(len(granules) + 1))
        self.most = int(np.diff(self.starts).max())
        self.mixed = np.flatnonzero(~granules.consistent)
        self.in_mixed: Flags = ~granules.consistent[granules.of_row]

    def keeping(self, cells: Ints) -> Flags:
        """Flag the objects in these cells, one cell for each granule."""
        kept: Flags = self.classes == self.tally.classes[cells][self.granules.of_row]
        return kept

    def nth(self, index: int) -> Ints:
        """Return each granule's nth cell in order of appearance, from 0; or else its last."""
        return self._as_seen[np.minimum(self.starts[:-1] + index, self.starts[1:] - 1)]

    def best(self, merits: Sequence[Ints]) -> tuple[Ints, Ints]:
        """Return each granule's cell that is highest by `merits` in turn, and the granules tied."""
        first_seen = np.unique(self.classes, return_index=True)[1][self.tally.classes]
        order = np.lexsort((first_seen, *(-merit for merit in merits[::-1]), self.tally.granules))
        first, second = order[self.starts[self.mixed]], order[self.starts[self.mixed] + 1]
        tied = np.all([merit[first] == merit[second] for merit in merits], axis=0)
        return order[self.starts[:-1]], self.mixed[tied]

    def rows(self, granule: int) -> Ints:
        order, ends = self._by_granule
        return order[ends[granule] - self.granules.sizes[granule] : ends[granule]]

    def question(self, granule: int) -> Question:
        table, cells = self.granules.table, range(self.starts[granule], self.starts[granule + 1])
        return Question(
            table.objects(self.rows(granule).tolist()),
            {c.name: cell(c, self.granules.firsts[granule]) for c in table.conditions},
            {
                str(self.decision.values[self.tally.classes[at]]): int(self.tally.counts[at])
                for at in cells
            },
        )

    @cached_property
    def _as_seen(self) -> Ints:
        cells = self.granules.of_row * self.granules.n_classes + self.classes
        return np.lexsort((np.unique(cells, return_index=True)[1], self.tally.granules))

    @cached_property
    def _by_granule(self) -> tuple[Ints, Ints]:
        return np.argsort(self.granules.of_row, kind="stable"), np.cumsum(self.granules.sizes)


def _merits(rivals: _Rivals, method: str, upper: bool) -> list[Ints]:
    granules, tally = rivals.granules, rivals.tally
    if method == "quantitative":
        return [tally.weights, sums_by(tally.classes, tally.weights)[tally.classes]]
    approximated = granules.weights if upper else np.where(granules.consistent, granules.weights, 0)
    return [sums_by(tally.classes, approximated[tally.granules])[tally.classes]]


def _generalized(table: Table, granules: Granules) -> Table:
    decision, generalized = table.require_decision(), granules.generalized
    used, codes = np.unique(generalized.labels[granules.of_row], return_inverse=True)
    sets = ([str(decision.values[each]) for each in generalized.sets[label]] for label in used)
    values = [braces(names) if names[1:] else names[0] for names in sets]
    attribute = decision.attribute if granules.consistent.all() else Attribute(decision.name)
    return replace(table, decision=column_of(attribute, values, codes.astype(np.int32)))


def _decided(table: Table, rivals: _Rivals, classes: Sequence[int]) -> tuple[Table, Flags]:
    of_granule = rivals.granules.own.labels.copy()
    of_granule[rivals.mixed] = classes
    codes = (of_granule[rivals.granules.of_row] + 1).astype(np.int32)
    decision = replace(rivals.decision, codes=codes)
    return replace(table, decision=decision), codes != rivals.decision.codes


def _answered(rivals: _Rivals, answers: Answers) -> list[int]:
    """Return the class chosen for each inconsistent granule."""
    granules, decision, mixed = rivals.granules, rivals.decision, rivals.mixed.tolist()
    if callable(answers):
        return [class_index(decision, answers(rivals.question(each))) for each in mixed]
    table = granules.table
    source = "answers" if isinstance(answers, Mapping) else str(answers)
    granule_of = dict(zip(map(str, table.objects(range(len(table)))), granules.of_row, strict=True))
    chosen: dict[int, int] = {}
    for name, value in answers.items() if isinstance(answers, Mapping) else _read(answers):
        if (granule := granule_of.get(str(name))) is None:
            raise OptionError(f"{source}: {unknown_object(table, str(name))}")
        try:
            index = class_index(decision, value)
        except OptionError as error:
            raise OptionError(f"{source}, object {name}: {error}") from None
        if not rivals.in_mixed[granules.firsts[granule]] and index != granules.own.labels[granule]:
            raise OptionError(f"{source}: object {name} is consistent, and keeps its decision")
        if chosen.setdefault(granule, index) != index:
            raise OptionError(f"{source}: two decisions for the objects {_named(rivals, granule)}")
    if lacking := [each for each in mixed if each not in chosen]:
        more = f", nor for {len(lacking) - 1:,} more granules" if lacking[1:] else ""
        raise OptionError(
            f"{source}: no decision for the objects {_named(rivals, lacking[0])}{more}"
        )
    return [chosen[each] for each in mixed]


def _named(rivals: _Rivals, granule: int) -> str:
    return object_set(rivals.granules.table, rivals.rows(granule), most=_MAX_NAMED)


def _read(path: PathLike) -> list[tuple[object, object]]:
    from kb.tables.reading import read_table

    file = read_table(path, symbolic=True, header=True)
    if len(file.conditions) != 1:
        raise TableError(
            f"{path}: expected two columns, an object and its decision, found {len(file.columns)}"
        )
    objects, decisions = file.conditions[0], file.require_decision()
    return [(objects.value(row), decisions.value(row)) for row in range(len(file))]
