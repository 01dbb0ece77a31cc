"""What every format of tables has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from kb.tables.raw import Raw
from kb.tables.source import Source


@dataclass(frozen=True)
class Format(ABC):
    """A format of files. Its fields are the reading options that it understands.

    A file is in this format if it starts with one of its `signatures`, or else has one of its
    `suffixes`, or else if its first two lines that are no comments match `opening`.
    """

    signatures: ClassVar[tuple[bytes, ...]] = ()
    suffixes: ClassVar[tuple[str, ...]] = ()
    opening: ClassVar[str | None] = None

    @classmethod
    def suspects(cls, source: Source) -> bool:
        """Tell whether a file that shows no such sign of any format is still likely in this one."""
        return False

    @abstractmethod
    def read(self, source: Source) -> Iterator[Raw]:
        """Yield the rows in chunks: at least one, and all with the same columns."""
