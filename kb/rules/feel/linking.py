"""The kinds that a whole set of formulas gives to the attributes that they read and define."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from graphlib import CycleError, TopologicalSorter

from kb.rules.feel.errors import ExpressionError
from kb.rules.feel.kinds import infer_kinds
from kb.rules.model.expression import free_names
from kb.rules.model.formula import Formula
from kb.rules.model.rule import Conclusion
from kb.values.attribute import Kind


def infer_formula_kinds(
    formulas: Iterable[Formula],
    conclusions: Iterable[Conclusion],
    kinds: MutableMapping[str, Kind],
    results: Mapping[str, Kind],
) -> None:
    """Check the types in written formulas, and add the kinds that they show.

    Args:
        formulas: The formulas. Lenient ones are passed over, since DMN checks no types.
        conclusions: The computed conclusions, whose formulas have the kind of their attribute.
        kinds: The kinds that are known. It gains those of inputs, formulas and decisions.
        results: The decisions that a formula sees as another kind than their concluded values.

    Raises:
        ExpressionError: Types clash. Its `formula` is the name of the formula.
    """
    concluded: dict[str, list[str]] = {}
    for each in conclusions:
        concluded.setdefault(each.values[0], []).append(each.attribute)
    ordered = _in_order([each for each in formulas if not each.lenient], concluded)
    seen = _Seen(dict(results), kinds)
    # What one formula shows may settle an earlier one, so guessing comes last.
    for guess in (False, False, True):
        for formula in ordered:
            targets = [formula.name, *concluded.get(formula.name, ())] if formula.name else []
            wanted: list[Kind | None] = [kinds[name] for name in targets if name in kinds]
            try:
                for expected in wanted or [None]:
                    kind = infer_kinds(formula.expression, seen, expected=expected, guess=guess)
            except ExpressionError as error:
                error.formula = formula.name
                raise
            if kind:
                for name in targets:
                    kinds.setdefault(name, kind)


class _Seen(ChainMap[str, Kind]):
    """The kinds as formulas see them. A new one goes to the last mapping."""

    def __setitem__(self, name: str, kind: Kind) -> None:
        self.maps[-1][name] = kind


def _in_order(formulas: Sequence[Formula], concluded: Mapping[str, list[str]]) -> list[Formula]:
    """Put each formula after those that it reads. A cycle is for the dependency graph to report."""
    graph: TopologicalSorter[str] = TopologicalSorter()
    for formula in formulas:
        graph.add(formula.name, *free_names(formula.expression))
        for attribute in concluded.get(formula.name, ()):
            graph.add(attribute, formula.name)
    try:
        rank = {name: index for index, name in enumerate(graph.static_order())}
    except CycleError:
        return list(formulas)
    return sorted(formulas, key=lambda formula: rank[formula.name])
