import os
import subprocess
import sys

import pytest

from kb.runtime import jit

SCRIPT = """
from kb.runtime.jit import Kernel

@Kernel
def double(x):
    return 2 * x

print(double.sized(1e9)(21))
"""


def empty(path):
    path.write_bytes(b"")


def block(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize(
    ("pattern", "damage"), [("*.nbi", empty), ("*.nbc", empty), ("*.nbi", block)]
)
def test_a_damaged_or_unwritable_cache_is_done_without(tmp_path, pattern, damage):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment)

    run()
    (path,) = (tmp_path / "cache").rglob(pattern)
    damage(path)
    assert run().strip() == b"42"
    assert path.is_dir() or path.stat().st_size


def test_small_work_can_be_compiled(monkeypatch):
    monkeypatch.setattr(jit, "INTERPRETED_STEPS", float("inf"))
    monkeypatch.setattr(jit, "_compile", lambda function: abs)
    kernel = jit.Kernel(str)
    with jit.always_compiled():
        assert kernel.sized(1)(-1) == 1
    assert kernel.sized(1)(-1) == "-1"
