"""All our calls to pyeda: Espresso and the PicoSAT solver.

Only calls that both `spd-pyeda` and upstream pyeda have are used. Its expression layer is not:
`to_dnf` and `complete_sum` blow up at about ten variables.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kb.runtime.bits import Flags
from kb.runtime.budget import Budget

_PROPAGATIONS_A_SLICE = 2_000_000


def espresso(clauses: Flags) -> Flags:
    """Return the prime implicants of a conjunction of clauses, as rows of flags like `clauses`.

    Espresso gets the off-set, where all members of one clause are false. The function is
    monotone, so every prime implicant is essential, and a minimal cover is all of them.
    The call cannot be interrupted, and leaks about 10 KB.

    >>> sorted(espresso(np.array([[1, 1, 0], [0, 0, 1]], bool)).astype(int).tolist())
    [[0, 1, 1], [1, 0, 1]]
    """
    from pyeda.boolalg import espresso as library
    from pyeda.boolalg.minimization import CONFIG

    n_members = clauses.shape[1]
    if not len(clauses):
        return np.zeros((1, n_members), np.bool_)
    false, true, either = 1, 2, 3
    off_set = [(tuple(row), (0,)) for row in np.where(clauses, false, either).tolist()]
    library.set_config(**CONFIG)
    cover = library.espresso(n_members, 1, off_set, intype=library.RTYPE)
    implicants: Flags = np.array([inputs for inputs, _ in cover]) == true
    return implicants


def satisfy(
    n_variables: int, clauses: Sequence[Sequence[int]], *, budget: Budget | None = None
) -> list[bool] | None:
    """Return values for the variables 1, 2, … that satisfy all clauses, or None if none do.

    A literal is a variable's number, negative for its negation; the result counts from 0.
    Raises LimitError when the budget expires before the solver knows.

    >>> satisfy(2, [(1, 2), (-1,)]), satisfy(1, [(1,), (-1,)])
    ([False, True], None)
    """
    from pyeda.boolalg import picosat

    budget, limit = budget or Budget(), _PROPAGATIONS_A_SLICE
    while True:
        # The solver cannot be interrupted. The limit ends a call that nobody waits for any more.
        solve = partial(picosat.satisfy_one, max(n_variables, 1), clauses, propagation_limit=limit)
        try:
            model = budget.wait_for("the proof", solve)
        except picosat.Error:  # the limit was reached; the solver keeps nothing between calls
            budget.check("the proof")
            limit *= 2
        else:
            return None if model is None else [value > 0 for value in model[:n_variables]]
