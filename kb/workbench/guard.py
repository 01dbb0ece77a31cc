"""Who may ask: the Host, the Origin and the token of a request, and the size of its body."""

import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kb.documents.service import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from kb.workbench.replies import Refusal, refuse


class Guard:
    """Plain ASGI middleware, as it stands in the path of every answer.

    A page elsewhere can make a browser send requests here under its own name (DNS rebinding), so
    the Host must be loopback or one of `hosts`; with a token, any IP address will do too. The
    workbench's own `pages` hold no data, and need no token.
    """

    def __init__(
        self, app: ASGIApp, *, token: str | None, hosts: Collection[str], pages: Collection[str]
    ) -> None:
        self._app, self._pages = app, pages
        self._token = token.encode() if token else None
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._is_ours = lru_cache(64)(self._names_us)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers: dict[bytes, bytes] = dict(scope["headers"])
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            most = MAX_UPLOAD_BYTES if path == "/api/uploads" else MAX_BODY_BYTES
            length = headers.get(b"content-length", b"")
            try:
                self._admit(headers, guarded=path not in self._pages)
                if length.isdigit():
                    _check_size(int(length), most)
            except Refusal as refusal:
                return await refuse(refusal)(scope, receive, send)
            if not length or b"transfer-encoding" in headers:
                receive = _counting(receive, most)
        return await self._app(scope, receive, send)

    def _admit(self, headers: dict[bytes, bytes], *, guarded: bool) -> None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not self._is_ours(host):
            raise Refusal(403, "this server does not go by that name; see --allow-host", "Host")
        if not guarded:
            return
        foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        if foreign or (origin is not None and origin.partition(b"://")[2] != host):
            raise Refusal(403, "pages from another origin may not use this server", "Origin")
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                raise Refusal(401, "send the token as Authorization: Bearer …", "Authorization")

    def _names_us(self, host: bytes) -> bool:
        try:
            name = urlsplit("//" + host.decode("ascii")).hostname or ""
            return (
                name in self._hosts or ipaddress.ip_address(name).is_loopback or bool(self._token)
            )
        except ValueError:
            return False


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise Refusal(413, f"the body is over the limit of {most >> 20} MiB", "body")


def _counting(receive: Receive, most: int) -> Receive:
    """Hold a body of undeclared length to the limit as it comes in."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, most)
        return message

    return counted
