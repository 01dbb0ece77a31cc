"""The limits on an expression, and the count of steps that holds one evaluation to them."""

import threading

from kb.errors import LimitError
from kb.values.structured import MAX_NESTING

MAX_LENGTH = 100_000
MAX_DEPTH = 150
MAX_TYPE_DEPTH = 30
MAX_STEPS = 3_000_000
MAX_TEXT_LENGTH = 1_000_000
MAX_MATCH_SECONDS = 1.0
# Copying or searching this many characters or items counts as one step.
ITEMS_PER_STEP = 20


class _Counter(threading.local):
    steps = 0


_counter = _Counter()


def restart_steps() -> None:
    """Begin the count for one evaluation in this thread."""
    _counter.steps = 0


def spend(steps: int) -> None:
    """Count steps of the present evaluation. Raises LimitError when they are too many."""
    _counter.steps += steps
    if _counter.steps > MAX_STEPS:
        raise LimitError(f"a formula may take at most {MAX_STEPS:,} steps")


def spend_on(value: object, depth: int = 0) -> None:
    """Count a step for each part of a value, as often as it occurs. Raises LimitError."""
    if isinstance(value, str):
        spend(len(value) // ITEMS_PER_STEP)
    elif isinstance(value, list | dict):
        if depth >= MAX_NESTING:
            raise LimitError(f"lists and records may be nested at most {MAX_NESTING} deep")
        spend(len(value))
        for part in value.values() if isinstance(value, dict) else value:
            spend_on(part, depth + 1)


def check_text_length(length: int) -> None:
    """Raise LimitError if a text of this length is too long to make."""
    if length > MAX_TEXT_LENGTH:
        raise LimitError(f"a formula may make a text of at most {MAX_TEXT_LENGTH:,} characters")
