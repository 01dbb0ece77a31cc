"""Running tasks on the workers of a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from kb.errors import OptionError

_SECONDS_TO_CONNECT = 10


class Cluster(Executor):
    """An executor on a Dask client. A task that a lost worker held is run again on another."""

    def __init__(self, client: Any) -> None:
        self._client = client

    @property
    def width(self) -> int:
        """How many tasks the cluster runs at once."""
        return max(1, sum(self._client.nthreads().values()))

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any) -> Iterator[Any]:
        # The function holds the arrays that all tasks share, so it travels only once.
        shared = self._client.submit(_same, _Box(fn), pure=False)
        boxes = [_Box(arguments) for arguments in zip(*iterables, strict=True)]
        futures = self._client.map(_call, boxes, function=shared, pure=False)
        results: list[Any] = self._client.gather(futures)
        return iter(results)


class _Box:
    """Keeps Dask from looking into tuples and lists for tasks of its own."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _same(box: _Box) -> _Box:
    return box


def _call(arguments: _Box, function: _Box) -> Any:
    return function.content(*arguments.content)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to a scheduler, such as `tcp://localhost:8786`, whose workers have `kb` installed."""
    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            '--cluster needs Dask; in a clone, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            raise OptionError(f"the Dask scheduler at {address} has no workers")
        yield Cluster(client)
