"""Taking over the expressions that a policy lowers its rules to."""

from kb.exchange.program.definitions import Definitions
from kb.exchange.program.trees import ZERO, Premise, missing, where_present
from kb.rules.inference.decision import Decision
from kb.rules.model.expression import TRUE, Call, Compare, Expression, If, Name, free_names
from kb.rules.model.formula import Test
from kb.rules.model.ids import UNNAMED
from kb.rules.policies.logic import Part, all_of
from kb.rules.policies.lowering import Lowering


class PolicyParts:
    """Moves the definitions that a policy has made into the program."""

    def __init__(self, program: Definitions, rules: Lowering) -> None:
        self.rules, self._program = rules, program
        self._resolved: dict[str, Expression] = {}

    def resolve(self, tree: Expression) -> Expression:
        """Return an expression of the policy as one of the program."""
        if len(self._resolved) < len(self.rules.definitions):
            for label, part in list(self.rules.definitions.items())[len(self._resolved) :]:
                self._resolved[label] = self._program.define(label, self._resolve(part))
        return self._resolve(tree)

    def _resolve(self, tree: Expression) -> Expression:
        """A policy compares and adds a computed value even where it is missing and so unused."""
        match tree:
            case Part(label):
                return self._resolved[label]
            case Premise() | Test():
                return tree
            case Compare():
                test: Expression = tree.with_children(self._resolve)
                for name in free_names(tree):
                    test = where_present(name, test)
                return test
            case Call("sum", terms):
                return Call("sum", tuple(self._or_zero(term) for term in terms))
        return tree.with_children(self._resolve)

    def _or_zero(self, term: Expression) -> Expression:
        amount = term.then if isinstance(term, If) else term
        if isinstance(amount, Name):
            return If(missing(amount.name), ZERO, self._resolve(term))
        return self._resolve(term)


def premises_of(decision: Decision) -> list[Expression]:
    """Return whether each rule fires, marked with the rule."""
    premises: list[Expression] = []
    for rule in decision.rules:
        condition = all_of(map(Test, rule.conditions))
        note = f"then {rule.conclusion.text}"
        if rule.because:
            note += f", because {rule.because}"
        name = "" if rule.id.startswith(UNNAMED) else rule.id
        premises.append(Premise(condition, decision.name, name, note) if rule.conditions else TRUE)
    return premises
