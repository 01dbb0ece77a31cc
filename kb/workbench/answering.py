"""The routes that answer cases."""

from xml.etree.ElementTree import tostring

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from kb.documents import expert, rules, service
from kb.errors import CaseError
from kb.render.diagram import derivation as diagram_of
from kb.render.svg import svg
from kb.rules.dialogue.consultation import Consultation
from kb.rules.dialogue.explanation import Explanation
from kb.rules.dialogue.why_not import WhyNot
from kb.rules.dialogue.why_not import why_not as obstacles_to
from kb.rules.inference.answer import Answer, document
from kb.rules.inference.policies import Verdict
from kb.runtime.budget import DEFAULT_SECONDS
from kb.workbench.replies import ExactRoute, Json, Refusal, blaming
from kb.workbench.service import PROMPT_SECONDS, Served, Service, answer_with, decide_only

router = APIRouter(tags=["Answer"], route_class=ExactRoute)

_RULES_A_STEP = 20


@router.post("/classify", response_model=rules.Answer)
async def classify(served: Served, request: Request, asked: service.Classify) -> Json:
    """Answer one case."""
    if asked.version is None:
        answer = answer_with(await served.newest(), asked.case, asked.goal)
    else:
        answer = await run_in_threadpool(served.answer, asked)
    if served.records(asked.record, decide_only=decide_only(request)):
        await served.keep(answer)
    return Json(answer.to_json())


@router.post("/batch", response_model=rules.Answers)
def batch(served: Served, request: Request, asked: service.Batch) -> Json:
    """Answer up to 10,000 cases, in order and with one version. A bad case is `invalid`."""
    record = served.records(asked.record, decide_only=decide_only(request))
    system = served.system(asked.version)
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
def explain(served: Served, request: Request, asked: service.Explain) -> Json:
    """Answer a case with its whole derivation and, given `why_not`, what blocks that value."""
    if asked.record is not None and decide_only(request):
        raise Refusal(403, "this token sees no records", "record")
    answer = _answer_or_record(served, asked)
    obstacles = None if asked.why_not is None else _why_not(answer, asked.why_not, asked.fixed)
    return Json(Explanation(answer, obstacles, rows=not decide_only(request)).to_json())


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
    explanation = Explanation(served.answer(asked), rows=False)
    steps = [
        {
            "attribute": name,
            "rules": [u.rule.to_json() | {"overruled": u.overruled} for u in uses[:_RULES_A_STEP]],
            "count": len(uses),
        }
        for name, uses in ((n, step.uses) for n, step in explanation.steps.items())
    ]
    answer = explanation.answer
    picture = tostring(svg(diagram_of(explanation), brief=True), "unicode")
    return Json({**answer.to_json(), "sentence": answer.sentence, "svg": picture, "steps": steps})


@router.post("/why-not", response_model=service.Obstacles)
def why_not(served: Served, asked: service.WhyNot) -> Json:
    """Tell in words what blocks a value, and which changes to the case would give it."""
    found = _why_not(served.answer(asked), asked.why_not, asked.fixed, PROMPT_SECONDS)
    return Json(found)


def _why_not(
    answer: Answer, value: object, fixed: list[str], seconds: float = DEFAULT_SECONDS
) -> WhyNot:
    with blaming("fixed"):
        answer.system.read(dict.fromkeys(fixed))
    with blaming("why_not"):
        return obstacles_to(answer, value, fixed=fixed, seconds=seconds)


def _answer_or_record(served: Service, asked: service.Explain) -> Answer:
    if (asked.case is None) == (asked.record is None):
        raise Refusal(422, "give either a case or the number of a record", "case")
    if asked.record is None:
        return answer_with(served.system(asked.version), asked.case or {}, asked.goal)
    version = asked.version and served.system(asked.version).version
    with blaming("record"):
        return served.base.explain(record=asked.record, goal=asked.goal, version=version).answer
