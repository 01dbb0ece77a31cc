"""Functions of text (DMN 1.5, section 10.3.4.3). Patterns are those of XPath."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from time import perf_counter
from typing import TYPE_CHECKING, Any

from kb.errors import LimitError
from kb.rules.feel.errors import Fault
from kb.rules.feel.functions.lists import index_at
from kb.rules.feel.functions.registry import builtin
from kb.rules.feel.limits import MAX_MATCH_SECONDS, check_text_length, spend, spend_on
from kb.values.structured import plain_text

if TYPE_CHECKING:
    import regex

_MAX_PATTERN_LENGTH = 2_000
_MAX_REPEATS = 100_000
_STEPS_PER_SEARCH = 10
_STEPS_PER_SECOND = 500_000
_PATTERN_PIECE = re.compile(r"\\[pP]\{[^}]*\}|\\.|-\[|.", re.DOTALL)
# White space, which the flag x removes except within square brackets.
_SPACING = re.compile(r"(\\[\\\[]|\[(?:[^\]\\]|\\.)*+\])|\s")
_REPEAT = re.compile(r"\{(\d+)")
_REFERENCE = re.compile(r"\\([\\$])|\$(\d)")


@builtin()
def string(from_: Any) -> str | None:
    spend_on(from_)
    return None if from_ is None else plain_text(from_)


@builtin()
def string_length(string: str) -> int:
    return len(string)


@builtin()
def substring(string: str, start_position: int, length: int | None = None) -> str:
    if length is not None and length < 0:
        raise Fault("a length cannot be negative")
    return string[index_at(start_position, len(string)) :][:length]


@builtin()
def upper_case(string: str) -> str:
    return string.upper()


@builtin()
def lower_case(string: str) -> str:
    return string.lower()


@builtin()
def substring_before(string: str, match: str) -> str:
    return string[: max(0, string.find(match))]


@builtin()
def substring_after(string: str, match: str) -> str:
    return string.partition(match)[2] if match else string


@builtin()
def contains(string: str, match: str) -> bool:
    return match in string


@builtin()
def starts_with(string: str, match: str) -> bool:
    return string.startswith(match)


@builtin()
def ends_with(string: str, match: str) -> bool:
    return string.endswith(match)


@builtin()
def string_join(list_: list[Any], delimiter: str | None = None) -> str:
    parts = [item for item in list_ if item is not None]
    if not all(isinstance(part, str) for part in parts):
        raise Fault("string join takes a list of strings")
    check_text_length(sum(map(len, parts)) + len(parts) * len(delimiter or ""))
    joined = (delimiter or "").join(parts)
    spend_on(joined)
    return joined


@builtin()
def matches(input_: str, pattern: str, flags: str | None = None) -> bool:
    with _searching(pattern, flags) as compiled:
        return compiled.search(input_, timeout=MAX_MATCH_SECONDS) is not None


@builtin()
def replace(input_: str, pattern: str, replacement: str, flags: str | None = None) -> str:
    length = len(input_)

    def expand(match: "regex.Match[str]") -> str:
        def piece(reference: re.Match[str]) -> str:
            nonlocal length
            group = int(reference[2] or 0)
            text = reference[1] or (group <= match.re.groups and match[group]) or ""
            check_text_length(length := length + len(text))
            return text

        nonlocal length
        spend(1 + len(replacement))
        check_text_length(length := length + len(replacement) - len(match[0]))
        return _REFERENCE.sub(piece, replacement)

    with _searching(pattern, flags) as compiled:
        return compiled.sub(expand, input_, timeout=MAX_MATCH_SECONDS)


@builtin()
def split(string: str, delimiter: str) -> list[str]:
    with _searching(delimiter, None) as compiled:
        # Python puts the text of each group between the parts.
        return compiled.split(string, timeout=MAX_MATCH_SECONDS)[:: compiled.groups + 1]


@contextmanager
def _searching(pattern: str, flags: str | None) -> Iterator["regex.Pattern[str]"]:
    """Give a compiled pattern, and count the time that its search takes as steps."""
    started = perf_counter()
    try:
        yield _compiled(pattern, flags or "")
    except TimeoutError:
        raise LimitError(f"a pattern may search for at most {MAX_MATCH_SECONDS:g} s") from None
    spend(_STEPS_PER_SEARCH + int((perf_counter() - started) * _STEPS_PER_SECOND))


@lru_cache(maxsize=256)
def _compiled(pattern: str, flags: str) -> "regex.Pattern[str]":
    import regex

    if set(flags) - set("smixq"):
        raise Fault(f"the flags of a pattern are s, m, i, x and q, found {flags[:10]!r}")
    repeats = math.prod(int(count[:9]) or 1 for count in _REPEAT.findall(pattern))
    if len(pattern) > _MAX_PATTERN_LENGTH or repeats > _MAX_REPEATS:
        raise LimitError("this pattern is too long, or its counts of repeats are too large")
    source = regex.escape(pattern) if "q" in flags else "".join(_translated(pattern, flags))
    options = "".join(flag for flag in "smi" if flag in flags)
    try:
        return regex.compile(f"(?V1{options}-f){source}")
    except (regex.error, ValueError, KeyError) as error:
        raise Fault(f"the pattern {pattern[:30]!r} is malformed: {error}") from None


def _translated(pattern: str, flags: str) -> Iterator[str]:
    """Yield the pieces of an XPath pattern as the module `regex` spells them."""
    depth = 0
    for piece in _PATTERN_PIECE.findall(_SPACING.sub(r"\1", pattern) if "x" in flags else pattern):
        if piece == "-[" and depth:
            depth += 1
            yield "--["
        elif piece in ("[", "-[", "]"):
            depth = max(0, depth + (-1 if piece == "]" else 1))
            yield piece
        elif piece.startswith(("\\p{", "\\P{")):
            if " " in piece:
                raise Fault("the name of a class of characters has no spaces")
            yield piece.replace("{Is", "{In")
        elif depth:
            if piece[0] == "\\" and piece[1:].isdigit():
                raise Fault("a pattern cannot refer to a group within square brackets")
            yield piece
        elif piece == "." and "s" not in flags:
            yield r"[^\n\r]"
        elif piece == "$" and "m" not in flags:
            yield r"\Z"
        else:
            yield piece
