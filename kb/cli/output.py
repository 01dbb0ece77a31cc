"""Printing. Results go to standard output; notes and progress to standard error."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

import click

from kb.runtime.spool import Spool
from kb.runtime.text import counted, dumps

if TYPE_CHECKING:
    from kb.reduction.working import Working

T = TypeVar("T")

SHOWN_ON_A_TERMINAL = 40
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_status_width = 0


def _inert(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show_status(text: str) -> None:
    """Show a line on the terminal that the next status, or any output, replaces."""
    global _status_width
    if text or _status_width:
        sys.stderr.write(f"\r{text:{_status_width}}\r")
        sys.stderr.flush()
        _status_width = len(text)


def _write(text: str) -> None:
    show_status("")
    sys.stdout.write(text)


def say(text: object = "", *, bold: bool = False) -> None:
    """Print a result."""
    show_status("")
    click.secho(_inert(str(text)), bold=bold or None)


def prompt(text: str, *, err: bool) -> None:
    """Print a question, and stay on its line."""
    show_status("")
    click.echo(_inert(text), nl=False, err=err)


def note(*texts: str) -> None:
    """Print remarks beside the result."""
    for text in texts:
        show_status("")
        sys.stdout.flush()  # so that it follows the result where both go to one file
        click.secho(_inert(f"note: {text}"), err=True, dim=True)


def say_working(working: "Working", markdown: bool) -> None:
    say(working.markdown() if markdown else working.text())


def emit(document: object) -> None:
    """Print the one JSON document of --json."""
    _write(dumps(document) + "\n")


def emit_list(
    name: str, items: Iterable[object], *, counted_as: str | None = None, **others: object
) -> None:
    """Print a document with one long list, and perhaps its length under the key `counted_as`.

    The list waits on disk, so that an error leaves no half of it.
    """
    with Spool[str]() as texts:
        count = 0
        for page in _pages(items):
            texts.append((", " if count else "") + dumps(page)[1:-1])
            count += len(page)
        head = others | ({counted_as: count} if counted_as else {})
        _write(dumps({**head, name: []}).removesuffix("]}"))
        sys.stdout.writelines(texts)
    _write("]}\n")


def say_counted(entries: Iterable[str], noun: str) -> None:
    """Print how many entries there are, and then the entries, which wait on disk meanwhile."""
    with Spool[list[str]]() as pages:
        count = 0
        for page in _pages(entries):
            pages.append(page)
            count += len(page)
        say(counted(count, noun))
        say_lines(chain.from_iterable(pages), count, noun)


def _pages(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(islice(remaining, 10_000)):
        yield page


def say_lines(lines: Iterable[str], total: int | None, noun: str) -> None:
    """Print a list: all of it into a file or pipe, its start and a hint on a terminal.

    Without `total`, the lines are counted by running through them all.
    """
    lines = iter(lines)
    most = SHOWN_ON_A_TERMINAL if sys.stdout.isatty() else None
    for page in _pages(islice(lines, most)):
        _write(_inert("\n".join(page)) + "\n")
    if most is not None and (rest := sum(1 for _ in lines) if total is None else total - most) > 0:
        note(f"{counted(rest, 'more ' + noun)}; pipe or redirect the output to get all")


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header, fitted to the terminal. Numbers are set to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        numeric = any(isinstance(row[index], int | float) for row in body)
        table.add_column(
            Text(_inert(title)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in body:
        table.add_row(*(Text(_inert(_cell(value))) for value in row))
    console = Console(width=shutil.get_terminal_size().columns, color_system=None)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        say(line.rstrip())


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)
