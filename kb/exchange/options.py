"""The options of all export formats, for signatures. This module loads nothing else."""

from typing import TypedDict


class ExportOptions(TypedDict, total=False):
    """See the classes of `kb.exchange.exporting.FORMATS`."""

    decimals: int | None
    probabilities: bool | None
