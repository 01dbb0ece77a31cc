"""The routes that answer cases."""

from xml.etree.ElementTree import tostring

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from kb.documents import expert, rules, service
from kb.errors import CaseError
from kb.render.diagram import derivation as diagram_of
from kb.render.svg import svg
from kb.rules.dialogue.consultation import Consultation
from kb.rules.dialogue.explanation import Explanation
from kb.rules.dialogue.why_not import why_not as obstacles_to
from kb.rules.inference.answer import Answer, document
from kb.rules.inference.policies import Verdict
from kb.workbench.replies import REFUSALS, Json, Refusal, blaming, refuse
from kb.workbench.service import PROMPT_SECONDS, Served, Service, answer_with

router = APIRouter(tags=["Answer"])

_RULES_A_STEP = 20


class FastLane:
    """Takes `classify` past FastAPI's middleware and routing, which cost more than an answer."""

    def __init__(self, app: ASGIApp, served: Service) -> None:
        self._app, self._served = app, served

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/api/classify" or scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        try:
            asked = service.Classify.model_validate_json(await Request(scope, receive).body())
            reply = await classify(self._served, asked)
        except ClientDisconnect:
            return None
        except ValidationError as error:
            problems = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
            reply = refuse(RequestValidationError(problems))
        except REFUSALS as error:
            reply = refuse(error)
        return await reply(scope, receive, send)


@router.post("/classify", response_model=rules.Answer)
async def classify(served: Served, asked: service.Classify) -> Json:
    """Answer one case."""
    if asked.version is None:
        answer = answer_with(await served.newest(), asked.case, asked.goal)
    else:
        answer = await run_in_threadpool(served.answer, asked)
    if served.records(asked.record):
        await served.keep(answer)
    return Json(answer.to_json())


@router.post("/batch", response_model=rules.Answers)
def batch(served: Served, asked: service.Batch) -> Json:
    """Answer up to 10,000 cases, in order and with one version. A bad case is `invalid`."""
    record, system = served.records(asked.record), served.system(asked.version)
    with blaming("goal"):
        goal = system.plan(asked.goal)[-1].name
    invalid = document(goal, Verdict("invalid", ()), None, (), (), system.version)
    results: list[Answer | dict[str, object]] = []
    for case in asked.cases:
        try:
            results.append(system.classify(case, goal))
        except CaseError as error:
            results.append(invalid | {"error": str(error)})
    if record:
        served.base.record_answers([each for each in results if isinstance(each, Answer)])
    return Json({"answers": [r.to_json() if isinstance(r, Answer) else r for r in results]})


@router.post("/explain", response_model=rules.Explanation | expert.WhyNot)
def explain(served: Served, asked: service.Explain) -> Json:
    """Answer a case with its whole derivation and, given `why_not`, what blocks that value."""
    answer = _answer_or_record(served, asked)
    with blaming("why_not"):
        obstacles = None if asked.why_not is None else obstacles_to(answer, asked.why_not)
    return Json(Explanation(answer, obstacles).to_json())


@router.post("/query", response_model=rules.Rules)
def query(served: Served, asked: service.Query) -> Json:
    """List the minimal rules of the stored table that fit a case, stored or not."""
    system = served.system(asked.version)
    with blaming("goal"):
        goal = system.learned_goal(asked.goal)
        answer_with(system, asked.case, goal)
        found = served.base.query(
            asked.case, goal=goal, version=system.version, limit=asked.limit, seconds=asked.seconds
        )
    return Json(found.to_json())


@router.post("/consult", response_model=expert.Consultation)
def consult(served: Served, asked: service.Consult) -> Json:
    """Tell what to ask next. The server keeps no state: send all the replies each time."""
    system = served.system(asked.version)
    answer_with(system, asked.case, asked.goal)
    with blaming("skipped"):
        return Json(Consultation(system, asked.goal, asked.case, asked.skipped).to_json())


@router.post("/derivation", response_model=service.Derivation)
def derivation(served: Served, asked: service.Question) -> Json:
    """Answer a case for people to read: in words, as SVG, and with up to 20 rules a step."""
    explanation = Explanation(served.answer(asked))
    steps = [
        {
            "attribute": name,
            "rules": [u.rule.to_json() | {"overruled": u.overruled} for u in uses[:_RULES_A_STEP]],
            "count": len(uses),
        }
        for name, uses in explanation.steps.items()
    ]
    answer = explanation.answer
    picture = tostring(svg(diagram_of(explanation), brief=True), "unicode")
    return Json({**answer.to_json(), "sentence": answer.sentence, "svg": picture, "steps": steps})


@router.post("/why-not", response_model=service.Obstacles)
def why_not(served: Served, asked: service.WhyNot) -> Json:
    """Tell in words what blocks a value, and which changes to the case would give it."""
    with blaming("why_not"):
        found = obstacles_to(served.answer(asked), asked.why_not, seconds=PROMPT_SECONDS)
    told = [each.to_json() | {"message": str(each)} for each in found.obstacles]
    return Json(found.to_json() | {"obstacles": told})


def _answer_or_record(served: Service, asked: service.Explain) -> Answer:
    if (asked.case is None) == (asked.record is None):
        raise Refusal(422, "give either a case or the number of a record", "case")
    if asked.record is None:
        return answer_with(served.system(asked.version), asked.case or {}, asked.goal)
    version = asked.version and served.system(asked.version).version
    with blaming("record"):
        return served.base.explain(record=asked.record, goal=asked.goal, version=version).answer
