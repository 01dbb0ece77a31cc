"""Random tables, and the generalized decision from its definition."""

import numpy as np
from hypothesis import strategies as st

from kb.tables.reading import read_table

NUMBERS = [-3, 0, 0.1, 0.3, 0.30000000000000004, 1, 2, 2.5, 70, 1e30]
CELLS = {
    "number": NUMBERS,
    "symbol": ["p", "q", "r"],
    "date": ["2020-01-01", "2020-01-02", "2020-01-02T08:30:00", "2021-07-15"],
}


@st.composite
def tables(draw, kinds=tuple(CELLS), missing=("value", "any")):
    n_rows = draw(st.integers(1, 24))

    def cells(pool):
        return draw(st.lists(st.sampled_from(pool), min_size=n_rows, max_size=n_rows))

    chosen = draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4))
    types = {f"a{place}": kind for place, kind in enumerate(chosen)}
    gaps = draw(st.sampled_from([[], [None]]))
    columns = {name: cells(CELLS[kind] + gaps) for name, kind in types.items()}
    columns["d"] = cells(["x", "y", "z"])
    return read_table(columns, types=types, missing=draw(st.sampled_from(missing)))


def generalized(table):
    """Return for each row the classes of the rows that its levels do not tell it from."""
    rows = [[int(c.levels[row]) for c in table.conditions] for row in range(len(table))]

    def alike(one, other):
        pairs = zip(one, other, strict=True)
        return all(a == b or (table.missing == "any" and 0 in (a, b)) for a, b in pairs)

    return [
        {table.decision.value(row) for row, other in enumerate(rows) if alike(one, other)}
        for one in rows
    ]


def noisy_columns(n_rows, n_classes=3, seed=0):
    """The class follows x, but for two kinds with a low y, and for a tenth of the rows."""
    random = np.random.default_rng(seed)
    x, y = random.random((2, n_rows)).round(2)
    kind = random.choice(list("abcdef"), n_rows)
    classes = np.where(
        np.isin(kind, ["b", "e"]) & (y < 0.5), 0, (x * n_classes * 0.999).astype(int)
    )
    wrong = random.random(n_rows) < 0.1
    classes[wrong] = random.integers(n_classes, size=wrong.sum())
    return {"x": x, "y": y, "kind": kind, "d": classes}


def noisy(n_rows, n_classes=3, seed=0, **reading):
    return read_table(noisy_columns(n_rows, n_classes, seed), **reading)


def patients(n_rows, seed=0, base=-1.0):
    """Return columns whose `ill` follows known odds, and each row's true probability."""
    random = np.random.default_rng(seed)
    age, ward = random.integers(20, 90, n_rows), random.choice(list("abcd"), n_rows)
    smoker = random.choice(["no", "yes"], n_rows)
    chance = 1 / (1 + np.exp(-(base + 1.5 * (age >= 65) + (smoker == "yes") - (age < 35))))
    ill = np.where(random.random(n_rows) < chance, "yes", "no")
    return {"age": age, "smoker": smoker, "ward": ward, "ill": ill}, chance
