"""The same tasks on real Dask worker processes over loopback, with one killed midway."""

import os
import signal

import pytest

import kb
from benchmarks import workloads
from kb.cluster import Cluster, connect

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    from benchmarks.cluster import two_workers

    with two_workers() as cluster:
        yield cluster


def table(n_rows, n_attributes):
    return kb.read_table(workloads.table(n_rows, n_attributes, noise=0.3), symbolic=True)


@pytest.mark.parametrize(
    "command",
    [
        "rules t.csv --method minimal",
        "rules t.csv",
        "rules t.csv --method lem2",
        "rules t.csv --method cover",
        "core t.csv",
        "evaluate t.csv --folds 3",
        "classify b.kb --cases t.csv",
        "reducts numbers.csv --criterion dominance --increasing a0 --order d=v0,v1,v2",
        "reducts numbers.csv --criterion neighbourhood --radius 0.2",
        "reducts numbers.csv --criterion fuzzy",
        "reducts numbers.csv --criterion shannon --tolerance 0.2",
    ],
)
def test_a_command_gives_the_same_output_on_a_cluster(command, cluster, run, monkeypatch):
    workloads.write_csv(workloads.table(120, 5, noise=0.3), "t.csv")
    workloads.write_csv(workloads.table(16, 5, noise=0.3), "numbers.csv", numeric=True)
    if "b.kb" in command:
        run("learn", "b.kb", "t.csv")
    words, sent, send = command.split(), [], Cluster.map
    alone = run(*words).stdout
    # Small tables would stay on this thread.
    monkeypatch.setattr("kb.runtime.budget._THREADED_STEPS", 0)
    monkeypatch.setattr("kb.reduction.functions.labelled._STEPS_FOR_TASKS", 0)
    monkeypatch.setattr("kb.rules.inference.index._WORDS_A_STEP", 32)
    monkeypatch.setattr(Cluster, "map", lambda *given: sent.append(given) or send(*given))
    assert run(*words, "--cluster", cluster.scheduler_address).stdout == alone
    assert sent


# Last, since the worker that takes the victim's place starts cold.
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
