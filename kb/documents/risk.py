"""The documents of `kb windows`, `kb risk`, and `kb reducts` under the criterion risk."""

from typing import Literal

from pydantic import Field

from kb.documents import Document
from kb.documents.analysis import Reducts

Action = Literal["accept", "defer", "reject"]


class Windows(Document):
    """The output of `kb windows`."""

    readings: int
    windows: int
    intervals: list[str] = Field(description="The columns that hold intervals.")
    output: str
    notes: list[str]


class Risk(Document):
    """The output of `kb risk`."""

    attributes: list[str]
    similarity: float
    losses: list[float] = Field(min_length=6, max_length=6, description="PP, BP, NP, PN, BN, NN.")
    alpha: float
    beta: float
    gamma: float
    risk: float
    significance: float
    regions: dict[Action, list[int | str]] = Field(description="Object numbers, or ids.")
    alone: int = Field(description="How many objects are similar to no other.")


class RiskReducts(Reducts):
    """The output of `kb reducts --criterion risk`."""

    risk: float | None = Field(description="The least only if `optimal`; null if no set was found.")
    similarity: float


class SweepLevel(RiskReducts):
    """One level of a sweep. `regions` and `alone` count objects under the first set."""

    regions: dict[Action, int] | None = None
    alone: int | None = None


class Sweep(Document):
    """The output of `kb reducts --criterion risk` with several levels, or with --plot."""

    sweep: list[SweepLevel]
    complete: bool
