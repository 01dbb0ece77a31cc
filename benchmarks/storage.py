"""Measure how a base grows, and the time and memory of recording, listing and erasing.

    python -m benchmarks.storage [TABLE...] [--records 1000000]

Each table is learned with the method `cover`, and ten of its rows are then appended one by one.
Each command on the records runs as a process of its own, whose peak memory Linux reports.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kb

CREDIT = Path(__file__).parent.parent / "examples" / "credit" / "applications.csv"
N_APPENDS = 10


def appends(path: Path, folder: Path) -> None:
    table, file = kb.read_table(path), folder / f"{path.name}.kb"
    base = kb.KnowledgeBase(file)
    base.learn(table, method="cover")
    first, sizes = file.stat().st_size, []
    for row in range(N_APPENDS):
        size, ids = file.stat().st_size, set(base.rules().ids)
        base.learn(table.take([row]), append=True)
        if set(base.rules().ids) == ids:
            sizes.append(file.stat().st_size - size)
    growth = (
        f"at most {max(sizes):,} bytes, {sum(sizes) // len(sizes):,} on average" if sizes else ""
    )
    print(f"{path.name}: {first:,} bytes; {len(sizes)} appends kept the rules: {growth}")


def command(*words: object) -> None:
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "kb", *map(str, words)]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"kb {words[0]} failed")
    shown = " ".join(word for word in arguments[3:] if os.sep not in word)
    print(f"kb {shown}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss // 1024} MB")


def records(n_records: int, folder: Path) -> None:
    base, cases = folder / "records.kb", folder / "cases.csv"
    kb.KnowledgeBase(base).add("a.rules", text="if age < 18 then loan = no\notherwise loan = yes")
    with cases.open("w", encoding="utf-8") as stream:
        stream.write("who,age\n")
        stream.writelines(f"c{number},{number % 90}\n" for number in range(n_records))
    command("classify", base, "--cases", cases, "--record", "--id", "who")
    print(f"{n_records:,} records: {base.stat().st_size // n_records} bytes each")
    command("decisions", base)
    command("decisions", base, "--json")
    command("decisions", base, "--case-id", "c7")
    command("erase", base, "--case-id", "c7")
    command("verify", base)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path, default=[CREDIT])
    parser.add_argument("--records", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A process inherits the peak memory of its parent, so the small job comes first.
        records(options.records, Path(folder))
        for path in options.tables:
            appends(path, Path(folder))


if __name__ == "__main__":
    main()
