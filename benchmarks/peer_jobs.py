"""The peers' side of each comparison. This runs in the peers' own environment."""

import json
import re
import sqlite3

import numpy as np

from benchmarks import workloads
from benchmarks.measuring import digest, serve, timed


def _frame(path):
    import pandas as pd

    return pd.read_csv(path, dtype=str, keep_default_na=False)


def one_reduct(path):
    from skrough.algorithms.reducts import get_approx_reduct_greedy_heuristic
    from skrough.disorder_measures import entropy

    codes = np.column_stack([column.factorize()[0] for _, column in _frame(path).items()])
    x, y = codes[:, :-1], codes[:, -1]
    seconds, (found,) = timed(
        lambda: get_approx_reduct_greedy_heuristic(x, y, entropy, 0.0, seed=0)
    )
    return seconds, len(found.attrs)


def absolute_reducts(path):
    """Only the search is timed: not merging equal rows, loading them, or fetching the result."""
    import time

    import desbordante

    frame = _frame(path).iloc[:, :-1].drop_duplicates().replace("", "?")
    times = []
    while len(times) < 5 and sum(times) < 3:
        search = desbordante.ucc.algorithms.HPIValid()
        search.load_data(table=frame)
        start = time.perf_counter()
        search.execute()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), digest(
        sorted(sorted(each.indices) for each in search.get_uccs())
    )


def _clips(rules, actions):
    import clips

    engine = clips.Environment()
    slots = " ".join(f"(slot a{place})" for place in range(workloads.N_ATTRIBUTES))
    engine.build(f"(deftemplate case {slots})")
    engine.build("(defglobal ?*answer* = 0)")
    for number, (conditions, action) in enumerate(zip(rules, actions, strict=True)):
        given = " ".join(f'({name} "{v}")' for name, v in conditions.items() if name[0] == "a")
        steps = " ".join(f'({name} "{v}")' for name, v in conditions.items() if name[0] != "a")
        engine.build(f"(defrule r{number} (case {given}) {steps} => {action})")
    return engine, engine.find_template("case"), engine.find_global("answer")


def _each(answer, n_cases, make_cases=workloads.cases):
    cases = make_cases(n_cases)
    seconds, answers = timed(lambda: [answer(case) for case in cases])
    return seconds / n_cases, digest(answers)


def clips_case():
    rules = workloads.rules()
    actions = [f"(bind ?*answer* (min ?*answer* {number}))" for number in range(len(rules))]
    engine, template, first = _clips([conditions for conditions, _ in rules], actions)

    def answer(case):
        first.value = len(rules)
        fact = template.assert_fact(**case)
        engine.run()
        fact.retract()
        number = first.value
        return rules[number][1] if number < len(rules) else None

    return _each(answer, 2000)


def clips_chain():
    rules = workloads.chained_rules()
    actions = [
        f'(assert ({name} "{value}")) (bind ?*answer* "{value}")' for name, _, value in rules
    ]
    engine, template, last = _clips([conditions for _, conditions, _ in rules], actions)

    def answer(case):
        template.assert_fact(**case)
        engine.run()
        value = last.value
        engine.eval("(retract *)")
        return value

    return _each(answer, 2000)


def _zen(*steps):
    """Return a decision that runs its steps in a row, each a type of node and its content."""
    import zen

    nodes = [{"type": "inputNode"}]
    nodes += [{"type": kind, "content": content} for kind, content in steps]
    nodes.append({"type": "outputNode"})
    nodes = [node | {"id": str(number), "name": str(number)} for number, node in enumerate(nodes)]
    edges = [
        {"id": f"e{number}", "sourceId": str(number), "targetId": str(number + 1)}
        for number in range(len(nodes) - 1)
    ]
    return zen.ZenEngine().create_decision(json.dumps({"nodes": nodes, "edges": edges}))


def zen_computed(n_cases):
    earlier = re.compile(rf"\b({'|'.join(workloads.FORMULAS)})\b")
    formulas = [
        {"id": name, "key": name, "value": earlier.sub(r"$.\1", text)}
        for name, text in workloads.FORMULAS.items()
    ]
    table = {
        "hitPolicy": "first",
        "inputs": [{"id": "score", "name": "score", "field": "score"}],
        "outputs": [{"id": "band", "name": "band", "field": "band"}],
        "rules": [
            {"_id": band, "score": "" if high is None else f"< {high}", "band": f'"{band}"'}
            for band, (_, high) in workloads.BANDS.items()
        ],
    }
    decision = _zen(("expressionNode", {"expressions": formulas}), ("decisionTableNode", table))
    return _each(
        lambda case: decision.evaluate(case)["result"]["band"], int(n_cases), workloads.applicants
    )


def zen_case():
    names = [f"a{place}" for place in range(workloads.N_ATTRIBUTES)]
    content = {
        "hitPolicy": "first",
        "inputs": [{"id": name, "name": name, "field": name} for name in names],
        "outputs": [{"id": "d", "name": "d", "field": "d"}],
        "rules": [
            {"_id": str(number), "d": f'"{value}"'}
            | {name: f'"{conditions[name]}"' if name in conditions else "" for name in names}
            for number, (conditions, value) in enumerate(workloads.rules())
        ],
    }
    decision = _zen(("decisionTableNode", content))
    return _each(lambda case: (decision.evaluate(case)["result"] or {}).get("d"), 2000)


def sqlite_batch(n_cases):
    cases = workloads.cases(int(n_cases))
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE cases ({', '.join(cases[0])})")
    database.executemany(
        f"INSERT INTO cases VALUES ({', '.join(':' + name for name in cases[0])})", cases
    )
    branches = (
        "WHEN "
        + " AND ".join(f"{name} = '{v}'" for name, v in conditions.items())
        + f" THEN '{value}'"
        for conditions, value in workloads.rules()
    )
    query = f"SELECT CASE {' '.join(branches)} END FROM cases"
    seconds, rows = timed(lambda: database.execute(query).fetchall())
    return seconds / len(cases), digest([value for (value,) in rows])


if __name__ == "__main__":
    serve(globals())
