"""A sequence that waits on disk."""

import pickle
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

from kb.errors import StorageError

T = TypeVar("T")


class Spool(Generic[T]):
    """Items that can be read again, in order, and are held in memory only one at a time.

    Two or more are pickled into a temporary file that has no name, and goes when the spool closes.
    An item may refer to the `shared` object, which is not copied.

    >>> with Spool(range(3)) as spool:
    ...     len(spool), list(spool), list(spool)
    (3, [0, 1, 2], [0, 1, 2])
    """

    def __init__(self, items: Iterable[T] = (), *, shared: object = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115 - closed on exit
        self._shared = shared
        self._only: list[T] = []
        self._n_on_disk = 0
        try:
            for item in items:
                self.append(item)
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._n_on_disk + len(self._only)

    def __iter__(self) -> Iterator[T]:
        """Yield the items. Append none, and start no other pass, until this one has ended."""
        self._file.seek(0)
        for _ in range(self._n_on_disk):
            yield _Unpickler(self._file, self._shared).load()
        yield from self._only

    def append(self, item: T) -> None:
        """Add an item. Raises StorageError if the temporary folder has no room."""
        if not len(self):
            self._only.append(item)
            return
        try:
            for each in (*self._only, item):
                _Pickler(self._file, self._shared).dump(each)
                self._n_on_disk += 1
            self._file.flush()
        except OSError as error:
            raise StorageError(f"cannot write a temporary file: {error.strerror}") from error
        self._only.clear()


class _Pickler(pickle.Pickler):
    def __init__(self, file: Any, shared: object) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._shared = shared

    def persistent_id(self, item: object) -> str | None:
        return "shared" if item is self._shared else None

    def reducer_override(self, item: object) -> Any:
        """Pack polars' columns ourselves: its own pickles are huge, and refuse Python objects."""
        if (pl := sys.modules.get("polars")) is None:
            return NotImplemented
        if isinstance(item, pl.DataFrame) and item.width:
            return pl.DataFrame, (item.get_columns(),)
        if not isinstance(item, pl.Series):
            return NotImplemented
        if item.dtype == pl.Object:
            return pl.Series, (item.name, item.to_list(), pl.Object)
        return _read_series, (item.to_frame().write_ipc(None, compression="lz4").getvalue(),)


def _read_series(content: bytes) -> object:
    import polars as pl

    return pl.read_ipc(content).to_series()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: Any, shared: object) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, _: object) -> object:
        return self._shared
