"""A rule engine and knowledge base built on rough sets.

>>> import kb
>>> table = kb.read_table({"sky": ["clear", "grey"], "wind": ["calm", "calm"], "go": ["yes", "no"]})
>>> kb.core(table)
('sky',)
>>> print(kb.induce(table).classify({"sky": "grey"}))
go is no.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kb.base import KnowledgeBase, load
    from kb.errors import KBError
    from kb.estimators import Discretizer, ReductSelector, RuleClassifier
    from kb.reduction.approximations import approximate
    from kb.reduction.comparison import compare
    from kb.reduction.description import describe
    from kb.reduction.matrix import matrix
    from kb.reduction.reduct_list import Reducts
    from kb.reduction.reducts import core, reduct, reducts
    from kb.reduction.repair import repair
    from kb.reduction.risk.regions import risk
    from kb.reduction.risk.sweep import sweep
    from kb.render.plots import plot
    from kb.rules.induction.evaluation import evaluate
    from kb.rules.induction.methods import induce
    from kb.rules.inference.answer import Answer
    from kb.rules.model.rule import Rule
    from kb.rules.model.ruleset import RuleSet
    from kb.runtime.budget import watching
    from kb.tables.discretize import discretize
    from kb.tables.reading import read_table
    from kb.tables.table import Table
    from kb.tables.windows import windows
    from kb.tables.writing import write_table

# Each name is imported when it is first used, so that `import kb` loads no heavy library.
_MODULES = {
    "base": "KnowledgeBase load",
    "errors": "KBError",
    "estimators": "Discretizer ReductSelector RuleClassifier",
    "reduction.approximations": "approximate",
    "reduction.comparison": "compare",
    "reduction.description": "describe",
    "reduction.reduct_list": "Reducts",
    "reduction.matrix": "matrix",
    "reduction.reducts": "core reduct reducts",
    "reduction.repair": "repair",
    "reduction.risk.regions": "risk",
    "reduction.risk.sweep": "sweep",
    "render.plots": "plot",
    "rules.inference.answer": "Answer",
    "rules.induction.evaluation": "evaluate",
    "rules.induction.methods": "induce",
    "rules.model.rule": "Rule",
    "rules.model.ruleset": "RuleSet",
    "tables.discretize": "discretize",
    "tables.reading": "read_table",
    "tables.table": "Table",
    "tables.windows": "windows",
    "tables.writing": "write_table",
    "runtime.budget": "watching",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = [
    "Answer", "Discretizer", "KBError", "KnowledgeBase", "ReductSelector", "Reducts", "Rule",
    "RuleClassifier", "RuleSet", "Table", "approximate", "compare", "core", "describe",
    "discretize", "evaluate", "induce", "load", "matrix", "plot", "read_table", "reduct",
    "reducts", "repair", "risk", "sweep", "watching", "windows", "write_table",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'kb' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(f"kb.{_HOMES[name]}"), name)
        return found
