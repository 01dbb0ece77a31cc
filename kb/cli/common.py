"""Options that several commands share."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def names(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    """Split a comma-separated option into names."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _case(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    case: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise click.UsageError(f'expected name=value, found {pair!r}; quote spaces: "a=b c"')
        if case.setdefault(name.strip(), value) != value:
            raise click.UsageError(f"{name} is given twice")
    return case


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
case_argument = click.argument("case", metavar="[NAME=VALUE]...", nargs=-1, callback=_case)
author_option = click.option(
    "--author", metavar="NAME", help="Who does this.  [default: $KB_AUTHOR, or your login]"
)
entry_options = stacked(
    click.option("-m", "--message", default="", help="Why this version was made."), author_option
)
attributes_option = click.option(
    "--attributes", metavar="A,B", callback=names, help="Use only these attributes."
)
limit_option = click.option("--limit", type=int, metavar="N", help="Stop after N results.")
seconds_option = click.option(
    "--seconds", type=float, metavar="S", help="Stop searching after S seconds.  [default: 10]"
)


def given(**options: Any) -> dict[str, Any]:
    """Keep the options that the user set, so that the library's defaults are the only ones."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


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
