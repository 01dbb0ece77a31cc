"""Every comparison of every kind of value, in every engine: below, at and above its bound."""

import operator
from itertools import product

import pytest

from tests.exchange.systems import every, written

OPERATORS = {"=": operator.eq, "!=": operator.ne}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# Five ascending values of a kind. The second and the fourth are the bounds.
VALUES = {
    "number": ("number", [0.5, 1.0, 1.5, 2.5, 3.0]),
    "date": ("date", ["2023-12-31", "2024-01-01", "2024-01-31", "2024-02-01", "2024-02-02"]),
    "date and time": ("date", [f"2024-01-31T12:00:0{second}" for second in range(5)]),
    "time": ("time", ["07:59:59", "08:00:00", "08:30:00", "09:00:00", "09:00:01"]),
    "symbol": ("symbol", ["p", "q", "r", "s", "t"]),
}


def comparisons(kind, values):
    """Return premises about `x` and `y`, each with what it means for values that are present."""
    low, high = values[1], values[3]
    a, b = (f'"{each}"' if kind == "symbol" else each for each in (low, high))
    meanings = {
        f"x in {{{a}, {b}}}": lambda x, y: x in (low, high),
        f"x not in {{{a}, {b}}}": lambda x, y: x not in (low, high),
        "(x != null) = true": lambda x, y: True,
    }
    for sign, holds in (OPERATORS if kind == "symbol" else OPERATORS | ORDERS).items():
        meanings[f"x {sign} {a}"] = lambda x, y, holds=holds: holds(x, low)
        meanings[f"x {sign} (y)"] = holds
    if kind != "symbol":
        for above, below in product((">", ">="), ("<", "<=")):
            meanings[f"x {above} {a} and x {below} {b}"] = between(above, low, below, high)
        meanings[f"x >= {a} and x < {a}"] = between(">=", low, "<", low)
    return meanings


def between(above, low, below, high):
    return lambda x, y: ORDERS[above](x, low) and ORDERS[below](x, high)


@pytest.mark.parametrize("name", VALUES)
def test_every_comparison(engine, name):
    kind, values = VALUES[name]
    meanings = comparisons(kind, values)
    lines = [f"optional attribute x: {kind}", f"attribute y: {kind}", "policy d: list"]
    lines += [f"if {premise} then d = v{n}" for n, premise in enumerate(meanings)]
    system, cases = written("\n".join(lines)), every(x=[*values, None], y=[values[1]])
    wanted = [
        [f"v{n}" for n, holds in enumerate(meanings.values()) if x is not None and holds(x, y)]
        for x, y in map(dict.values, cases)
    ]
    assert [list(system.classify(case, "d").decisions) for case in cases] == wanted
    assert engine.run(system, "d", cases) == [("decided", "; ".join(each)) for each in wanted]
