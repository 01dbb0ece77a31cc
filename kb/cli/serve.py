"""`kb serve`: the workbench and the HTTP API."""

import signal
import sys
from typing import Any

import click

from kb.cli.common import base_argument, given
from kb.cli.output import say


@click.command()
@base_argument
@click.option("--port", type=int, metavar="N", help="0 takes any free port.  [default: 8000]")
@click.option(
    "--host", metavar="ADDRESS", help="Any but loopback needs --token.  [default: 127.0.0.1]"
)
@click.option(
    "--token", metavar="SECRET", envvar="KB_TOKEN", help="Ask for this; or set KB_TOKEN instead."
)
@click.option(
    "--decide-token",
    metavar="SECRET",
    envvar="KB_DECIDE_TOKEN",
    help="A token that gets only answers and explanations; or set KB_DECIDE_TOKEN.",
)
@click.option(
    "--allow-host",
    "allow_hosts",
    metavar="NAME",
    multiple=True,
    help="Another name that the server is reached by.",
)
@click.option("--record", is_flag=True, help="Keep every decision in BASE.")
@click.option("--read-only", is_flag=True, help="Refuse every request to change BASE.")
def serve(path: str, **options: Any) -> None:
    """Open the workbench, and answer cases over HTTP.

    BASE need not exist yet: the workbench can learn it from a spreadsheet.

    \b
    Example: kb serve clinic.kb --port 8000
    """
    from kb.workbench import serve as run

    def ready(url: str) -> None:
        say(f"Serving {path} at {url} (Ctrl-C stops it)")

    # The server finishes its requests, and then passes the signal on to this handler.
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        run(path, ready=ready, **given(**options))
    finally:
        signal.signal(signal.SIGTERM, before)
