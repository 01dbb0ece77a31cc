"""Generated tables, rules and cases. The peers import this too, so it needs only numpy."""

import numpy as np

N_ATTRIBUTES, N_VALUES, N_CLASSES = 20, 5, 4


def table(n_rows, n_attributes, *, n_values=4, n_classes=3, noise=0.0, missing=0.0, seed=0):
    """Return columns of integers, with -1 for missing, whose decision follows a random tree.

    The tree is five tests deep. `noise` is the share of rows that get a random class instead.
    """
    random = np.random.default_rng(seed)
    cells = random.integers(0, n_values, (n_attributes, n_rows), np.int16)
    depth = max(5, int(n_classes - 1).bit_length() + 1)
    tests, node = random.integers(0, n_attributes, 2**depth), np.ones(n_rows, np.int64)
    for _ in range(depth):
        node = 2 * node + (cells[tests[node], np.arange(n_rows)] >= n_values // 2)
    classes = random.integers(0, n_classes, 2 ** (depth + 1))[node]
    classes = np.where(
        random.random(n_rows) < noise, random.integers(0, n_classes, n_rows), classes
    )
    if missing:
        cells[random.random(cells.shape) < missing] = -1
    return {**{f"a{place}": column for place, column in enumerate(cells)}, "d": classes}


def write_csv(columns, path, *, numeric=False):
    """Write `table`'s columns: as symbols v0, v1, …, or as decimals."""
    import polars as pl

    def spelt(name):
        cell = pl.col(name)
        text = cell / 10 if numeric and name != "d" else pl.format("v{}", cell)
        return pl.when(cell >= 0).then(text).alias(name)

    pl.DataFrame(columns).select(map(spelt, columns)).write_csv(path)


def rules(n_rules=1000):
    """Return rules as (conditions, class), with four to six conditions each."""
    random = np.random.default_rng(0)
    found = []
    for _ in range(n_rules):
        tested = sorted(random.choice(N_ATTRIBUTES, random.integers(4, 7), replace=False))
        conditions = {f"a{place}": f"v{random.integers(N_VALUES)}" for place in tested}
        found.append((conditions, f"c{random.integers(N_CLASSES)}"))
    return found


def cases(n_cases, seed=1):
    cells = np.random.default_rng(seed).integers(0, N_VALUES, (n_cases, N_ATTRIBUTES)).tolist()
    names, values = [f"a{p}" for p in range(N_ATTRIBUTES)], [f"v{v}" for v in range(N_VALUES)]
    return [{name: values[cell] for name, cell in zip(names, row, strict=True)} for row in cells]


def chained_rules(n_steps=5):
    """Return (decision, conditions, value) for steps on three inputs and the step before."""
    random = np.random.default_rng(0)
    found = []
    for step in range(n_steps):
        names = [f"a{3 * step + place}" for place in range(3)] + [f"s{step - 1}"] * bool(step)
        for values in np.ndindex(*[N_VALUES] * 3, *[2] * bool(step)):
            conditions = {name: f"v{value}" for name, value in zip(names, values, strict=True)}
            found.append((f"s{step}", conditions, f"v{random.integers(2)}"))
    return found


# Five formulas and a band. Both engines read these expressions.
FORMULAS = {
    "bmi": "weight / (height * height)",
    "limit": "1632 + 583 * (household - 1)",
    "burden": "rent / income",
    "spare": "income - rent - limit",
    "score": "bmi * 0.4 + burden * 50 - spare / 200",
}
BANDS = {"low": (None, 10), "medium": (10, 25), "high": (25, None)}


def applicants(n_cases, seed=1):
    random = np.random.default_rng(seed)
    columns = {
        "weight": random.uniform(45, 140, n_cases).round(1),
        "height": random.uniform(1.5, 2.05, n_cases).round(2),
        "household": random.integers(1, 9, n_cases),
        "income": random.uniform(900, 9000, n_cases).round(2),
        "rent": random.integers(300, 2500, n_cases),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
