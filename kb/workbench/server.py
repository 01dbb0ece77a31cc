"""Listening on an address."""

import ipaddress
import socket
from collections.abc import Callable, Collection

import uvicorn
from starlette.types import ASGIApp

from kb.errors import OptionError
from kb.runtime.budget import watching
from kb.runtime.files import PathLike
from kb.workbench.app import create_app

DEFAULT_PORT = 8000


def serve(
    path: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str | None = None,
    allow_hosts: Collection[str] = (),
    record: bool = False,
    read_only: bool = False,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Serve a base until interrupted. `ready` is told the URL; port 0 takes any free one.

    Any `host` but loopback needs a `token`. The other options are those of `create_app`.
    """
    if not _is_loopback(host):
        if not token:
            raise OptionError(f"others can reach {host!r}, so it needs a --token (or KB_TOKEN)")
        allow_hosts = [*allow_hosts, host, socket.gethostname()]
    app = create_app(path, token=token, allow_hosts=allow_hosts, record=record, read_only=read_only)
    with listen(host, port) as listener:
        if ready:
            name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            ready(f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/")
        # Requests must not report their progress to whoever watches the caller.
        with watching():
            server_for(app).run([listener])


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
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
