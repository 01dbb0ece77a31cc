"""The working behind reducts, from granules to implicants, or step by step for a heuristic."""

from collections.abc import Sequence

import numpy as np

from kb.reduction.clauses import Discernibility
from kb.reduction.granules import Granules
from kb.reduction.heuristics import Step
from kb.reduction.hitting import HittingSets, Problem
from kb.reduction.matrix import matrix_of
from kb.reduction.reduct_list import Reducts, in_order, named
from kb.reduction.working import (
    Block,
    Grid,
    Lines,
    Section,
    Working,
    braces,
    conjunction,
    disjunction,
)
from kb.runtime.bits import Floats, Words
from kb.runtime.budget import Budget
from kb.runtime.text import counted, listed
from kb.tables.table import MISSING, Column
from kb.values.attribute import write_value

_MAX_ROWS = 40
_MAX_COLUMNS = 12
_MAX_MULTIPLIED = 8
_MAX_OBJECTS = 6


def granule_section(granules: Granules) -> Section:
    """List the granules with their values and generalized decisions; of many, only the first."""
    table, shown = granules.table, range(min(len(granules), _MAX_ROWS))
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
    rows = np.flatnonzero(granules.of_row == granule)
    names = granules.table.objects(rows[: _MAX_OBJECTS + 1].tolist())
    return braces(names + [0] * (len(rows) - len(names)), most=_MAX_OBJECTS)


def cell(column: Column, row: int) -> str:
    """Write what tells a row apart in a column: its value, or its range."""
    level = int(column.levels[row])
    if level == MISSING:
        return "?"
    if column.cuts is None:
        return write_value(column.value(row))
    low, high = (
        write_value(column.cuts[at]) if 0 <= at < len(column.cuts) else None
        for at in (level - 2, level - 1)
    )
    if low and high:
        return f"[{low}, {high})"
    return f"≥ {low}" if low else f"< {high}" if high else "any"


def search_working(function: Discernibility, found: Reducts) -> Working:
    """Show how the reducts follow from the table."""
    sections = [granule_section(function.granules)]
    if not function.monotone:
        return Working([*sections, _subsets(function, found)])
    sections += matrix_of(function).sections()
    blocks = _multiplied(function) if function.complete else []
    return Working([*sections, Section("Prime implicants", [*blocks, *_outcome(found)])])


def heuristic_working(function: Discernibility, steps: Sequence[Step], found: Reducts) -> Working:
    """Show each step that a heuristic took."""
    names = found.attributes

    def taken(*actions: str) -> list[Step]:
        return [step for step in steps if step.action in actions]

    sections = [granule_section(function.granules)]
    if found.strategy == "core-first":
        core = braces(names[step.attribute] for step in taken("core"))
        sections.append(Section("Core", [f"Start from what no reduct can lack: {core}."]))
    if added := taken("add"):
        lead = (
            "Add the most significant attribute until the criterion holds. "
            f"Significance is the gain in {added[0].measure}; ties go by column order."
        )
        rows = [(names[s.attribute], *_gains(names, s.attribute, s.significance)) for s in added]
        sections.append(Section("Adding", [lead, Grid(("add", "gain", "next best"), rows)]))
    if tried := taken("drop", "keep"):
        sections.append(_dropping(names, tried))
    if not function.monotone:
        spared = braces(names[step.attribute] for step in taken("shrink"))
        lead = (
            "So far each β-lower approximation is kept, but vprs asks only for their total size. "
            f"The first smallest subset that keeps it drops {spared}."
        )
        sections.append(Section("Subsets", [lead]))
    ending = f"{braces(found[0])} is a reduct, though not always a shortest one."
    return Working([*sections, Section("Result", [ending])])


def _gains(names: Sequence[str], best: int, significance: Floats | None) -> tuple[str, str]:
    gains = np.zeros(len(names)) if significance is None else significance
    others = [at for at in np.argsort(-gains, kind="stable")[:3] if at != best and gains[at]]
    return f"{gains[best]:.6f}", ", ".join(f"{names[at]} {gains[at]:.6f}" for at in others[:2])


def _dropping(names: Sequence[str], steps: Sequence[Step]) -> Section:
    outcomes = {"drop": "holds: drop it", "keep": "fails: keep it"}
    header = ["without", "the criterion"]
    rows = [[names[step.attribute], outcomes[step.action]] for step in steps]
    lead = "Try to do without each added attribute, the last first."
    if (alone := steps[0].significance) is not None:
        lead = (
            "Start from all attributes, and try to do without each, least significant first. "
            f"Significance is an attribute's gain in {steps[0].measure} on its own."
        )
        header.insert(1, "significance")
        for step, row in zip(steps, rows, strict=True):
            row.insert(1, f"{alone[step.attribute]:.6f}")
    return Section("Dropping", [lead, Grid(header, rows)])


def _multiplied(function: Discernibility) -> list[Block]:
    """Multiply out a short function clause by clause."""
    names, clauses = function.granules.table.names, in_order(function.clauses)
    if not 0 < len(clauses) <= _MAX_MULTIPLIED:
        return []
    lines = []
    for count, clause in enumerate(named(clauses, names), 1):
        implicants = _implicants(clauses[:count], len(names))
        if len(implicants) > _MAX_ROWS:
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
        if len(found := np.concatenate([found, sets])) > _MAX_ROWS:
            break
    return found


def _subsets(function: Discernibility, found: Reducts) -> Section:
    granules = function.granules
    n_lower = int(granules.sizes[function.labels.of_granule < granules.n_classes].sum())
    lead = (
        f"At precision {float(function.precision):g}, the β-lower approximations hold "
        f"{counted(n_lower, 'object')}. A set can keep that number while a superset does not, so "
        "there is no matrix: sets are tried by size, leaving out those with a subset that holds."
    )
    return Section("Subsets", [lead, *_outcome(found)])


def _outcome(found: Reducts) -> list[Block]:
    remarks = [] if found.complete else ["incomplete, as it was cut short"]
    if len(found) > _MAX_ROWS:
        remarks.append(f"the first {_MAX_ROWS} are shown")
    lead = f"The search gives {counted(found.n_found, 'reduct')}"
    if found.optimal is not None:
        lead = f"The best reduct{'' if found.optimal else ' found'}"
    lead += f" ({listed(remarks)})" if remarks else ""
    if not len(found):
        return [f"{lead}."]
    return [f"{lead}:", Lines([braces(reduct) for reduct in found[:_MAX_ROWS]])]
