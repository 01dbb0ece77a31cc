"""The compact JSON and the hashes in which a base holds everything.

Python's own JSON is the definition. Recorded decisions come by the million, and go through that of
pydantic, which is several times as quick but spells some floats in another way.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any

to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
# A cell that someone edited into a blob has no JSON, but must still give another hash.
_to_hashed = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=repr).encode


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(cells: Sequence[Any]) -> str:
    """Return the SHA-256 of cells written as compact JSON."""
    return sha256(_to_hashed(tuple(cells)).encode())


def quick_digest_of(cells: Sequence[Any]) -> str:
    """Return `digest_of` cells that have no float."""
    if bytes in map(type, cells):  # pydantic would write a blob as the text that it spells
        return digest_of(cells)
    return hashlib.sha256(quick_json(tuple(cells))).hexdigest()


def quick_json(document: object) -> bytes:
    """Write compact JSON in UTF-8."""
    try:
        content: bytes = _pydantic().to_json(document)
    except ValueError:  # pydantic nests less deeply than a value may
        return to_text(document).encode()
    return content


def quick_loads(text: str) -> Any:
    """Read JSON. Raises ValueError if it is malformed."""
    try:
        return _pydantic().from_json(text)
    except ValueError:
        return json.loads(text)


@cache
def _pydantic() -> ModuleType:
    """Import late, since answering a case needs none of it."""
    import pydantic_core

    return pydantic_core
