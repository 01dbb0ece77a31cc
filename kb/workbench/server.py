"""Listening on an address."""

import contextvars
import ipaddress
import socket
from collections.abc import Callable, Collection

import uvicorn
from starlette.types import ASGIApp

from kb.errors import OptionError
from kb.runtime.files import PathLike
from kb.runtime.options import option_text
from kb.workbench.app import create_app

DEFAULT_PORT = 8000
# How long a stop waits for the requests in hand. No answer is sent before its record is kept.
_SECONDS_TO_FINISH = 20


def serve(
    path: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str | None = None,
    decide_token: str | None = None,
    allow_hosts: Collection[str] = (),
    record: bool = False,
    read_only: bool = False,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Serve a base until SIGINT or SIGTERM, and then finish the requests in hand.

    The arguments that are not listed here are those of `create_app`.

    Args:
        host: The address to listen on. Any but loopback needs a `token` or a `decide_token`.
        port: The port to listen on; 0 takes any free one.
        ready: Is called with the URL, once requests can be sent.

    Raises:
        OptionError: The address cannot be listened on, or needs a token.
    """
    if not _is_loopback(host):
        if not token and not decide_token:
            raise OptionError(f"others can reach {host!r}, so it needs {option_text('token')}")
        allow_hosts = [*allow_hosts, host, socket.gethostname()]
    app = create_app(
        path,
        token=token,
        decide_token=decide_token,
        allow_hosts=allow_hosts,
        record=record,
        read_only=read_only,
    )
    with listen(host, port) as listener:
        if ready:
            name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            ready(f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/")
        # Requests must not report progress to whoever watches the caller, nor name its flags.
        contextvars.Context().run(server_for(app).run, [listener])


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket, or raise OptionError."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise OptionError(f"cannot listen on {host}, port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Return a quiet server for an application."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
