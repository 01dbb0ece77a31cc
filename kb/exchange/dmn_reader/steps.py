"""Dividing a model's decisions into steps, each of them a formula or one output of a table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from kb.errors import RuleError
from kb.exchange.dmn_reader.binding import bind, record
from kb.exchange.dmn_reader.documents import at
from kb.exchange.dmn_reader.expanding import expanded, output_orders
from kb.exchange.dmn_reader.inputs import Inputs
from kb.exchange.dmn_reader.simplifying import Simplifier
from kb.exchange.dmn_reader.tables import RESULT, TESTED, UNTYPED, Model, Output, Table, Typed
from kb.rules.model import expression as tree
from kb.rules.model.expression import NULL, Constant, Expression, FeelType, free_names
from kb.rules.model.expression_text import expression_text
from kb.rules.policies.logic import number


class ModelStep(NamedTuple):
    """A formula, or a table with one output whose columns test names.

    The ids of a table's rules end in `suffix`, and `priorities` has one for each row.
    """

    logic: Expression
    type: FeelType
    decision: str
    suffix: str = ""
    priorities: tuple[int, ...] = ()


class Steps:
    """The steps of a model, each after those that it reads. Raises RuleError."""

    def __init__(self, model: Model) -> None:
        self.steps: dict[str, ModelStep] = {}
        self.inputs = Inputs(model)
        self.functions = dict(model.functions)
        self.simplifier = Simplifier(self.functions, self.inputs)
        everything = {**model.functions, **model.decisions}
        reads = {name: free_names(logic) for name, logic in everything.items()}
        self._taken = {*everything, *model.inputs, *(n for some in reads.values() for n in some)}
        self._n_outputs = Counter(
            each.name
            for logic in model.decisions.values()
            for each in logic.walk()
            if isinstance(each, Output)
        )
        self._decision = ""
        for name in _in_order(model, reads):
            self._decision = name
            with at(f"decision {name!r}"):
                self._define(name, model.decisions[name])

    def needed_for(self, decisions: Iterable[str]) -> dict[str, ModelStep]:
        """Leave out the entries of contexts that nothing reads, which would pass for goals."""
        needed = set(decisions)
        for name, step in reversed(self.steps.items()):
            if name in needed:
                needed.update(self.reads(step))
        return {name: step for name, step in self.steps.items() if name in needed}

    def reads(self, step: ModelStep) -> list[str]:
        """Return the names that a step reads, also by way of functions."""
        if not isinstance(table := step.logic, Table):
            return list(free_names(table))
        subjects = (each.subject for each in table.columns)
        tests = (test for row in table.rows for test in row.tests)
        parts = dict.fromkeys([*subjects, *tests, *table.results(0)])
        names = (name for each in parts for name in free_names(self.formula(each)))
        return [name for name in names if name != TESTED.name]

    def formula(self, node: Expression) -> Expression:
        """Return a tree as plain FEEL, within a context that defines the functions it calls."""
        needed: dict[str, Expression] = {}
        waiting = [node := expanded(node)]
        while waiting:
            for name in free_names(waiting.pop()):
                if name in self.functions and name not in needed:
                    with at(f"function {name!r}"):
                        needed[name] = expanded(self.simplifier.simplify(self.functions[name])[0])
                    waiting.append(needed[name])
        if not needed:
            return node
        return tree.Path(tree.Context((*needed, RESULT), (*needed.values(), node)), RESULT)

    def _add(
        self,
        name: str,
        logic: Expression,
        found: FeelType,
        suffix: str = "",
        priorities: tuple[int, ...] = (),
    ) -> None:
        self.steps[name] = ModelStep(logic, found, self._decision, suffix, priorities)
        self.simplifier.steps[name] = found

    def _fresh(self, *candidates: str) -> str:
        """Return the first of some names that is free, or else the last with a number."""
        numbered = (f"{candidates[-1]} {n}" for n in range(2, len(self._taken) + 3))
        name = next(each for each in (*candidates, *numbered) if each and each not in self._taken)
        self._taken.add(name)
        return name

    def _define(self, name: str, logic: Expression) -> None:
        logic, found = self.simplifier.simplify(logic)
        match logic:
            case Table() if _can_be_rules(logic):
                self._table(name, logic, found)
            case Typed(inner) if _holds_a_table(inner):
                self._define(whole := self._fresh(f"{name}.result"), inner)
                self._define(name, replace(logic, operand=tree.Name(whole)))
            case tree.Path(tree.Context() as context, key) if key == RESULT and _is_plain(context):
                names = self._entries(name, context.keys[:-1], context.values[:-1])
                self._define(name, bind(context.values[-1], names))
            case tree.Context(keys, values) if _holds_a_table(logic) and _is_plain(logic):
                self._define(name, record(keys, [*self._entries(name, keys, values).values()]))
            case _:
                self._add(name, self.formula(logic), found)

    def _entries(
        self, owner: str, keys: tuple[str, ...], values: tuple[Expression, ...]
    ) -> dict[str, Expression]:
        """Make a step of each entry of a context, so that it is explained, and a table is rules."""
        fresh = {key: self._fresh(f"{owner}.{key}") for key in keys}
        every_name: dict[str, Expression] = {key: tree.Name(name) for key, name in fresh.items()}
        earlier: dict[str, Expression] = {}
        for key, value in zip(keys, values, strict=True):
            if isinstance(value, tree.Lambda):
                self.functions[fresh[key]] = bind(value, every_name)
            else:
                with at(f"entry {key!r}"):
                    self._define(fresh[key], bind(value, earlier))
            earlier[key] = every_name[key]
        return earlier

    def _table(self, name: str, table: Table, found: FeelType) -> None:
        columns = tuple(replace(each, subject=self._named(each.subject)) for each in table.columns)
        table = replace(table, columns=columns)
        priorities = _priorities(table)
        if len(table.outputs) > 1:
            self._several_outputs(name, table, found, priorities)
        elif table.hits.counts and not _are_distinct(table.results(0)):
            values = self._fresh(f"{name}.outputs")
            self._define(values, replace(table, hit_policy="COLLECT"))
            distinct = tree.Call("distinct values", (tree.Name(values),))
            self._add(name, tree.Call("count", (distinct,)), found)
        else:
            self._add(name, table, found, priorities=priorities)

    def _named(self, subject: Expression) -> Expression:
        """Return the name of a column's subject. An expression is a step, named by its text."""
        if isinstance(subject, tree.Name) and subject.name not in self.functions:
            return subject
        text = expression_text(expanded(subject), standard=True)
        logic, found = self.simplifier.simplify(subject)
        formula = self.formula(logic)
        if text not in self.steps or self.steps[text].logic != formula:
            text = self._fresh(text if len(text) <= 100 else f"{self._decision}.input")
            self._add(text, formula, found)
        return tree.Name(text)

    def _several_outputs(
        self, name: str, table: Table, found: FeelType, priorities: tuple[int, ...]
    ) -> None:
        """Each output is a step, under its own name if that is free. The decision joins them."""
        keys, parts = [each.name for each in table.outputs], []
        for index, output in enumerate(table.outputs):
            own = output.name if self._n_outputs[output.name] == 1 else ""
            part = self._fresh(own if name == self._decision else "", f"{name}.{output.name}")
            rows = tuple(replace(row, results=(row.results[index],)) for row in table.rows)
            single, item = self.simplifier.simplify(replace(table, outputs=(output,), rows=rows))
            self._add(part, single, item, f".{output.name}", priorities)
            self.simplifier.parts[name, output.name] = part
            parts.append(tree.Name(part))
        if table.hits.many:
            self._add(name, _zipped(keys, parts), found)
            return
        witnesses = parts if _outputs_tell_all(table) else [self._whole_rows(name, table)]
        matched = tree.Or(tuple(tree.Compare("!=", each, NULL) for each in witnesses))
        self._add(name, tree.If(matched, record(keys, parts), NULL), found)

    def _whole_rows(self, name: str, table: Table) -> tree.Name:
        """Add a step that is null, or in conflict, just where the table as a whole is."""

        def whole(results: tuple[Expression, ...]) -> Expression:
            return tree.ListOf(results) if table.hit_policy == "ANY" else tree.TRUE

        rows = tuple(replace(row, results=(whole(row.results),)) for row in table.rows)
        default = tree.TRUE if table.has_default else None
        policy = "ANY" if table.hits.ranking else table.hit_policy
        logic = Table(policy, table.columns, (Output("", UNTYPED, default),), rows)
        step = self._fresh(f"{name}.matched")
        self._add(step, *self.simplifier.simplify(logic), ".matched")
        return tree.Name(step)


