"""The sections of a report. Every long list is cut, and says how much was left out."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

from kb.errors import LimitError
from kb.render.diagram import dependencies
from kb.render.elements import Child, tag
from kb.render.svg import svg
from kb.rules.induction.survey import Survey
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule
from kb.rules.proofs.checking import Findings
from kb.rules.searching import search
from kb.runtime.text import counted, listed
from kb.storage.verification import Verification
from kb.storage.history import Version
from kb.values.attribute import write_value

Parts = Iterator[Element]

_MAX_ROWS, _MAX_REDUCTS, _MAX_VERSIONS = 40, 20, 200
_WIDEST_SHRUNK = 1_500
_POLICIES = {
    "agree": "The rules that fire must agree.",
    "priority": "Of the rules that fire, those of the highest priority decide.",
    "vote": "The rules that fire vote.",
    "collect": "Every value that a rule concludes is collected.",
    "unite": "Every value that a rule concludes is possible.",
    "risk": "The action with the least expected loss is taken.",
}


def data(system: RuleSystem) -> Parts:
    """Each table: its classes and their approximations, its attributes and its reducts."""
    learned = [name for name, decision in system.decisions.items() if decision.rules.origin]
    if not learned:
        yield _note("All rules were written; none was learned from a table.")
    for name in learned:
        survey = Survey(system.table(name))
        about, table = survey.description, survey.table
        yield tag("h3", f"{name}, from {table.source}")
        yield tag(
            "p",
            f"{counted(about.objects, 'row')}, {counted(len(about.conditions), 'attribute')} and "
            f"{counted(about.missing, 'missing cell')}. "
            + _consistency(table.objects(survey.inconsistent.tolist())),
        )
        if about.notes:
            yield tag("ul", *(tag("li", each) for each in about.notes), class_="note")
        yield from _classes(survey)
        yield from _attributes(survey)
        yield from _reducts(survey)


def rules(system: RuleSystem, limit: int) -> Parts:
    """The rules of each decision, from the goals down: the written, then the best supported."""
    for decision in reversed(system.decisions.values()):
        held = decision.rules
        written = search(held, kind="written").tolist()
        learned = search(held, kind="learned", sort="support", descending=True).tolist()
        yield tag("h3", decision.name)
        yield _note(_making(decision))
        columns = ["Id", "Rule", *(["#Support", "#Certainty", "#Coverage"] if learned else [])]
        shown = held.pick((written + learned)[:limit])
        yield _table(columns, (_rule(each)[: len(columns)] for each in shown))
        yield from _rest(len(held) - len(shown), "rule", ": kb rules lists them all")


def graph(system: RuleSystem) -> Parts:
    try:
        picture = svg(dependencies(system, rules=False))
    except LimitError:
        yield _note("The graph is too large to draw; kb graph writes it as DOT or GraphML.")
        return
    if float(picture.attrib["width"]) > _WIDEST_SHRUNK:
        picture.set("class", "diagram wide")
    yield _note("Inputs are on the left, and each decision follows what it depends on.")
    yield tag("div", picture, class_="scroll")


def findings(found: Findings) -> Parts:
    if found.findings:
        rows = ([f.kind, tag("span", f.message, _witness(f.witness))] for f in found.findings)
        yield _table(["Kind", "Finding"], rows)
    elif found.complete:
        yield tag("p", "No gap or conflict, and no redundant, unreachable or contradicted rule.")
    for kind, cause in found.cut_short.items():
        yield _note(f"kb check may find more of the kind “{kind}”: {cause}.")


def history(versions: Sequence[Version], verification: Verification) -> Parts:
    """The versions, newest first, and the state of the hash chain."""
    rows = map(_version, versions[::-1][:_MAX_VERSIONS])
    yield _table(["Version", "When", "Who", "What"], rows)
    yield from _rest(len(versions) - _MAX_VERSIONS, "version", ": kb log lists them all")
    yield tag("h3", "Integrity")
    covered = (
        f"The hash chain over {counted(verification.n_versions, 'version')} and "
        f"{counted(verification.n_records, 'recorded decision')}"
    )
    if verification.ok:
        yield tag("p", f"{covered} is intact. Its head is ", tag("code", verification.head), ".")
    else:
        yield tag("p", tag("strong", f"{covered} is broken:"))
        yield tag("ul", *(tag("li", each) for each in verification.problems[:_MAX_ROWS]))
        yield from _rest(len(verification.problems) - _MAX_ROWS, "problem")


def _consistency(objects: Sequence[int | str]) -> str:
    if not objects:
        return "No two rows contradict each other."
    return (
        f"{counted(len(objects), 'row')} cannot be told from a row of another class: "
        f"{listed(objects, most=12)}."
    )


def _classes(survey: Survey) -> Parts:
    n = len(survey.table)
    yield tag("h4", "Classes")
    yield _note(
        "A class's lower approximation holds the rows that surely belong to it; its boundary, "
        "those that only may."
    )
    yield _table(
        ["Class", "#Rows", "#Surely", "#Maybe", "Share of the table"],
        (
            [r.value, r.objects, r.lower, r.upper - r.lower, _bar(r.lower / n, r.upper / n)]
            for r in survey.regions[:_MAX_ROWS]
        ),
    )
    yield from _rest(len(survey.regions) - _MAX_ROWS, "class", plural="classes")


def _attributes(survey: Survey) -> Parts:
    gains = dict(survey.importance)
    profiles = sorted(survey.description.significance, key=lambda each: -gains.get(each.name, 0))
    yield tag("h4", "Attributes")
    yield _table(
        ["Attribute", "Kind", "#Values", "#Missing", "#Doubt it removes alone", ""],
        (
            [p.name, p.kind, p.values, p.missing, _share(gain), _bar(gain or 0, 0)]
            for p in profiles[:_MAX_ROWS]
            for gain in [gains.get(p.name)]
        ),
    )
    yield from _rest(len(profiles) - _MAX_ROWS, "attribute")


def _reducts(survey: Survey) -> Parts:
    found = survey.reducts
    core = "was not found in time" if found.core is None else f"is {listed(found.core) or 'empty'}"
    cut = "" if found.complete else "The search was cut short at "
    yield tag("h4", "Reducts")
    yield _note("A reduct decides as well as all attributes do, with none to spare.")
    yield tag("p", f"{cut}{counted(found.n_found, 'reduct')}. The core, which is in all, {core}.")
    yield tag("ul", *(tag("li", ", ".join(r) or "no attribute") for r in found[:_MAX_REDUCTS]))
    yield from _rest(found.n_found - _MAX_REDUCTS, "reduct")


def _making(decision: Decision) -> str:
    held = decision.rules
    text = f"{counted(len(set(held.ids)), 'rule')}. {_POLICIES[decision.policy.name]}"
    if held.origin:
        text += (
            f" Learned by the method {held.origin.options.get('method')}"
            f"{'' if held.complete else ', whose search was cut short'}. Support counts the rows "
            "that bear a rule out; certainty is their share of the rows that it matches, and "
            "coverage their share of the rows with its conclusion."
        )
    return text


def _rule(rule: Rule) -> list[Child | int]:
    because = tag("small", f"Because: {rule.because}") if rule.because else None
    return [
        rule.id,
        tag("div", tag("code", rule.text), because),
        "written" if rule.support is None else rule.support,
        " / ".join(map(_share, list((rule.certainty or {}).values())[:4])),
        _share(rule.coverage),
    ]


def _witness(case: object) -> Element | None:
    if not isinstance(case, dict) or not case:
        return None
    facts = (f"{n} {'is missing' if v is None else f'= {write_value(v)}'}" for n, v in case.items())
    return tag("small", f"For example: {listed(facts, most=30)}")


def _version(version: Version) -> list[Child | int]:
    what = f"{version.action} {version.source}" + f": {version.message}" * bool(version.message)
    digest = tag("small", f"SHA-256 {version.sha256}") if version.sha256 else None
    number = ", ".join([str(version.version), *version.tags])
    return [number, version.created, version.author, tag("div", what, digest)]


def _table(columns: Sequence[str], rows: Iterable[Sequence[Child | int]]) -> Element:
    """A column whose title starts with # holds numbers."""
    looks = [{"class_": "number"} if each.startswith("#") else {} for each in columns]

    def line(name: str, cells: Iterable[Child | int]) -> Element:
        texts = (f"{cell:,}" if isinstance(cell, int) else cell for cell in cells)
        return tag("tr", *(tag(name, t, **look) for t, look in zip(texts, looks, strict=True)))

    head = tag("thead", line("th", (each.removeprefix("#") for each in columns)))
    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def _bar(sure: float, maybe: float) -> Element:
    parts = (("maybe", maybe), ("sure", sure))
    boxes = (tag("rect", width=f"{share:.1%}", height="100%", class_=look) for look, share in parts)
    return tag("svg", *boxes, class_="bar", aria_hidden="true")


def _share(share: float | None) -> str:
    """Only all or nothing reads as 100% or 0%."""
    if share is None:
        return ""
    return ">99%" if 0.995 <= share < 1 else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def _note(text: str) -> Element:
    return tag("p", text, class_="note")


def _rest(number: int, noun: str, hint: str = "", plural: str | None = None) -> Parts:
    if number > 0:
        yield _note(f"And {counted(number, f'more {noun}', plural and f'more {plural}')}{hint}.")
