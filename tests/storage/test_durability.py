"""Killed writers, a full disk, writers at once, and a folder that cannot be written to."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import kb
from kb.storage.database import Database

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and resource limits")
PRELUDE = """
import gc, os, random, signal, sys, time
import kb
def rules(value, n=40):
    return "".join(f"if a = v{i} then d = {value}\\n" for i in range(n))
base = kb.KnowledgeBase("b.kb")
"""


def python(script, cwd=None):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@posix
def test_a_writer_killed_at_200_moments_leaves_whole_versions(folder):
    n_journals, n_versions = python("""
        from kb.storage.database import Database
        random.seed(0)
        base.add("a.rules", text=rules("first"))
        writing, (locks, told) = Database.writing, os.pipe()

        def announced(database):
            global locked_at
            locked_at = time.monotonic()
            os.write(told, b".")
            return writing(database)

        Database.writing = announced
        gc.freeze()  # or each child would copy all of the memory in its first collection
        base.add("a.rules", text=rules("second"))
        span, n_journals = 1.2 * (time.monotonic() - locked_at), 0
        for attempt in range(200):
            os.write(told, b"."), os.read(locks, 9999)  # leave the pipe empty
            if (child := os.fork()) == 0:
                for edit in range(1000):
                    base.add("a.rules", text=rules(f"v{attempt}_{edit}"))
                os._exit(0)
            os.read(locks, 1)
            time.sleep(random.uniform(0, span))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            n_journals += os.path.exists("b.kb-journal")
            base.close()
            stored = base.rules()
            assert (len(stored), len(stored.conclusions)) == (40, 1)
        print(n_journals, len(base.log()))
    """)
    assert int(n_journals) > 0, "no kill fell inside a transaction"
    verified = kb.KnowledgeBase("b.kb").verify()
    assert (verified.ok, verified.n_versions) == (True, int(n_versions))


# A forked writer does a job to its end, and counts the statements from its write lock on. Others
# then do it again, each in a folder of its own, and are killed at statements across that count.
KILLS = """
    import shutil, sqlite3
    import kb.rules.induction.learning, kb.rules.inference.case_files, kb.storage.erasing_rows
    from kb.storage import database

    ROW = {"smoker": ["no"], "city": ["Alta"], "ill": ["no"]}
    CASES = [{"smoker": "no"}] * 99
    JOBS = {
        "migration": lambda base: base.tag("approved"),
        "learn": lambda base: base.learn(kb.read_table(ROW, symbolic=True), append=True),
        "recording": lambda base: base.classify_many(CASES, goal="ill", record=True),
        "erase": lambda base: base.erase(object="Wilhelmina Osk", before="2999-01-01"),
    }
    # Pages then reach the file long before the commit, so that a kill leaves it half written.
    database.KIB_OF_CHANGES_IN_MEMORY = 1
    connect, statements, fatal = sqlite3.connect, [], None

    def trace(statement):
        if statements or statement == "BEGIN IMMEDIATE":
            statements.append(statement)
        if len(statements) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    def attempt(job, name):
        os.makedirs(f"{job}/{name}")
        path = shutil.copy("start.kb", f"{job}/{name}/b.kb")
        if (child := os.fork()) == 0:
            JOBS[job](kb.KnowledgeBase(path))
            with open("counts", "w") as counts:
                print(statements.index("COMMIT") + 1, len(statements), file=counts)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == (signal.SIGKILL if fatal else 0)

    sqlite3.connect = traced
    for job in JOBS:
        fatal = None
        attempt(job, "whole")
        commit, last = map(int, open("counts").read().split())
        for fatal in {commit // 3, 2 * commit // 3, commit, min(commit + 1, last), last}:
            attempt(job, fatal)
"""


@posix
def test_a_kill_in_a_migration_learning_recording_or_an_erasure_leaves_all_or_nothing(
    data, folder, sql, traces
):
    head = kb.KnowledgeBase(shutil.copy(data / "format-1-names.kb", "start.kb")).verify().head

    def state(path):
        base = kb.KnowledgeBase(path)
        verified = base.verify(head)
        assert verified.problems == ()
        versions = [(len(base.table(version=v.version)), v.tags) for v in base.log()]
        kept = traces(path, "Wilhelmina", "Tromso", '"DE"')
        return sql(path, "PRAGMA user_version"), versions, verified.n_records, kept

    python(KILLS)
    start = state("start.kb")
    for job in ("migration", "learn", "recording", "erase"):
        whole = state(f"{job}/whole/b.kb")
        assert whole != start
        assert any(folder.glob(f"{job}/*/b.kb-journal")), "no kill fell inside the transaction"
        for path in folder.glob(f"{job}/*/b.kb"):
            assert state(path) in (start, whole), path
    assert whole[-1] == []


@posix
def test_a_full_disk_leaves_the_old_version(folder):
    python("""
        import resource
        base.add("a.rules", text=rules("old"))
        room = os.path.getsize("b.kb") + 8192
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        try:
            base.add("a.rules", text=rules("new", 2000))
        except kb.KBError as error:
            assert "nothing was changed" in str(error)
        else:
            sys.exit("the write went through")
    """)
    base = kb.KnowledgeBase("b.kb")
    assert (base.classify({"a": "v1"}).decisions, base.verify().ok) == (("old",), True)


@posix
def test_eight_writers_lose_no_version_and_readers_go_on(folder):
    (n_reads,) = python("""
        kb.KnowledgeBase("warm.kb").add("a.rules", text=rules("x"))
        children = set()
        for writer in range(8):
            if (child := os.fork()) == 0:
                for edit in range(5):
                    base.add(f"{writer}.rules", text=f"if a = {edit} then d{writer} = x")
                os._exit(0)
            children.add(child)
        n_reads = 0
        while children:
            n_reads += base.exists and len(base.rules()) > 0
            time.sleep(0.01)
            child, status = os.waitpid(-1, os.WNOHANG)
            assert status == 0
            children.discard(child)
        print(n_reads)
    """)
    base = kb.KnowledgeBase("b.kb")
    assert [each.version for each in base.log()] == list(range(1, 41))
    assert len({rule.id for rule in base.rules()}) == 8
    assert int(n_reads) > 0


@posix
def test_opening_a_base_leaves_the_lock_of_a_writer_in_this_process(base):
    other = "import sqlite3; sqlite3.connect('b.kb', timeout=0).execute('BEGIN IMMEDIATE')"
    with Database("b.kb").writing():
        assert kb.KnowledgeBase("b.kb").exists
        done = subprocess.run([sys.executable, "-Sc", other], capture_output=True, check=False)
    assert b"database is locked" in done.stderr


def test_appends_at_once_lose_no_row(folder):
    def row(number):
        return kb.read_table({"a": [f"v{number}"], "d": [f"c{number % 2}"]})

    kb.KnowledgeBase("b.kb").learn(row(0))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: kb.KnowledgeBase("b.kb").learn(row(n), append=True), range(1, 9)))
    assert len(kb.KnowledgeBase("b.kb").table()) == 9


@posix
def test_a_base_in_a_read_only_folder_can_be_read():
    with tempfile.TemporaryDirectory() as name:
        said = python(
            """
            base.add("a.rules", text=rules("x"))
            base.classify({"a": "v1"}), base.verify()
            os.chmod("b.kb", 0o444), os.chmod(".", 0o555)
            if os.geteuid() == 0:  # root may write anywhere
                os.seteuid(65534)
            base = kb.KnowledgeBase("b.kb")
            print(base.classify({"a": "v1"}).status, base.verify().ok)
            try:
                base.tag("late")
            except kb.KBError:
                print("refused")
            """,
            cwd=name,
        )
        Path(name).chmod(0o700)
    assert said == ["decided", "True", "refused"]
