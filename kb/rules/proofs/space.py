"""All complete cases, and finding one of which something holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from random import Random
from typing import NamedTuple

from kb.rules.inference.node import Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition
from kb.rules.proofs.algebra import of_term, scale
from kb.rules.proofs.domains import Domain
from kb.rules.proofs.encoding import Encoder, Question, Script
from kb.rules.proofs.inputs import Input
from kb.rules.proofs.solver import Solver, Undecided
from kb.rules.proofs.symbolic import Symbols
from kb.rules.proofs.terms import FALSE, Model, Prop, Terms
from kb.runtime.budget import Budget

_UNCONFIRMED = "the engine did not confirm a case that the solver found"
_ROUNDING = "the answer may depend on rounding to 34 digits; narrower ranges can settle that"
_SIMILARITY = "similarity was tried only on the intervals that the rules name"
# How hard z3 looks for a plainer case than the one that it has, in its own steps.
_EFFORT = 300_000
# Where an operation is not followed: how many more cases come from the solver, and at random.
_MAX_RETRIES, _MAX_GUESSES = 4, 60


class Solution(NamedTuple):
    case: Values
    model: Model


class Space:
    """The `inputs` of a case, and the `terms` over them.

    The terms allow more than the engine does in three ways: a rounded result may be any that is
    near, an operation that is not followed may give anything, and an interval that nothing names
    may be similar to any. So if no case satisfies them, none satisfies the engine; and a case that
    does is only a proposal.
    """

    def __init__(self, domains: Mapping[str, Domain], budget: Budget) -> None:
        self.budget, self.terms = budget, Terms(budget)
        self.symbols = Symbols(self.terms)
        self._encoder, self._solver = Encoder(self.terms), Solver(budget)
        self.inputs = {key: Input(self.symbols, key, each) for key, each in domains.items()}
        # Where this holds, nothing is rounded, and the intervals of a domain are just themselves.
        self.literal = self.symbols.decimals.exact
        self._effort = 0
        self._similarities: set[Prop] = set()
        self._tests: dict[tuple[str, DomainPartition, Condition], Prop] = {}

    def case(self, model: Model) -> Values:
        return {key: each.chosen(model) for key, each in self.inputs.items()}

    def random_case(self, random: Random, given: Values | None = None) -> Values:
        """Return a case with the `given` values, and random ones for the other inputs."""
        given = given or {}
        return {
            key: given[key] if key in given else each.guess(random)
            for key, each in self.inputs.items()
        }

    def exactly(self, case: Values) -> Prop:
        return self.terms.all(each.exactly(case[key]) for key, each in self.inputs.items())

    def test(self, key: str, partition: DomainPartition, condition: Condition) -> Prop:
        """Return whether the value that the case gives meets a condition."""
        if (key, partition, condition) not in self._tests:
            given = self.inputs[key]
            prop = given.meets(partition, condition)
            if condition.op == "~":
                self._similarities.add(similar := self.terms.variable("Bool", (key, condition)))
                unnamed = self.terms.all([-self.literal, given.among([given.unnamed])])
                prop = self.terms.choose(unnamed, similar, prop)
            self._tests[key, partition, condition] = prop
        return self._tests[key, partition, condition]

    def find(
        self, props: Sequence[Prop], confirmed: Callable[[Solution], bool], *, plain: bool = True
    ) -> Solution | None:
        """Return a case that satisfies the propositions and that the engine has `confirmed`.

        None is a proof that there is no such case. With `plain`, round numbers are tried first.

        Raises:
            Undecided: There is neither such a case nor such a proof.
            LimitError: The budget expired.
        """
        self.budget.check("the proof")
        if FALSE in props:
            return None
        reason, question = _UNCONFIRMED, self._encoder.question([*props, self.literal])
        model = self._solver.solve(question, effort=self._effort)
        rounding = self.symbols.decimals.facts_of_rounding(question.terms)
        if model is not None:
            models = self._proposals([*props, self.literal], question, model, plain)
        elif rounding is not None or not self._similarities.isdisjoint(question.terms):
            props = [*props, *(rounding or ())]
            question = self._encoder.question(props)
            if (model := self._solver.solve(question, effort=self._effort)) is None:
                return None
            reason = _SIMILARITY if rounding is None else _ROUNDING
            models = self._proposals(props, question, model, plain)
        else:
            return None
        solutions = (Solution(self.case(each), each) for each in models)
        for solution in chain(solutions, self._guesses(question, model)):
            if confirmed(solution):
                return solution
        raise Undecided(self._unfollowed(question) or reason)

    @contextmanager
    def little_effort(self) -> Iterator[None]:
        """In this block, a question that is hard for the solver is undecided."""
        self._effort = _EFFORT
        try:
            yield
        finally:
            self._effort = 0

    def possible(self, *props: Prop) -> Model | None:
        """Return a model of the propositions, taken literally. None proves nothing."""
        if FALSE in props:
            return None
        question = self._encoder.question([*props, self.literal])
        return self._solver.solve(question, effort=self._effort)

    def _proposals(
        self, props: Sequence[Prop], question: Question, first: Model, plain: bool
    ) -> Iterator[Model]:
        """Yield models, those in short decimals before the solver's own, which may have thirds."""
        if not plain:
            yield first
        for wishes in self._wishes(question):
            with suppress(Undecided):
                wished = self._encoder.question([*props, *wishes])
                if (model := self._solver.solve(wished, effort=_EFFORT)) is not None:
                    yield model
        if plain:
            yield first
        model, others = first, []
        for _ in range(_MAX_RETRIES if self._unfollowed(question) else 0):
            assert model is not None
            others.append(-self.exactly(self.case(model)))
            if (model := self.possible(*props, *others)) is None:
                return
            yield model

    def _guesses(self, question: Question, model: Model) -> Iterator[Solution]:
        """Yield the case of a model with other values for some inputs."""
        case, random = self.case(model), Random(0)
        for _ in range(_MAX_GUESSES if self._unfollowed(question) else 0):
            self.budget.check("the proof")
            read = (key for key, each in self.inputs.items() if each.in_formulas)
            others = {key: self.inputs[key].guess(random) for key in read if random.random() < 0.7}
            yield Solution(case | others, model)

    def _wishes(self, question: Question) -> Iterator[list[Prop]]:
        """Yield what would make a case plain, from most to least."""
        if not isinstance(question, Script) or not question.numbers:
            return
        algebra = self.symbols.algebra
        numbers = [of_term(each) for each in sorted(self.symbols.case_numbers & question.terms)]
        dates = [each.plain(question.terms) for each in self.inputs.values()]
        usual = [prop for props in dates for prop in props]
        on_the_day = [props[0] for props in dates if props]
        positive = [-algebra.at_most(number, ()) for number in numbers]
        natural = [algebra.at_most((), number) for number in numbers]
        given = self.symbols.fields_given(question.terms)

        def places(count: int) -> list[Prop]:
            return [algebra.is_whole(scale(number, 10**count)) for number in numbers]

        levels = (
            (*places(0), *positive, *usual, *given),
            (*places(2), *natural, *usual),
            (*places(2), *on_the_day),
            (*places(6),),
        )
        yield from (list(level) for level in dict.fromkeys(levels) if level)

    def _unfollowed(self, question: Question) -> str | None:
        reasons = self.symbols.unfollowed
        return next((reasons[term] for term in sorted(reasons.keys() & question.terms)), None)
