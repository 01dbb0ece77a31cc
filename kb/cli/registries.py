"""Flags that come from a registry of classes with typed options."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, get_origin

import click

from kb.cli.common import Decorator, attributes_option, gathering, seconds_option
from kb.runtime.options import Option, Registry


class _Placeholder(click.Option):
    """Stands for a registry's flags until the command runs, so that `kb --help` loads none."""


def registry_options(
    keyword: str, registry: str, *more: Decorator, flag: str | None = None
) -> Decorator:
    """Add a flag that chooses from the registry at "module:NAME", and one for each option there.

    They and `more` are gathered under `keyword`. The choosing `flag` is by default the registry's
    word for an entry.
    """
    placeholder = click.option(f"--{keyword}", cls=_Placeholder, help=registry, metavar=flag)
    return gathering(keyword, placeholder, *more)


criterion_options = registry_options("criterion", "kb.reduction.criteria:CRITERIA")
induction_options = registry_options(
    "induction",
    "kb.rules.induction.methods:LEARNERS",
    attributes_option("induction_attributes"),
    seconds_option("induction_seconds"),
)


def add_registry_options(command: click.Command) -> None:
    """Put the flags of each registry in the place that `registry_options` kept for them."""
    params: list[click.Parameter] = []
    for each in command.params:
        if isinstance(each, _Placeholder):
            params += _flags(str(each.name), resolve_name(str(each.help)), each.metavar)
        else:
            params.append(each)
    command.params = params


def _flags(prefix: str, registry: Registry[Any], flag: str | None) -> list[click.Option]:
    summaries = (f"{name}: {str(cls.__doc__).splitlines()[0]}" for name, cls in registry.items())
    flag = flag or registry.what
    choice = click.Option(
        [f"--{flag}", f"{prefix}_{flag}"],
        shell_complete=lambda _, __, start: [name for name in registry if name.startswith(start)],
        metavar="NAME",
        help=" ".join(summaries),
    )
    return [choice, *(_flag(prefix, each) for each in registry.options().values())]


def _flag(prefix: str, option: Option) -> click.Option:
    kind = option.types[0] if option.types in ((int,), (float,)) else str
    default = "" if option.default in (None, False, ()) else f"  [default: {option.default}]"
    names = [f"--{option.keyword.replace('_', '-')}", f"{prefix}_{option.keyword}"]
    if option.types == (bool,):
        return click.Option(names, is_flag=True, default=None, help=option.help)
    return click.Option(
        names,
        multiple=any(get_origin(each) is Mapping for each in option.types),
        type=click.Choice(option.choices) if option.choices else kind,
        metavar=option.metavar,
        help=option.help + default,
    )
