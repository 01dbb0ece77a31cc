"""How the reduct and the risk move with the level of similarity."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

from kb.errors import OptionError
from kb.reduction.risk.plot import Bar, plot
from kb.reduction.risk.problem import GivenLosses, RiskProblem
from kb.reduction.risk.reducts import RiskReducts, solve
from kb.reduction.risk.regions import Risk, assess
from kb.reduction.similarity.classes import prepared, read_level
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.files import PathLike, replacing
from kb.runtime.jit import clock
from kb.tables.table import Table


class Level(NamedTuple):
    """The sets found at one level, and how the first of them decides; None if there is none."""

    found: RiskReducts
    first: Risk | None

    def to_json(self, *, listing: bool = True) -> dict[str, object]:
        document = self.found.to_json(listing=listing)
        if self.first is None:
            return document
        regions = {action: len(objects) for action, objects in self.first.regions.items()}
        return document | {"regions": regions, "alone": self.first.alone}


@dataclass(frozen=True)
class Sweep:
    """The `levels` in ascending order. In a notebook it shows as its plot."""

    levels: tuple[Level, ...]
    source: str

    @property
    def complete(self) -> bool:
        return all(level.found.complete for level in self.levels)

    def to_json(self, *, listing: bool = True) -> dict[str, object]:
        levels = [level.to_json(listing=listing) for level in self.levels]
        return {"sweep": levels, "complete": self.complete}

    def svg(self) -> str:
        """Return a picture of the risk at each level, over the attributes of its first set."""
        bars = [
            Bar(
                found.similarity, found.risk, bool(found.optimal), first.attributes if first else ()
            )
            for found, first in self.levels
        ]
        return plot(bars, self.levels[0].found.attributes)

    _repr_svg_ = svg

    def plot(self, path: PathLike) -> None:
        """Write `svg` to a file."""
        check_plot_name(path)
        with replacing(path, inputs=[self.source]) as draft:
            draft.write_bytes(self.svg().encode())


def check_plot_name(path: PathLike) -> None:
    if not str(path).lower().endswith(".svg"):
        raise OptionError(f"{path}: expected a name that ends in .svg")


def sweep(
    table: Table,
    *,
    losses: GivenLosses,
    similarity: Iterable[float],
    one: bool = False,
    shortest: bool = False,
    limit: int | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """Find the least-risk reducts at each level or, with `one`, the set of Xu's heuristic.

    The levels share `seconds` (default: 10; with `one`, no limit). Those whose part was too short
    are tried again in the time that the others left.
    """
    if not (levels := sorted(set(map(read_level, similarity)))):
        raise OptionError("similarity: expected at least one level")
    deadline = Budget(
        (math.inf if one else DEFAULT_SECONDS) if seconds is None else seconds
    ).deadline
    table, results = prepared(table), dict[float, Level]()
    waiting = levels
    for _ in range(2):
        for done, level in enumerate(waiting):
            part = max(1e-9, deadline - clock()) / (len(waiting) - done)
            problem = RiskProblem(table, level, losses, Budget(part, jobs, executor))
            found = solve(problem, shortest=shortest, one=one, limit=limit)
            if level not in results or found.optimal:
                results[level] = Level(found, assess(problem, found[0]) if found else None)
        waiting = [level for level in levels if not (one or results[level].found.optimal)]
        if clock() >= deadline:
            break
    return Sweep(tuple(results.values()), table.source)
