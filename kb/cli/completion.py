"""What the shell offers for the value of an option or argument."""

import re

import click

_FILES = {"BASE", "TABLE", "TABLE|BASE", "FILE", "CASES", "READINGS"}
_CHOICES = re.compile(r"(?:^|: )((?:[a-z-]+, )+[a-z-]+ or [a-z-]+)\.")


class _Offered(click.types.StringParamType):
    """Any text, since the library checks it; `offers` only completes it."""

    def __init__(self, offers: click.Path | click.Choice[str]) -> None:
        self.shell_complete = offers.shell_complete  # type: ignore[method-assign]


def offer_values(command: click.Command) -> None:
    """Let the shell complete what the help shows: a file, or a list such as "a, b or c."."""
    for each in command.params:
        if each.type is not click.STRING:
            continue
        if (each.metavar or each.human_readable_name) in _FILES:
            each.type = _Offered(click.Path())
        elif listed := _CHOICES.search(getattr(each, "help", None) or ""):
            each.type = _Offered(click.Choice(re.split(", | or ", listed[1])))
