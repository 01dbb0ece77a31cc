"""The result of `kb test` as JUnit XML, which CI servers show."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from kb.exchange.markup import child, document, writable
from kb.rules.inference.testing import Trial
from kb.runtime.files import PathLike, replacing


def write_junit(trial: Trial, output: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write a suite for each goal and a test for each case, failures first; never over `inputs`."""
    root = Element("testsuites", name="kb")
    root.set("tests", str(trial.n_cases * len(trial.goals)))
    root.set("failures", str(len(trial.differences)))
    for goal in trial.goals:
        failed = {each.number: each for each in trial.differences if each.goal == goal}
        counts = {"tests": str(trial.n_cases), "failures": str(len(failed)), "errors": "0"}
        suite = child(root, "testsuite", name=writable(goal), skipped="0", **counts)
        for number in sorted(range(1, trial.n_cases + 1), key=lambda each: each not in failed):
            name = writable(trial.ids[number - 1] or f"case {number}")
            test = child(suite, "testcase", classname=writable(goal), name=name)
            if found := failed.get(number):
                detail, message = writable(found.detail), writable(found.message)
                child(test, "failure", detail, message=message, type=found.status)
    with replacing(output, inputs=inputs) as draft:
        draft.write_text(document(root), encoding="utf-8")
