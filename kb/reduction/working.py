"""Working that a reader can check by hand: titled sections, shown as text or as Markdown."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

WIDTH = 80
EMPTY = "∅"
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

    def to_json(self) -> dict[str, object]:
        return {"header": list(self.header), "rows": [list(row) for row in self.rows]}


@dataclass(frozen=True)
class Lines:
    """Formulas or other items, each on a line of its own."""

    lines: Sequence[str]

    def text(self) -> str:
        return "\n".join(_wrapped(line, "  ", "    ") for line in self.lines)

    def markdown(self) -> str:
        return "\n".join(f"- {_escaped(line)}" for line in self.lines)

    def to_json(self) -> dict[str, object]:
        return {"lines": list(self.lines)}


# A string is a paragraph.
Block = str | Grid | Lines


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    def text(self) -> str:
        """Return the blocks as text, without the title."""
        return "\n\n".join(_wrapped(b) if isinstance(b, str) else b.text() for b in self.blocks)

    def markdown(self) -> str:
        """Return the blocks as Markdown, without the title."""
        return "\n\n".join(_escaped(b) if isinstance(b, str) else b.markdown() for b in self.blocks)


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

    def to_json(self) -> list[dict[str, object]]:
        return [
            {
                "title": section.title,
                "blocks": [
                    {"text": b} if isinstance(b, str) else b.to_json() for b in section.blocks
                ],
            }
            for section in self.sections
        ]


def braces(items: Iterable[object], *, most: int | None = None) -> str:
    """Write a set, cut after `most` members.

    >>> braces([2, 5]), braces([]), braces(range(9), most=2)
    ('{2, 5}', '∅', '{0, 1, … 7 more}')
    """
    members = list(items)
    if most is not None and len(members) > most + 1:
        members[most:] = [f"… {len(members) - most:,} more"]
    return "{" + ", ".join(map(str, members)) + "}" if members else EMPTY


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
