"""Tolerance and risk as defined, in fractions, and random tables to try them on."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from kb.tables.reading import read_table

ENDS = st.integers(0, 6).map(lambda tenths: Fraction(tenths, 10))
CELLS = {
    "interval": st.tuples(ENDS, ENDS).map(sorted).map(tuple),
    "symbol": st.sampled_from("abc"),
    "number": st.integers(1, 3),
}


@st.composite
def losses(draw):
    def rising():
        low = draw(st.sampled_from([0, 0, 0, 1, 9, -2]))
        middle = low + draw(st.integers(0, 6))
        return low, middle, middle + draw(st.integers(1, 12))

    right, wrong = rising(), rising()
    return tuple(Fraction(tenths, 10) for tenths in (*right, *wrong[::-1]))


@st.composite
def problems(draw):
    kinds = draw(st.sampled_from([["interval"], ["symbol"], list(CELLS)]))
    kinds = kinds[:1] + draw(st.lists(st.sampled_from(kinds), max_size=4))
    gaps = draw(st.sampled_from([st.nothing(), st.nothing(), st.none()]))
    cells = st.tuples(*(st.one_of(CELLS[kind], gaps) for kind in kinds))
    rows = draw(st.lists(cells, min_size=draw(st.sampled_from([1, 5, 8])), max_size=12))
    classes = st.sampled_from(draw(st.sampled_from(["pq", "pqr", "pqrst"])))
    return Plain(
        tuple(kinds),
        tuple(rows),
        tuple(draw(classes) for _ in rows),
        Fraction(draw(st.sampled_from([1, 3, 5, 7, 10])), 10),
        draw(losses()),
        draw(st.sampled_from(["value", "any"])),
    )


def written(cell):
    if isinstance(cell, tuple):
        return f"[{float(cell[0])},{float(cell[1])}]"
    return "" if cell is None else str(cell)


@dataclass(frozen=True)
class Plain:
    kinds: tuple
    rows: tuple
    decisions: tuple
    level: Fraction
    losses: tuple
    missing: str = "value"

    @property
    def table(self):
        names = self.names(range(len(self.kinds)))
        columns = {name: [written(row[a]) for row in self.rows] for a, name in enumerate(names)}
        types = dict(zip(names, self.kinds, strict=True))
        return read_table(columns | {"d": list(self.decisions)}, types=types, missing=self.missing)

    @property
    def options(self):
        return {"similarity": float(self.level), "losses": list(map(float, self.losses))}

    def names(self, attributes):
        return tuple(f"a{a}" for a in sorted(attributes))

    def subsets(self):
        every = range(len(self.kinds))
        return [subset for size in every for subset in combinations(every, size + 1)]

    def similar(self, x, y):
        if x == y:
            return True
        if x is None or y is None:
            return self.missing == "any"
        if not isinstance(x, tuple):
            return False
        overlap = max(0, min(x[1], y[1]) - max(x[0], y[0]))
        return overlap / (max(x[1], y[1]) - min(x[0], y[0])) >= self.level

    def around(self, case, attributes):
        rows = enumerate(self.rows)
        return tuple(i for i, row in rows if all(self.similar(case[a], row[a]) for a in attributes))

    def classes(self, attributes):
        return [self.around(row, attributes) for row in self.rows]

    def share(self, rows):
        found = [self.decisions[row] for row in rows]
        return Fraction(max(map(found.count, found)), len(found))

    def prices(self, p):
        # In this order, the first of the cheapest is the action that the thresholds give.
        lines = {
            "accept": self.losses[::3],
            "reject": self.losses[2::3],
            "defer": self.losses[1::3],
        }
        return {action: p * right + (1 - p) * wrong for action, (right, wrong) in lines.items()}

    def action(self, p):
        prices = self.prices(p)
        return min(prices, key=prices.get)

    def significance(self, attributes):
        return sum(map(self.share, self.classes(attributes))) / len(self.rows)

    def risk(self, attributes):
        return sum(min(self.prices(self.share(rows)).values()) for rows in self.classes(attributes))

    def reducts(self):
        risks = {subset: self.risk(subset) for subset in self.subsets()}
        least = min(risks.values())
        best = [subset for subset, risk in risks.items() if risk == least]
        return least, [self.names(s) for s in best if not any(set(t) < set(s) for t in best)]

    def heuristic(self):
        chosen, free = [], list(range(len(self.kinds)))
        while free:
            ranks = {
                a: (-self.significance([*chosen, a]), len(set(self.classes([*chosen, a]))))
                for a in free
            }
            best = min(free, key=ranks.get)
            if chosen and self.risk([*chosen, best]) > self.risk(chosen):
                break
            chosen.append(best)
            free.remove(best)
        before = None
        while before != chosen:
            before = list(chosen)
            for a in reversed(before):
                rest = [b for b in chosen if b != a]
                if rest and self.risk(rest) <= self.risk(chosen):
                    chosen = rest
        return chosen


def scattered(n_rows, n_attributes, spread, seed=0):
    """Random intervals and classes; the smaller the `spread`, the more of them are similar."""
    random = np.random.default_rng(seed)
    lows = random.integers(0, spread, (n_rows, n_attributes))
    ends = np.stack([lows, lows + random.integers(2, 6, lows.shape)], axis=-1).tolist()
    rows = tuple(tuple(map(tuple, row)) for row in ends)
    decisions = tuple(random.choice(list("pqr"), n_rows, p=[0.6, 0.3, 0.1]).tolist())
    return Plain(("interval",) * n_attributes, rows, decisions, Fraction(1, 2), (0, 2, 6, 8, 3, 0))
