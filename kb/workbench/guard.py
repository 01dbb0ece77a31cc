"""Who may ask: the Host, the Origin and the token of a request, and the size of its body."""

import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kb.documents.service import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from kb.workbench.replies import Refusal, refuse

HEALTH = "/api/health"
_TAKING_FILES = ("/api/uploads", "/api/cases", "/api/evaluate", "/api/drift")
# All that the bearer of the decide token may use.
DECIDING = frozenset(
    f"/api/{route}"
    for route in (
        *("classify", "batch", "explain", "consult"),
        *("derivation", "why-not", "form", "base"),
    )
)


class Guard:
    """Plain ASGI middleware, as it stands in the path of every answer.

    A page elsewhere can make a browser send requests here under its own name (DNS rebinding), so
    the Host must be loopback or one of `hosts`; with a token, any IP address will do too. The
    workbench's own `pages` and the health route hold no data, and need no token. The routes find
    in `scope["decide_only"]` whether a request came with the `decide_token`.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        decide_token: str | None,
        hosts: Collection[str],
        pages: Collection[str],
    ) -> None:
        self._app, self._public = app, {*pages, HEALTH}
        self._token, self._decide_token = token, decide_token
        self._needs_token = bool(token or decide_token)
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._is_ours = lru_cache(64)(self._names_us)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers: dict[bytes, bytes] = dict(scope["headers"])
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            most = MAX_UPLOAD_BYTES if path in _TAKING_FILES else MAX_BODY_BYTES
            length = headers.get(b"content-length", b"")
            try:
                if not self._is_ours(headers.get(b"host", b"")):
                    cause = "this server does not go by that name; allow it as a host"
                    raise Refusal(403, cause, "Host")
                if path not in self._public:
                    _check_origin(headers)
                    scope["decide_only"] = self._check_token(headers, path)
                if length.isdigit():
                    _check_size(int(length), most)
            except Refusal as refusal:
                return await refuse(refusal)(scope, receive, send)
            if not length or b"transfer-encoding" in headers:
                receive = _counting(receive, most)
        return await self._app(scope, receive, send)

    def _check_token(self, headers: dict[bytes, bytes], path: str) -> bool:
        """Refuse a request that may not use a route; else return whether it may only decide."""
        if not self._needs_token or _bears(headers, self._token):
            return False
        if not _bears(headers, self._decide_token):
            raise Refusal(401, "send the token as Authorization: Bearer …", "Authorization")
        if path not in DECIDING:
            raise Refusal(403, "this token only gets answers and explanations", "Authorization")
        return True

    def _names_us(self, host: bytes) -> bool:
        try:
            name = urlsplit("//" + host.decode("ascii")).hostname or ""
            return (
                name in self._hosts or ipaddress.ip_address(name).is_loopback or self._needs_token
            )
        except ValueError:
            return False


def _check_origin(headers: dict[bytes, bytes]) -> None:
    origin = headers.get(b"origin")
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    if foreign or (origin is not None and origin.partition(b"://")[2] != headers.get(b"host")):
        raise Refusal(403, "pages from another origin may not use this server", "Origin")


def _bears(headers: dict[bytes, bytes], token: str | None) -> bool:
    scheme, _, sent = headers.get(b"authorization", b"").partition(b" ")
    if not token or scheme.lower() != b"bearer":
        return False
    return hmac.compare_digest(sent, token.encode())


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
