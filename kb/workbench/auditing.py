"""The routes that check a base, compare its versions, and tell what it has decided."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from kb.documents import checking, history, service
from kb.render.report import page
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.diffing import Diff
from kb.rules.proofs.diffing import diff as compare
from kb.workbench.replies import Json, blaming
from kb.workbench.service import PROMPT_SECONDS, Served

router = APIRouter(tags=["Audit"])

Seconds = Annotated[float, Query(gt=0, le=120)]


@router.get("/check", response_model=checking.Findings)
def check(
    served: Served,
    goal: str | None = None,
    version: str | None = None,
    seconds: Seconds = PROMPT_SECONDS,
    limit: Annotated[int, Query(ge=1, le=service.MAX_LISTED)] = 20,
) -> Json:
    """Find gaps, conflicts, and rules that are redundant, unreachable or contradicted."""
    with blaming("goal"):
        found = served.findings(served.system(version), goal=goal, seconds=seconds, limit=limit)
    return Json(found.to_json())


@router.get("/versions", response_model=history.Log)
def versions(served: Served) -> Json:
    """List all versions, oldest first."""
    log = served.base.log() if served.base.exists else []
    return Json({"versions": [each.to_json() for each in log]})


@router.get("/diff", response_model=service.ShortDiff)
def diff(
    served: Served,
    before: str,
    after: str | None = None,
    goal: str | None = None,
    seconds: Seconds = PROMPT_SECONDS,
) -> Json:
    """Tell what changed between two versions, and for which cases the answer differs."""
    old, new = served.system(before, field="before"), served.system(after, field="after")
    with blaming("goal"):
        return _shortened(compare(old, new, goal=goal, seconds=seconds))


@router.post("/preview", response_model=service.ShortDiff)
def preview(served: Served, asked: service.File) -> Json:
    """Tell what adding these written rules would change, and store nothing."""
    old = served.system() if served.base.exists else RuleSystem({})
    with blaming("text"):
        new = served.base.preview(asked.name, text=asked.text)
    return _shortened(compare(old, new, seconds=PROMPT_SECONDS))


@router.get("/records", response_model=service.RecordPage)
def records(served: Served, asked: Annotated[service.RecordSearch, Query()]) -> Json:
    """List recorded decisions, newest first."""
    served.system(asked.version)
    filters = asked.model_dump(exclude_none=True)
    filters["limit"] += 1
    with blaming("since"):
        served.base.decisions(since=asked.since, after=1 << 62)
    with blaming("until"):
        found = served.base.decisions(newest_first=True, **filters)
    shown = found[: asked.limit]
    following = shown[-1].record if len(found) > len(shown) else None
    return Json({"records": [each.to_json() for each in shown], "next": following})


@router.get("/verify", response_model=history.Verification)
def verify(served: Served) -> Json:
    """Check the file, and the hash chain over its versions and recorded decisions."""
    served.system()
    return Json(served.base.verify().to_json())


@router.get("/report", response_model=service.Text)
def report(served: Served, version: str | None = None) -> Json:
    """Return the page that `kb report` writes."""
    base = served.base
    text = page(served.system(version), base.log(), base.verify(), name=base.path.name)
    return Json({"format": "html", "text": text})


def _shortened(found: Diff) -> Json:
    most = service.MAX_LISTED
    short = replace(found, added=found.added[:most], removed=found.removed[:most])
    return Json({**short.to_json(), "n_added": len(found.added), "n_removed": len(found.removed)})
