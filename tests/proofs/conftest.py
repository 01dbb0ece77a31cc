import pytest

from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.proofs.solver import Solver


@pytest.fixture
def system():
    """Compile lines of the rule language."""
    return lambda *lines: RuleSystem({"r": parse_rules("\n".join(lines).encode(), "r.rules")})


@pytest.fixture
def solver_calls(monkeypatch):
    """A list that gains an item for each call of the solver."""
    calls, solve = [], Solver.solve

    def counting(*arguments, **options):
        calls.append(None)
        return solve(*arguments, **options)

    monkeypatch.setattr(Solver, "solve", counting)
    return calls
