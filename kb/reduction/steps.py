"""The working behind reducts, from granules to implicants, or step by step for a heuristic."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kb.reduction.functions.approximate import WithinTolerance
from kb.reduction.functions.base import Discernibility, PairwiseFunction
from kb.reduction.granules import Granules
from kb.reduction.heuristics import GreedyStep
from kb.reduction.hitting import HittingSets, Problem
from kb.reduction.matrix_layout import matrix_of
from kb.reduction.reduct_list import Reducts, in_order, named, packed
from kb.reduction.working import (
    MAX_ROWS,
    Block,
    Grid,
    Lines,
    Section,
    braces,
    conjunction,
    disjunction,
    object_set,
)
from kb.runtime.bits import Floats, Words, unpack
from kb.runtime.budget import Budget
from kb.runtime.text import counted, listed
from kb.tables.table import MISSING, Column
from kb.values.attribute import Value, write_value

_MAX_COLUMNS = 12
_MAX_MULTIPLIED = 8
_MAX_OBJECTS = 6
_MAX_FOR_ALL_SETS = 5


def granule_section(granules: Granules) -> Section:
    """List the granules with their values and generalized decisions; of many, only the first."""
    table, shown = granules.table, range(min(len(granules), MAX_ROWS))
    columns = table.conditions[:_MAX_COLUMNS]
    header = ["objects", *(column.name for column in columns)]
    rows = [
        [granule_objects(granules, each), *(cell(c, granules.firsts[each]) for c in columns)]
        for each in shown
    ]
    lead = (
        f"Objects that are equal on every attribute form a granule: "
        f"{counted(len(table), 'object')} in {counted(len(granules), 'granule')}."
    )
    if table.decision:
        header.append(table.decision.name)
        classes, generalized = table.decision.values, granules.generalized
        for each, row in zip(shown, rows, strict=True):
            decisions = [str(classes[c]) for c in generalized.sets[generalized.labels[each]]]
            row.append(braces(decisions) if decisions[1:] else decisions[0])
        if n_mixed := int((~granules.consistent).sum()):
            lead += f" {n_mixed:,} of these {'is' if n_mixed == 1 else 'are'} inconsistent."
    if len(rows) < len(granules) or len(columns) < len(table.conditions):
        lead += f" Shown: the first {counted(len(rows), 'granule')}, "
        lead += f"on {counted(len(columns), 'attribute')}."
    return Section("Granules", [lead, Grid(header, rows)])


def granule_objects(granules: Granules, granule: int) -> str:
    """Write the objects of a granule as a set; of many, only the first."""
    return object_set(granules.table, np.flatnonzero(granules.of_row == granule), most=_MAX_OBJECTS)


def cell(column: Column, row: int) -> str:
    """Write what tells a row apart in a column: its value, or its range."""
    level = int(column.levels[row])
    if level == MISSING:
        return "?"
    if column.cuts is None:
        return write_value(column.value(row))
    low = column.cuts[level - 2] if level > 1 else None
    return range_text(low, column.cuts[level - 1] if level <= len(column.cuts) else None)


def range_text(low: Value | None, high: Value | None) -> str:
    """Write the range from `low` up to but not including `high`. None is no bound."""
    if low is None:
        return "any" if high is None else f"< {write_value(high)}"
    return f"≥ {write_value(low)}" if high is None else f"[{write_value(low)}, {write_value(high)})"


def search_sections(function: Discernibility, found: Reducts) -> list[Section]:
    """Show how the reducts follow from the function."""
    sections = []
    if isinstance(function, PairwiseFunction):
        sections = matrix_of(function, found.criterion).sections()
    elif isinstance(function, WithinTolerance):
        sections = [_shares_kept(function, found)]
    blocks = _multiplied(function) if function.complete else []
    return [*sections, Section("Prime implicants", [*blocks, *outcome(found)])]


def heuristic_sections(steps: Sequence[GreedyStep], measure: str, found: Reducts) -> list[Section]:
    """Show each step that a heuristic took."""
    names = found.attributes

    def taken(*actions: str) -> list[GreedyStep]:
        return [step for step in steps if step.action in actions]

    sections = []
    if found.strategy == "core-first":
        core = braces(names[step.attribute] for step in taken("core"))
        sections.append(Section("Core", [f"Start from what no reduct can lack: {core}."]))
    if added := taken("add"):
        lead = (
            "Add the most significant attribute until the criterion holds. "
            f"Significance is the gain in {measure}; ties go by column order."
        )
        rows = [(names[s.attribute], *_gains(names, s.attribute, s.significance)) for s in added]
        sections.append(Section("Adding", [lead, Grid(("add", "gain", "next best"), rows)]))
    if tried := taken("drop", "keep"):
        sections.append(_dropping(names, tried, measure))
    if shrunk := taken("shrink"):
        spared = braces(names[step.attribute] for step in shrunk)
        lead = (
            "So far each β-lower approximation is kept, but vprs asks only for their total size. "
            f"The first smallest subset that keeps it drops {spared}."
        )
        sections.append(Section("Subsets", [lead]))
    ending = f"{braces(found[0])} is a reduct, though not always a shortest one."
    return [*sections, Section("Result", [ending])]


def _gains(names: Sequence[str], best: int, significance: Floats | None) -> tuple[str, str]:
    gains = np.zeros(len(names)) if significance is None else significance
    others = [at for at in np.argsort(-gains, kind="stable")[:3] if at != best and gains[at]]
    return f"{gains[best]:.6f}", ", ".join(f"{names[at]} {gains[at]:.6f}" for at in others[:2])


def _dropping(names: Sequence[str], steps: Sequence[GreedyStep], measure: str) -> Section:
    outcomes = {"drop": "holds: drop it", "keep": "fails: keep it"}
    header = ["without", "the criterion"]
    rows = [[names[step.attribute], outcomes[step.action]] for step in steps]
    lead = "Try to do without each added attribute, the last first."
    if (alone := steps[0].significance) is not None:
        lead = (
            "Start from all attributes, and try to do without each, least significant first. "
            f"Significance is an attribute's gain in {measure} on its own."
        )
        header.insert(1, "significance")
        for step, row in zip(steps, rows, strict=True):
            row.insert(1, f"{alone[step.attribute]:.6f}")
    return Section("Dropping", [lead, Grid(header, rows)])


def _multiplied(function: Discernibility) -> list[Block]:
    """Multiply out a short function clause by clause."""
    names, clauses = function.table.names, in_order(function.clauses)
    if not 0 < len(clauses) <= _MAX_MULTIPLIED:
        return []
    lines = []
    for count, clause in enumerate(named(clauses, names), 1):
        implicants = _implicants(clauses[:count], len(names))
        if len(implicants) > MAX_ROWS:
            return []
        product = disjunction(named(in_order(implicants), names))
        lines += [f"times ({conjunction([clause])}) gives", product] if count > 1 else [product]
    return [
        "Multiply out clause by clause, dropping each term that contains another:",
        Lines(lines),
    ]


def _implicants(clauses: Words, n_attributes: int) -> Words:
    """Return the prime implicants, or some more than can be shown."""
    found = clauses[:0]
    for sets in HittingSets(Problem.of(clauses, n_attributes), Budget(jobs=1)):
        if len(found := np.concatenate([found, sets])) > MAX_ROWS:
            break
    return found


def _shares_kept(function: WithinTolerance, found: Reducts) -> Section:
    """List the share that each set keeps; for many attributes, only each reduct's."""
    n, names = function.n_attributes, function.table.names
    lead = (
        f"A set holds when it keeps at least the share {1 - function.tolerance:g} of what all "
        f"attributes gain in {function.measure.name}. A largest set that fails gives a clause: "
        "the attributes outside it."
    )
    sets = found.ordered[:MAX_ROWS]
    if n <= _MAX_FOR_ALL_SETS:
        sets = packed((c for size in range(n + 1) for c in combinations(range(n), size)), n)
    rows = [
        (braces(members), f"{function.share_kept(flags):.6f}", "holds" if held else "fails")
        for members, flags, held in zip(
            named(sets, names), unpack(sets, n), function.holds(sets), strict=True
        )
    ]
    return Section("Share kept", [lead, Grid(("attributes", "share", "the criterion"), rows)])


def outcome(found: Reducts) -> list[Block]:
    """List the reducts that a search gave, as the end of its working."""
    remarks = [] if found.complete else ["incomplete, as it was cut short"]
    if len(found) > MAX_ROWS:
        remarks.append(f"the first {MAX_ROWS} are shown")
    lead = f"The search gives {counted(found.n_found, 'reduct')}"
    if found.optimal is not None:
        lead = f"The best reduct{'' if found.optimal else ' found'}"
    lead += f" ({listed(remarks)})" if remarks else ""
    if not len(found):
        return [f"{lead}."]
    return [f"{lead}:", Lines([braces(reduct) for reduct in found[:MAX_ROWS]])]
