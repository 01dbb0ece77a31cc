"""Time `/api/classify` against an empty FastAPI route, and the requests of each view.

    python -m benchmarks.service [--requests 20000] [--rows 50000] [--rules 100000]

Each server is a process of its own on loopback, with the same uvicorn settings. The 50 clients
take turns at the two routes, and the best of three rounds counts. The views are timed on a
generated table, the first time that they are opened. The exit status is 1 if any request failed.
"""

import argparse
import asyncio
import json
import multiprocessing
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from fastapi import FastAPI

import kb
from kb.workbench import create_app
from kb.workbench.server import listen, server_for

HOST = "127.0.0.1"
N_CLIENTS, N_ROUNDS, N_ATTRIBUTES = 50, 3, 12
MAX_SECONDS = 60
LOAN = Path(__file__).parent.parent / "examples" / "loan"
APPLICANT = {"age": 35, "amount": 20_000, "debt_ratio": 0.2, "guarantor": "no"}
APPLICANT |= {"late_payments": 0, "years_employed": 6, "home": "rent"}

Request = tuple[str, object]


def run_server(listener: socket.socket, base: Path | None) -> None:
    """Serve a base or, given None, one empty route."""
    app = create_app(base) if base else FastAPI()
    if base is None:

        @app.post("/api/classify")
        async def empty() -> None:
            return None

    server_for(app).run([listener])


@contextmanager
def serving(base: Path | None) -> Iterator[int]:
    with listen(HOST, 0) as listener:
        spawn = multiprocessing.get_context("spawn")
        process = spawn.Process(target=run_server, args=(listener, base), daemon=True)
        process.start()
        try:
            port = listener.getsockname()[1]
            fetch(port, ("/", None))
            yield port
        finally:
            process.terminate()
            process.join()


def fetch(port: int, request: Request) -> int:
    path, body = request
    connection = HTTPConnection(HOST, port, timeout=MAX_SECONDS)
    try:
        content = None if body is None else json.dumps(body)
        connection.request(
            "POST" if content else "GET", path, content, {"Content-Type": "application/json"}
        )
        reply = connection.getresponse()
        reply.read()
        return reply.status
    finally:
        connection.close()


async def load(port: int, n_requests: int) -> tuple[float, int]:
    """Return the requests a second, and how many failed. A client this plain is no bottleneck."""
    body = json.dumps({"case": APPLICANT})
    request = (
        f"POST /api/classify HTTP/1.1\r\nHost: {HOST}:{port}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    each = max(1, n_requests // N_CLIENTS)

    async def client() -> int:
        reader, writer = await asyncio.open_connection(HOST, port)
        n_failed = 0
        for _ in range(each):
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            n_failed += not head.startswith(b"HTTP/1.1 200")
        writer.close()
        return n_failed

    start = time.perf_counter()
    async with asyncio.timeout(MAX_SECONDS):
        failed = await asyncio.gather(*(client() for _ in range(N_CLIENTS)))
    return each * N_CLIENTS / (time.perf_counter() - start), sum(failed)


def throughput(folder: Path, n_requests: int) -> int:
    base = kb.KnowledgeBase(folder / "loan.kb")
    base.learn(kb.read_table(LOAN / "history.csv"))
    base.add(LOAN / "loan.rules")
    with serving(None) as empty, serving(base.path) as ours:
        rounds = [
            [asyncio.run(load(p, n_requests)) for p in (empty, ours)] for _ in range(N_ROUNDS)
        ]
    rates = [max(each[place][0] for each in rounds) for place in (0, 1)]
    n_failed = sum(failed for each in rounds for _, failed in each)
    print(f"{N_CLIENTS} clients, the loan example (four chained decisions), {n_failed} errors")
    print(f"  empty route    {rates[0]:8,.0f} requests a second")
    print(f"  /api/classify  {rates[1]:8,.0f} requests a second ({rates[1] / rates[0]:.0%})")
    return n_failed


def views(folder: Path, n_rows: int, n_rules: int) -> int:
    random = np.random.default_rng(0)
    cells = random.integers(0, 4, (N_ATTRIBUTES, n_rows))
    classes = (cells[:3].sum(axis=0) // 3 + (random.random(n_rows) < 0.1)) % 3
    columns = {f"a{a}": [f"v{v}" for v in row] for a, row in enumerate(cells.tolist())}
    table = kb.read_table(columns | {"class": [f"c{c}" for c in classes.tolist()]})
    base = kb.KnowledgeBase(folder / "large.kb")
    learned = base.learn(table, method="minimal", limit=n_rules, seconds=MAX_SECONDS)
    base.add("extra.rules", text="if class = c0 then advice = go\notherwise advice = stop")
    question = {"case": {name: values[0] for name, values in columns.items()}}
    # What a view needs to open, and then the searches that it shows once they end.
    requests: dict[str, tuple[list[Request], list[Request]]] = {
        "Learn": ([], []),
        "Data": ([("table", None), ("rows", None)], [("reducts", None)]),
        "Rules": ([("rules?sort=support&descending=true", None)], [("rules?search=a1=v2", None)]),
        "Decide": (
            [("form", None), ("derivation", question)],
            [("query", question | {"limit": 20})],
        ),
        "Graph": ([("graph", None)], []),
        "Check": ([], [("check", None)]),
        "History": ([("versions", None), ("records", None)], [("diff?before=1", None)]),
    }
    print(f"{learned.rules:,} rules, {n_rows:,} generated rows: seconds to open, and to search")
    statuses = []
    with serving(base.path) as port:
        for view, (opening, later) in requests.items():
            times = []
            for some in ([("base", None), *opening], later):
                start = time.perf_counter()
                statuses += [fetch(port, (f"/api/{path}", body)) for path, body in some]
                times.append(f"{time.perf_counter() - start:8.3f}" if some else "")
            print(f"  {view:8}{''.join(times)}")
    return sum(status != 200 for status in statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=20_000, help="for each route and round")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--rules", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        n_failed = throughput(Path(folder), options.requests)
        n_failed += views(Path(folder), options.rows, options.rules)
    sys.exit(f"{n_failed} requests failed" if n_failed else 0)


if __name__ == "__main__":
    main()
