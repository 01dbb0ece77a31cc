"""FEEL, the language of formulas in rules and in DMN models: one parser and one evaluator."""

from kb.rules.feel.closures import Evaluator
from kb.rules.feel.errors import ExpressionError, Fault
from kb.rules.feel.evaluation import compile_expression
from kb.rules.feel.kinds import infer_kinds
from kb.rules.feel.linking import infer_formula_kinds
from kb.rules.feel.parsing import parse_expression, parse_tests

__all__ = [
    "Evaluator",
    "ExpressionError",
    "Fault",
    "compile_expression",
    "infer_formula_kinds",
    "infer_kinds",
    "parse_expression",
    "parse_tests",
]
