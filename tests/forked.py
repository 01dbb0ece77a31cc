"""Run the installed command many times, each in a fresh process, in a locale that is not UTF-8.

Most of a short command's work is importing other people's libraries. So one server imports those,
and forks for each command. It imports nothing of kb, so each command still starts from nothing.
"""

import importlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "COLUMNS": "80"}
# Not polars, which is not safe to fork.
LIBRARIES = ["click", "networkx", "numba", "numpy", "pydantic.main", "sqlalchemy.dialects.sqlite"]


@contextmanager
def installed_command(scratch):
    """Yield a function that runs `kb` in the working folder, and returns its two streams."""
    streams = [scratch / name for name in ("stdin", "stdout", "stderr")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-P", __file__]

    def run(arguments, stdin, *, apart):
        for path, content in zip(streams, (stdin or b"", b"", b""), strict=True):
            path.write_bytes(content)
        paths = streams if apart else [streams[0], streams[2], streams[2]]
        print(json.dumps([os.getcwd(), arguments, *map(str, paths)]), file=server.stdin, flush=True)
        assert server.stdout.readline() == "done\n"
        return streams[1].read_text("utf-8"), streams[2].read_text("utf-8")

    with subprocess.Popen(command, env=os.environ | ASCII_LOCALE, **pipes) as server:
        yield run


def become_the_command(folder, arguments, stdin, stdout, stderr):
    os.chdir(folder)
    os.dup2(os.open(stdin, os.O_RDONLY), 0)
    os.dup2(os.open(stdout, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(os.open(stderr, os.O_WRONLY | os.O_APPEND), 2)
    script = Path(shutil.which("kb", path=sysconfig.get_path("scripts")))
    sys.argv = [str(script), *arguments]
    runpy.run_path(str(script), run_name="__main__")
    sys.exit()


if __name__ == "__main__":
    for library in LIBRARIES:
        importlib.import_module(library)
    while request := sys.stdin.readline():
        if os.fork() == 0:
            become_the_command(*json.loads(request))
        os.wait()
        print("done", flush=True)
