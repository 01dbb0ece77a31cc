"""The working of a least-risk search, to check by hand."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations, islice
from typing import SupportsFloat

from kb.reduction.losses import Losses
from kb.reduction.risk.heuristic import Heuristic, Move
from kb.reduction.risk.problem import RiskProblem
from kb.reduction.working import Block, Grid, Lines, Section, braces, object_name, object_set
from kb.runtime.text import counted

_MAX_OBJECTS = 30
_MAX_ATTRIBUTES = 6
_MOVES = {"add": "add {}", "stop": "stop before {}", "drop": "drop {}", "keep": "keep {}"}


def risk_sections(problem: RiskProblem, heuristic: Heuristic, *, one: bool) -> list[Section]:
    """Show the thresholds, the tolerance classes, and the risk of every set of a small table.

    With `one`, and for a table of more attributes, show the steps of the heuristic instead.
    """
    sections = [Section("Thresholds", [Lines(thresholds(problem.losses))]), _classes(problem)]
    if not one and len(problem.table.conditions) <= _MAX_ATTRIBUTES:
        return [*sections, _every_set(problem)]
    sections += _heuristic(problem, heuristic)
    if not one:
        text = "The exact search starts from that risk, and skips only sets that cannot reach it."
        sections.append(Section("Search", [text]))
    return sections


def thresholds(losses: Losses) -> list[str]:
    """Say in two lines what the losses come to."""
    alpha, beta, gamma = map(rounded, (losses.alpha, losses.beta, losses.gamma))
    return [
        f"α = {alpha}, β = {beta}, γ = {gamma}",
        "Accept if p ≥ α, reject if p ≤ β, and otherwise defer."
        if losses.defers
        else "As α ≤ β, nothing is deferred: accept if p ≥ γ, and otherwise reject.",
    ]


def rounded(number: SupportsFloat) -> str:
    """Write a number to six places, or to six digits if it is small."""
    value = float(number)
    return f"{value:.6f}".rstrip("0").rstrip(".") if 0.1 <= abs(value) < 1e9 else f"{value:.6g}"


def _classes(problem: RiskProblem) -> Section:
    table, losses = problem.table, problem.losses
    relation = problem.root.refine_by(range(len(table.conditions)))
    rows = []
    shown = islice(zip(relation.classes(), *relation.each_share(), strict=True), _MAX_OBJECTS)
    for row, (similar, top, size) in enumerate(shown):
        p = Fraction(int(top), int(size))
        objects, price = object_set(table, similar), rounded(problem.price.at(p))
        rows.append([object_name(table, row), objects, str(p), losses.action(p), price])
    blocks: list[Block] = [
        f"On all attributes, at similarity {problem.level:g}. p is the largest share of one class.",
        Grid(["object", "similar objects", "p", "action", "loss"], rows),
    ]
    if len(table) > len(rows):
        blocks.append(f"… and {counted(len(table) - len(rows), 'more object')}.")
    return Section("Tolerance classes", [*blocks, f"Risk: {rounded(problem.risk(relation))}."])


def _every_set(problem: RiskProblem) -> Section:
    every, rows = range(len(problem.table.conditions)), []
    for subset in (each for size in every for each in combinations(every, size + 1)):
        relation = problem.root.refine_by(subset)
        totals = problem.significance(relation), problem.risk(relation)
        rows.append([braces(problem.names(subset)), *map(rounded, totals)])
    return Section("Risk of each set", [Grid(["attributes", "significance", "risk"], rows)])


def _heuristic(problem: RiskProblem, heuristic: Heuristic) -> list[Section]:
    names = problem.table.names
    moves = [
        [
            _MOVES[step.move].format(names[step.attribute]),
            *map(rounded, (step.significance, step.risk)),
        ]
        for step in heuristic.steps
    ]
    offers = [
        _offers(n, step, names) for n, step in enumerate(heuristic.steps, 1) if step.candidates
    ]
    how = (
        "Add the attribute of highest joint significance, and stop before a step that would raise "
        "the risk. Then drop, newest first, each attribute whose removal does not raise it. For a "
        "stop or a keep, the figures are those of the move that was not made."
    )
    ties = "Ties go to the fewest distinct tolerance classes, and then to column order."
    reached = "It ends at" if heuristic.finished else "Time ran out at"
    result = f"{reached} {braces(problem.names(heuristic.chosen))}, which may not be of least risk."
    grid = Grid(
        ["step", "move", "significance", "risk"], [[str(n), *m] for n, m in enumerate(moves, 1)]
    )
    return [
        Section("Joint significance of each candidate", [Lines(offers), ties]),
        Section("Xu's heuristic", [how, grid, result]),
    ]


def _offers(number: int, step: Move, names: Sequence[str]) -> str:
    offers = (f"{names[each]} {rounded(total)}" for each, total in step.candidates.items())
    return f"Step {number}: {', '.join(offers)}"
