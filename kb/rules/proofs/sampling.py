"""Cases built around a rule, to settle by the engine what would else take the solver."""

from functools import reduce
from operator import and_, or_
from random import Random

from kb.bits import members
from kb.rules.decision import Decision, Values
from kb.rules.proofs.space import Space
from kb.tables.values import Value

_MOST_TRIED = 6


class Sampler:
    """For one decision: the values of each input that its rules tell apart, with their masks."""

    def __init__(self, space: Space, decision: Decision) -> None:
        self._decision = decision
        self._choices: dict[str, list[tuple[int, Value | None]]] = {}
        self._tested: dict[str, int] = {}
        for name, masks in decision.index.masks.items():
            if name in space.domains:
                pairs = zip(space.read(masks.scale.attribute), space.domains[name], strict=True)
                distinct: dict[int, Value | None] = {}
                for read, value in pairs:
                    distinct.setdefault(masks[read], value)
                self._choices[name], self._tested[name] = list(distinct.items()), masks.tested

    def around(self, place: int, rivals: int, random: Random) -> Values | None:
        """Return inputs that meet a rule's tests of them, and greedily those of few `rivals`."""
        rule, case = 1 << place, {}
        names = random.sample(list(self._choices), len(self._choices))
        for name in sorted(names, key=lambda name: not self._tested[name] & rule):
            choices = self._choices[name]
            if self._tested[name] & rule:
                choices = [each for each in choices if each[0] & rule]
                if not choices:
                    return None
            if len(choices) > _MOST_TRIED:
                choices = random.sample(choices, _MOST_TRIED)
            start = random.randrange(len(choices))
            choices = choices[start:] + choices[:start]
            mask, case[name] = min(choices, key=lambda each: (each[0] & rivals).bit_count())
            rivals &= mask
        return case

    def overlapping(self, rules: int) -> int:
        """Return the rules whose tests of the inputs can hold together with those of `rules`."""
        return reduce(or_, map(self._overlapping, members(rules)), 0)

    def _overlapping(self, place: int) -> int:
        rule, masks = 1 << place, self._decision.index.masks
        each_allows = (
            reduce(or_, (mask for mask, _ in choices if mask & rule), 0)
            for name, choices in self._choices.items()
            if self._tested[name] & rule and masks[name].scale.attribute.kind != "interval"
        )
        return reduce(and_, each_allows, self._decision.ordinary)
