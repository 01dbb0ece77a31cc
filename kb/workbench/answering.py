"""The routes that answer cases."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple
from xml.etree.ElementTree import tostring

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from kb.documents import model_of, service
from kb.render.diagram import derivation as diagram_of
from kb.render.svg import svg
from kb.rules.dialogue.consultation import Consultation
from kb.rules.dialogue.explanation import Explanation
from kb.rules.dialogue.why_not import WhyNot, fixed_inputs
from kb.rules.dialogue.why_not import why_not as obstacles_to
from kb.rules.inference.answer import Answer
from kb.rules.inference.batch import answer_records
from kb.rules.inference.batch_json import notes
from kb.rules.inference.single_case import typed_case
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule
from kb.rules.model.ruleset import RuleListing
from kb.rules.policies.verdict import Status
from kb.runtime.budget import DEFAULT_SECONDS
from kb.runtime.results import Result, json_fields
from kb.workbench.replies import ExactRoute, Json, Refusal, blaming
from kb.workbench.service import PROMPT_SECONDS, Served, Service, answer_with, decide_only
from kb.workbench.uploads import BYTES, Upload

if TYPE_CHECKING:
    import polars as pl

router = APIRouter(tags=["Answer"], route_class=ExactRoute)

_RULES_A_STEP = 20
_ERRORS_SHOWN = 5


@json_fields("answer", inline=["answer"], optional=["id"])
class KeyedAnswer(NamedTuple):
    """An answer, with the caller's key for its case."""

    answer: Answer
    id: str | int | None


@json_fields(schema="service/answers")
@dataclass(frozen=True)
class Answers(Result):
    answers: list[KeyedAnswer]


@json_fields(schema="service/answered-file")
@dataclass(frozen=True)
class AnsweredFile(Result):
    """The cases with their answers as CSV, how many got each status, and the first errors."""

    text: str
    statuses: dict[Status, int]
    errors: list[str]


@json_fields("rule", "overruled", inline=["rule"])
class ShownRule(NamedTuple):
    rule: Rule
    overruled: bool


class ShownStep(NamedTuple):
    """The first of the `count` rules that fired for one attribute, and the rest in words."""

    attribute: str
    rules: list[ShownRule]
    count: int  # type: ignore[assignment]
    working: list[str]


@json_fields("answer", "sentence", "svg", "steps", inline=["answer"], schema="service/derivation")
@dataclass(frozen=True)
class Derivation(Result):
    """An answer in words, as a picture, and step by step from the goal."""

    answer: Answer
    sentence: str
    svg: str
    steps: list[ShownStep]


@router.post("/classify", response_model=model_of(KeyedAnswer))
async def classify(request: Request, asked: service.Classify) -> Json:
    """Answer one case."""
    served: Service = request.app.state.service  # as `Served`, without FastAPI's look-up
    record = served.records(asked.record, decide_only=decide_only(request))
    if asked.version is None and asked.reading is None:
        answer = answer_with(await served.newest(), asked.case, asked.goal)
    else:
        answer = await run_in_threadpool(served.answer, asked)
    if record and answer.status != "invalid":
        await served.keep(answer, asked.id)
    return Json(answer.to_json() if asked.id is None else KeyedAnswer(answer, asked.id))


@router.post("/batch", response_model=model_of(Answers))
def batch(served: Served, request: Request, asked: service.Batch) -> Json:
    """Answer up to 10,000 cases, in order and with one version. A bad case is `invalid`."""
    record = served.records(asked.record, decide_only=decide_only(request))
    if asked.ids is not None and len(asked.ids) != len(asked.cases):
        raise Refusal(422, f"expected {len(asked.cases)} ids, found {len(asked.ids)}", "ids")
    system = served.system(asked.version)
    with blaming("goal"):
        goal = system.plan(asked.goal)[-1].name
    answers = answer_records(system, goal, asked.cases, asked.reading or {})
    documents = list(answers.documents())
    for row, said in notes(answers).items():
        documents[row]["notes"] = said
    if record:
        numbers = served.base.record_batch(answers, asked.ids)
        for document, number in zip(compress(documents, answers.valid), numbers, strict=True):
            document["record"] = number
    for document, key in zip(documents, asked.ids or (), strict=False):
        if key is not None:
            document["id"] = key
    return Json({"answers": documents})


