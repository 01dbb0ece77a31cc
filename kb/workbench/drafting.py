"""The routes that help to write rules, as text or in a grid. None stores anything."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from kb.documents import model_of, service
from kb.errors import RuleError
from kb.exchange.sheet_rules import read_decision_tables
from kb.rules.dialogue.forms import MAX_CHOICES
from kb.rules.inference.answer import Answer
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import literal, quote
from kb.rules.proofs.checking import check
from kb.rules.proofs.findings import Findings
from kb.runtime.bits import members
from kb.runtime.results import json_fields
from kb.workbench.grids import DecisionGrid, alternatives, decision_grid, edited_text
from kb.workbench.replies import ExactRoute, Json, blaming
from kb.workbench.service import PROMPT_SECONDS, Served, Service, answer_with
from kb.workbench.uploads import BYTES

router = APIRouter(tags=["Draft"], route_class=ExactRoute)

_SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


@json_fields(schema="service/vocabulary")
class Vocabulary(NamedTuple):
    """Each attribute with its known symbols, all spelt as in the rule language."""

    names: dict[str, list[str]]


@json_fields(inline=["answer"], schema="service/fired")
class Fired(NamedTuple):
    """An answer, with the `rows` that fired: each a rule's id and the number of its alternative."""

    answer: Answer
    rows: list[tuple[str, int]]
    overruled: list[str]


@router.get("/vocabulary", response_model=model_of(Vocabulary))
def vocabulary(served: Served) -> Json:
    """List the names and values that an editor can complete."""
    system = served.system_if_any()
    names = {
        quote(name): [literal(value) for value in each.values[:MAX_CHOICES]]
        if each.kind in ("symbol", "boolean")
        else []
        for name, each in system.attributes.items()
    }
    return Json(Vocabulary(names))


@router.get("/grid", response_model=model_of(DecisionGrid))
def grid(served: Served, goal: str, version: str | None = None) -> Json:
    """Lay out a decision of up to 500 rules as a decision table."""
    system = served.system(version)
    with blaming("goal"):
        return Json(decision_grid(system, goal))


@router.post("/grid", response_model=service.File)
def edit_grid(served: Served, asked: service.GridEdit) -> Json:
    """Return the text that a file has after these edits of a grid."""
    system = served.system(asked.version)
    with blaming("rules"):
        text = edited_text(system, asked.goal, asked.name, asked.rules)
    return Json({"name": asked.name, "text": text})


@router.post("/fired", response_model=model_of(Fired))
def fired(served: Served, asked: service.Trial) -> Json:
    """Tell which rows of a grid fire for a case, if need be with a `draft` of a file."""
    system = _with(served, asked.draft) if asked.draft else served.system(asked.version)
    answer = answer_with(system, asked.case, asked.goal, asked.reading)
    decision = system.decisions.get(answer.goal)
    rows = alternatives(decision.rules.ids) if decision else []
    result = answer.result
    overruled = [rows[index][0] for index in members(result.overruled)]
    return Json(Fired(answer, [rows[index] for index in members(result.fired)], overruled))


@router.post("/flaws", response_model=model_of(Findings))
def flaws(served: Served, asked: service.File, goal: str | None = None) -> Json:
    """Check the rules as they would be with this file, for three seconds."""
    system = _with(served, asked)
    with blaming("goal"):
        return Json(check(system, goal=goal, seconds=PROMPT_SECONDS, limit=5).to_json())


@router.post("/rule-file", response_model=service.File, openapi_extra=BYTES)
async def rule_file(
    served: Served, name: Annotated[service.FileName, Query()], request: Request
) -> Json:
    """Turn the file of rules that is the body into a text that `preview` and `add` take."""
    content = await request.body()
    with blaming("body"):
        return Json({"name": name, "text": await run_in_threadpool(_text, served, name, content)})


def _text(served: Service, name: str, content: bytes) -> str:
    if name.lower().endswith(_SHEETS):
        rules = read_decision_tables(
            content, name, list(served.system_if_any().attributes.values())
        )
        if rules is None:
            raise RuleError(
                f"{name} has no column of outputs such as 'then fare'. "
                "If it holds past cases, take it to Learn"
            )
        return rules.text or f"{rules}\n"
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RuleError(f"{name} is not UTF-8 text; save it in that encoding") from None


def _with(served: Service, file: service.File) -> RuleSystem:
    with blaming("text"):
        return served.base.preview(file.name, text=file.text)