def _in_order(model: Model, reads: dict[str, tuple[str, ...]]) -> Iterator[str]:
    """Yield each decision after those that it reads, also by way of functions."""
    graph: TopologicalSorter[str] = TopologicalSorter()
    for name in model.decisions:
        reached, waiting = set(reads[name]), [*reads[name]]
        while waiting:
            if (each := waiting.pop()) in model.functions:
                waiting += set(reads[each]) - reached
                reached.update(reads[each])
        graph.add(name, *sorted(reached & model.decisions.keys()))
    try:
        yield from graph.static_order()
    except CycleError as error:
        raise RuleError(f"the decisions form a cycle: {' -> '.join(error.args[1])}") from None


def _holds_a_table(node: Expression) -> bool:
    match node:
        case Typed(inner) | tree.Path(tree.Context() as inner):
            return _holds_a_table(inner)
        case tree.Context(_, values):
            return any(map(_holds_a_table, values))
    return isinstance(node, Table)


def _is_plain(context: tree.Context) -> bool:
    """Tell whether entries can be steps: no key twice, and no function reads a later value."""
    if len(set(context.keys)) < len(context.keys):
        return False
    later: set[str] = set()
    for key, value in zip(reversed(context.keys), reversed(context.values), strict=True):
        if not isinstance(value, tree.Lambda):
            later.add(key)
        elif not later.isdisjoint(free_names(value)):
            return False
    return True