@router.post("/cases", response_model=model_of(AnsweredFile), openapi_extra=BYTES)
async def cases(
    served: Served, request: Request, asked: Annotated[service.CaseFile, Query()]
) -> Json:
    """Answer each row of the file that is the body. The suffix of `name` tells its format."""
    return Json(await served.with_file(request, asked, partial(_answer_file, served, asked)))


@router.post("/explain", response_model=model_of(Explanation))
def explain(served: Served, request: Request, asked: service.Explain) -> Json:
    """Answer a case with its whole derivation and, given `why_not`, what blocks that value."""
    if (asked.case is None) == (asked.record is None):
        raise Refusal(422, "give either a case or the number of a record", "case")
    if asked.record is None:
        system, recorded = served.system(asked.version), None
        answer = answer_with(system, asked.case or {}, asked.goal, asked.reading)
    elif decide_only(request):
        raise Refusal(403, "this token sees no records", "record")
    else:
        version = asked.version and served.system(asked.version).version
        with blaming("record"):
            past = served.base.explain(record=asked.record, goal=asked.goal, version=version)
        answer, recorded = past.answer, past.recorded
    obstacles = None if asked.why_not is None else _why_not(answer, asked.why_not, asked.fixed)
    return Json(Explanation(answer, obstacles, recorded=recorded, rows=not decide_only(request)))


@router.post("/query", response_model=model_of(RuleListing))
def query(served: Served, asked: service.Query) -> Json:
    """List the minimal rules of the stored table that fit a case, stored or not."""
    system = served.system(asked.version)
    with blaming("goal"):
        goal = system.learned_goal(asked.goal)
        case = answer_with(system, asked.case, goal, asked.reading).case
        found = served.base.query(
            case, goal=goal, version=system.version, limit=asked.limit, seconds=asked.seconds
        )
    return Json(found.to_json())


@router.post("/consult", response_model=model_of(Consultation))
def consult(served: Served, asked: service.Consult) -> Json:
    """Tell what to ask next. The server keeps no state: send all the replies each time."""
    answer = served.answer(asked)
    case = typed_case(answer.system, asked.case, **asked.reading or {})
    with blaming("skipped"):
        return Json(Consultation(answer.system, answer.goal, case, asked.skipped))


@router.post("/derivation", response_model=model_of(Derivation))
def derivation(served: Served, asked: service.Question) -> Json:
    """Answer a case for people to read: in words, as SVG, and with up to 20 rules a step."""
    explanation = Explanation(answer := served.answer(asked), rows=False)
    steps = [
        ShownStep(
            name,
            [ShownRule(use.rule, use.overruled) for use in step.uses[:_RULES_A_STEP]],
            len(step.uses),
            [
                *(f"{use.rule.id} gives {use.working}" for use in step.uses if use.working),
                *explanation.remarks(step),
            ],
        )
        for name, step in explanation.steps.items()
    ]
    picture = tostring(svg(diagram_of(explanation), brief=True), "unicode")
    return Json(Derivation(answer, answer.sentence, picture, steps))


@router.post("/why-not", response_model=model_of(WhyNot))
def why_not(served: Served, asked: service.WhyNot) -> Json:
    """Tell what blocks a value, and which changes would give it, from a search of three seconds."""
    return Json(_why_not(served.answer(asked), asked.why_not, asked.fixed, PROMPT_SECONDS))


def _why_not(
    answer: Answer, value: object, fixed: list[str], seconds: float = DEFAULT_SECONDS
) -> WhyNot:
    with blaming("fixed"):
        fixed_inputs(answer, fixed)
    with blaming("why_not"):
        return obstacles_to(answer, value, fixed=fixed, seconds=seconds)


def _answer_file(
    served: Service, asked: service.CaseFile, system: RuleSystem, file: Upload
) -> AnsweredFile:
    from kb.tables.writing import write_frames

    with blaming("goal"):
        goal = system.plan(asked.goal)[-1].name
    statuses: Counter[Any] = Counter()
    errors: list[str] = []

    def frames() -> Iterator["pl.DataFrame"]:
        for part in served.base.answer_cases(
            file.path, goal=goal, version=system.version, record=served.record, **asked.reading
        ):
            statuses.update(part.answers.n_by_status)
            found = (each.error for each in part.answers.outcomes if each.error)
            errors.extend(map(file.renamed, islice(found, _ERRORS_SHOWN - len(errors))))
            yield part.to_frame(inputs=True)

    output = file.path.with_name("answers.csv")
    with blaming("body"), file.under_its_name():
        write_frames(frames(), output)
    return AnsweredFile(output.read_text("utf-8"), dict(statuses), errors)
