"""The routes that check a base, compare its versions, and tell what it has decided."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple
from xml.etree.ElementTree import Element, tostring

from fastapi import APIRouter, Query, Request, Response

from kb.documents import model_of, service
from kb.exchange.exporting import FORMATS
from kb.render.plots import evaluation_plots, rule_plots
from kb.render.report import page
from kb.rules.induction.drifting import Drift
from kb.rules.induction.drifting import drift as measure_drift
from kb.rules.induction.evaluation import evaluate_system
from kb.rules.induction.figures import Evaluation
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.diffing import Diff
from kb.rules.proofs.diffing import diff as compare
from kb.rules.proofs.findings import Findings
from kb.runtime.results import json_fields
from kb.storage.history import Log
from kb.storage.verification import Verification
from kb.workbench.editing import likely_slips, unknown_words
from kb.workbench.replies import PRIVATE, Json, Text, blaming
from kb.workbench.service import PROMPT_SECONDS, Served
from kb.workbench.uploads import BYTES, Upload

router = APIRouter(tags=["Audit"])

Seconds = Annotated[float, Query(gt=0, le=120)]


@json_fields(inline=["diff"], schema="service/short-diff")
class ShortDiff(NamedTuple):
    """As `kb diff` prints it, but with only the first 1,000 rules added and removed.

    In a preview, `doubts` point out names and values that may be slips, and `unknown` are the
    words to mark in the text.
    """

    diff: Diff
    n_added: int
    n_removed: int
    doubts: list[str]
    unknown: list[str]


@json_fields(inline=["evaluation"], schema="service/evaluated")
class Evaluated(NamedTuple):
    """An evaluation, with its main figures in words, and its plots as SVG."""

    evaluation: Evaluation
    summary: list[str]
    plots: list[str]


@json_fields(inline=["drift"], schema="service/drifted")
class Drifted(NamedTuple):
    """How far cases have moved from a table, with the verdict in words."""

    drift: Drift
    summary: list[str]


@json_fields(schema="service/plots")
class Plots(NamedTuple):
    """Pictures, as SVG."""

    plots: list[str]


@json_fields(schema="service/formats")
class Formats(NamedTuple):
    """The formats of exports, each with its suffix."""

    formats: dict[str, str]


@router.get("/check", response_model=model_of(Findings))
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


@router.post("/evaluate", response_model=model_of(Evaluated), openapi_extra=BYTES)
async def evaluate(
    served: Served, request: Request, asked: Annotated[service.CaseFile, Query()]
) -> Json:
    """Measure a version on the file that is the body, which has cases with their classes."""

    def measure(system: RuleSystem, file: Upload) -> Json:
        with blaming("body"), file.under_its_name():
            found = evaluate_system(system, file.path, asked.goal, **asked.reading)
        found = replace(found, notes=tuple(map(file.renamed, found.notes)))
        return Json(Evaluated(found, list(found.summary()), _svg(evaluation_plots(found))))

    return await served.with_file(request, asked, measure)


@router.post("/drift", response_model=model_of(Drifted), openapi_extra=BYTES)
async def drift(
    served: Served, request: Request, asked: Annotated[service.CaseFile, Query()]
) -> Json:
    """Compare the file of cases that is the body with the table of a learned decision."""

    def measure(system: RuleSystem, file: Upload) -> Json:
        with blaming("body"), file.under_its_name():
            found = measure_drift(system, file.path, asked.goal, **asked.reading)
        return Json(Drifted(found, list(found.summary())))

    return await served.with_file(request, asked, measure)


@router.get("/plots", response_model=model_of(Plots))
def plots(served: Served, goal: str | None = None, version: str | None = None) -> Json:
    """Draw how a learned decision did on held-out rows, and its points by attribute."""
    system = served.system(version)
    with blaming("goal"):
        return Json(Plots(_svg(rule_plots(system.decisions[system.learned_goal(goal)].rules))))


@router.get("/versions", response_model=model_of(Log))
def versions(served: Served) -> Json:
    """List all versions, oldest first."""
    return Json(Log(served.base.log() if served.base.exists else []))


@router.get("/diff", response_model=model_of(ShortDiff))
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
        return _shortened(compare(old, new, goal=goal, seconds=seconds), [], [])


@router.post("/preview", response_model=model_of(ShortDiff))
def preview(served: Served, asked: service.File) -> Json:
    """Tell what adding these written rules would change, and store nothing."""
    old = served.system_if_any()
    with blaming("text"):
        new = served.base.preview(asked.name, text=asked.text)
    found = compare(old, new, seconds=PROMPT_SECONDS)
    return _shortened(found, list(likely_slips(old, new)), unknown_words(old, new))


@router.get("/records", response_model=service.RecordPage)
def records(served: Served, asked: Annotated[service.RecordSearch, Query()]) -> Json:
    """List recorded decisions, newest first."""
    served.system(asked.version)
    filters = asked.model_dump(exclude={"id", "attribute", "value"}, exclude_none=True)
    filters["limit"] += 1
    if asked.id is not None:
        filters["case_id"] = asked.id
    if asked.attribute is not None and asked.value is not None:
        filters["case"] = {asked.attribute: asked.value}
    for field in ("since", "until"):
        with blaming(field):
            served.base.decisions(
                **{key: filters[key] for key in filters.keys() & {field}}, before=1
            )
    with blaming("value" if "case" in filters else "id"):
        found = served.base.decisions(newest_first=True, **filters)
    shown = found[: asked.limit]
    following = shown[-1].record if len(found) > len(shown) else None
    return Json({"records": [each.to_json() for each in shown], "next": following})


@router.get("/verify", response_model=model_of(Verification))
def verify(served: Served) -> Json:
    """Check the file, and the hash chain over its versions and recorded decisions."""
    served.system()
    return Json(served.base.verify().to_json())


@router.get("/report", response_model=model_of(Text))
def report(served: Served, version: str | None = None) -> Json:
    """Return the page that `kb report` writes."""
    base = served.base
    text = page(served.system(version), base.log(), base.verify(), name=base.path.name)
    return Json(Text("html", text))


@router.get("/formats", response_model=model_of(Formats))
def formats() -> Json:
    """List the formats of exports."""
    return Json(Formats({name: each.suffix for name, each in FORMATS.items()}))


@router.get("/export", response_class=Response)
def export(
    served: Served, to: str, goal: str | None = None, version: str | None = None
) -> Response:
    """Return the file that `kb export` writes."""
    number = served.system(version).version
    with TemporaryDirectory(prefix="kb-") as folder, blaming("to"):
        output = Path(folder, "export")
        served.base.export(output, to=to, goal=goal, version=number)
        return Response(output.read_bytes(), headers=PRIVATE, media_type="application/octet-stream")


def _shortened(found: Diff, doubts: list[str], unknown: list[str]) -> Json:
    most = service.MAX_LISTED
    short = replace(found, added=found.added[:most], removed=found.removed[:most])
    return Json(ShortDiff(short, len(found.added), len(found.removed), doubts, unknown))


def _svg(plots: Iterable[Element]) -> list[str]:
    return [tostring(each, "unicode") for each in plots]
