import gc
import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, settings

from kb.runtime import jit

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    # Shrinking a failure can take many minutes.
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), max_examples=2000, phases=list(Phase)
)
settings.load_profile("seeded")

DATA = Path(__file__).parent / "data"


def pytest_collection_finish():
    """Spare the collector the millions of objects that the libraries have made by now."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def data():
    """The folder of worked tables."""
    return DATA


@pytest.fixture(scope="session")
def expected():
    """The right answers for the worked tables."""
    return json.loads((DATA / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(params=[float("inf"), 0], ids=["interpreted", "compiled"])
def both_ways(request, monkeypatch):
    """Run a test with kernels as plain Python, and again as machine code."""
    monkeypatch.setattr(jit, "INTERPRETED_STEPS", request.param)


@pytest.fixture(scope="session")
def need():
    """Skip a test whose outside program is absent; fail instead if KB_REQUIRE_ALL is set."""

    def need(present, what):
        if not present:
            (pytest.fail if os.environ.get("KB_REQUIRE_ALL") else pytest.skip)(f"needs {what}")

    return need


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write(folder):
    """Write a text file into the working folder, and return its name."""

    def write(name, text):
        (folder / name).write_text(text, encoding="utf-8", newline="")
        return name

    return write


@pytest.fixture
def run(folder):
    """Run the command, check its exit status, and return the result; parsed, given --json."""
    from kb.cli import cli

    def run(*words, status=0, stdin=None):
        result = CliRunner().invoke(cli, list(map(str, words)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words and status < 2 else result

    return run
