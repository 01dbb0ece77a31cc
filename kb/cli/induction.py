"""The options that say how rules are learned."""

import functools
from typing import Any

from kb.cli.common import Command, attributes_option, given, seconds_option
from kb.cli.registries import registry_options


def induction_options(command: Command) -> Command:
    """Add the options of `induce`; the command gets `induction`, those that the user set."""

    @registry_options("induction", "kb.rules.induction.methods:LEARNERS")
    @attributes_option
    @seconds_option
    @functools.wraps(command)
    def run(
        *,
        induction: dict[str, Any],
        attributes: list[str] | None,
        seconds: float | None,
        **others: Any,
    ) -> None:
        command(induction=induction | given(attributes=attributes, seconds=seconds), **others)

    return run
