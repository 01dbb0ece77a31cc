"""Asking a solver, within a budget: PicoSAT about pure logic, and z3 about arithmetic."""

import re
import threading
from fractions import Fraction
from functools import partial
from typing import Any

from kb.errors import LimitError
from kb.reduction.boolean import satisfy
from kb.rules.proofs.encoding import Clauses, Question, Script
from kb.rules.proofs.terms import Model
from kb.runtime.budget import Budget

_TRUE_VARIABLE = re.compile(r"t(\d+) \(\) Bool\s+true")
_ROOT_DIGITS = 40
_INTERRUPTS, _SECONDS_BETWEEN_INTERRUPTS = 100, 0.01


class Undecided(LimitError):
    """A question that more time would not settle."""


class Solver:
    """The solver of one proof. z3 is imported, and its context made, only for arithmetic."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._context: Any = None

    def solve(self, question: Question, *, effort: int = 0) -> Model | None:
        """Return values that make a question's propositions true, or None if there are none.

        Args:
            question: The propositions.
            effort: The most steps that z3 may take, in its own units. 0 is no limit.

        Raises:
            LimitError: The budget expired.
            Undecided: z3 gave up.
        """
        self._budget.check("the proof")
        if isinstance(question, Script):
            return self._ask_z3(question, effort)
        assert isinstance(question, Clauses)
        values = satisfy(len(question.terms), question.clauses, budget=self._budget)
        if values is None:
            return None
        return {term: True for term, number in question.variables.items() if values[number - 1]}

    def _ask_z3(self, question: Script, effort: int) -> Model | None:
        import z3

        context, self._context = self._context or z3.Context(), None
        finished = threading.Event()
        try:
            call = partial(_solve, context, question, effort, finished)
            model = self._budget.wait_for("the proof", call)
        finally:
            # An interrupt is lost if it comes while z3 still reads the script.
            for _ in range(_INTERRUPTS):
                if finished.is_set():
                    break
                context.interrupt()
                finished.wait(_SECONDS_BETWEEN_INTERRUPTS)
        self._context = context
        if isinstance(model, str):
            raise Undecided("the solver could not settle the arithmetic")
        return model


def _solve(
    context: Any, question: Script, effort: int, finished: threading.Event
) -> Model | str | None:
    """Return a model, None if there is none, or the reason why z3 gave up."""
    import z3

    try:
        solver = z3.Solver(ctx=context)
        # Python handles Ctrl-C, and then interrupts z3.
        solver.set(ctrl_c=False, rlimit=effort)
        solver.from_string(question.text)
        outcome = solver.check()
        if outcome != z3.sat:
            return None if outcome == z3.unsat else str(solver.reason_unknown())
        found = solver.model()
        # Reading the model as text is many times faster than asking for each variable.
        model: dict[int, bool | Fraction]
        model = dict.fromkeys(map(int, _TRUE_VARIABLE.findall(found.sexpr())), True)
        for term, sort in question.numbers.items():
            variable = (z3.Int if sort == "Int" else z3.Real)(f"t{term}", context)
            value = found.eval(variable, model_completion=True)
            if z3.is_algebraic_value(value):
                value = value.approx(_ROOT_DIGITS)
            model[term] = Fraction(value.as_string())
        return model
    finally:
        finished.set()
