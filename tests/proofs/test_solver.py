import threading
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.errors import LimitError
from kb.rules.proofs.encoding import Encoder
from kb.rules.proofs.solver import Solver
from kb.rules.proofs.terms import Terms
from kb.runtime.budget import Budget


def pigeons(n_holes, arithmetic):
    """One pigeon too many, which takes a solver exponentially long to see."""
    terms = Terms(Budget())
    sits = [[terms.variable("Bool", (p, h)) for h in range(n_holes)] for p in range(n_holes + 1)]
    shared = (terms.all(pair) for hole in zip(*sits, strict=True) for pair in combinations(hole, 2))
    props = [*map(terms.any, sits), -terms.any(shared)]
    if arithmetic:
        props.append(terms.apply("(<= {} 1.0)", terms.variable("Real", "x")))
    return Encoder(terms).question(props)


@pytest.mark.parametrize("arithmetic", [False, True])
def test_a_hard_question_ends_with_its_budget(arithmetic):
    question, before = pigeons(20, arithmetic), set(threading.enumerate())
    with pytest.raises(LimitError, match="did not finish in time"):
        Solver(Budget(0.1)).solve(question)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


@pytest.mark.parametrize("arithmetic", [False, True])
def test_ctrl_c_stops_the_solver_and_leaves_it_usable(monkeypatch, arithmetic):
    budget, looks = Budget(), iter(range(2))

    def interrupted(_):
        if next(looks, None) is None:
            raise KeyboardInterrupt

    solver = Solver(budget)
    with monkeypatch.context() as patch:
        patch.setattr(budget, "check", interrupted)
        with pytest.raises(KeyboardInterrupt):
            solver.solve(pigeons(20, arithmetic))
    assert solver.solve(pigeons(3, arithmetic)) is None


@given(st.randoms(use_true_random=True))
def test_clauses_are_satisfiable_just_if_the_propositions_are(random):
    terms = Terms(Budget())
    choices = [terms.choice(size) for size in (2, 4, 5)]
    props = [choice.at_least(index) for choice in choices for index in range(choice.size)]

    def some(count):
        return [random.choice(props) * random.choice([1, -1]) for _ in range(count)]

    for _ in range(8):
        props.append(terms.all(some(2)))
    models = [
        {choice.at_least(index): True for choice, index in zip(choices, indices, strict=True)}
        for indices in product(*(range(choice.size) for choice in choices))
    ]
    encoder, solver, demands = Encoder(terms), Solver(Budget()), []
    for _ in range(6):
        demands = [*(demands if random.random() < 0.7 else []), *some(1)]
        found = solver.solve(encoder.question(demands))
        tried = models if found is None else [found]
        fitting = [each for each in tried if all(terms.holds(prop, each) for prop in demands)]
        assert fitting == ([] if found is None else [found])
