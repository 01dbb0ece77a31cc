"""Timing one job through the command, Python or HTTP, in the working folder."""

import contextlib
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import kb
from benchmarks.measuring import ROOT, duration

INTERFACES = ("python", "command", "http")
PATIENCE = 120
# This runs the command, and leaves its peak memory in a file.
_COMMAND = """
import atexit, pathlib, runpy
from benchmarks.measuring import peak_megabytes
atexit.register(lambda: pathlib.Path("peak").write_text(str(peak_megabytes())))
runpy.run_module("kb", run_name="__main__")
"""


class Job(NamedTuple):
    """The words after `kb`, a call in Python and, if HTTP offers the job, a function of an Api."""

    command: str
    python: Callable[[], object]
    http: Callable[["Api"], object] | None = None


class Timing(NamedTuple):
    seconds: float
    megabytes: float | None = None
    failure: str = ""

    def __str__(self):
        memory = f", {self.megabytes:,.0f} MB" if self.megabytes else ""
        return duration(self.seconds) + memory + (f" ({self.failure})" if self.failure else "")


class RefusedError(Exception):
    pass


class Api:
    """The routes under /api/ of a server in this process."""

    def __init__(self, client):
        self._client = client

    def _request(self, method, route, **parts):
        reply = self._client.request(method, f"/api/{route}", **parts)
        if not reply.is_success:
            raise RefusedError(reply.text)
        return reply

    def get(self, route, **query):
        return self._request("GET", route, params=query)

    def post(self, route, **body):
        return self._request("POST", route, json=body)

    def post_json(self, route, text):
        return self._request(
            "POST", route, content=text, headers={"content-type": "application/json"}
        )

    def send(self, route, file):
        return self._request("POST", route, params={"name": file}, content=Path(file).read_bytes())

    def upload(self, file):
        return self.send("uploads", file).json()["upload"]

    def learn(self, file, **options):
        job = self.post("learn", upload=self.upload(file), **options).json()
        while job["state"] == "running":
            time.sleep(0.01)
            job = self.get(f"jobs/{job['job']}").json()
        if job["state"] != "done":
            raise RefusedError(job)


@contextlib.contextmanager
def serving(base):
    """Give the Api of a base."""
    from fastapi.testclient import TestClient

    from kb.workbench import create_app

    with TestClient(create_app(base), base_url="http://127.0.0.1") as client:
        yield Api(client)


def clocked(job, interface, api):
    """Run a job once, and return its Timing; None if the interface does not offer it."""
    if interface == "http" and job.http is None:
        return None
    start, megabytes, failure = time.perf_counter(), None, ""
    try:
        if interface == "command":
            megabytes = _run_command(job.command)
        elif interface == "python":
            job.python()
        else:
            job.http(api)
    except (kb.KBError, RefusedError) as error:
        print(f"{job.command[:60]}, through {interface}: {error}", file=sys.stderr)
        failure = "refused"
    except subprocess.TimeoutExpired:
        failure = "stopped"
    return Timing(time.perf_counter() - start, megabytes, failure)


def _run_command(line):
    """Run the command in a process of its own, and return its peak memory."""
    done = subprocess.run(
        [sys.executable, "-c", _COMMAND, *shlex.split(line)],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        timeout=PATIENCE,
    )
    assert "Traceback" not in done.stderr, done.stderr
    # The status 1 reports a finding, such as a gap or a difference.
    if done.returncode not in (0, 1):
        raise RefusedError(done.stderr.strip())
    return float(Path("peak").read_text())
