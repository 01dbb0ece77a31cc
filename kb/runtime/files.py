"""Output files, written whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kb.errors import StorageError

PathLike = str | os.PathLike[str]


def check_replaceable(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise StorageError if `output` exists, and is no regular file or is one of `inputs`."""
    target = Path(output).resolve()
    if target.exists():
        if not target.is_file():
            raise StorageError(f"{output}: not a regular file; choose another output")
        if any(path and Path(path).exists() and target.samefile(path) for path in inputs):
            raise StorageError(f"{output}: this file is an input; choose another output")


@contextmanager
def replacing(output: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a draft path with the suffix of `output`; it becomes `output` if the block succeeds."""
    check_replaceable(output, inputs)
    target = Path(output).resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"{output}: cannot write: {error.strerror or error}") from error
