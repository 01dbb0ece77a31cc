"""JSON in and out, and a reply with a field and a cause for every kind of bad request."""

import json
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NamedTuple

import pydantic_core
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from kb.errors import KBError, StorageError
from kb.runtime.numbers import exact_number
from kb.runtime.results import json_fields, to_json
from kb.runtime.text import dumps

PRIVATE = {"x-content-type-options": "nosniff", "cache-control": "no-store"}


def _fraction(text: str) -> Decimal:
    """Refuse a number such as 1e999999999 here, before it is taken for a whole one."""
    if exact_number(text) is None:
        raise Refusal(422, f"the number {text[:40]} is too large or too small", "body")
    return Decimal(text)


class _ExactRequest(Request):
    async def json(self) -> Any:
        return json.loads(await self.body(), parse_float=_fraction)


class ExactRoute(APIRoute):
    """A route that reads the numbers of its body with all their digits."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_exactly(request: Request) -> Response:
            return await handle(_ExactRequest(request.scope, request.receive))

        return handle_exactly


class Json(Response):
    """A result or document of any depth. FastAPI does not validate or copy a `Response`."""

    media_type = "application/json"

    def __init__(
        self, content: object, status_code: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        document = content if isinstance(content, dict) else to_json(content)
        try:
            body = pydantic_core.to_json(document)
        except pydantic_core.PydanticSerializationError:  # very deep, or not valid Unicode
            body = dumps(document).encode(errors="replace")
        super().__init__(body, status_code, {**PRIVATE, **(headers or {})})


@json_fields(schema="service/text")
class Text(NamedTuple):
    """The content of a file."""

    format: str
    text: str


class Refusal(HTTPException):
    """A request that is not carried out. `field` is the part of it that is at fault."""

    def __init__(self, status: int, cause: str, field: str | None = None, **place: int) -> None:
        super().__init__(status, cause, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        self.field, self.place = field, place


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Lay what the library refuses in this block to one field of the request."""
    try:
        yield
    except KBError as error:
        raise _refusal(error, field) from error


def refuse(error: Exception) -> Json:
    """Return the reply for one of `REFUSALS`."""
    found = error if isinstance(error, HTTPException) else _refusal(error)
    field, place = (found.field, found.place) if isinstance(found, Refusal) else (None, {})
    return Json({"error": found.detail, "field": field, **place}, found.status_code, found.headers)


async def on_refusal(_: Request, error: Exception) -> Json:
    return refuse(error)


REFUSALS = (HTTPException, RequestValidationError, KBError)


def _refusal(error: Exception, field: str | None = None) -> Refusal:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        part, *path = first["loc"]
        if first["type"] == "json_invalid":
            return Refusal(400, f"the body is not JSON: {first['ctx']['error']}", part)
        field = ".".join(map(str, path)) or part
        cause = first["msg"]
        if first["type"] == "string_pattern_mismatch":
            cause = "expected the name of a file, without a folder"
        elif isinstance(first.get("input"), bytes):
            cause = "expected JSON, sent with Content-Type: application/json"
        return Refusal(422, f"{field}: {cause[0].lower()}{cause[1:]}", field)
    if isinstance(error, StorageError):
        return Refusal(503, str(error))
    place = {name: at for name in ("line", "column") if (at := getattr(error, name, None))}
    return Refusal(422, str(error), field, **place)
