"""Files that wait to be learned. A request knows one by a random id, and never by a path."""

import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from kb.documents.service import Reading
from kb.errors import KBError
from kb.tables.table import Table
from kb.workbench.replies import Refusal

MAX_KEPT = 8
_SUFFIXES = re.compile(r"(\.[A-Za-z0-9]{1,8}){0,2}$")


@dataclass(frozen=True)
class Upload:
    """A file under a name of ours, with the `name` that it came by."""

    path: Path
    name: str

    def table(self, reading: Reading) -> Table:
        """Read the file, so that the table and any error call it by its own name."""
        from kb.tables.reading import read_table

        try:
            table = read_table(self.path, **reading.model_dump(exclude_none=True))
        except KBError as error:
            raise type(error)(self._renamed(str(error))) from error
        return replace(table, source=self.name, notes=tuple(map(self._renamed, table.notes)))

    def _renamed(self, text: str) -> str:
        # Some formats look for a second file, with another suffix.
        stem = self.name.removesuffix("".join(self.path.suffixes))
        return text.replace(str(self.path.with_name(self.path.name.partition(".")[0])), stem)


class Uploads:
    """The last few uploads, in a private folder that goes when the server does."""

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None
        self._kept: dict[str, Upload] = {}

    async def add(self, name: str, content: AsyncIterator[bytes]) -> str:
        """Keep a file, and return its id."""
        self._folder = self._folder or TemporaryDirectory(prefix="kb-", ignore_cleanup_errors=True)
        key, suffixes = secrets.token_hex(16), next(_SUFFIXES.finditer(name))[0]
        path = Path(self._folder.name, key + suffixes)
        try:
            with path.open("xb") as file:
                async for chunk in content:
                    file.write(chunk)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self._kept[key] = Upload(path, name)
        for old in list(self._kept)[:-MAX_KEPT]:
            self._kept.pop(old).path.unlink(missing_ok=True)
        return key

    def __getitem__(self, key: str) -> Upload:
        if key not in self._kept:
            raise Refusal(404, "there is no such upload; send the file again", "upload")
        return self._kept[key]

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
