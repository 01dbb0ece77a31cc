"""Choosing a format and its options. This module loads no format."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from kb.errors import OptionError
from kb.runtime.files import PathLike
from kb.runtime.options import option_text
from kb.runtime.text import listed


class ExportOptions(TypedDict, total=False):
    """See the classes of `kb.exchange.exporting.FORMATS`."""

    decimals: int | None
    probabilities: bool | None


def format_by_suffix(output: PathLike, names: Mapping[str, str], option: str) -> str:
    """Return the name for a file's suffix. Without one, an OptionError asks for `option`."""
    if name := names.get(Path(output).suffix.lower()):
        return name
    suffixes = listed(names, last="or")
    raise OptionError(f"{output}: give {option_text(option)}, or a name that ends in {suffixes}")
