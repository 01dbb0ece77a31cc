"""Output files, written whole or not at all, and never over an input or a knowledge base."""

import glob
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath

from kb.errors import StorageError

PathLike = str | os.PathLike[str]

_SQLITE_HEADER_BYTES = 100
_OWN_FILES = Path("/proc/self/fd")
_ABANDONED_AFTER_SECONDS = 3600


def is_database(path: PathLike) -> bool:
    """Tell whether a path is a SQLite file, as every knowledge base is.

    Only SQLite may open it. On POSIX, whoever closes a file ends all the locks that the process
    has on it, and another thread may be writing.
    """
    # A pipe can be read just once, and SQLite takes a file without a whole header for a blank one.
    if not os.path.isfile(path) or os.path.getsize(path) < _SQLITE_HEADER_BYTES:
        return False
    uri = f"{sqlite_uri(Path(path).absolute())}?mode=ro&immutable=1"  # waits for no writer
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True


def sqlite_uri(path: PurePath) -> str:
    r"""Return the URI by which SQLite opens an absolute path.

    SQLite takes no host in a URI, so the server of a network share goes into the path.

    >>> from pathlib import PureWindowsPath
    >>> sqlite_uri(PureWindowsPath(r"\\files\team\b.kb")), sqlite_uri(PureWindowsPath(r"C:\a b.kb"))
    ('file:////files/team/b.kb', 'file:///C:/a%20b.kb')
    """
    rest = path.as_uri().removeprefix("file:")
    return f"file:{rest}" if rest.startswith("///") else f"file://{rest}"


def check_replaceable(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise StorageError if `output` is one of `inputs`, a database, or no regular file."""
    target = Path(output).resolve()
    if target.exists():
        if not target.is_file():
            raise StorageError(f"{output}: not a regular file; choose another output")
        if any(path and Path(path).exists() and target.samefile(path) for path in inputs):
            raise StorageError(f"{output}: this file is an input; choose another output")
    if is_database(target) or is_database(str(target).removesuffix("-journal")):
        raise StorageError(
            f"{output}: this is a knowledge base or another database; choose another output"
        )


@contextmanager
def replacing(output: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield the path of an empty draft, which becomes `output` if the block succeeds.

    The draft's name says nothing of its format, and only this process can open it.

    Raises:
        StorageError: The output may not be replaced, or cannot be written.
    """
    inputs = list(inputs)
    check_replaceable(output, inputs)
    target = Path(output).resolve()
    named = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
    try:
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
        _remove_abandoned_drafts(target)
        try:
            with _draft(named, mode) as draft:
                yield draft
                with draft.open("rb+") as written:
                    os.fsync(written.fileno())
            # A base may have been made there while the draft was written.
            check_replaceable(output, inputs)
            named.replace(target)
        finally:
            named.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"{output}: cannot write: {error.strerror or error}") from error


@contextmanager
def _draft(named: Path, mode: int) -> Iterator[Path]:
    """Yield a file that has the path `named` once the block ends.

    Where the system allows, it has no name until then, so that a killed writer leaves nothing.
    """
    descriptor = _open_nameless(named.parent, mode)
    if descriptor is None:
        named.touch(mode, exist_ok=False)
        yield named
        return
    try:
        draft = _OWN_FILES / str(descriptor)
        yield draft
        # Only with a descriptor does Python ask the system to follow the link to the file.
        os.link(draft, named, src_dir_fd=descriptor)
    finally:
        os.close(descriptor)


def _open_nameless(folder: Path, mode: int) -> int | None:
    if hasattr(os, "O_TMPFILE") and _OWN_FILES.is_dir():
        with suppress(OSError):  # not every file system has such files
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
    return None


def _remove_abandoned_drafts(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.draft"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                draft.unlink()
