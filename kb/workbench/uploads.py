"""Files that were sent. A request knows one by a random id, and never by a path."""

import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kb.errors import KBError
from kb.tables.table import Table
from kb.workbench.replies import Refusal

MAX_KEPT = 8
# What OpenAPI says of a route whose body is a file.
BYTES = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_SUFFIXES = re.compile(r"(\.[A-Za-z0-9]{1,8}){0,2}$")
_STEM = "upload"


@dataclass(frozen=True)
class Upload:
    """A file in a folder of its own, with the `name` that it came by."""

    path: Path
    name: str

    def table(self, reading: Mapping[str, Any]) -> Table:
        """Read the file, so that the table and any error call it by its own name."""
        from kb.tables.reading import read_table

        with self.under_its_name():
            table = read_table(self.path, **reading)
        return replace(table, source=self.name, notes=tuple(map(self.renamed, table.notes)))

    def sheets(self) -> list[str]:
        """List the visible sheets, if the file is a workbook."""
        from kb.tables.formats.excel import Book, Workbook
        from kb.tables.source import Source

        if self.path.suffix.lower() not in Workbook.suffixes:
            return []
        try:
            return Book(Source(self.path)).visible
        except KBError:
            return []  # reading it as a table tells what is wrong

    @contextmanager
    def under_its_name(self) -> Iterator[None]:
        """Let the errors of this block name the file as its sender does."""
        try:
            yield
        except KBError as error:
            raise type(error)(self.renamed(str(error))) from error

    def renamed(self, text: str) -> str:
        """Put the sender's name for the file in the place of ours."""
        # Some formats look for a second file, with another suffix.
        stem = self.name.removesuffix("".join(self.path.suffixes))
        return text.replace(str(self.path.with_name(_STEM)), stem)

    def delete(self) -> None:
        shutil.rmtree(self.path.parent, ignore_errors=True)


class Uploads:
    """The last few uploads, in a private folder that goes when the server does."""

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None
        self._kept: dict[str, Upload] = {}

    async def add(self, name: str, content: AsyncIterator[bytes]) -> str:
        """Keep a file, and return its id."""
        upload = await self._receive(name, content)
        self._kept[key := upload.path.parent.name] = upload
        for old in list(self._kept)[:-MAX_KEPT]:
            self._kept.pop(old).delete()
        return key

    @asynccontextmanager
    async def borrowed(self, name: str, content: AsyncIterator[bytes]) -> AsyncIterator[Upload]:
        """Hold a file, and whatever is written beside it, for just this block."""
        upload = await self._receive(name, content)
        try:
            yield upload
        finally:
            upload.delete()

    def __getitem__(self, key: str) -> Upload:
        if key not in self._kept:
            raise Refusal(404, "there is no such upload; send the file again", "upload")
        return self._kept[key]

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    async def _receive(self, name: str, content: AsyncIterator[bytes]) -> Upload:
        self._folder = self._folder or TemporaryDirectory(prefix="kb-", ignore_cleanup_errors=True)
        suffixes = next(_SUFFIXES.finditer(name))[0]
        upload = Upload(Path(self._folder.name, secrets.token_hex(16), _STEM + suffixes), name)
        upload.path.parent.mkdir()
        try:
            with upload.path.open("xb") as file:
                async for chunk in content:
                    file.write(chunk)
        except BaseException:
            upload.delete()
            raise
        return upload