def _outputs_tell_all(table: Table) -> bool:
    """A result that is null hides that its row matched, and that it overlaps with another."""
    never_null = [
        all(isinstance(each, Constant) and each != NULL for each in table.results(index))
        for index in range(len(table.outputs))
    ]
    return all(never_null) if table.hit_policy == "ANY" else any(never_null)


def _are_distinct(results: list[Expression]) -> bool:
    return all(isinstance(each, Constant) for each in results) and len(set(results)) == len(results)


def _can_be_rules(table: Table) -> bool:
    hits = table.hits
    if not table.rows or (table.has_default and (hits.many or hits.counts)):
        return False
    ranked = output_orders(table) if hits.ranking == "outputs" else ()
    return all(isinstance(row.results[index], Constant) for row in table.rows for index in ranked)


def _priorities(table: Table) -> tuple[int, ...]:
    """Rank the rows, if the hit policy does. Among rows with equal outputs the first wins."""
    indices = list(range(len(table.rows)))
    if not table.hits.ranking:
        return ()
    if table.hits.ranking == "outputs":
        orders: dict[int, dict[Expression, int]] = {
            index: {Constant(value): rank for rank, value in enumerate(order)}
            for index, order in output_orders(table).items()
        }

        def ranks(row: int) -> list[int]:
            results = table.rows[row].results
            return [order.get(results[index], len(order)) for index, order in orders.items()]

        indices.sort(key=ranks)
    priorities = {row: len(indices) - rank for rank, row in enumerate(indices)}
    return tuple(priorities[row] for row in range(len(indices)))


def _zipped(keys: list[str], lists: list[tree.Name]) -> Expression:
    """Return the list of records that has the items of some lists side by side."""
    index, count = tree.Name("(index)"), tree.Call("count", (lists[0],))
    row = record(keys, [tree.Filter(each, index) for each in lists])
    loop = tree.Loop("for", (index.name,), (tree.Steps(number(1), count),), row)
    return tree.If(tree.Compare(">", count, number(0)), loop, lists[0])
