"""The positive region, as the granules of the product give it."""

from kb.reduction.granules import Granules


def positive_region(table, attributes=None):
    granules = Granules(table if attributes is None else table.select(attributes))
    return table.numbers[granules.consistent[granules.of_row]].tolist()
