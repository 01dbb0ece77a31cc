"""Time Xu's heuristic against a plain numpy version, on a generated table of intervals.

    python -m benchmarks.risk [--objects 10000] [--attributes 20]

Each version runs in a process of its own, so that its peak memory can be told. Both start from
the table in memory, after a small run that loads their code. The exit status is 1 if they disagree.
"""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.measuring import peak_megabytes
from kb.reduction.reducts import reducts
from kb.runtime.bits import Flags, Ints
from kb.tables.reading import read_table

LEVEL = 0.5
LOSSES = (0, 2, 6, 8, 3, 0)
N_CLASSES = 3
_ROWS_AT_ONCE = 64
_EQUAL = 1e-9

Answer = tuple[list[int], float]
Version = Callable[[Ints, Ints, Ints], Callable[[], Answer]]


def generate(n_objects: int, n_attributes: int) -> tuple[Ints, Ints, Ints]:
    """Return lows and highs, each (n_attributes, n_objects), and classes.

    Every fourth attribute shifts with the class. The ends are whole numbers, so that floats
    decide exactly whether a similarity reaches the level of one half.
    """
    random = np.random.default_rng(0)
    classes = random.integers(0, N_CLASSES, n_objects)
    shifts = 150 * classes * (np.arange(n_attributes) % 4 == 0)[:, None]
    lows = random.normal(1000 + shifts, 100).astype(np.int64)
    return lows, lows + random.integers(200, 400, lows.shape), classes


def ours(lows: Ints, highs: Ints, classes: Ints) -> Callable[[], Answer]:
    cells = np.stack([lows, highs], axis=-1).tolist()
    columns = {f"a{a}": [f"[{low},{high}]" for low, high in each] for a, each in enumerate(cells)}
    table = read_table(columns | {"class": classes.tolist()})

    def run() -> Answer:
        found = reducts(table, similarity=LEVEL, losses=LOSSES, one=True, seconds=None)
        return table.positions(found[0]), found.risk or 0.0

    return run


def plain(lows: Ints, highs: Ints, classes: Ints) -> Callable[[], Answer]:
    """The heuristic from its definition, with a boolean matrix for each attribute."""
    order = np.argsort(classes)
    lows, highs = lows[:, order].astype(float), highs[:, order].astype(float)
    ends = np.cumsum(np.bincount(classes))[:-1]

    def measure(relation: Flags) -> tuple[float, float]:
        counts = np.array([np.count_nonzero(each, axis=0) for each in np.split(relation, ends)])
        p = counts.max(axis=0) / counts.sum(axis=0)
        prices = [p * LOSSES[action] + (1 - p) * LOSSES[action + 3] for action in range(3)]
        return float(p.mean()), float(np.min(prices, axis=0).sum())

    def similar(low: Ints, high: Ints) -> Flags:
        relation = np.empty((len(low), len(low)), np.bool_)
        for start in range(0, len(low), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            overlap = np.minimum(high[rows, None], high) - np.maximum(low[rows, None], low)
            hull = np.maximum(high[rows, None], high) - np.minimum(low[rows, None], low)
            relation[rows] = overlap / hull >= LEVEL
        return relation

    def n_distinct(relation: Flags) -> int:
        return len({row.tobytes() for row in np.packbits(relation, axis=1)})

    def run() -> Answer:
        relations = list(map(similar, lows, highs))
        chosen: list[int] = []
        current, risk = np.ones_like(relations[0]), np.inf
        while free := [a for a in range(len(relations)) if a not in chosen]:
            scores = {a: measure(current & relations[a]) for a in free}
            highest = max(significance for significance, _ in scores.values())
            tied = [a for a in free if scores[a][0] >= highest - _EQUAL]
            if len(tied) > 1:
                tied.sort(key=lambda a: n_distinct(current & relations[a]))
            if scores[tied[0]][1] > risk + _EQUAL:
                break
            chosen.append(tied[0])
            current, risk = current & relations[tied[0]], scores[tied[0]][1]
        before: list[int] = []
        while before != chosen:
            before = list(chosen)
            for attribute in reversed(before):
                rest = [a for a in chosen if a != attribute]
                current[:] = True
                for a in rest:
                    current &= relations[a]
                if rest and (without := measure(current)[1]) <= risk + _EQUAL:
                    chosen, risk = rest, without
        return sorted(chosen), risk

    return run


def timed(version: Version, n_objects: int, n_attributes: int) -> tuple[Answer, float, float]:
    """Return a version's answer, its seconds, and the peak megabytes of this process."""
    version(*generate(500, 8))()
    run = version(*generate(n_objects, n_attributes))
    start = time.perf_counter()
    answer = run()
    return answer, time.perf_counter() - start, peak_megabytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--objects", type=int, default=10_000)
    parser.add_argument("--attributes", type=int, default=20)
    size = parser.parse_args()
    print(f"Xu's heuristic: {size.objects:,} generated objects, {size.attributes} attributes")
    results = []
    for name, version in (("kb", ours), ("plain numpy", plain)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(timed, version, size.objects, size.attributes).result())
        (chosen, risk), seconds, peak = results[-1]
        print(f"{name:12}{seconds:8.2f} s{peak:8.0f} MB   {len(chosen)} attributes, risk {risk:g}")
    ((chosen, risk), seconds, _), ((right, right_risk), plain_seconds, _) = results
    agree = chosen == right and abs(risk - right_risk) < 1e-6
    print(f"{plain_seconds / seconds:.0f} times as fast; answers {'equal' if agree else 'DIFFER'}")
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
