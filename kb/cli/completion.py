"""Completion of file names in the shell."""

import click

_FILES = {"BASE", "TABLE", "TABLE|BASE", "FILE", "FILE...", "CASES", "READINGS", "OLD", "NEW"}


class _FileName(click.types.StringParamType):
    """Any text, since the library checks it, which completes as a path."""

    shell_complete = click.Path().shell_complete


def offer_values(command: click.Command) -> None:
    """Let the shell complete the parameters of a command that name a file."""
    for each in command.params:
        if each.type is click.STRING and (each.metavar or each.human_readable_name) in _FILES:
            each.type = _FileName()
