"""Rough sets by brute force, straight from the definitions and in exact fractions.

Objects count from 0 here, and a set of attributes is a tuple of ascending places.
"""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

from hypothesis import strategies as st

from kb.tables.reading import read_table

GAP = "?"
# The criteria on granules, strictest first.
CRITERIA = (
    *("absolute", "discernibility", "liang", "granulation"),
    *("shannon", "metric", "generalized", "positive"),
)
WITH_PRECISION = ("vprs", "vprs-lower")


@dataclass(frozen=True)
class Plain:
    """Rows of symbols and their decisions. With `tolerant`, GAP matches any value."""

    rows: tuple[tuple[str, ...], ...]
    decisions: tuple[str, ...]
    tolerant: bool = False

    @property
    def objects(self):
        return range(len(self.rows))

    @property
    def attributes(self):
        return tuple(range(len(self.rows[0])))

    def table(self):
        """Return the same table as the product reads it, with columns a0, a1, … and d."""
        columns = {f"a{at}": [row[at] for row in self.rows] for at in self.attributes}
        missing = "any" if self.tolerant else "value"
        return read_table({**columns, "d": list(self.decisions)}, symbolic=True, missing=missing)

    def differences(self, x, y):
        pairs = enumerate(zip(self.rows[x], self.rows[y], strict=True))
        return {at for at, (a, b) in pairs if a != b and not (self.tolerant and GAP in (a, b))}

    def block(self, x, attributes):
        """Return the objects that the attributes cannot tell from x."""
        return frozenset(y for y in self.objects if self.differences(x, y).isdisjoint(attributes))

    def blocks(self, attributes):
        return {self.block(x, attributes) for x in self.objects}

    def counts(self, objects):
        return Counter(self.decisions[x] for x in objects)

    def generalized(self, x, attributes):
        return frozenset(self.counts(self.block(x, attributes)))

    def of_class(self, decision):
        return {x for x in self.objects if self.decisions[x] == decision}

    def share(self, x, wanted, attributes):
        block = self.block(x, attributes)
        return Fraction(len(block & wanted), len(block))

    def lower(self, wanted, attributes, precision=1):
        return {x for x in self.objects if self.share(x, wanted, attributes) >= precision}

    def upper(self, wanted, attributes, precision=1):
        return {x for x in self.objects if self.share(x, wanted, attributes) > 1 - precision}

    def lowers(self, attributes, precision=1):
        return {d: self.lower(self.of_class(d), attributes, precision) for d in set(self.decisions)}

    def positive(self, attributes, precision=1):
        return set().union(*self.lowers(attributes, precision).values())

    def cells(self, attributes):
        """Return (objects of a class in a block, objects in that block) for each such pair."""
        blocks = self.blocks(attributes)
        return [(count, len(block)) for block in blocks for count in self.counts(block).values()]

    def measures(self, attributes):
        n, k, cells = len(self.rows), len(set(self.decisions)), self.cells(attributes)
        sizes = [len(block) for block in self.blocks(attributes)]
        shannon = -sum(count / n * math.log2(count / size) for count, size in cells)
        certainty = sum(Fraction(count**2, n * size) for count, size in cells)
        support = Fraction(sum(count**2 for count, _ in cells), n**2)
        own = [(self.block(x, attributes), self.of_class(self.decisions[x])) for x in self.objects]
        return {
            "dependency": Fraction(len(self.positive(attributes)), n),
            "shannon": shannon,
            "liang": Fraction(sum(count * (size - count) for count, size in cells), n**2),
            "granulation": Fraction(sum(size**2 for size in sizes), n**2) - support,
            "certainty": certainty,
            "metric": sum(1 - Fraction(len(block & same), len(block)) for block, same in own) / n,
            "consistency": (k * certainty - 1) / (k - 1) if k > 1 else 1,
            "support": support,
            "entropy": _entropy(sizes),
            "information": _entropy(Counter(self.decisions).values()) - shannon,
        }

    def kept(self, criterion, attributes, precision=1):
        """Return what a criterion names, as these attributes give it."""
        match criterion:
            case "absolute":
                return [self.block(x, attributes) for x in self.objects]
            case "discernibility":
                classes = (self.of_class(decision) for decision in self.decisions)
                return [self.block(x, attributes) - same for x, same in enumerate(classes)]
            case "shannon":  # 2 to the power -n H(d|B), which is exact
                return math.prod(Fraction(c, size) ** c for c, size in self.cells(attributes))
            case "generalized":
                return [self.generalized(x, attributes) for x in self.objects]
            case "positive":
                return self.positive(attributes)
            case "vprs":
                return len(self.positive(attributes, precision))
            case "vprs-lower":
                return self.lowers(attributes, precision)
        return self.measures(attributes)[criterion]

    def reducts(self, criterion, precision=1):
        """Return the sets that hold and have no proper subset that does, shortest first."""
        whole, found = self.kept(criterion, self.attributes, precision), []
        for size in range(len(self.attributes) + 1):
            for subset in combinations(self.attributes, size):
                minimal = not any(set(smaller) < set(subset) for smaller in found)
                if minimal and self.kept(criterion, subset, precision) == whole:
                    found.append(subset)
        return found

    def core(self, criterion, precision=1):
        return tuple(sorted(set.intersection(*map(set, self.reducts(criterion, precision)))))


def _entropy(counts):
    return -sum(count / sum(counts) * math.log2(count / sum(counts)) for count in counts)


def names(attributes):
    return tuple(f"a{at}" for at in attributes)


def hitting_sets(clauses, n_members):
    """Return the minimal sets that meet every clause, shortest first."""
    found = []
    for size in range(n_members + 1):
        for subset in map(set, combinations(range(n_members), size)):
            if all(subset & set(c) for c in clauses) and not any(f <= subset for f in found):
                found.append(subset)
    return [tuple(sorted(subset)) for subset in found]


@st.composite
def plains(draw, *, tolerant=False, most_attributes=5, most_rows=12):
    """Draw a small table. Rows repeat, so that most tables are inconsistent."""
    rng = draw(st.randoms(use_true_random=True))
    values = rng.choice(["01", "01", "012", "01234"]) + GAP * (tolerant or rng.random() < 0.2)
    width = draw(st.integers(1, most_attributes).map(lambda less: most_attributes + 1 - less))
    n_rows = draw(st.integers(1, most_rows).map(lambda less: most_rows + 1 - less))
    pool = [tuple(rng.choices(values, k=width)) for _ in range(rng.choice([5, 8, 30]))]
    decisions = rng.choices(rng.choice(["xy", "xxy", "xyz"]), k=n_rows)
    return Plain(tuple(rng.choices(pool, k=n_rows)), tuple(decisions), tolerant)
