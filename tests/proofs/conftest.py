import pytest

from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import parse_rules
from kb.rules.proofs import circuit


@pytest.fixture
def system():
    """Compile lines of the rule language."""
    return lambda *lines: RuleSystem({"r": parse_rules("\n".join(lines).encode(), "r.rules")})


@pytest.fixture
def solver_calls(monkeypatch):
    """A list that gains an item for each call of the solver."""
    calls, satisfy = [], circuit.satisfy

    def counting(*arguments, **options):
        calls.append(None)
        return satisfy(*arguments, **options)

    monkeypatch.setattr(circuit, "satisfy", counting)
    return calls
