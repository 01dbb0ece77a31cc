"""Recorded decisions. A record shows its answer as it was given, by whichever release gave it."""

from typing import Any

from pydantic import create_model

from kb.documents import Document, model_of
from kb.rules.inference.answer import Answer

Record = create_model(
    "Record",
    __base__=model_of(Answer),
    __module__=__name__,
    __doc__="An answer, with its case, the time, and the caller's key for the case.",
    created=(str, ...),
    case=(dict[str, Any], ...),
    case_id=(str | None, None),
)


class Records(Document):
    """What `kb decisions` prints."""

    records: list[Record]  # type: ignore[valid-type]
    count: int
