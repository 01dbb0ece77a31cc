import numba
import pytest

from kb.runtime import jit


def double(x):
    return 2 * x


def empty(path):
    path.write_bytes(b"")


def block(path):
    path.unlink()
    path.mkdir()


def compiled_afresh():
    """Run a kernel as a new process would, and return whether the cache lacked it."""
    with jit.always_compiled():
        compiled = jit.Kernel(double).sized(1)
    assert compiled(21) == 42
    return not compiled.stats.cache_hits


@pytest.mark.parametrize(
    ("pattern", "damage"), [("*.nbi", empty), ("*.nbc", empty), ("*.nbi", block)]
)
def test_a_damaged_or_unwritable_cache_is_done_without(tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled_afresh()
    (path,) = tmp_path.rglob(pattern)
    damage(path)
    assert compiled_afresh()
    assert compiled_afresh() == path.is_dir()


def test_small_work_can_be_compiled(monkeypatch):
    monkeypatch.setattr(jit, "INTERPRETED_STEPS", float("inf"))
    monkeypatch.setattr(jit, "_compile", lambda function: abs)
    kernel = jit.Kernel(str)
    with jit.always_compiled():
        assert kernel.sized(1)(-1) == 1
    assert kernel.sized(1)(-1) == "-1"
