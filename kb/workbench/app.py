"""The application: the API, the workbench's own files, and the guard around them."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp

from kb.base import KnowledgeBase
from kb.documents.service import Problem
from kb.errors import OptionError
from kb.runtime.files import PathLike
from kb.runtime.options import option_text
from kb.workbench import answering, auditing, browsing, changing, drafting
from kb.workbench.guard import Guard
from kb.workbench.replies import REFUSALS, on_refusal
from kb.workbench.service import Service

VIEWS = ("learn", "data", "rules", "grid", "decide", "graph", "check", "history")

_MEDIA = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_PROBLEM: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem, "description": "Refused"}}


def create_app(
    path: PathLike,
    *,
    record: bool = False,
    read_only: bool = False,
    token: str | None = None,
    decide_token: str | None = None,
    allow_hosts: Collection[str] = (),
) -> ASGIApp:
    """Return the ASGI application of a base.

    Args:
        path: The base, which need not exist unless it is `read_only`; or a file or folder of rules.
        record: Keep every answer of classify and batch, even if `read_only`.
        read_only: Refuse every request to change the base.
        token: What a request must bear to do anything.
        decide_token: What a request may bear instead, to get only answers and explanations.
        allow_hosts: The names that the server is reached by, beside loopback.

    Raises:
        OptionError: A token cannot be sent in a header, or the two are the same.
        StorageError: The base is `read_only`, and cannot be read.
    """
    for secret in (token, decide_token):
        if secret and not (secret.isascii() and secret.isprintable() and " " not in secret):
            raise OptionError("a token must be printable ASCII, without spaces")
    if token and token == decide_token:
        raise OptionError(f"{option_text('decide_token')} must differ from {option_text('token')}")
    base = KnowledgeBase(path)
    if record and base.read_only:
        raise OptionError(f"{path} holds only rules, so nothing can be recorded in it")
    read_only = read_only or base.read_only
    if read_only:
        base.system()
    elif not base.path.absolute().parent.is_dir():
        raise OptionError(f"{path}: cannot be a knowledge base: its folder does not exist")
    service = Service(base, record=record, read_only=read_only)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if base.exists:
            await run_in_threadpool(service.prepare)
        yield
        service.close()

    # FastAPI's own pages of documentation would load their scripts from the network.
    app = FastAPI(
        title="kb",
        summary="Answer, explain, browse and change one knowledge base.",
        version=version("rough-kb"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses=_PROBLEM,
        exception_handlers={**dict.fromkeys(REFUSALS, on_refusal), 404: _not_found},
    )
    app.state.service = service
    for module in (answering, browsing, auditing, drafting, changing):
        app.include_router(module.router, prefix="/api")
    pages = _add_pages(app)
    return Guard(app, token=token, decide_token=decide_token, hosts=allow_hosts, pages=pages)


async def _not_found(request: Request, error: Exception) -> Response:
    """Give a browser the workbench, which says that there is no such page."""
    if "text/html" not in request.headers.get("accept", "") or "/api/" in request.url.path:
        return await on_refusal(request, error)
    page = files("kb.workbench").joinpath("static/index.html").read_bytes()
    return Response(page, 404, _PAGE_HEADERS, "text/html")


def _add_pages(app: FastAPI) -> Collection[str]:
    """Give each packaged file a route of its own, so that no URL is ever taken for a path."""
    pages = {
        f"/static/{file.name}": (file.read_bytes(), _MEDIA[suffix])
        for file in files("kb.workbench").joinpath("static").iterdir()
        if (suffix := PurePath(file.name).suffix) in _MEDIA
    }
    pages |= {f"/{view}": pages["/static/index.html"] for view in ("", *VIEWS)}

    def add(url: str, content: bytes, media_type: str) -> None:
        async def page(_: Request) -> Response:
            return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

        app.add_route(url, page, include_in_schema=False)

    for url, (content, media_type) in pages.items():
        add(url, content, media_type)
    return pages.keys()
