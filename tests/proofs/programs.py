"""Random rule files that compute, over inputs with few enough values to list every case."""

from itertools import product

from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules

DECLARATIONS = [
    "attribute x: integer from -2 to 3",
    "attribute y: integer from 0 to 3",
    "attribute s: p, q",
    "optional attribute o: integer from 0 to 1",
]
CASES = [
    dict(zip("xyso", values, strict=True))
    for values in product(range(-2, 4), range(4), "pq", (0, 1, None))
]
COMPARISONS = ("<", "<=", ">", ">=", "=", "!=")


def compiled(lines):
    return RuleSystem({"r": parse_rules("\n".join([*DECLARATIONS, *lines]).encode(), "r.rules")})


def number(random, names, depth=2):
    if not depth or random.random() < 0.15:
        return random.choice([*names, *names, "1", "2", "0.5"])
    a, b = (number(random, names, depth - 1) for _ in range(2))
    return random.choice(
        [
            f"({a} + {b})",
            f"({a} - {b})",
            f"({a} * {b})",
            f"({a} / 2)",
            f"(4 / {a})",
            f"({a} ^ 2)",
            f"min({a}, {b})",
            f"max({a}, {b}, 1)",
            f"abs({a})",
            f"{random.choice(['floor', 'ceiling', 'round'])}({a} / 2)",
            f"decimal({a} / 4, 1)",
            f"modulo({a}, 2)",
            f"(if {truth(random, names, depth - 1)} then {a} else {b})",
        ]
    )


def truth(random, names, depth):
    compared = f"{number(random, names, depth)} {random.choice(COMPARISONS)} {random.choice(names)}"
    return random.choice(
        [compared, compared, 's = "p"', "o = null", f"y != 0 and {compared}", "x in [0..2)"]
    )


def condition(random, names):
    op, name = random.choice(COMPARISONS), random.choice(names)
    computed = f"{random.choice(names)} + {number(random, names, 1)} {op} {random.randint(0, 3)}"
    return random.choice([f"{name} {op} {random.randint(0, 3)}"] * 3 + [computed, "s = p"])


def rules(random, name, names, conclusion):
    """Return the rules of one decision, each with an id."""
    lines = []
    for index in range(random.randint(1, 3)):
        premise = random.choice([" and ", " and ", " or "]).join(
            condition(random, names) for _ in range(random.randint(1, 2))
        )
        priority = random.choice(["", " priority 1"])
        lines.append(f"{name}{index}: if {premise} then {name} = {conclusion()}{priority}")
    if random.random() < 0.6:
        lines.append(f"{name}_else: otherwise {name} = {conclusion()}")
    return lines


def program(random):
    """Return lines that compute `f`, decide the number `n`, and from these the goal `d`."""
    inputs = ["x", "x", "y", "y", "o"]
    policy = random.choice(["sum", "sum", "count", "min", "max", "agree", "priority", "list"])
    name = "items" if policy == "list" else "n"

    def amount():
        return random.choice(["1", "2", "3", "x + 1", f"0 + {number(random, ['f', *inputs], 1)}"])

    return [
        f"let f = x + {number(random, inputs)}",
        f"attribute {name}: number",
        f"policy {name}: {policy}",
        *rules(random, name, ["f", *inputs], amount),
        *([f"let n = {random.choice(['sum', 'count', 'max'])}(items)"] if policy == "list" else []),
        "attribute d: low < mid < high",
        f"policy d: {random.choice(['agree', 'priority', 'max'])}",
        *rules(
            random, "d", ["n", "n", "n", "f", "x"], lambda: random.choice(["low", "mid", "high"])
        ),
    ]
