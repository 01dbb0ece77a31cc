"""The `kb` command. Each command parses, calls the library and prints."""

import atexit
import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from kb.cli.completion import offer_values
from kb.cli.registries import add_registry_options
from kb.errors import KBError, unknown_name
from kb.runtime.options import naming_flags

__all__ = ["cli", "main"]

# Task -> command -> its module. A module imports the library only inside its commands.
TASKS = {
    "Analyse a table": {
        "describe": "analysis",
        "approximate": "analysis",
        "matrix": "analysis",
        "core": "reducts",
        "reducts": "reducts",
        "risk": "risk",
        "rules": "rules",
        "evaluate": "evaluate",
    },
    "Prepare a table": {"repair": "repair", "windows": "windows"},
    "Build a knowledge base": {"learn": "building", "add": "building", "remove": "building"},
    "Ask it": {
        "classify": "asking",
        "explain": "asking",
        "query": "asking",
        "consult": "consult",
    },
    "Check it": {"check": "checking", "test": "testing", "graph": "graph", "drift": "evaluate"},
    "Audit it": {
        "log": "history",
        "tag": "history",
        "restore": "history",
        "table": "history",
        "diff": "checking",
        "decisions": "records",
        "replay": "records",
        "verify": "records",
        "erase": "erasing",
    },
    "Share it": {"report": "report", "export": "export", "serve": "serve"},
    "Set it up": {"compile": "compiling"},
}
_MODULES = {name: module for task in TASKS.values() for name, module in task.items()}


_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# The flags that are not spelt like their keyword in Python.
_FLAGS = {"types": "type"}


def _command(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"kb.cli.{_MODULES[name]}"), name)
    return command


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            ctx.fail(unknown_name("command", cmd_name, _MODULES))
        command = _command(cmd_name)
        add_registry_options(command)
        if ctx.resilient_parsing:
            offer_values(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [(f"{name:11}", _command(name).get_short_help_str(64)) for name in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        from kb.cli.progress import attended

        try:
            with attended(), naming_flags(_FLAGS):
                return super().invoke(ctx)
        except KBError as error:
            raise _BadInput(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rough-kb", prog_name="kb")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Turn a table of past cases into minimal rules, and answer new cases with them.

    \b
    Example:
      kb learn clinic.kb flu.csv
      kb explain clinic.kb headache=no temperature=high
    """
    if os.environ.get("NO_COLOR"):
        ctx.color = False


def main() -> None:
    """Run the command, writing UTF-8 whatever the locale."""
    # Loading libraries makes many objects and no garbage, and nothing needs collecting at the end.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # On Windows, click would expand the value of `--na *` to the names of files.
    cli(prog_name="kb", windows_expand_args=False)
