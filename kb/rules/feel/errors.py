"""What can go wrong with an expression: a mistake in its text, or a fault when it runs."""

from kb.errors import KBError, RuleError


class ExpressionError(RuleError):
    """A mistake at `offset` in a text, found by code that does not know the file."""

    # The name of the formula that has the mistake, where that is known.
    formula = ""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause, self.offset = cause, offset

    def __str__(self) -> str:
        return f"column {self.offset + 1}: {self.cause}"


class Fault(KBError):
    """An operation has no result for these values, such as a division by zero."""
