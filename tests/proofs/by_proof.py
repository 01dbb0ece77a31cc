"""The answer to one case by the prover alone, to hold its translation against the engine."""

from collections.abc import Mapping
from fractions import Fraction
from typing import get_args

from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Condition
from kb.rules.policies.verdict import INVALID, Status, Verdict
from kb.rules.proofs.algebra import of_term
from kb.rules.proofs.branch import Plan
from kb.rules.proofs.domains import Partitions
from kb.rules.proofs.prover import Prover
from kb.rules.proofs.space import Space
from kb.rules.proofs.symbolic import Known, Quantity, known, to_value
from kb.rules.proofs.terms import Prop
from kb.runtime.budget import Budget
from kb.values.attribute import write_value
from kb.values.typed import MISSING_ITEM, from_python


def answer_by_proof(
    system: RuleSystem, case: Mapping[str, object], goal: str | None = None
) -> Verdict:
    """Return the status and decisions that the prover's terms give for a case.

    The case must be complete, and no step before the goal ambiguous or in conflict. Nothing is
    rounded to 34 digits.

    Raises:
        CaseError: A name is unknown, or a value does not suit its attribute.
        ValueError: The rules have an operation that the prover does not follow.
    """
    values, name = system.read(case), system.plan(goal)[-1].name
    named = [Condition(key, "=", value) for key, value in values.items() if value is not None]
    partitions = Partitions(system, named)
    plan = Plan.given(partitions, name, [key for key in values if values[key] is not None])
    domains = {key: partitions.domain(key, missing=True) for key in plan.inputs}
    space = Space(domains, Budget())
    prover = Prover(space)
    answer, step = prover.answer((plan, name), prover.fixed), prover.branch(plan).steps[name]

    def holds(*props: Prop) -> bool:
        return space.possible(space.exactly(values), *props) is not None

    def text(form: object) -> str:
        if isinstance(form, Quantity):
            algebra = space.symbols.algebra
            variable = algebra.variable(form)
            equal = algebra.compare("=", of_term(variable), form.number.value)
            model = space.possible(space.exactly(values), equal)
            assert model is not None
            form = known(to_value(form.type, Fraction(model[variable])))
        if not isinstance(form, Known):
            raise ValueError(f"the prover does not know the value of {name}")
        node = system.decisions.get(name)
        held = from_python(node.item_kind if node else system.kinds[name], form.value)
        if held is None:
            return MISSING_ITEM
        return held if isinstance(held, str) else write_value(held)

    statuses = {each: answer.has_status(each) for each in get_args(Status)}
    if space.symbols.unfollowed:
        raise ValueError(next(iter(space.symbols.unfollowed.values())))
    status = next(each for each, prop in statuses.items() if holds(prop))
    if status == "invalid":
        return INVALID
    texts = [text(f) for each in step.offers for f, prop in each.value if holds(each.where, prop)]
    return Verdict(status, tuple(texts if step.ordered else sorted(set(texts))))
