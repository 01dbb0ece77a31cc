"""Every learner, and evaluation, gives the same on any number of threads and on an executor."""

import pickle
from concurrent.futures import Executor

import pytest

import kb
from kb.runtime import budget
from tests.learning.tables import noisy


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


class Remote(Executor):
    """Shares nothing with its caller, as workers do. `sent` has the functions, pickled."""

    def __init__(self):
        self.sent = b""

    def map(self, function, tasks):
        self.sent += pickle.dumps(function)
        return [copied(copied(function)(copied(task))) for task in tasks]


@pytest.fixture(autouse=True)
def threads_for_any_work(monkeypatch):
    monkeypatch.setattr(budget, "_THREADED_STEPS", 0)


@pytest.mark.parametrize(
    ("method", "task"),
    [
        ("auto", "_grown"),
        ("scorecard", "_grown"),
        ("cover", "_advance"),
        ("minimal", "_search"),
        ("lem2", "_some_rules"),
        ("dominance", "_some_rules"),
    ],
)
def test_workers_learn_the_same_rules(method, task):
    table, remote = noisy(120, increasing=["x"] if method == "dominance" else []), Remote()
    alone, *others = (
        kb.induce(table, method=method, **way)
        for way in ({"jobs": 1}, {"jobs": 3}, {"executor": remote})
    )
    assert task.encode() in remote.sent
    for rules in others:
        assert (str(rules), rules.origin.options) == (str(alone), alone.origin.options)


def test_workers_give_the_same_evaluation():
    table, remote = noisy(160), Remote()
    alone = kb.evaluate(table, folds=3, jobs=1).to_json()
    assert kb.evaluate(table, folds=3, jobs=2).to_json() == alone
    assert kb.evaluate(table, folds=3, executor=remote).to_json() == alone
    assert b"_round" in remote.sent


@pytest.mark.parametrize("method", ["lem2", "dominance"])
def test_a_local_covering_pauses_and_stops_between_rules(monkeypatch, method):
    table = noisy(60, increasing=["x"] if method == "dominance" else [])
    whole = kb.induce(table, method=method)
    monkeypatch.setattr(budget, "THREAD_TASKS", budget.TaskSize(n_tasks=2, steps=1))
    paused = kb.induce(table, method=method)
    assert (str(paused), paused.complete) == (str(whole), True)
    with kb.watching(lambda what, *_: what == "Rules found" and watch.stop.set()) as watch:
        stopped = kb.induce(table, method=method)
    assert 1 <= len(stopped) <= 2
    assert not stopped.complete
