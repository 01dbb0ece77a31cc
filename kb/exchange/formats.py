"""The interface of an export format."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from kb.errors import OptionError
from kb.exchange.program.goal import Engine, Program, lower_goal
from kb.exchange.program.trees import Refusal
from kb.rules.inference.system import RuleSystem
from kb.runtime.options import option, option_text

MAX_DECIMALS = 9
# What the file of a runnable format tells of its answers.
STATUSES = (
    "decided, ambiguous, conflict or no_match; needs_input for a blank that the rules do not allow "
    "for; or invalid for a value that cannot be used"
)
AS_READ = (
    "Give values as kb has read them: symbols in the spelling of the rules, numbers plain, "
    "dates and times in ISO form."
)


@dataclass(frozen=True)
class Format(ABC):
    """A kind of file. The first line of a subclass's docstring tells people what it holds."""

    suffix: ClassVar[str]

    @abstractmethod
    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        """Return the file. Raises Refusal if it would not answer as `kb` does."""


@dataclass(frozen=True)
class RunnableFormat(Format):
    """A format in which another engine answers one goal."""

    engine: ClassVar[Engine]

    probabilities: bool = option(
        False, "Give the probability and reasons of exact learned rules too, as of scored ones."
    )

    def lower(self, system: RuleSystem, goal: str | None) -> Program:
        return lower_goal(system, goal, self.engine, probabilities=self.probabilities)


@dataclass(frozen=True)
class BinaryArithmeticFormat(RunnableFormat):
    """A runnable format whose engines calculate in doubles."""

    decimals: int | None = option(
        None,
        "The most decimal places of a number that a formula calculates with. "
        "A case with more is invalid.",
        "N",
    )

    def __post_init__(self) -> None:
        if self.decimals is not None and not 0 <= self.decimals <= MAX_DECIMALS:
            raise OptionError(
                f"{option_text('decimals')} expects 0 to {MAX_DECIMALS}, found {self.decimals}"
            )

    def lower(self, system: RuleSystem, goal: str | None) -> Program:
        return lower_goal(
            system, goal, self.engine, decimals=self.decimals, probabilities=self.probabilities
        )


@dataclass(frozen=True)
class Json(Format):
    """The whole version with its tables, which `kb add` reads back."""

    suffix = ".json"

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        from kb.exchange.json_writing import to_json

        _refuse_goal(goal)
        return to_json(system).encode()


@dataclass(frozen=True)
class BareBase(Format):
    """A base that answers and explains, with no rows and no records."""

    suffix = ".kb"

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        from kb.storage.shipping import shipped

        _refuse_goal(goal)
        return shipped(system)


def _refuse_goal(goal: str | None) -> None:
    if goal is not None:
        raise Refusal(f"it holds the whole version, so leave out {option_text('goal')}")
