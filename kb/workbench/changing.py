"""The routes that lead to a new version. A read-only server refuses them all."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request

from kb.documents import model_of, service
from kb.rules.induction.methods import LEARNERS
from kb.rules.induction.survey import grid
from kb.rules.inference.system import RuleSystem
from kb.runtime.options import options_of
from kb.runtime.results import json_fields, to_json
from kb.storage.history import Version
from kb.tables.table import Table
from kb.workbench.browsing import DecisionSummary, RowPage, summary, written_text
from kb.workbench.editing import merged
from kb.workbench.jobs import Job, Learned
from kb.workbench.replies import Json, Refusal, blaming
from kb.workbench.service import Served, Service, changes_allowed
from kb.workbench.uploads import BYTES

router = APIRouter(tags=["Change"], dependencies=[Depends(changes_allowed)])

_SAMPLE_ROWS = 8


class MethodOption(NamedTuple):
    """An option that can be typed as text. `form` hints at its shape, as "N" does."""

    keyword: str
    help: str
    form: str | None


class Method(NamedTuple):
    name: str
    about: str
    options: list[MethodOption]


@json_fields(schema="service/methods")
class Methods(NamedTuple):
    """The methods of learning. The first is the default."""

    methods: list[Method]


@json_fields(schema="service/uploaded")
class Uploaded(NamedTuple):
    upload: str


@json_fields(schema="service/sheets")
class Sheets(NamedTuple):
    sheets: list[str]


@json_fields(schema="service/sample")
class Sample(RowPage):
    """How an upload was read: its first rows, the columns left out, and each guess.

    Learning it `replaces` a decision's stored table. `cycle` are those of its columns that the base
    derives from its decision, so that they stand in the way.
    """

    unused: list[str]
    classes: int
    notes: list[str]
    replaces: DecisionSummary | None
    cycle: list[str]


@json_fields(schema="service/merged")
class Merged(NamedTuple):
    """An edit joined with the file of the newest `version`, which is `theirs`."""

    text: str
    clashes: int
    theirs: str
    version: int | None


@router.get("/methods", response_model=model_of(Methods))
def methods() -> Json:
    """List the methods of learning."""
    return Json(Methods([_method(name) for name in LEARNERS]))


@router.post("/uploads", response_model=model_of(Uploaded), openapi_extra=BYTES)
async def upload(served: Served, name: Annotated[service.FileName, Query()], body: Request) -> Json:
    """Take the bytes of a table, up to 256 MiB. The suffix of `name` tells their format."""
    return Json(Uploaded(await served.uploads.add(name, body.stream())))


@router.get("/sheets", response_model=model_of(Sheets))
def sheets(served: Served, upload: str) -> Json:
    """List the visible sheets of an upload; none unless it is a workbook."""
    return Json(Sheets(served.uploads[upload].sheets()))


@router.post("/read", response_model=model_of(Sample))
def read(served: Served, asked: service.Read) -> Json:
    """Show how an upload is read with these options."""
    with blaming("reading"):
        table = served.uploads[asked.upload].table(_set(asked.reading))
        decision = table.require_decision()
    system = served.system_if_any()
    before = system.decisions.get(decision.name)
    sample = Sample(
        **grid(table, range(min(len(table), _SAMPLE_ROWS))),
        count=len(table),
        unused=list(table.unused),
        classes=len(decision.values),
        notes=list(table.notes),
        replaces=summary(system, before) if before and before.rules.origin else None,
        cycle=_derived_from_its_decision(system, table),
    )
    return Json(to_json(sample))


@router.post("/learn", response_model=model_of(Job), status_code=202)
def learn(served: Served, asked: service.Learn) -> Json:
    """Start learning from an upload: in place of any table of its decision, or added to that."""
    file, reading = served.uploads[asked.upload], _set(asked.reading)
    options = asked.model_dump(exclude={"upload", "reading"}, exclude_none=True)

    def run() -> Learned:
        table = file.table(reading)
        version = served.base.learn(table, **options)
        system, name = served.look(), table.require_decision().name
        return Learned(version, name, summary(system, system.nodes[name]).choice)

    return Json(served.jobs.start(run), 202)


@router.get("/jobs/{job}", response_model=model_of(Job))
async def progress(served: Served, job: int) -> Json:
    """Tell how far learning has come."""
    return Json(served.jobs[job])


@router.delete("/jobs/{job}", response_model=model_of(Job), status_code=202)
async def cancel(served: Served, job: int) -> Json:
    """Ask learning to stop. A job that ends as `cancelled` has stored nothing."""
    served.jobs[job].stop.set()
    return Json(served.jobs[job], 202)


@router.post("/merge", response_model=model_of(Merged))
def merge(served: Served, asked: service.Merge) -> Json:
    """Join an edit of written rules with what others have saved since, and store nothing."""
    newest = served.system()
    since = served.system(asked.based_on, field="based_on") if asked.based_on else RuleSystem({})
    before, theirs = (written_text(each, asked.name) or "" for each in (since, newest))
    return Json(Merged(*merged(before, asked.text, theirs), theirs, newest.version))


@router.post("/add", response_model=model_of(Version))
def add(served: Served, asked: service.Add) -> Json:
    """Store written rules, in place of any that have this name."""
    with served.editing:
        if asked.based_on is not None and served.base.exists:
            _check_unchanged(served, asked.name, asked.based_on)
        with blaming("text"):
            return _made(served, served.base.add(asked.name, text=asked.text, **_entry(asked)))


@router.post("/remove", response_model=model_of(Version))
def remove(served: Served, asked: service.Remove) -> Json:
    """Take out files of rules, learned decisions, or single rules by id."""
    served.system()
    with blaming("names"):
        return _made(served, served.base.remove(*asked.names, **_entry(asked)))


@router.post("/restore", response_model=model_of(Version))
def restore(served: Served, asked: service.Restore) -> Json:
    """Make a new version that is like an earlier one."""
    served.system(asked.version)
    return _made(served, served.base.restore(asked.version, **_entry(asked)))


@router.post("/tag", response_model=model_of(Version))
def tag(served: Served, asked: service.Tag) -> Json:
    """Give a version a name that never moves."""
    version = served.system(asked.version).version
    with blaming("name"):
        number = served.base.tag(asked.name, version)
    return Json(served.base.log()[number - 1])


def _method(name: str) -> Method:
    about = str(LEARNERS[name].__doc__).splitlines()[0]
    options = options_of(LEARNERS[name]).values()
    typed = (each for each in options if {int, float, str}.intersection(each.types))
    shown = [MethodOption(each.keyword, each.help, each.metavar) for each in typed]
    return Method(name, about[0].upper() + about[1:], shown)


def _check_unchanged(served: Service, name: str, since: int) -> None:
    before = written_text(served.system(since), name) if since else None
    if before != written_text(served.system(), name):
        cause = f"{name} has changed since version {since}, and saving would undo that change"
        raise Refusal(409, cause, "based_on")


def _entry(asked: service.Entry) -> dict[str, Any]:
    return asked.model_dump(include={"message", "author"}, exclude_none=True)


def _made(served: Service, version: Version) -> Json:
    served.look()
    return Json(version)


def _set(reading: Mapping[str, Any] | None) -> dict[str, Any]:
    """Leave out the options that are null, as a form sends those that it does not set."""
    return {name: value for name, value in (reading or {}).items() if value is not None}


def _derived_from_its_decision(system: RuleSystem, table: Table) -> list[str]:
    decision = table.require_decision().name
    return [
        name
        for name in table.names
        if name in system.nodes and any(decision in node.inputs for node in system.plan(name))
    ]
