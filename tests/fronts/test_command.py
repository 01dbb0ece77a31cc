"""How the command behaves in a shell: help, completion, colour, pipes and Ctrl-C."""

import json
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from benchmarks import workloads
from kb.cli import TASKS, cli, main

KB = [sys.executable, "-m", "kb"]
COMMANDS = [name for task in TASKS.values() for name in task]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal or SIGPIPE")


@pytest.fixture
def many_reducts(write):
    """A table with 64 reducts: it needs one of each of six pairs of equal columns."""
    rows = [["y" if column // 2 == row else "n" for column in range(12)] for row in range(7)]
    lines = [",".join([*row, "p" if "y" in row else "q"]) for row in rows]
    return write("many.csv", "\n".join([",".join("abcdefghijklz"), *lines]))


def on_a_terminal(*words, interrupt_at=None, **environment):
    """Return the exit status and all that a terminal shows. Press Ctrl-C on seeing some text."""
    import pty

    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    child = subprocess.Popen([*KB, *words], env=plain | environment, **streams)
    os.close(theirs)
    shown = b""
    try:
        while select.select([ours], [], [], 120)[0] and (piece := os.read(ours, 1 << 16)):
            shown += piece
            if interrupt_at and re.search(interrupt_at.encode(), shown):
                time.sleep(0.2)  # let it begin to wait for an answer
                child.send_signal(signal.SIGINT)
                interrupt_at = None
    except OSError:  # how Linux says that the other end has closed
        pass
    os.close(ours)
    return child.wait(), shown.decode()


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_its_examples_parse(name, run):
    text = run(name, "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    examples = re.findall(rf"^ +(?:Example: )?kb {name}\b ?(.*)", re.sub(r"\\\n", "", text), re.M)
    assert examples
    command = cli.get_command(click.Context(cli), name)
    for example in examples:
        command.make_parser(click.Context(command)).parse_args(shlex.split(example))


def test_help_is_grouped_by_task_and_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *KB[1:], "--help"], capture_output=True, text=True
    )
    assert re.findall(r"^(\w.*):$", done.stdout, re.M) == ["Options", *TASKS]
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "click" in loaded
    assert not loaded & {"numba", "polars", "sqlalchemy", "networkx", "pydantic"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("kb redu", "plain,reducts"),
        ("kb rules t.csv --meth", "plain,--method"),
        ("kb export b --to s", "plain,sql"),
        ("kb core t.csv --criterion pos", "plain,positive"),
        ("kb learn cli", "file,cli"),
        ("kb add b.kb pol", "file,pol"),
        ("kb classify b.kb --cases new", "file,new"),
    ],
)
def test_the_shell_completes(typed, offered):
    asked = {"_KB_COMPLETE": "bash_complete", "COMP_WORDS": typed}
    asked["COMP_CWORD"] = str(typed.count(" "))
    done = CliRunner().invoke(cli, env=asked, prog_name="kb")
    assert done.stdout.split() == [offered]


@posix
def test_no_color(data):
    assert "\x1b[" in on_a_terminal("reducts", data / "flu.csv")[1]
    assert "\x1b[" not in on_a_terminal("reducts", data / "flu.csv", NO_COLOR="1")[1]


@posix
def test_a_terminal_gets_the_start_of_a_long_list_and_a_pipe_all(many_reducts, run):
    everything = run("reducts", many_reducts).stdout.splitlines()
    shown = on_a_terminal("reducts", many_reducts)[1]
    assert everything[39] in shown
    assert everything[40] not in shown.splitlines()
    assert f"{len(everything) - 40:,} more reducts; pipe or redirect" in shown


@posix
@pytest.mark.parametrize("words", [["reducts"], ["reducts", "--json"], ["rules"], ["describe"]])
def test_a_closed_pipe_ends_quietly(words, many_reducts):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*KB, *words, many_reducts], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert [line for line in done.stderr.splitlines() if not line.startswith(b"note:")] == []


