"""One measurement in a process of its own, so that its peak memory can be told."""

import hashlib
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent


class Measured(NamedTuple):
    seconds: float
    answer: object
    megabytes: float


def timed(job, *, budget=1.5, most=25):
    """Run a job once to warm up, then repeatedly; return the median time and its result.

    A job that takes longer than five times the budget is not run again.
    """
    times, started = [], time.perf_counter()
    while len(times) < 2 or (time.perf_counter() - started < budget and len(times) <= most):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            started = time.perf_counter()
            if times[0] > 5 * budget and "kb" not in sys.modules:
                return times[0], result
    return statistics.median(times[1:]), result


def digest(answers):
    return hashlib.sha256(json.dumps(answers).encode()).hexdigest()[:16]


def serve(jobs):
    """Run the job that the command line names, and print its measurement."""
    name, *arguments = sys.argv[1:]
    seconds, answer = jobs[name](*arguments)
    print(json.dumps([seconds, answer, peak_megabytes()]))


def peak_megabytes():
    if sys.platform == "win32":
        return float("nan")
    if sys.platform != "linux":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # Here getrusage would count the peak of the parent too.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


def measure(python, module, name, *arguments):
    command = [python, "-m", f"benchmarks.{module}", name, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    return Measured(*json.loads(done.stdout.splitlines()[-1]))


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return None


def print_table(title, header, rows):
    """Print Markdown, row by row as the rows come."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
