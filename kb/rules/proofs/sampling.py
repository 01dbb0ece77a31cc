"""Cases built around a rule, to settle by the engine what would else take the solver."""

from functools import reduce
from operator import and_
from random import Random

from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.proofs.space import Space
from kb.runtime.bits import members, union
from kb.values.attribute import Value

_MAX_TRIED = 6
_MAX_MOVES = 100
_SHARE_AT_RANDOM = 0.1

# The rules that allow a value, and the value.
Option = tuple[int, Value | None]


class Sampler:
    """For one decision: the values of each attribute that its rules tell apart."""

    def __init__(self, space: Space, decision: Decision) -> None:
        self._decision, self._inputs = decision, space.inputs
        self._masks = decision.index.masks
        self._options: dict[str, list[Option]] = {}
        for name, masks in self._masks.items():
            if name in space.inputs:
                given = space.inputs[name]
                allowing = (masks[value] for value in given.read_as(masks.partition.attribute))
                distinct: dict[int, Value | None] = {}
                for mask, value in zip(allowing, given.values, strict=True):
                    distinct.setdefault(mask, value)
                self._options[name] = sorted(distinct.items(), key=lambda o: o[0].bit_count())
            else:
                self._options[name] = [(mask, None) for mask in sorted(masks.choices)]

    def around(self, index: int, rivals: int, random: Random) -> Values | None:
        """Return inputs that meet a rule's tests of them, and those of few `rivals`.

        As in WalkSAT, each move changes an attribute that some rival which fires tests.
        """
        options = self._options | self._meeting(index)
        if not all(options.values()):
            return None
        # Half of the walks start from the values that the fewest rules allow.
        rarest = random.random() < 0.5
        chosen = {n: some[0] if rarest else random.choice(some) for n, some in options.items()}
        masks = {name: mask for name, (mask, _) in chosen.items()}
        for _ in range(_MAX_MOVES):
            firing = reduce(and_, masks.values(), rivals)
            if not firing:
                break
            rival, moves = 1 << firing.bit_length() - 1, []
            for name in [name for name, each in self._masks.items() if each.tested & rival]:
                others = reduce(and_, (masks | {name: rivals}).values())
                some = [each for each in options[name] if not each[0] & rival]
                some = some[:: len(some) // _MAX_TRIED + 1]
                moves += [((others & each[0]).bit_count(), name, each) for each in some]
            if not moves:
                rivals ^= rival
                continue
            fewest = min(move[0] for move in moves)
            best = [move for move in moves if move[0] == fewest]
            _, name, chosen[name] = random.choice(
                moves if random.random() < _SHARE_AT_RANDOM else best
            )
            masks[name] = chosen[name][0]
        return {name: value for name, (_, value) in chosen.items() if name in self._inputs}

    def overlapping(self, rules: int) -> int:
        """Return the rules whose tests of the inputs can hold together with those of `rules`."""
        return union(map(self._overlapping, members(rules)))

    def _overlapping(self, index: int) -> int:
        each_allows = (
            union(mask for mask, _ in options)
            for name, options in self._meeting(index).items()
            if name in self._inputs and self._masks[name].partition.attribute.kind != "interval"
        )
        return reduce(and_, each_allows, self._decision.ordinary)

    def _meeting(self, index: int) -> dict[str, list[Option]]:
        """Return, for each attribute that a rule tests, the options that it allows."""
        rule = 1 << index
        return {
            name: [each for each in options if each[0] & rule]
            for name, options in self._options.items()
            if self._masks[name].tested & rule
        }
