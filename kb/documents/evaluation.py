"""What `evaluate` prints."""

from pydantic import Field

from kb.documents import Document


class ClassFigures(Document):
    """How the tested objects of one class fared. A share of nothing is null."""

    objects: int
    unanswered: int
    precision: float | None = Field(description="Of the answers that name the class, those right.")
    recall: float | None = Field(description="Of the objects of the class, those answered right.")
    f1: float


class Evaluation(Document):
    """The output of `kb evaluate`."""

    method: str
    objects: int = Field(description="The number of objects tested.")
    folds: int | None = Field(description="Null when a file of tests was given.")
    seed: int | None
    accuracy: float = Field(description="The share whose `best` is right; no answer is wrong.")
    answered: float = Field(description="The share that have a `best`.")
    decided: float = Field(description="The share whose status is `decided`.")
    baseline: float = Field(description="The share of the most frequent class.")
    fold_accuracies: list[float]
    rules: float = Field(description="The mean number of rules learned.")
    classes: dict[str, ClassFigures]
    confusion: dict[str, dict[str, int]] = Field(
        description="True class → answer → count. Past 100 classes, counts of 0 are left out."
    )
    complete: bool = Field(description="False if a limit cut some fold's induction short.")
    notes: list[str]