@posix
def test_ctrl_c_keeps_what_a_search_found(folder):
    workloads.write_csv(workloads.table(300, 80, noise=0.5), "endless.csv")
    words = "reducts", "endless.csv", "--count", "--seconds", "600", "--json"
    status, shown = on_a_terminal(*words, interrupt_at="Reducts found: [1-9]")
    found = json.loads(shown[shown.index("{") : shown.rindex("}") + 1])
    assert (status, found["complete"]) == (0, False)
    assert found["count"] > 0


@posix
def test_ctrl_c_ends_a_wait_for_an_answer(data, run):
    run("learn", "b.kb", data / "flu.csv")
    status, shown = on_a_terminal("consult", "b.kb", interrupt_at=r"\)\? ")
    assert (status, shown.split()[-1]) == (130, "Stopped.")


@pytest.mark.parametrize(
    ("library", "extra", "use"),
    [
        ("fastapi", "serve", "main(['serve', 'b.kb'])"),
        ("distributed", "cluster", "main(['core', 't.csv', '--cluster', '127.0.0.1:1'])"),
        ("sklearn", "sklearn", "kb.RuleClassifier"),
    ],
)
def test_a_missing_extra_names_the_install_command(library, extra, use, folder):
    script = f"import sys, kb; sys.modules[{library!r}] = None; from kb.cli import cli as main"
    done = subprocess.run([sys.executable, "-c", f"{script}; {use}"], capture_output=True)
    assert f'pip install ".[{extra}]"' in done.stderr.decode().splitlines()[-1]


@pytest.mark.parametrize(
    ("word", "decision"),
    [
        ("colour=red=yes", "bright"),
        ("colour=a=b", "odd"),
        ("size<=5=yes", "small"),
        ("=x=yes", "sum"),
    ],
)
def test_a_name_or_a_value_may_hold_an_equals_sign(word, decision, run, write):
    text = """policy d: collect
        if "colour=red" = yes then d = bright
        if colour = "a=b" then d = odd
        if "size<=5" = yes then d = small
        if "=x" = yes then d = sum"""
    run("add", "b.kb", write("t.rules", text))
    others = [f"{name}=no" for name in ("colour", "colour=red", "size<=5", "=x")]
    others = [each for each in others if each != word[:-3] + "no"]
    assert run("classify", "b.kb", word, *others, "--json")["decisions"] == [decision]


def test_a_word_that_fits_two_attributes_is_refused(run, write):
    run("add", "b.kb", write("t.rules", 'if "a=b" = c and a = "b=c" then d = p'))
    assert "'a' or 'a=b'" in run("classify", "b.kb", "a=b=c", status=2).stderr


def test_a_listed_name_may_hold_a_comma(run, write):
    table = write("t.csv", '"a,b",c,d\n1,1,x\n2,1,y\n')
    assert run("reducts", table, "--require", '"a,b"', "--json")["reducts"] == [["a,b"]]


def test_a_star_is_no_pattern_on_windows(write, monkeypatch, capsys):
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr("click.core.os", windows)
    write("t.csv", "a,d\n*,x\nb,y\n")
    write("u.csv", "")
    monkeypatch.setattr(sys, "argv", ["kb", "describe", "t.csv", "--na", "*", "--json"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert json.loads(capsys.readouterr().out)["missing"] == 1


def test_compile_gives_machine_code_to_learning_and_answering(run):
    from kb import compiling
    from kb.rules.induction import _boosting
    from kb.rules.inference import index
    from kb.runtime.jit import Kernel

    kernels = [each for each in {**vars(_boosting), **vars(index)}.values() if type(each) is Kernel]
    for kernel in kernels:
        kernel._compiled = None
    assert run("compile").output == "The fast loops are compiled.\n"
    for number in range(len(compiling._all_jobs())):
        compiling._run(number)
    loaded = [kernel._compiled.stats for kernel in kernels]
    assert len(loaded) > 1 and all(each.cache_hits and not each.cache_misses for each in loaded)
