"""The files that are written from the code: schemas/ and docs/commands.md."""

import importlib
import json
import pkgutil
import re
from pathlib import Path

import click
from pydantic import BaseModel

import kb.documents
from kb.cli import TASKS, cli
from kb.cli.common import worker_options
from kb.cli.cutting import cut_options
from kb.cli.reading import reading_options
from kb.runtime.results import SCHEMAS

ROOT = Path(__file__).parent.parent
SHARED = {
    "Reading options": reading_options,
    "Cutting options": cut_options,
    "Worker options": worker_options,
}


def schemas():
    """Yield a schema for each document that is not just a part of another."""
    for found in pkgutil.iter_modules(kb.documents.__path__):
        module = importlib.import_module(f"kb.documents.{found.name}")
        models = {
            name: each.model_json_schema()
            for name, each in vars(module).items()
            if isinstance(each, type) and issubclass(each, BaseModel)
            if each.__module__ == module.__name__ and name[0] != "_"
        }
        parts = {
            part for name, each in models.items() for part in each.get("$defs", ()) if part != name
        }
        for name, schema in models.items():
            if name not in parts or "`kb " in schema.get("description", ""):
                file = re.sub(r"(?<!^)(?=[A-Z])", "-", name).lower()
                text = json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
                yield f"schemas/{found.name}/{file}.json", text


def result_schemas():
    """Yield a schema for each result that is a whole document."""
    for found in pkgutil.walk_packages(kb.__path__, "kb."):
        if found.name != "kb.__main__":
            importlib.import_module(found.name)
    for name, result in sorted(SCHEMAS.items()):
        schema = kb.documents.model_of(result).model_json_schema()
        yield f"schemas/{name}.json", json.dumps(schema, indent=1, ensure_ascii=False) + "\n"


def option_table(options, context):
    records = (option.get_help_record(context) for option in options)
    rows = [
        f"| `{flag}` | {' '.join(text.split())} |".replace("|`", "`")
        for flag, text in filter(None, records)
    ]
    rows = [re.sub(r"(?<=\S)\|(?=\S)", r"\\|", row) for row in rows]
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


def commands():
    context = click.Context(cli, info_name="kb")
    shared = {title: click.command()(add(lambda: None)).params for title, add in SHARED.items()}
    lines = ["# Commands", "", (ROOT / "tests/data/commands-intro.md").read_text(encoding="utf-8")]
    for task, names in TASKS.items():
        lines += [f"## {task}", ""]
        for name in names:
            command = cli.get_command(context, name)
            text, example = (part.strip() for part in re.split(r"\x08\s*Examples?:", command.help))
            usage = " ".join(command.collect_usage_pieces(context)[1:])
            text = "\n".join(line.strip() for line in text.replace("\x08", "").splitlines())
            example = "\n".join(line.strip() for line in example.splitlines())
            lines += [f"### `kb {name} {usage}`", "", text, "", "```sh", example, "```", ""]
            own, also = list(command.params), []
            for title, options in shared.items():
                if {each.name for each in options} <= {each.name for each in own}:
                    own = [each for each in own if each.name not in {o.name for o in options}]
                    also.append(f"[{title.lower()}](#{title.lower().replace(' ', '-')})")
            lines += option_table(own, context) + [f"Also: {', '.join(also)}.", ""] * bool(also)
    for title, options in shared.items():
        lines += [f"## {title}", "", *option_table(options, context)]
    return "\n".join(lines)


def files():
    return {**dict(schemas()), **dict(result_schemas()), "docs/commands.md": commands()}


if __name__ == "__main__":
    for stale in ROOT.glob("schemas/**/*.json"):
        stale.unlink()
    for name, text in files().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8")
