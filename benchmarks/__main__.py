"""Each speed target beside its peer, in one run.

    python -m benchmarks --peers PYTHON [--only PART] [FOLDER]

FOLDER holds tables as NAME.csv or NAME.csv.gz, under their usual UCI names. A part whose tables
are absent runs on generated ones. The exit status is 1 if a peer's answer differs from ours.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import own_jobs, workloads
from benchmarks.measuring import duration, measure, print_table, timed

own = partial(measure, sys.executable, "own_jobs")
COMPARED = ("kb", "peer", "ratio", "kb MB", "peer MB")


class Run:
    def __init__(self, peers, folder, scratch):
        self.peer = partial(measure, peers, "peer_jobs")
        self.folder, self.scratch = folder, scratch
        self.agreed = True

    def tables(self, names, *shapes):
        paths = [
            path for name in names.split() for path in sorted(self.folder.glob(f"{name}.csv*"))
        ]
        return {path.name.split(".")[0]: path.resolve() for path in paths} or {
            f"generated {rows:,} × {width}": self.generated(rows, width, noise=0.02)
            for rows, width in shapes
        }

    def generated(self, n_rows, width, *, first=None, **shape):
        """Write a table, or its `first` rows, and return its path."""
        path = self.scratch / f"{first or n_rows}-{width}-{shape.get('noise', 0)}.csv"
        if not path.exists():
            columns = workloads.table(n_rows, width, **shape)
            workloads.write_csv({name: cells[:first] for name, cells in columns.items()}, path)
        return path

    def same(self, ours, theirs):
        self.agreed &= ours == theirs
        return "same" if ours == theirs else "DIFFERENT"

    def reducts(self):
        tables = self.tables("kr-vs-kp mushroom nursery letter adult", (5_000, 14), (40_000, 16))
        pairs = ((n, own("all_reducts", p), self.peer("one_reduct", p)) for n, p in tables.items())
        rows = compared(pairs, lambda ours, _: f"{ours:,}")
        print_table(
            "All reducts, beside one reduct by scikit-rough", ("table", "reducts", *COMPARED), rows
        )

    def reduct(self):
        tables = self.tables("nursery pendigits letter adult", (5_000, 14))
        for n_rows, width in (10_000, 20), (50_000, 30):
            name = f"generated {n_rows:,} × {width}, 4 values"
            tables[name] = self.generated(n_rows, width, noise=0.02)
        pairs = ((n, own("one_reduct", p), self.peer("one_reduct", p)) for n, p in tables.items())
        rows = compared(pairs, lambda ours, theirs: f"{ours} / {theirs}")
        print_table(
            "One reduct, beside scikit-rough", ("table", "length: kb / peer", *COMPARED), rows
        )

    def absolute(self):
        tables = self.tables("audiology dermatology ionosphere pendigits", (300, 26))
        # No real table at hand takes the peer long enough without a flood of sets.
        for n_rows, width, n_values in (3_000, 22, 4), (20_000, 20, 30), (60_000, 19, 60):
            name = f"generated {n_rows:,} × {width}, {n_values} values"
            tables[name] = self.generated(n_rows, width, n_values=n_values)
        pairs = (
            (n, own("absolute_reducts", p), self.peer("absolute_reducts", p))
            for n, p in tables.items()
        )
        rows = compared(pairs, lambda ours, theirs: f"{ours[0]:,}, {self.same(ours[1], theirs)}")
        print_table("All absolute reducts, beside Desbordante", ("table", "sets", *COMPARED), rows)

    def rules(self):
        tables = self.tables("car vote mushroom nursery kr-vs-kp", (500, 12), (2_000, 10))
        found = ((name, own("minimal_rules", path)) for name, path in tables.items())
        rows = ((n, f"{m.answer:,}", duration(m.seconds), round(m.megabytes)) for n, m in found)
        print_table("All minimal rules", ("table", "rules", "kb", "kb MB"), rows)

    def inference(self):
        one, sqlite = own("one_case"), self.peer("sqlite_batch", 100_000)
        computed = partial(self.peer, "zen_computed")
        pairs = [
            ("one case, clipspy", one, self.peer("clips_case")),
            ("one case, zen-engine", one, self.peer("zen_case")),
            ("one case through 5 steps, clipspy", own("chained_case"), self.peer("clips_chain")),
            ("one case, 5 formulas, zen-engine", own("computed_case"), computed(2000)),
            ("20,000 such cases, zen-engine", own("computed_batch", 20_000), computed(20_000)),
            ("100,000 cases from polars, SQLite", own("batch", 100_000, "polars"), sqlite),
            ("100,000 cases from pandas, SQLite", own("batch", 100_000, "pandas"), sqlite),
        ]
        rows = compared(pairs, self.same, mean=False)
        print_table("Inference, time for each case", ("job, peer", "answers", *COMPARED), rows)

    def start(self):
        own_jobs.flat_base(path := self.scratch / "start.kb")
        case = [f"{name}={value}" for name, value in workloads.cases(1)[0].items()]
        commands = (
            ["-m", "kb", "classify", path, *case],
            ["-c", "import sqlalchemy, networkx, pydantic"],
        )
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        ours, floor = (
            timed(partial(run, [sys.executable, *each]), budget=8)[0] for each in commands
        )
        row = (duration(ours), duration(floor), f"{ours / floor:.2f}")
        print_table(
            "A whole process",
            ("`kb classify`", "importing three libraries", "times as long"),
            [row],
        )

    def scale(self):
        def rows():
            jobs = [(job, "", 0) for job in ("read", "describe", "core", "one reduct")]
            jobs += product(("learn", "batch classify"), ("cover", "auto"), (0,))
            for job, method, noise in [*jobs, ("learn", "auto", 0.02)]:
                tables = (self.generated(10**6, 30, first=n, noise=noise) for n in (10**5, 10**6))
                small, large = (own("at_scale", path, job, method) for path in tables)
                times = duration(small.seconds), duration(large.seconds)
                name = ", ".join(filter(None, (job, method, noise and f"{noise:.0%} noise")))
                yield name, *times, f"{large.seconds / small.seconds:.1f}", round(large.megabytes)

        print_table(
            "Ten times the rows, 30 attributes",
            ("job", "100,000", "1,000,000", "times as long", "MB"),
            rows(),
        )

    def cores(self):
        def rows():
            generated = {"generated 200 × 44": self.generated(200, 44, noise=0.1)}
            for job, tables, ways in (
                ("all reducts", self.tables("lung-cancer", (200, 36)), ("kept", "streamed")),
                ("all reducts", generated, ("streamed",)),
                ("minimal rules", self.tables("pendigits", (2_000, 16)), ("kept", "streamed")),
            ):
                for (name, path), way in product(tables.items(), ways):
                    one, two = (own("on_cores", path, job, way, n).seconds for n in (1, 2))
                    yield f"{job}, {way}", name, duration(one), duration(two), f"{one / two:.2f}"

        print_table("Two cores", ("job", "table", "one", "two", "ratio"), rows())


def compared(pairs, answers, *, mean=True):
    """Yield a row for each pair. A ratio is the peer's time divided by ours."""
    ratios = []
    for name, ours, theirs in pairs:
        ratios.append(theirs.seconds / ours.seconds)
        times = duration(ours.seconds), duration(theirs.seconds), f"{ratios[-1]:.1f}"
        yield (
            name,
            answers(ours.answer, theirs.answer),
            *times,
            round(ours.megabytes),
            round(theirs.megabytes),
        )
    if mean:
        yield "geometric mean", "", "", "", f"**{statistics.geometric_mean(ratios):.1f}**", "", ""


def main():
    parts = ("reducts", "reduct", "absolute", "rules", "inference", "start", "scale", "cores")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--peers", required=True, help="a Python that has benchmarks/peers.txt")
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    if options.folder and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(
            str(Path(options.peers).absolute()), options.folder or Path(scratch), Path(scratch)
        )
        for part in options.only or parts:
            getattr(run, part)()
    sys.exit(0 if run.agreed else 1)


if __name__ == "__main__":
    main()
