import threading
from itertools import combinations

import pytest

from kb.errors import LimitError
from kb.rules.proofs.solver import Solver
from kb.rules.proofs.terms import Terms
from kb.runtime.budget import Budget


def pigeons(terms, n_holes):
    """One pigeon too many, which takes a solver exponentially long to see."""
    sits = [[terms.variable("Bool", (p, h)) for h in range(n_holes)] for p in range(n_holes + 1)]
    shared = (terms.all(pair) for hole in zip(*sits, strict=True) for pair in combinations(hole, 2))
    return terms.question([*map(terms.any, sits), -terms.any(shared)])


def test_a_hard_question_ends_with_its_budget():
    question, before = pigeons(Terms(Budget()), 20), set(threading.enumerate())
    with pytest.raises(LimitError, match="did not finish in time"):
        Solver(Budget(0.2)).solve(question)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_ctrl_c_stops_the_solver_and_leaves_it_usable(monkeypatch):
    budget, terms, looks = Budget(), Terms(Budget()), iter(range(2))

    def interrupted(_):
        if next(looks, None) is None:
            raise KeyboardInterrupt

    solver = Solver(budget)
    with monkeypatch.context() as patch:
        patch.setattr(budget, "check", interrupted)
        with pytest.raises(KeyboardInterrupt):
            solver.solve(pigeons(terms, 20))
    assert solver.solve(pigeons(terms, 3)) is None
