"""How the reduct and the risk move with the level of similarity."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace

from kb.errors import OptionError
from kb.reduction.reduct_list import JSON_KEYS, JSON_RENAMED, JSON_UNLESS_NONE
from kb.reduction.risk.plot import Bar, plot
from kb.reduction.risk.problem import GivenLosses, RiskProblem
from kb.reduction.risk.reducts import RiskReducts, RiskSolver
from kb.reduction.risk.regions import Risk, assess
from kb.reduction.similarity.classes import read_level
from kb.reduction.similarity.relation import Similar
from kb.reduction.solving import Request
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.files import PathLike, replacing
from kb.runtime.jit import clock
from kb.runtime.results import Result, json_fields
from kb.tables.coercion import as_table
from kb.tables.table import Table


@json_fields(
    *JSON_KEYS,
    *("risk", "similarity"),
    unless_none=(*JSON_UNLESS_NONE, "regions", "alone"),
    renamed=JSON_RENAMED,
    verbatim=("reducts",),
)
@dataclass(frozen=True, eq=False, repr=False)
class Level(RiskReducts):
    """The sets found at one level, and how the `first` of them decides; None if there is none."""

    first: Risk | None = None

    @property
    def regions(self) -> dict[str, int] | None:
        """How many objects take each action under the first set."""
        if self.first is None:
            return None
        return {action: len(each) for action, each in self.first.regions.items()}

    @property
    def alone(self) -> int | None:
        """How many objects are similar to no other under the first set."""
        return None if self.first is None else self.first.alone


@json_fields("sweep", "complete", renamed={"sweep": "levels"}, schema="risk/sweep")
@dataclass(frozen=True)
class Sweep(Result):
    """The `levels` in ascending order. In a notebook it shows as its plot."""

    levels: tuple[Level, ...]
    source: str

    @property
    def complete(self) -> bool:
        return all(level.complete for level in self.levels)

    def unlisted(self) -> "Sweep":
        """Return the sweep with JSON that counts the sets but does not list them."""
        return replace(self, levels=tuple(replace(each, streamed=True) for each in self.levels))

    def svg(self) -> str:
        """Return a picture of the risk at each level, over the attributes of its first set."""
        bars = [
            Bar(each.similarity, each.risk, bool(each.optimal), each[0] if len(each) else ())
            for each in self.levels
        ]
        return plot(bars, self.levels[0].attributes)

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
    similarity: Iterable[float | str],
    one: bool = False,
    shortest: bool = False,
    limit: int | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """Find the least-risk reducts at each level or, with `one`, the set of Xu's heuristic.

    Args:
        table: A table, or anything that `read_table` takes.
        losses: PP, BP, NP, PN, BN, NN.
        similarity: The levels.
        one: Give the set of Xu's heuristic.
        shortest: Give one of the shortest reducts.
        limit: The most reducts to keep at each level.
        seconds: The time that the levels share. Those whose part was too short are tried again in
            what the others left. Default: 10; with `one`, no limit.
        jobs: How many cores to use. Default: all.
        executor: Runs the tasks in place of threads.

    Returns:
        The sets and the regions at each level.

    Raises:
        OptionError: There is no level, or an option is bad.
    """
    if not (levels := sorted(set(map(read_level, similarity)))):
        raise OptionError("similarity: expected at least one level")
    deadline = Budget(
        (math.inf if one else DEFAULT_SECONDS) if seconds is None else seconds
    ).deadline
    request = Request(shortest=shortest, one=one, limit=limit)
    table, results = Similar().prepare(as_table(table), Budget()), dict[float, Level]()
    waiting = levels
    for _ in range(2):
        for done, level in enumerate(waiting):
            part = max(1e-9, deadline - clock()) / (len(waiting) - done)
            problem = RiskProblem(table, level, losses, Budget(part, jobs, executor))
            found = RiskSolver(problem).reducts(request)
            if level not in results or found.optimal:
                own = {each.name: getattr(found, each.name) for each in fields(found)}
                results[level] = Level(**own, first=assess(problem, found[0]) if found else None)
        waiting = [level for level in levels if not (one or results[level].optimal)]
        if clock() >= deadline:
            break
    return Sweep(tuple(results.values()), table.source)
