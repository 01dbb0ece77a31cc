"""The routes that show what a base holds."""

from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Query, Request

from kb.documents import model_of, service
from kb.errors import KBError
from kb.reduction.reduct_list import Reducts
from kb.render.graphs import draw
from kb.rules.dialogue.forms import Form, choices
from kb.rules.dialogue.forms import form as form_of
from kb.rules.induction.held_out import choice_text
from kb.rules.induction.survey import Rows, Survey, supporting_rows
from kb.rules.inference.decision import Decision
from kb.rules.inference.impact import Impact
from kb.rules.inference.impact import impact as impact_of
from kb.rules.inference.node import Node
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule
from kb.rules.searching import search
from kb.runtime.results import json_fields
from kb.workbench.replies import Json, Refusal, Text, blaming
from kb.workbench.service import Served, Service, decide_only

router = APIRouter(tags=["Browse"])


@json_fields(schema="service/health")
class Health(NamedTuple):
    status: Literal["ok"] = "ok"


class DecisionSummary(NamedTuple):
    """What can be a goal. A formula has no `policy`, and computed `values` are not listed.

    A `learned` decision has the `source` and the number of `rows` of its table, and `choice` tells
    how its method did on held-out rows.
    """

    name: str
    policy: str | None
    values: tuple[str, ...]
    rules: int
    learned: bool = False
    source: str | None = None
    rows: int = 0
    choice: str | None = None


@json_fields(schema="service/overview")
class Overview(NamedTuple):
    """A base at a glance. `version` is null while it is empty; `job` is one that is running."""

    name: str
    version: int | None
    read_only: bool
    recording: bool
    decide_only: bool
    goals: tuple[str, ...]
    decisions: list[DecisionSummary]
    files: list[str]
    job: int | None


@json_fields(schema="service/rule-page")
class RulePage(NamedTuple):
    """Some of the `count` rules found among `total`, with all such formulas and assertions."""

    rules: list[Rule]
    formulas: list[str]
    assertions: list[str]
    count: int  # type: ignore[assignment]
    total: int
    complete: bool
    version: int | None


@json_fields(schema="service/grid")
class RowPage(Rows):
    """Some of `count` rows, as text; the decision is last."""

    count: int


@router.get("/health", response_model=model_of(Health))
def health(served: Served) -> Json:
    """Tell whether the base can be read. This needs no token, and so tells nothing else."""
    try:
        served.check_readable()
    except (KBError, Refusal):
        raise Refusal(503, "the base cannot be read") from None
    return Json(Health())


@router.get("/base", response_model=model_of(Overview))
def base(served: Served, request: Request, version: str | None = None) -> Json:
    """Tell a version's decisions, and its files of written rules."""
    system = served.system_if_any(version)
    job, limited = served.jobs.running, decide_only(request)
    nodes = (node for name, node in system.nodes.items() if name not in system.hidden)
    files = [name for name, rules in system.sources.items() if not rules.origin]
    return Json(
        Overview(
            served.base.path.name,
            system.version,
            served.read_only,
            served.record,
            limited,
            system.goals,
            [summary(system, node, table=not limited) for node in nodes],
            [] if limited else files,
            job.number if job and not limited else None,
        )
    )


@router.get("/form", response_model=model_of(Form))
def form(
    served: Served, request: Request, goal: str | None = None, version: str | None = None
) -> Json:
    """List the attributes that a case for this goal may have."""
    system = served.system(version)
    with blaming("goal"):
        return Json(form_of(system, goal, spans=not decide_only(request)))


