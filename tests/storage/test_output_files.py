"""No writer destroys a base, and none leaves a draft."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kb.errors import StorageError
from kb.runtime import files


@pytest.mark.parametrize(
    ("words", "output"),
    [
        (["rules", "t.csv"], "other.kb"),
        (["rules", "b.kb"], "other.kb-journal"),
        (["reducts", "t.csv"], "other.txt"),
        (["table", "b.kb"], "other.csv"),
        (["classify", "b.kb", "--cases", "t.csv"], "other.parquet"),
        (["export", "b.kb"], "other.json"),
        (["export", "b.kb"], "other.kb"),
        (["graph", "b.kb"], "other.svg"),
        (["report", "b.kb"], "other.html"),
    ],
)
def test_no_writer_replaces_a_base_whatever_its_name(base, data, run, words, output):
    Path("t.csv").write_bytes((data / "flu.csv").read_bytes())
    other, content = Path(output.removesuffix("-journal")), base.path.read_bytes()
    other.write_bytes(content)
    assert "knowledge base" in run(*words, "--output", output, status=2).stderr
    assert other.read_bytes() == content


def test_no_output_replaces_an_input_or_a_folder(write):
    write("in.txt", "kept"), write("out.txt", "old")
    files.check_replaceable("out.txt", [None, "absent", "in.txt"])
    for output, message in (("in.txt", "is an input"), (".", "not a regular file")):
        with pytest.raises(StorageError, match=message):
            files.check_replaceable(output, ["./in.txt"])
    with pytest.raises(StorageError, match="cannot write"), files.replacing("absent/out.txt"):
        pass


def test_a_base_that_appears_while_a_draft_is_written_is_spared(base, folder):
    with pytest.raises(StorageError), files.replacing("out"):
        base.path.rename("out")
    assert [files.is_database(path) for path in folder.iterdir()] == [True]


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
def test_a_killed_writer_leaves_no_draft(folder, write):
    script = """
import os
from kb.runtime.files import replacing
with replacing("out.txt") as draft:
    draft.write_text("new")
    os.kill(os.getpid(), 9)
"""
    write("out.txt", "old")
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


@pytest.mark.parametrize("nameless", [True, False])
def test_an_output_keeps_its_mode_and_abandoned_drafts_go(folder, write, monkeypatch, nameless):
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    os.utime(write(".out[1].0123abcd.draft", "abandoned"), (0, 0))
    write(".out[1].89abcdef.draft", "another writer's")
    os.chmod(write("out[1]", "old"), 0o600)
    mode = os.stat("out[1]").st_mode
    with pytest.raises(ZeroDivisionError), files.replacing("out[1]"):
        1 / 0  # noqa: B018
    with files.replacing("out[1]") as draft:
        draft.write_text("new")
    assert sorted(path.read_text() for path in folder.iterdir()) == ["another writer's", "new"]
    assert os.stat("out[1]").st_mode == mode


def test_only_a_database_is_taken_for_one(base, write):
    names = [write("empty", ""), write("one", "S"), write("long", "SQLite " * 99), "absent", "."]
    assert [files.is_database(each) for each in names] == [False] * 5
    with pytest.raises(StorageError, match="knowledge base"):
        files.check_replaceable(base.path.rename("b-journal"), [])
