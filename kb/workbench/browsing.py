"""The routes that show what a base holds."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request

from kb.documents import analysis, model_of, service
from kb.errors import KBError
from kb.render.graphs import draw
from kb.rules.dialogue.forms import Form
from kb.rules.dialogue.forms import form as form_of
from kb.rules.induction.survey import Survey, supporting_rows
from kb.rules.inference.impact import impact as impact_of
from kb.rules.inference.system import RuleSystem
from kb.rules.searching import search
from kb.workbench.replies import Json, Refusal, blaming
from kb.workbench.service import Served, Service, decide_only

router = APIRouter(tags=["Browse"])


@router.get("/health", response_model=service.Health)
def health(served: Served) -> Json:
    """Tell whether the base can be read. This needs no token, and so tells nothing else."""
    try:
        served.check_readable()
    except (KBError, Refusal):
        raise Refusal(503, "the base cannot be read") from None
    return Json({"status": "ok"})


@router.get("/base", response_model=service.Overview)
def base(served: Served, request: Request) -> Json:
    """Tell the newest version, its decisions and its files of written rules."""
    system = served.system() if served.base.exists else RuleSystem({})
    decisions = [
        {
            "name": name,
            "policy": decision.policy.name,
            "values": decision.values,
            "rules": len(set(decision.rules.ids)),
            "learned": decision.rules.origin is not None,
        }
        for name, decision in system.decisions.items()
    ]
    job = served.jobs.running
    return Json(
        {
            "name": served.base.path.name,
            "version": system.version,
            "read_only": served.read_only,
            "recording": served.record,
            "decide_only": decide_only(request),
            "goals": system.goals,
            "decisions": decisions,
            "files": [name for name, rules in system.sources.items() if not rules.origin],
            "job": job and job.number,
        }
    )


@router.get("/form", response_model=model_of(Form))
def form(
    served: Served, request: Request, goal: str | None = None, version: str | None = None
) -> Json:
    """List the attributes that a case for this goal may have."""
    system = served.system(version)
    with blaming("goal"):
        return Json(form_of(system, goal, spans=not decide_only(request)))


@router.get("/rules", response_model=service.RulePage)
def rules(served: Served, asked: Annotated[service.RuleSearch, Query()]) -> Json:
    """Search, sort and page through the rules."""
    system = served.system(asked.version)
    with blaming("goal"):
        held = system.rules if asked.goal is None else system.rules_of(asked.goal)
    options = asked.model_dump(include={"conclusion", "kind", "sort", "descending"})
    places = search(held, asked.search, **options)
    return Json(
        {
            "rules": [rule.to_json() for rule in held.pick(places[_span(asked)])],
            "count": len(places),
            "total": len(held),
            "complete": held.complete,
            "version": system.version,
        }
    )


@router.get("/file", response_model=service.File)
def file(served: Served, name: str, version: str | None = None) -> Json:
    """Return the text of written rules that the base holds under this name."""
    text = written_text(served.system(version), name)
    if text is None:
        raise Refusal(404, f"the base holds no written rules named {name!r}", "name")
    return Json({"name": name, "text": text})


@router.get("/table", response_model=service.Survey)
def table(served: Served, goal: str | None = None, version: str | None = None) -> Json:
    """Describe the table that a decision was learned from, and approximate its classes."""
    return Json(_survey(served, goal, version).to_json())


@router.get("/reducts", response_model=analysis.Reducts)
def reducts(served: Served, goal: str | None = None, version: str | None = None) -> Json:
    """List up to 1,000 reducts of that table, from a search of three seconds."""
    return Json(_survey(served, goal, version).reducts.to_json())


@router.get("/rows", response_model=service.Grid)
def rows(served: Served, asked: Annotated[service.RowSearch, Query()]) -> Json:
    """Page through a table, its inconsistent rows, or the rows that support a rule."""
    if asked.rule is None:
        survey = _survey(served, asked.goal, asked.version)
        found = survey.inconsistent.tolist() if asked.inconsistent else range(len(survey.table))
    else:
        with blaming("rule"):
            learned_from, found = supporting_rows(served.system(asked.version), asked.rule)
        survey = served.survey(learned_from)
    return Json({**survey.rows(found[_span(asked)]), "count": len(found)})


@router.get("/graph", response_model=service.Text)
def graph(
    served: Served,
    format: Literal["svg", "dot", "graphml", "mermaid"] = "svg",
    goal: str | None = None,
    impact: str | None = None,
    rules: bool | None = None,
    version: str | None = None,
) -> Json:
    """Draw what depends on what."""
    system = served.system(version)
    with blaming("goal" if goal is not None and goal not in system.decisions else "impact"):
        text = draw(system, format=format, goal=goal, impact=impact, rules=rules)
    return Json({"format": format, "text": text})


@router.get("/impact", response_model=service.Impact)
def impact(served: Served, attribute: str, version: str | None = None) -> Json:
    """List the decisions and rules that an attribute bears on."""
    with blaming("attribute"):
        return Json(impact_of(served.system(version), attribute).to_json())


def written_text(system: RuleSystem, name: str) -> str | None:
    """Return a file's rules as they were written or, if some were removed, as they now stand."""
    held = system.sources.get(name)
    if held is None or held.origin:
        return None
    return f"{held}\n" if held.text is None else held.text


def _survey(served: Service, goal: str | None, version: str | None) -> Survey:
    system = served.system(version)
    with blaming("goal"):
        return served.survey(system.table(system.learned_goal(goal)))


def _span(page: service.Page) -> slice:
    return slice(page.offset, page.offset + page.limit)
