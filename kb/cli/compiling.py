"""`kb compile`."""

import click

from kb.cli.output import say


@click.command()
def compile() -> None:
    """Compile the fast loops now, so that no later job waits.

    Run it once when you build an image. The machine code is kept beside the package, or where
    NUMBA_CACHE_DIR says, and serves processors of the same kind.

    \b
    Example: kb compile
    """
    from kb.compiling import compile_all

    compile_all()
    say("The fast loops are compiled.")
