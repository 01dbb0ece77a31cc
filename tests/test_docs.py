"""The manual runs: its console and pycon blocks are tests, and its links lead somewhere."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from kb.cli import cli
from tests import generated
from tests.forked import installed_command
from tests.generated import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def in_process(arguments, stdin, *, apart):
    result = CliRunner().invoke(cli, arguments, stdin, {"COLUMNS": "80"}, False, prog_name="kb")
    return (result.stdout, result.stderr) if apart else ("", result.output)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with installed_command(tmp_path_factory.mktemp("streams")) as run:
        yield run


def run_line(line, kb):
    """Run `kb …` or `cat FILE`, with `> FILE` or `< FILE`. Return what a terminal would show."""
    words = shlex.split(line.replace("\\\n", " "), comments=True)
    redirect, file = words[-2:] if words[-2:-1] in ([">"], ["<"]) else ("", "")
    program, *arguments = words[:-2] if redirect else words
    if program == "cat":
        return "".join(Path(name).read_text(encoding="utf-8") for name in arguments)
    assert program == "kb", f"a console block may run only kb and cat: {line}"
    stdin = Path(file).read_bytes() if redirect == "<" else None
    written, shown = kb(arguments, stdin, apart=redirect == ">")
    if redirect == ">":
        Path(file).write_text(written, encoding="utf-8")
    return re.sub(r"note: Compiling .*\n", "", shown)


def check_console(block, kb):
    for line, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        shown = "".join(f"{each.rstrip()}\n" for each in run_line(line, kb).splitlines())
        pattern = (
            re.escape(expected)
            .replace(re.escape("...\n"), r"(?:.*\n)*")
            .replace(re.escape("..."), ".*")
        )
        assert re.fullmatch(pattern, shown), f"$ {line}\nexpected:\n{expected}\nshown:\n{shown}"


@each_page
def test_the_examples_of_a_page_run(page, folder, monkeypatch, request):
    kb = request.getfixturevalue("installed") if page.name.startswith("tutorial") else in_process
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    if page.is_relative_to(ROOT / "examples"):
        monkeypatch.chdir(folder / page.parent.relative_to(ROOT / "examples"))
    names = {}
    for kind, block in re.findall(
        r"^```(console|pycon)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if kind == "console":
            check_console(block, kb)
        else:
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(test, clear_globs=False).failed == 0
            names = test.globs


def links(page):
    """Return the file and the heading, or "", of each link within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / (file or page.name)).resolve(), heading) for file, heading in found]


def headings(page):
    """Return a page's headings as GitHub spells them in links."""
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    titles = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    broken = [
        f"{file.name}#{heading}"
        for file, heading in links(page)
        if not file.exists() or (heading and heading not in headings(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {file for file, _ in links(ROOT / "README.md")} == set()


def test_generated_files_are_current():
    paths = [*ROOT.glob("schemas/**/*.json"), ROOT / "docs/commands.md"]
    stored = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
    assert stored == generated.files(), "run `make generated`"
