"""The same tasks on real Dask worker processes over loopback, with one killed midway."""

import os
import signal

import pytest

import kb
from benchmarks import workloads
from kb.cluster import connect

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    from benchmarks.cluster import two_workers

    with two_workers() as cluster:
        yield cluster


def table(n_rows, n_attributes):
    return kb.read_table(workloads.table(n_rows, n_attributes, noise=0.3), symbolic=True)


def test_a_worker_killed_midway_changes_nothing(cluster):
    wide, killed = table(120, 26), []
    with distributed.Client(cluster) as client:
        victim = min(client.run(os.getpid).values())

    def kill_once(what, done, _):
        if what == "Reducts found" and done > 1000 and not killed:
            killed.append(done)
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))

    with connect(cluster.scheduler_address) as executor, kb.watching(kill_once):
        found = kb.reducts(wide, executor=executor, seconds=None)
    assert killed[0] < len(found)
    assert found.complete
    assert list(found) == list(kb.reducts(wide, seconds=None))


@pytest.mark.parametrize(
    "words",
    [
        ["rules", "t.csv", "--method", "minimal", "--symbolic"],
        ["rules", "t.csv"],
        ["rules", "t.csv", "--method", "lem2"],
        ["rules", "t.csv", "--method", "cover"],
        ["core", "t.csv", "--symbolic"],
        ["evaluate", "t.csv", "--folds", "3", "--symbolic"],
        ["classify", "b.kb", "--cases", "t.csv"],
    ],
)
def test_a_command_gives_the_same_output_on_a_cluster(words, cluster, run):
    workloads.write_csv(workloads.table(300, 7, noise=0.3), "t.csv")
    run("learn", "b.kb", "t.csv")
    assert run(*words, "--cluster", cluster.scheduler_address).stdout == run(*words).stdout
