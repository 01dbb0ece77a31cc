"""Working that a reader can check by hand: titled sections, shown as text or as Markdown."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kb.runtime.bits import Ints
from kb.runtime.results import Result, json_fields, to_json
from kb.runtime.text import counted
from kb.tables.table import Table

WIDTH = 80
EMPTY = "∅"
# Of more objects, granules or reducts, the working lists only the first.
MAX_ROWS = 40
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|:(?=//)")


@dataclass(frozen=True)
class Grid:
    """Rows of cells under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def width(self) -> int:
        """How many characters the longest line of `text` has."""
        return max(map(len, self.text().splitlines()))

    def text(self) -> str:
        rows = [[_one_line(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def markdown(self) -> str:
        rows = [[_escaped(cell) for cell in row] for row in (self.header, *self.rows)]
        rows.insert(1, ["---"] * len(self.header))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@dataclass(frozen=True)
class Lines:
    """Formulas or other items, each on a line of its own."""

    lines: Sequence[str]

    def text(self) -> str:
        return "\n".join(_wrapped(line, "  ", "    ") for line in self.lines)

    def markdown(self) -> str:
        return "\n".join(f"- {_escaped(line)}" for line in self.lines)


@json_fields("text", renamed={"text": "words"})
@dataclass(frozen=True)
class Paragraph:
    """Running text. Wherever a block is expected, a plain string stands for one."""

    words: str

    def text(self) -> str:
        return _wrapped(self.words)

    def markdown(self) -> str:
        return _escaped(self.words)


Block = str | Grid | Lines


@json_fields("title", "blocks", renamed={"blocks": "parts"})
@dataclass(frozen=True)
class Section:
    """One section of the working."""

    title: str
    blocks: Sequence[Block]

    @property
    def parts(self) -> list[Paragraph | Lines | Grid]:
        return [Paragraph(each) if isinstance(each, str) else each for each in self.blocks]

    def text(self) -> str:
        """Return the blocks as text, without the title."""
        return "\n\n".join(part.text() for part in self.parts)

    def markdown(self) -> str:
        """Return the blocks as Markdown, without the title."""
        return "\n\n".join(part.markdown() for part in self.parts)


@dataclass(frozen=True)
class Working:
    """Numbered sections. Names and values from a table stay plain text in both forms.

    >>> print(Working([Section("Function", ["After absorption:", Lines(["a ∧ b"])])]))
    1. Function
    <BLANKLINE>
    After absorption:
    <BLANKLINE>
      a ∧ b
    """

    sections: Sequence[Section]

    def __str__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def text(self) -> str:
        return "\n\n".join(
            f"{number}. {_one_line(section.title)}\n\n{section.text()}"
            for number, section in enumerate(self.sections, 1)
        )

    def markdown(self) -> str:
        return "\n\n".join(
            f"## {number}. {_escaped(section.title)}\n\n{section.markdown()}"
            for number, section in enumerate(self.sections, 1)
        )

    def to_json(self) -> list[dict[str, Any]]:
        document: list[dict[str, Any]] = to_json(self.sections)
        return document


class Displayed(Result):
    """A result that a notebook shows as its `blocks`."""

    def blocks(self) -> list[Block]:
        """Return the result as paragraphs, grids and lines."""
        raise NotImplementedError

    def _repr_markdown_(self) -> str:
        return Section("", self.blocks()).markdown()


class WithWorking(Displayed):
    """A result whose `steps` hold its working, if that was asked for."""

    steps: Working | None

    @property
    def sections(self) -> Sequence[Section] | None:
        """The sections of the working."""
        return None if self.steps is None else self.steps.sections


def first_shown(n_shown: int, n_all: int, noun: str) -> str:
    """Return the sentence to append where only the first items are shown; else nothing."""
    return f" Shown: the first {counted(n_shown, noun)}." if n_shown < n_all else ""


def braces(items: Iterable[object], *, most: int | None = None) -> str:
    """Write a set, cut after `most` members.

    >>> braces([2, 5]), braces([]), braces(range(9), most=2)
    ('{2, 5}', '∅', '{0, 1, … 7 more}')
    """
    members = list(items)
    if most is not None and len(members) > most + 1:
        members[most:] = [f"… {len(members) - most:,} more"]
    return "{" + ", ".join(map(str, members)) + "}" if members else EMPTY


def object_set(table: Table, rows: Ints, *, most: int = 12) -> str:
    """Write the objects in these rows as a set, cut after `most` members."""
    return braces(table.objects(rows.tolist()), most=most)


def object_name(table: Table, row: int) -> str:
    """Write the id or the number of the object in a row."""
    return str(table.objects([row])[0])


def shown_rows(table: Table) -> range:
    """Return the rows that the working lists."""
    return range(min(len(table), MAX_ROWS))


def conjunction(clauses: Sequence[Sequence[str]]) -> str:
    """Write clauses as a product of sums.

    >>> conjunction([["a"], ["b", "c"]]), conjunction([])
    ('a ∧ (b ∨ c)', 'true')
    """
    return _formula(clauses, " ∧ ", " ∨ ", "true", "false")


def disjunction(implicants: Sequence[Sequence[str]]) -> str:
    """Write implicants as a sum of products.

    >>> disjunction([["a", "b"], ["c"]]), disjunction([[]])
    ('(a ∧ b) ∨ c', 'true')
    """
    return _formula(implicants, " ∨ ", " ∧ ", "false", "true")


def _formula(terms: Sequence[Sequence[str]], outer: str, inner: str, none: str, bare: str) -> str:
    texts = [
        f"({inner.join(term)})" if len(term) > 1 and len(terms) > 1 else inner.join(term) or bare
        for term in terms
    ]
    return outer.join(texts) or none


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], _one_line(text))


def _wrapped(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
