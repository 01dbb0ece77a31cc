"""The built-in functions. To add one, write it with type annotations under `@builtin`."""

from kb.rules.feel.functions import contexts, lists, numbers, ranges, temporal, text
from kb.rules.feel.functions.registry import FUNCTIONS, Builtin, caller

__all__ = [
    "FUNCTIONS",
    "Builtin",
    "caller",
    "contexts",
    "lists",
    "numbers",
    "ranges",
    "temporal",
    "text",
]
