"""Random tables, and the generalized decision from its definition."""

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
