"""Options that several commands share."""

import csv
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from kb.runtime.text import listed

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
Options = Mapping[str, Any]


def names(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    """Split a comma-separated option into names. One that has a comma stands in double quotes."""
    if text is None:
        return None
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [name.strip() for name in cells if name.strip()]


def case_argument(command: Command) -> Command:
    """Add the arguments NAME=VALUE to a command on a base; the command gets the dict `case`."""

    @click.argument("case", metavar="[NAME=VALUE]...", nargs=-1)
    @functools.wraps(command)
    def run(*, case: tuple[str, ...], **others: Any) -> None:
        values: dict[str, str] = {}
        for pair in case:
            name, value = _split(pair, others["path"], others.get("version"))
            if values.setdefault(name, value) != value:
                raise click.UsageError(f"{name} is given twice")
        command(case=values, **others)

    return run


def _split(pair: str, path: str, version: str | None) -> tuple[str, str]:
    """Split NAME=VALUE. Either part may hold an "=", and then the base tells where a name ends."""
    ways = [(pair[:at].strip(), pair[at + 1 :]) for at, sign in enumerate(pair) if sign == "="]
    ways = [(name, value) for name, value in ways if name]
    if not ways:
        raise click.UsageError(f'expected name=value, found {pair!r}; quote spaces: "a=b c"')
    if len(ways) == 1:
        return ways[0]
    from kb.base import KnowledgeBase

    attributes = KnowledgeBase(path).system(version).attributes
    named = [(name, value) for name, value in ways if name in attributes]
    known = [(name, value) for name, value in named if value.strip() in attributes[name].known]
    if len(known) > 1:
        choices = listed((repr(name) for name, _ in known), last="or")
        raise click.UsageError(f"{pair!r} may be a value of {choices}; give the case in a file")
    return (known or named or ways[:1])[-1]


def stacked(*decorators: Decorator) -> Decorator:
    """Join options into one decorator; help lists them in this order."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
base_argument = click.argument("path", metavar="BASE")
version_option = click.option(
    "--version", metavar="N|TAG", help="The version to read.  [default: the newest]"
)
goal_option = click.option(
    "--goal", metavar="NAME", help="The decision to answer.  [default: the final one]"
)
author_option = click.option(
    "--author", metavar="NAME", help="Who does this.  [default: $KB_AUTHOR, or your login]"
)
entry_options = stacked(
    click.option("-m", "--message", default="", help="Why this version was made."), author_option
)
limit_option = click.option("--limit", type=int, metavar="N", help="Stop after N results.")
steps_option = click.option("--steps", is_flag=True, help="Show the working.")
markdown_option = click.option("--markdown", is_flag=True, help="Print the working as Markdown.")


def attributes_option(keyword: str = "attributes") -> Decorator:
    text = "Use only these attributes."
    return click.option("--attributes", keyword, metavar="A,B", callback=names, help=text)


def seconds_option(keyword: str = "seconds") -> Decorator:
    text = "Stop searching after S seconds.  [default: 10]"
    return click.option("--seconds", keyword, type=float, metavar="S", help=text)


def given(**options: Any) -> dict[str, Any]:
    """Keep the options that the user set, so that the library's defaults are the only ones."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def gathering(keyword: str, *options: Decorator) -> Decorator:
    """Add options whose names start with `keyword` and an underscore, and so clash with no other.

    The command gets `keyword`: a dict of those that the user set, by the rest of their names.
    """
    prefix = f"{keyword}_"

    def add(command: Command) -> Command:
        @stacked(*options)
        @functools.wraps(command)
        def run(**others: Any) -> None:
            own = [name for name in others if name.startswith(prefix)]
            gathered = {name.removeprefix(prefix): others.pop(name) for name in own}
            command(**{keyword: given(**gathered)}, **others)

        return run

    return add


def worker_options(command: Command) -> Command:
    """Add --jobs and --cluster; the command gets `workers`, keywords to pass to the library."""

    @click.option("--jobs", type=int, metavar="N", help="Cores to use.  [default: all]")
    @click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    @functools.wraps(command)
    def run(*, jobs: int | None, cluster: str | None, **others: Any) -> None:
        with _executor(cluster) as executor:
            command(workers=given(jobs=jobs, executor=executor), **others)

    return run


@contextmanager
def _executor(address: str | None) -> Iterator[object]:
    if address is None:
        yield None
        return
    from kb.cluster import connect

    with connect(address) as executor:
        yield executor


def is_base(path: str, reading: Options) -> bool:
    """Tell whether an argument TABLE|BASE is a base, or rules that stand for one."""
    from kb.exchange.importing import surely_holds_rules
    from kb.runtime.files import is_database

    if "query" in reading:
        return False
    return path.lower().endswith(".kb") or is_database(path) or surely_holds_rules(path)
