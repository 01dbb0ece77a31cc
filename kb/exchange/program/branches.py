"""Writing out the branches of ambiguous steps, for engines that hold one value for each name."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from kb.exchange.program.definitions import Split, Stage, Trees
from kb.exchange.program.goal import OVERRIDING, Program
from kb.exchange.program.trees import (
    Names,
    Premise,
    Refusal,
    Verbatim,
    comparison,
    first_of,
    has_status,
    names_in,
)
from kb.rules.feel import compile_expression
from kb.rules.model.expression import (
    FALSE,
    NULL,
    TRUE,
    And,
    Compare,
    Constant,
    Expression,
    If,
    Name,
    Not,
    Or,
    substitute,
)
from kb.rules.model.formula import Test
from kb.rules.model.rule import quote
from kb.rules.policies.logic import all_of, any_of, choice, negation
from kb.runtime.options import option_text

MAX_BRANCHES = 2_000


class _Branch(NamedTuple):
    """Whether a case takes a branch, and the copies there of the names that vary by branch."""

    taken: Expression
    copies: dict[str, str]


class _End(NamedTuple):
    """Whether a case takes a branch to its end, and the outputs there."""

    taken: Expression
    status: Name
    decision: Name

    def differs_from(self, other: "_End") -> Expression:
        decided = has_status(self.status, "decided")
        decides_otherwise = If(decided, Compare("!=", self.decision, other.decision), TRUE)
        other_status = Compare("!=", self.status, other.status)
        return If(has_status(other.status, "decided"), decides_otherwise, other_status)


def without_branches(program: Program) -> Program:
    """Return a program of one stage, in which what follows a split is repeated for each value.

    Raises:
        Refusal: There would be too many branches.
    """
    if len(program.stages) == 1:
        return program
    unrolled = _Unrolling(program)
    for stage in program.stages:
        for name, tree in stage.trees.items():
            unrolled.add(name, tree)
        if stage.split:
            unrolled.split(stage.split)
    unrolled.merge(program.outputs["status"], program.outputs["decision"])
    return program._replace(stages=[Stage(unrolled.trees)], kinds=unrolled.kinds)


class _Unrolling:
    def __init__(self, program: Program) -> None:
        self.trees: Trees = {}
        self.kinds = dict(program.kinds)
        self._names, self._outputs = Names(program.kinds), set(program.outputs.values())
        self._branches = [_Branch(TRUE, {})]

    def add(self, name: str, tree: Expression) -> None:
        """Define a name once for each way in which the branches differ in what it reads."""
        copied = self._branches[0].copies
        varying = [each for each in dict.fromkeys(names_in(tree)) if each in copied]
        if not varying and name not in self._outputs:
            self.trees[name] = tree
            return
        made: dict[tuple[str, ...], str] = {}
        by_tree: dict[Expression, str] = {}
        for _, copies in self._branches:
            if (key := tuple(copies[each] for each in varying)) not in made:
                made[key] = self._copy(name, self._within(tree, copies), by_tree)
            copies[name] = made[key]

    def split(self, split: Split) -> None:
        """Divide each branch into one for each value that a step may have there."""
        branches = []
        by_tree: dict[Expression, str] = {}
        for taken, copies in self._branches:
            for when, value in split.choices:
                further = all_of([taken, self._within(when, copies)])
                if further != FALSE:
                    copy = self._copy(split.name, self._within(value, copies), by_tree)
                    flag = self._flag(f"{split.name} branch", further)
                    branches.append(_Branch(flag, {**copies, split.name: copy}))
            if len(branches) > MAX_BRANCHES:
                raise Refusal(
                    f"the steps up to {quote(split.name)} may be ambiguous in more than "
                    f"{MAX_BRANCHES:,} ways; export to SQL, or choose an earlier "
                    f"{option_text('goal')}"
                )
        self._branches = branches

    def merge(self, status: str, decision: str) -> None:
        """A case has the status and the decision that all its branches have, or is ambiguous."""
        flags = defaultdict(list)
        for taken, copies in self._branches:
            flags[copies[status], copies[decision]].append(taken)
        ends = [
            _End(self._flag(f"{decision} branch", any_of(some)), Name(word), Name(value))
            for (word, value), some in flags.items()
        ]
        first = _End(TRUE, Name(self._new(status)), Name(self._new(decision)))
        self.trees[first.status.name] = first_of([(end.taken, end.status) for end in ends])
        self.trees[first.decision.name] = first_of([(end.taken, end.decision) for end in ends])
        choices = []
        for word in OVERRIDING:
            found = any_of(all_of([end.taken, has_status(end.status, word)]) for end in ends)
            choices.append((found, Constant(word)))
        differs = any_of(all_of([end.taken, end.differs_from(first)]) for end in ends)
        self.trees[status] = first_of([*choices, (differs, Constant("ambiguous"))], first.status)
        self.trees[decision] = If(has_status(Name(status), "decided"), first.decision, NULL)

    def _within(self, tree: Expression, copies: Mapping[str, str]) -> Expression:
        """Return an expression as it is in a branch, with what is constant there worked out."""
        match tree:
            case Name(name) if name in copies:
                known = self.trees[copies[name]]
                return known if known in (TRUE, FALSE) else Name(copies[name])
            case Test(condition) if condition.attribute in copies:
                name = copies[condition.attribute]
                condition = condition._replace(attribute=name)
                known = self.trees[name]
                if not isinstance(known, Constant):
                    return Test(condition)
                if known == NULL:
                    return Constant(condition.op == "missing")
                test = compile_expression(comparison(condition, self.kinds[name]))
                return Constant(test({name: known.value}))
            case Verbatim(formula):
                return Verbatim(substitute(formula, {a: Name(b) for a, b in copies.items()}))
        match tree := tree.with_children(lambda child: self._within(child, copies)):
            case And(operands):
                return all_of(operands)
            case Or(operands):
                return any_of(operands)
            case Not(operand):
                return negation(operand)
            case If(when, then, otherwise):
                return choice(when, then, otherwise)
            case Premise(Constant() as settled):
                return settled
        return tree

    def _copy(self, name: str, tree: Expression, by_tree: dict[Expression, str]) -> str:
        """Define a copy of a name, unless `by_tree` has one with the same expression."""
        if tree not in by_tree:
            by_tree[tree] = self._new(name)
            self.trees[by_tree[tree]] = tree
        return by_tree[tree]

    def _flag(self, label: str, tree: Expression) -> Expression:
        if isinstance(tree, Constant | Name):
            return tree
        name = self._names.fresh(label)
        self.kinds[name], self.trees[name] = "boolean", tree
        return Name(name)

    def _new(self, like: str) -> str:
        name = self._names.fresh(like)
        self.kinds[name] = self.kinds[like]
        return name
