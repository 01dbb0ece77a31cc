"""The examples of expert systems."""

import pytest

from examples.loan import generate as loan
from examples.triage import generate as triage
from tests.generated import ROOT


@pytest.mark.parametrize(
    ("name", "table", "script"), [("triage", "visits.csv", triage), ("loan", "history.csv", loan)]
)
def test_an_example_is_current_clean_and_fully_tested(run, name, table, script):
    folder = ROOT / "examples" / name
    assert (folder / table).read_text("utf-8") == script.table()
    run("learn", "b.kb", folder / table)
    run("add", "b.kb", folder / f"{name}.rules")
    assert run("test", "b.kb", folder / "tests.csv", "--json")["unfired"] == []
    assert run("check", "b.kb", "--json")["findings"] == []


@pytest.mark.parametrize("name", ["falls", "benefit", "parcel"])
def test_an_example_that_computes_is_fully_tested(run, name):
    folder = ROOT / "examples" / name
    assert run("test", folder, folder / "tests.csv", "--json")["unfired"] == []
