"""Dominance, neighbourhoods and fuzzy degrees by brute force, in exact fractions."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

from hypothesis import strategies as st

from kb.tables.reading import read_table


def minimal_sets(n_attributes, holds):
    """Return the sets that hold and have no proper subset that does, shortest first."""
    found = []
    for size in range(n_attributes + 1):
        for subset in combinations(range(n_attributes), size):
            if not any(set(smaller) < set(subset) for smaller in found) and holds(subset):
                found.append(subset)
    return [tuple(f"a{at}" for at in subset) for subset in found]


def within_tolerance(measure, n_attributes, tolerance):
    """Return the approximate reducts of a measure, whether it rises or falls."""
    none, whole = measure(()), measure(tuple(range(n_attributes)))
    needed = (1 - Fraction(str(tolerance))) * abs(whole - none)
    return minimal_sets(n_attributes, lambda each: abs(measure(each) - none) >= needed - 1e-13)


@dataclass(frozen=True)
class Numbers:
    """Rows of decimals or None, and whole classes. A direction is 1, -1, or 0 for none."""

    rows: tuple[tuple[str | None, ...], ...]
    classes: tuple[int, ...]
    directions: tuple[int, ...]
    symbolic: tuple[bool, ...]
    weights: tuple[int, ...]
    missing: str = "value"

    @property
    def objects(self):
        return range(len(self.rows))

    @property
    def attributes(self):
        return tuple(range(len(self.directions)))

    def table(self, *, directed=False):
        columns = {f"a{at}": [row[at] or "" for row in self.rows] for at in self.attributes}
        types = {f"a{at}": "symbol" if self.symbolic[at] else "number" for at in self.attributes}
        ways = {
            word: [f"a{at}" for at in self.attributes if directed and self.directions[at] == way]
            for word, way in (("increasing", 1), ("decreasing", -1))
        }
        columns |= {"w": list(self.weights), "d": list(map(str, self.classes))}
        return read_table(columns, types=types, missing=self.missing, weight="w", **ways)

    def weight(self, objects):
        return sum(self.weights[x] for x in objects)

    def share(self, objects):
        return Fraction(self.weight(objects), self.weight(self.objects))

    def gap(self, x, y, at):
        one, other = self.rows[x][at], self.rows[y][at]
        if one == other or (self.missing == "any" and None in (one, other)):
            return 0
        if self.symbolic[at] or None in (one, other):
            return 1
        values = [Fraction(row[at]) for row in self.rows if row[at] is not None]
        return abs(Fraction(one) - Fraction(other)) / (max(values) - min(values))

    def distance(self, x, y, attributes):
        return max((self.gap(x, y, at) for at in attributes), default=0)

    def rivals(self, x):
        return [y for y in self.objects if self.classes[y] != self.classes[x]]

    def neighbours(self, x, attributes, radius):
        return {y for y in self.objects if self.distance(x, y, attributes) <= Fraction(str(radius))}

    def positive(self, attributes, radius):
        near = {x: self.neighbours(x, attributes, radius) for x in self.objects}
        return {x for x in self.objects if near[x].isdisjoint(self.rivals(x))}

    def degrees(self, attributes):
        return [
            min((self.distance(x, y, attributes) for y in self.rivals(x)), default=1)
            for x in self.objects
        ]

    def dominates(self, x, y, attributes):
        def passes(one, other, direction):
            if None in (one, other):
                return True
            return direction * (Fraction(one) - Fraction(other)) >= 0 if direction else one == other

        return all(passes(self.rows[x][a], self.rows[y][a], self.directions[a]) for a in attributes)

    def cone(self, x, direction, attributes):
        """Return those that dominate x; for -1, those that x dominates."""
        return {y for y in self.objects if self.dominates(*(y, x)[::direction], attributes)}

    def union(self, value, direction):
        return {x for x in self.objects if direction * self.classes[x] >= direction * value}

    def lower(self, value, direction, consistency=0):
        union = self.union(value, direction)
        most = Fraction(str(consistency)) * self.weight(set(self.objects) - union)
        cones = {x: self.cone(x, direction, self.attributes) for x in union}
        return {x for x in union if self.weight(cones[x] - union) <= most}

    def violations(self, attributes):
        return [
            (x, y)
            for x in self.objects
            for y in self.objects
            if self.classes[x] < self.classes[y] and self.dominates(x, y, attributes)
        ]

    def consistent(self, attributes):
        return set(self.objects) - {x for pair in self.violations(attributes) for x in pair}

    def kept(self, criterion, attributes, radius):
        """Return the degree to which each object is in the region that a criterion keeps."""
        if criterion == "fuzzy":
            return self.degrees(attributes)
        dominance = criterion == "dominance"
        region = self.consistent(attributes) if dominance else self.positive(attributes, radius)
        return [int(x in region) for x in self.objects]

    def dependency(self, criterion, attributes, radius):
        degrees = self.kept(criterion, attributes, radius)
        return sum(self.share([x]) * degree for x, degree in enumerate(degrees))


@st.composite
def numbers(draw, *, most_attributes=4, most_rows=9):
    """Draw a small table whose decimals tie often, and are not exact as floats."""
    rng = draw(st.randoms(use_true_random=True))
    width, n_rows = rng.randint(1, most_attributes), rng.randint(2, most_rows)
    values = rng.choice([["0.1", "0.2", "0.3", "0.4", "0.6", "1.1"], ["7", "8"], ["-1", "0", "9"]])
    gaps = [None] if rng.random() < 0.3 else []
    rows = [tuple(rng.choices(values + gaps, k=width)) for _ in range(n_rows - 1)]
    directions = tuple(rng.choices([1, 1, -1, 0], k=width))
    return Numbers(
        (tuple(rng.choices(values, k=width)), *rows),
        tuple(rng.choices(rng.choice([[1, 2], [1, 2, 10]]), k=n_rows)),
        directions,
        tuple(not way and rng.random() < 0.5 for way in directions),
        tuple(rng.choices(rng.choice([[1], [1, 2, 5]]), k=n_rows)),
        rng.choice(["value", "value", "any"]),
    )
