"""Time jobs of growing size on one thread, two threads, and two Dask workers over loopback.

python -m benchmarks.cluster
"""

from functools import partial

from distributed import LocalCluster

import kb
from benchmarks import workloads
from benchmarks.measuring import duration, print_table, timed
from kb.cluster import connect


def two_workers():
    """Start a cluster that listens only on loopback."""
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=1, **local)


def table(n_rows, n_attributes):
    return kb.read_table(workloads.table(n_rows, n_attributes, noise=0.1), symbolic=True)


def jobs():
    for shape in (200, 30), (200, 36), (200, 44):
        yield "all reducts", shape, partial(kb.reducts, table(*shape), seconds=600, each=len)
    for shape in (500, 12), (2_000, 16), (6_000, 18):
        yield (
            "minimal rules",
            shape,
            partial(kb.induce, table(*shape), method="minimal", seconds=600, each=len),
        )
    for shape in (500, 12), (5_000, 20), (50_000, 20):
        yield "ten folds", shape, partial(kb.evaluate, table(*shape), method="weighted")


def rows(executor):
    for name, (n_rows, width), job in jobs():
        ways = {"jobs": 1}, {"jobs": 2}, {"executor": executor}
        runs = [timed(partial(job, **way), budget=1) for way in ways]
        assert all(result.complete for _, result in runs)
        one, two, apart = (seconds for seconds, _ in runs)
        yield (
            f"{name}, {n_rows:,} × {width}",
            *map(duration, (one, two, apart)),
            f"{one / apart:.2f}",
        )


if __name__ == "__main__":
    with two_workers() as cluster, connect(cluster.scheduler_address) as executor:
        header = "job", "one thread", "two threads", "two workers", "one thread / two workers"
        print_table("Threads and workers", header, rows(executor))
