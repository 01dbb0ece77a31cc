"""The routes that lead to a new version. A read-only server refuses them all."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from kb.documents import history, service
from kb.rules.induction.methods import induce
from kb.rules.induction.survey import grid
from kb.rules.model.ruleset import RuleSet
from kb.storage.history import Version
from kb.workbench.browsing import written_text
from kb.workbench.replies import Json, Refusal, blaming
from kb.workbench.service import Served, Service, changes_allowed

router = APIRouter(tags=["Change"], dependencies=[Depends(changes_allowed)])

_SAMPLE_ROWS = 8
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/uploads",
    response_model=service.Uploaded,
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def upload(served: Served, name: Annotated[service.FileName, Query()], body: Request) -> Json:
    """Take the bytes of a table, up to 256 MiB. The suffix of `name` tells their format."""
    return Json({"upload": await served.uploads.add(name, body.stream())})


@router.post("/read", response_model=service.Sample)
def read(served: Served, asked: service.Read) -> Json:
    """Show how an upload is read with these options."""
    with blaming("reading"):
        table = served.uploads[asked.upload].table(asked.reading)
        sample = grid(table, range(min(len(table), _SAMPLE_ROWS)))
    about = {"count": len(table), "classes": len(table.require_decision().values)}
    return Json({**sample, **about, "unused": table.unused, "notes": table.notes})


@router.post("/learn", response_model=service.Job, status_code=202)
def learn(served: Served, asked: service.Learn) -> Json:
    """Start learning from an upload, in place of any earlier table of its decision."""
    file = served.uploads[asked.upload]
    options = asked.model_dump(
        exclude={"upload", "reading", "message", "author"}, exclude_none=True
    )

    def find() -> RuleSet:
        rules = induce(file.table(asked.reading), **options)
        rules.counts  # noqa: B018 - count the evidence while the job can still be cancelled
        return rules

    def store(rules: RuleSet) -> Version:
        version = served.base.keep(rules, message=asked.message, author=asked.author)
        served.look()
        return version

    return Json(served.jobs.start(find, store).to_json(), 202)


@router.get("/jobs/{job}", response_model=service.Job)
async def progress(served: Served, job: int) -> Json:
    """Tell how far learning has come."""
    return Json(served.jobs[job].to_json())


@router.delete("/jobs/{job}", response_model=service.Job, status_code=202)
async def cancel(served: Served, job: int) -> Json:
    """Ask learning to stop. A job that ends as `cancelled` has stored nothing."""
    served.jobs[job].stop.set()
    return Json(served.jobs[job].to_json(), 202)


@router.post("/add", response_model=history.Version)
def add(served: Served, asked: service.Add) -> Json:
    """Store written rules, in place of any that have this name."""
    with served.editing:
        if asked.based_on is not None and served.base.exists:
            _check_unchanged(served, asked.name, asked.based_on)
        with blaming("text"):
            return _made(served, served.base.add(asked.name, text=asked.text, **_entry(asked)))


@router.post("/remove", response_model=history.Version)
def remove(served: Served, asked: service.Remove) -> Json:
    """Take out files of rules, learned decisions, or single rules by id."""
    served.system()
    with blaming("names"):
        return _made(served, served.base.remove(*asked.names, **_entry(asked)))


@router.post("/restore", response_model=history.Version)
def restore(served: Served, asked: service.Restore) -> Json:
    """Make a new version that is like an earlier one."""
    served.system(asked.version)
    return _made(served, served.base.restore(asked.version, **_entry(asked)))


@router.post("/tag", response_model=history.Version)
def tag(served: Served, asked: service.Tag) -> Json:
    """Give a version a name that never moves."""
    version = served.system(asked.version).version
    with blaming("name"):
        number = served.base.tag(asked.name, version)
    return Json(served.base.log()[number - 1].to_json())


def _check_unchanged(served: Service, name: str, since: int) -> None:
    before = written_text(served.system(since), name) if since else None
    if before != written_text(served.system(), name):
        cause = f"{name} has changed since version {since}, and saving would undo that change"
        raise Refusal(409, cause, "based_on")


def _entry(asked: service.Entry) -> dict[str, str]:
    return asked.model_dump(include={"message", "author"}, exclude_none=True)


def _made(served: Service, version: Version) -> Json:
    served.look()
    return Json(version.to_json())
