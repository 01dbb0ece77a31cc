"""Opening a file or standard input, unpacking it, and turning its bytes into text."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, TextIO, cast

from kb.errors import LimitError, OptionError, TableError
from kb.runtime.files import PathLike
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.tables import raw

_PACKED: dict[str, Callable[[IO[bytes]], object]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
_BLOCK = 1 << 20
MAX_LINE_LENGTH = 1 << 25
NUL = ", as it holds a NUL character"


class Source:
    """A file that can be read more than once. A pipe is kept in memory for that.

    If its `content` is given, the path is only its name.
    """

    def __init__(
        self, path: PathLike, encoding: str = "utf-8", content: bytes | None = None
    ) -> None:
        piped = os.fspath(path) == "-"
        self.path = Path(path)
        self.name = "standard input" if piped else os.fspath(path)
        self.encoding = encoding
        self._held = content
        with self._errors():
            if piped and content is None:
                self._held = sys.stdin.buffer.read()
            elif content is None and not self.path.is_file():
                self._held = self.path.read_bytes()
        suffix = self.path.suffix.lower()
        self._packing = suffix if suffix in (*_PACKED, ".zip") else None
        if self._packing:
            self._check_unpacked_size()

    @cached_property
    def suffix(self) -> str:
        """The suffix of the file, or of the file packed in it, in lower case."""
        name = self.path.stem if self._packing else self.path.name
        if self._packing == ".zip":
            with self._errors(), self._stored() as stored, zipfile.ZipFile(stored) as archive:
                name = self._member(archive).filename
        return PurePath(name).suffix.lower()

    def digest(self) -> str:
        """Return the SHA-256 of the bytes as stored."""
        with self._errors(), self._stored() as stored:
            return hashlib.file_digest(cast(io.BufferedReader, stored), "sha256").hexdigest()

    def whole(self) -> Path | bytes:
        """Return what a library can open: the path of a plain file, else the bytes."""
        if self._held is None and not self._packing:
            return self.path.absolute()
        with self.binary() as stream:
            return stream.read()

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the unpacked bytes."""
        with self._errors(), ExitStack() as stack:
            stream = stack.enter_context(self._stored())
            if self._packing == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(self._member(archive)))
            elif self._packing:
                stream = stack.enter_context(cast(IO[bytes], _PACKED[self._packing](stream)))
            yield stream

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[TextIO]:
        """Open the text, with its line ends as they are and without a UTF-8 byte-order mark."""
        encoding = "utf-8-sig" if self.encoding.lower() in ("utf-8", "utf8") else self.encoding
        with self.binary() as stream:
            try:
                text = io.TextIOWrapper(stream, encoding, errors, newline="")
            except LookupError:
                message = f"{option_text('encoding')}: unknown encoding {self.encoding!r}"
                raise OptionError(message) from None
            try:
                with text:
                    yield text
            except UnicodeError:
                raise self.undecodable(self._undecodable_line(errors)) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, and without its end."""
        with self.text() as text:
            for number, line in enumerate(iter(lambda: self.next_line(text), ""), 1):
                if "\0" in line:
                    raise self.undecodable(number, NUL)
                yield number, line.rstrip("\r\n")

    def next_line(self, text: TextIO) -> str:
        """Read up to the next line end, but not without limit."""
        line = text.readline(MAX_LINE_LENGTH)
        if len(line) == MAX_LINE_LENGTH:
            raise LimitError(
                f"{self.name}: a line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            )
        return line

    def at(self, line: int) -> str:
        """Name a place for a message."""
        return f"{self.name}, line {line}"

    def undecodable(self, line: int, cause: str = "") -> TableError:
        """Return the error for bytes that are not text in this encoding."""
        return TableError(
            f"{self.at(line)}: not {self.encoding.upper()} text{cause}; "
            f"give its encoding with {option_text('encoding')}, such as cp1252 or utf-16"
        )

    def _undecodable_line(self, errors: str) -> int:
        if errors != "strict":
            return 1
        with self.text("replace") as text:
            lines = enumerate(iter(lambda: self.next_line(text), ""), 1)
            return next((number for number, line in lines if "\ufffd" in line), 1)

    def _stored(self) -> IO[bytes]:
        return self.path.open("rb") if self._held is None else io.BytesIO(self._held)

    def _member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
        ]
        if len(members) != 1:
            found = listed((member.filename for member in members), most=5) or "none"
            raise TableError(f"{self.name}: expected one file in the archive, found {found}")
        if members[0].flag_bits & 1:
            raise TableError(f"{self.name}: the archive is encrypted; unpack it first")
        return members[0]

    def _check_unpacked_size(self) -> None:
        size = 0
        with self.binary() as stream:
            while block := stream.read(_BLOCK):
                size += len(block)
                check_unpacked(self.name, size)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise TableError(f"{self.name}: no such file") from None
        except (OSError, *_DAMAGE) as error:
            cause = getattr(error, "strerror", None) or error
            raise TableError(f"{self.name}: cannot read: {cause}") from error


def check_unpacked(name: str, size: int) -> None:
    """Refuse a compressed file that grows past the limit."""
    if size > raw.MAX_UNPACKED_BYTES:
        raise LimitError(
            f"{name}: unpacks to more than the limit of {raw.MAX_UNPACKED_BYTES >> 20:,} MiB; "
            "give it as a plain CSV file"
        )
