"""Time large rule systems, and the audit of a large base. Each job runs once.

    python -m benchmarks.systems [TABLE]

TABLE, such as mushroom, serves for consult, diff and recording; by default a generated one does.
"""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import kb
from benchmarks import workloads
from benchmarks.measuring import duration, print_table

ROOM = {"seconds": 120}


def chain(depth):
    return "\n".join(
        f"if s{step} = {value} then s{step + 1} = {value}"
        for step in range(depth)
        for value in ("yes", "no")
    )


def random_rules(n_rules, n_attributes=30):
    """Write rules on symbols and numbers. They overlap, and leave gaps."""
    random = np.random.default_rng(0)

    def test(place):
        if place % 2:
            return f"a{place} {random.choice(['<', '>='])} {random.integers(100)}"
        return f"a{place} = v{random.integers(5)}"

    premises = (map(test, random.choice(n_attributes, 5, replace=False)) for _ in range(n_rules))
    return "\n".join(f"if {' and '.join(each)} then d = c{random.integers(4)}" for each in premises)


def base_with(name, text):
    kb.KnowledgeBase(f"{name}.kb").add(f"{name}.rules", text=text)
    return kb.KnowledgeBase(f"{name}.kb")


def n_questions(base, case):
    talk, asked = base.consult(), 0
    while not talk.done:
        talk.answer(case[talk.question.attribute])
        asked += 1
    return asked


def checked(base):
    found = base.check(**ROOM)
    assert all("more than" in why for why in found.cut_short.values()), found.cut_short
    return f"{len(found.to_json()['findings'])} findings, at most 20 of a kind"


def jobs(table):
    deep, start = base_with("deep", chain(1000)), {"s0": "yes"}
    yield "open and answer a chain 1,000 deep", lambda: deep.classify(start).status
    yield "explain it", lambda: f"{len(str(deep.explain(start)).splitlines()):,} lines"
    text = random_rules(10_000)
    yield "add 10,000 written rules", lambda: base_with("many", text) and ""
    yield "open them", lambda: f"{len(kb.KnowledgeBase('many.kb').rules()):,} rules"
    some = base_with("some", random_rules(1000))
    yield "check 1,000 rules over 30 attributes", lambda: checked(some)

    base, frame = kb.KnowledgeBase("table.kb"), table.to_frame()
    base.learn(table.take(list(range(0, len(table), 2))))
    base.learn(table)
    cases = frame.sample(1000, with_replacement=True, seed=0).to_dicts()
    yield (
        "consult on 1,000 rows of the table",
        lambda: f"{statistics.mean(n_questions(base, case) for case in cases):.2f} questions each",
    )
    yield (
        "diff of half the table and all",
        lambda: f"{len(base.diff(1, 2, **ROOM).changes)} witnesses",
    )
    base.add("same.rules", text=f"copy: {base.rules()[0].text}")
    yield "diff after adding a copy of a rule", lambda: f"equivalent: {base.diff(2, 3).equivalent}"
    many = frame.sample(100_000, with_replacement=True, seed=0)
    yield "record 100,000 decisions", lambda: f"{len(base.classify_many(many, record=True)):,}"
    yield "verify them", lambda: f"intact: {base.verify().ok}"
    yield "replay them", lambda: f"{base.replay().changed} changed"


def rows(table):
    for name, job in jobs(table):
        start = time.perf_counter()
        result = job()
        yield name, duration(time.perf_counter() - start), result


if __name__ == "__main__":
    source = Path(sys.argv[1]) if sys.argv[1:] else workloads.table(8000, 20)
    table = kb.read_table(source, symbolic=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        print_table("Rule systems and audit", ("job", "time", "result"), rows(table))
