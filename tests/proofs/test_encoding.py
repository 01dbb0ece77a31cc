from hypothesis import given
from hypothesis import strategies as st

from kb.rules.proofs.circuit import FALSE, TRUE, Circuit
from kb.runtime.budget import Budget

terms = st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(-40, 40)), max_size=9)


@given(terms, st.integers(-60, 60), st.lists(st.booleans(), min_size=5, max_size=5))
def test_a_sum_reaches_a_bound_as_arithmetic_says(terms, bound, bits):
    circuit = Circuit(Budget())
    wires, bits = [*(circuit.dial(2).at_least(1) for _ in bits), TRUE], [*bits, True]
    reaches = circuit.reaches([(wires[i] if up else -wires[i], n) for i, up, n in terms], bound)
    fixed = [wire if bit else -wire for wire, bit in zip(wires, bits, strict=True)]
    expected = sum(n for i, up, n in terms if bits[i] == up) >= bound
    assert (circuit.solve(reaches, *fixed) is not None) == expected
    assert (circuit.solve(-reaches, *fixed) is None) == expected


def test_a_dial_stands_at_one_level():
    circuit = Circuit(Budget())
    dial = circuit.dial(9)
    assert circuit.solve(circuit.within(dial, 3, 6), circuit.within(dial, 5, 9)) == {dial: 5}
    assert circuit.solve(dial.at_least(7), -dial.at_least(2)) is None


def test_scratch_gates_leave_no_trace():
    circuit = Circuit(Budget())
    a, b = (circuit.dial(2).at_least(1) for _ in "ab")
    with circuit.scratch():
        both = circuit.all([a, b])
        assert circuit.solve(both, -a) is None
    assert circuit.all([-a, b]) == both
    assert circuit.solve(both, -a) is not None
    assert circuit.all([a, -a]) == FALSE
