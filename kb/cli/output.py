"""Printing. Results go to standard output; notes and progress to standard error."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from itertools import islice

import click

from kb.text import counted

SHOWN_ON_A_TERMINAL = 40
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _inert(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(text: object = "", *, bold: bool = False) -> None:
    """Print a result."""
    click.secho(_inert(str(text)), bold=bold or None)


def note(text: str) -> None:
    """Print a remark beside the result."""
    click.secho(_inert(f"note: {text}"), err=True, dim=True)


def emit(document: object) -> None:
    """Print the one JSON document of --json."""
    sys.stdout.write(json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n")


def say_lines(lines: Iterable[str], total: int, noun: str) -> None:
    """Print a list: all of it into a file or pipe, its start and a hint on a terminal."""
    most = SHOWN_ON_A_TERMINAL if sys.stdout.isatty() else None
    shown = islice(lines, most)
    while chunk := list(islice(shown, 10_000)):
        sys.stdout.write(_inert("\n".join(chunk)) + "\n")
    if most is not None and total > most:
        note(f"{counted(total - most, 'more ' + noun)}; pipe or redirect the output to get all")


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header, fitted to the terminal. Numbers are set to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(header):
        numeric = any(isinstance(row[place], int | float) for row in body)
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