@router.get("/rules", response_model=model_of(RulePage))
def rules(served: Served, asked: Annotated[service.RuleSearch, Query()]) -> Json:
    """Search, sort and page through the rules."""
    system = served.system(asked.version)
    with blaming("goal"):
        held = system.rules if asked.goal is None else system.rules_of(asked.goal)
    options = asked.model_dump(include={"conclusion", "kind", "sort", "descending"})
    indices = search(held, asked.search, **options)
    found = held.pick(indices[_span(asked)])
    texts = (formula.text for formula in held.formulas if not formula.hidden)
    formulas = [text for text in texts if asked.search.casefold() in text.casefold()]
    claims = (each.text for each in system.rules.assertions if asked.goal in (None, *each.names))
    assertions = [text for text in claims if asked.search.casefold() in text.casefold()]
    counts = len(indices), len(held)
    return Json(RulePage(found, formulas, assertions, *counts, held.complete, system.version))


@router.get("/file", response_model=service.File)
def file(served: Served, name: str, version: str | None = None) -> Json:
    """Return the text of written rules that the base holds under this name."""
    text = written_text(served.system(version), name)
    if text is None:
        raise Refusal(404, f"the base holds no written rules named {name!r}", "name")
    return Json({"name": name, "text": text})


@router.get("/table", response_model=model_of(Survey))
def table(served: Served, goal: str | None = None, version: str | None = None) -> Json:
    """Describe the table that a decision was learned from, and approximate its classes."""
    return Json(_survey(served, goal, version).to_json())


@router.get("/reducts", response_model=model_of(Reducts))
def reducts(served: Served, goal: str | None = None, version: str | None = None) -> Json:
    """List up to 1,000 reducts of that table, from a search of three seconds."""
    return Json(_survey(served, goal, version).reducts.to_json())


@router.get("/rows", response_model=model_of(RowPage))
def rows(served: Served, asked: Annotated[service.RowSearch, Query()]) -> Json:
    """Page through a table, its inconsistent rows, a class's region, or a rule's support."""
    if asked.rule is None:
        survey = _survey(served, asked.goal, asked.version)
        found = survey.inconsistent.tolist() if asked.inconsistent else range(len(survey.table))
        if asked.value is not None:
            with blaming("value"):
                found = survey.rows_of(asked.value, asked.region).tolist()
    else:
        with blaming("rule"):
            learned_from, found = supporting_rows(served.system(asked.version), asked.rule)
        survey = _survey(served, learned_from.require_decision().name, asked.version)
    return Json(RowPage(**survey.rows(found[_span(asked)]), count=len(found)))


@router.get("/graph", response_model=model_of(Text))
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
    with blaming("goal" if goal is not None and goal not in system.nodes else "impact"):
        text = draw(system, format=format, goal=goal, impact=impact, rules=rules)
    return Json(Text(format, text))


@router.get("/impact", response_model=model_of(Impact))
def impact(served: Served, attribute: str, version: str | None = None) -> Json:
    """List the decisions and rules that an attribute bears on."""
    with blaming("attribute"):
        return Json(impact_of(served.system(version), attribute).to_json())


def summary(system: RuleSystem, node: Node, *, table: bool = True) -> DecisionSummary:
    """Describe a decision or a formula; without `table`, nothing that it was learned from."""
    declared = choices(system.attributes[node.name])
    if not isinstance(node, Decision):
        return DecisionSummary(node.name, None, declared, 0)
    values = declared if node.computed or node.policy.result_kind else node.values
    origin, n_rules = node.rules.origin, len(set(node.rules.ids))
    found = DecisionSummary(node.name, node.policy.name, values, n_rules, origin is not None)
    if origin is None or not table:
        return found
    stored = origin.table()
    return found._replace(
        source=stored.source, rows=len(stored), choice=choice_text(origin.options)
    )


def written_text(system: RuleSystem, name: str) -> str | None:
    """Return a file's rules as they were written or, if some were removed, as they now stand."""
    held = system.sources.get(name)
    if held is None or held.origin:
        return None
    return f"{held}\n" if held.text is None else held.text


def _survey(served: Service, goal: str | None, version: str | None) -> Survey:
    system = served.system(version)
    with blaming("goal"):
        return served.survey(served.base.table(goal=goal, version=system.version))


def _span(page: service.Page) -> slice:
    return slice(page.offset, page.offset + page.limit)
