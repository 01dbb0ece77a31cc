"""Time `check` and `diff` of scores with many terms. Each job runs once.

python -m benchmarks.proofs [N_TERMS]
"""

import random
import sys
import time

from benchmarks.measuring import duration, print_table
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.proofs.checking import check
from kb.rules.proofs.diffing import diff

SECONDS = 120


def compiled(lines):
    return RuleSystem({"score": parse_rules("\n".join(lines).encode(), "score.rules")})


def terms(n_terms):
    """Return an attribute, a threshold and points for each term; two terms share an attribute."""
    draw = random.Random(0)
    return [(f"x{index // 2}", 10 + index % 2 * 10, draw.randint(1, 9)) for index in range(n_terms)]


def bands(some):
    """Divide a score into bands, with one value left out and one band out of reach."""
    most = sum(points for _, _, points in some)
    return [
        f"if points < {most // 3} then risk = low",
        f"if {most // 3} < points < {most // 2} then risk = medium",
        f"if points >= {most // 2} then risk = high",
        f"if points > {most} then risk = extreme",
        "assert fair: points increases with x0",
    ]


def as_rules(some):
    rules = (f"if {name} >= {edge} then points = {points}" for name, edge, points in some)
    return compiled(["policy points: sum", *rules, *bands(some)])


def as_split_rules(some):
    rules = (
        f"if {test} then points = {points}"
        for name, edge, points in some
        for test in (f"{edge} <= {name} < 50", f"{name} >= 50")
    )
    return compiled(["policy points: sum", *rules, *bands(some)])


def as_formula(some):
    parts = (f"(if {name} >= {edge} then {points} else 0)" for name, edge, points in some)
    return compiled([f"let points = {' + '.join(parts)}", *bands(some)])


def checked(system):
    found = check(system, seconds=SECONDS)
    return f"{', '.join(each.kind for each in found)}; complete: {found.complete}"


def compared(before, after):
    found = diff(before, after, seconds=SECONDS)
    return (
        f"equivalent: {found.equivalent}; {len(found.changes)} changes; complete: {found.complete}"
    )


def rows(n_terms):
    some = terms(n_terms)
    name, edge, points = some[-1]
    rules, moved = as_rules(some), as_rules([*some[:-1], (name, edge + 1, points)])
    split, formula = as_split_rules(some), as_formula(some)
    jobs = {
        "check, as rules that add up": lambda: checked(rules),
        "check, as one formula": lambda: checked(formula),
        "diff after moving one threshold": lambda: compared(rules, moved),
        "diff after splitting every rule in two": lambda: compared(rules, split),
        "diff of the rules and the formula": lambda: compared(rules, formula),
    }
    for job, run in jobs.items():
        start = time.perf_counter()
        result = run()
        yield job, duration(time.perf_counter() - start), result


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 60
    print_table(f"Proofs about a score of {size} terms", ("job", "time", "result"), rows(size))
