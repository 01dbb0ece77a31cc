"""The sections of a report on the rules. Every long list is cut, and says how much was left out."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from kb.errors import LimitError
from kb.render.diagram import dependencies
from kb.render.elements import tag
from kb.render.plots import rule_plots
from kb.render.report_blocks import MAX_ROWS, Blocks, Numbers, Row, left_out, note, percent, table
from kb.render.svg import svg
from kb.rules.induction.figures import count_terms
from kb.rules.induction.held_out import choice_text
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule
from kb.rules.model.ruleset import RuleSet
from kb.rules.proofs.findings import Finding, Findings, Witness
from kb.rules.searching import search
from kb.runtime.text import counted, listed
from kb.storage.history import Version
from kb.storage.verification import Verification
from kb.values.attribute import write_value

_MAX_VERSIONS = 200
# A picture that is wider than this scrolls; a narrower one shrinks to the page.
_WIDEST_SHRUNK = 1_500


def graph(system: RuleSystem) -> Blocks:
    try:
        picture = svg(dependencies(system, rules=False))
    except LimitError:
        yield note("The graph is too large to draw; kb graph writes it as DOT or GraphML.")
        return
    if float(picture.attrib["width"]) > _WIDEST_SHRUNK:
        picture.set("class", "diagram wide")
    yield note("Inputs are on the left, and each decision follows what it depends on.")
    yield tag("div", picture, class_="scroll")


def findings(found: Findings) -> Blocks:
    if found.findings:
        yield table(["Kind", "Finding"], ([each.kind, _finding(each)] for each in found.findings))
    elif found.complete:
        yield tag("p", "No gap or conflict, and no redundant, unreachable or contradicted rule.")
    for kind, cause in found.cut_short.items():
        yield note(f"kb check may find more of the kind “{kind}”: {cause}.")


def assertions(system: RuleSystem, found: Findings) -> Blocks:
    """What must hold of every complete case, and whether it is proved to."""
    violated = {each.rules[0]: each for each in found.findings if each.kind == "violated"}
    otherwise = "undecided" if "violated" in found.cut_short else "proved"
    rows: list[Row] = []
    for each in system.assertions:
        finding = violated.get(each.id)
        text = tag("div", tag("code", each.text), *(_examples(finding) if finding else ()))
        rows.append([text, "violated" if finding else otherwise])
    yield note("An assertion states what must hold of every complete case that is decided.")
    yield table(["Assertion", "Result"], rows)


def formulas(system: RuleSystem, limit: int) -> Blocks:
    named = [each for name, each in system.formulas.items() if name not in system.hidden]
    rows = ((each.name, each.kind, tag("code", each.formula.text)) for each in named[:limit])
    yield table(["Attribute", "Kind", "Formula"], rows)
    yield from left_out(len(named) - limit, "formula", ": kb rules lists them all")


def rules(system: RuleSystem, limit: int) -> Blocks:
    """The rules of each decision, from the goals down: the written, then the best supported."""
    for decision in reversed(system.decisions.values()):
        held = system.rules_of(decision.name)
        written = search(held, kind="written").tolist()
        learned = search(held, kind="learned", sort="support", descending=True).tolist()
        shown = held.pick((written + learned)[:limit])
        yield tag("h3", decision.name)
        yield note(_making(decision))
        yield from _learning(held)
        if any(each.effect for each in shown):
            yield table(["Id", "Rule", "Effect", Numbers("Rows")], map(_scored_rule, shown))
        elif learned:
            yield note(
                "Support counts the rows that bear a rule out; certainty is their share of the "
                "rows that it matches, and coverage their share of the rows with its conclusion."
            )
            figures = map(Numbers, ("Support", "Certainty", "Coverage"))
            yield table(["Id", "Rule", *figures], map(_learned_rule, shown))
        else:
            yield table(["Id", "Rule"], ([each.id, _rule_text(each)] for each in shown))
        yield from left_out(len(held) - len(shown), "rule", ": kb rules lists them all")


def history(versions: Sequence[Version], verification: Verification) -> Blocks:
    """The versions, newest first, and the state of the hash chain."""
    yield table(["Version", "When", "Who", "What"], map(_version, versions[::-1][:_MAX_VERSIONS]))
    yield from left_out(len(versions) - _MAX_VERSIONS, "version", ": kb log lists them all")
    yield tag("h3", "Integrity")
    covered = (
        f"The hash chain over {counted(verification.n_versions, 'version')} and "
        f"{counted(verification.n_records, 'recorded decision')}"
    )
    if verification.ok:
        yield tag("p", f"{covered} is intact. Its head is ", tag("code", verification.head), ".")
    else:
        yield tag("p", tag("strong", f"{covered} is broken:"))
        yield tag("ul", *(tag("li", each) for each in verification.problems[:MAX_ROWS]))
        yield from left_out(len(verification.problems) - MAX_ROWS, "problem")
    if erasures := verification.erasures:
        yield tag("h3", "Erasures")
        yield tag("ul", *(tag("li", each.summary) for each in erasures[:MAX_ROWS]))
        yield from left_out(len(erasures) - MAX_ROWS, "erasure")


def _making(decision: Decision) -> str:
    held = decision.rules
    text = f"{counted(len(set(held.ids)), 'rule')}. {decision.policy.summary}"
    if held.origin:
        cut = "" if held.complete else ", whose search was cut short"
        text += f" Learned by the method {held.origin.options.get('method')}{cut}."
        text += f" Their conditions name {counted(count_terms(held), 'value')}, or terms."
    return text


def _learning(rules: RuleSet) -> Blocks:
    """Tell why the method was chosen and how the rules did on held-out rows, and plot that."""
    if rules.origin and (choice := choice_text(rules.origin.options)):
        yield from (tag("p", sentence) for sentence in choice.splitlines())
    if plots := list(rule_plots(rules)):
        yield tag("div", *plots, class_="plots")


def _rule_text(rule: Rule) -> Element:
    because = tag("small", f"Because: {rule.because}") if rule.because else None
    return tag("div", tag("code", rule.text), because)


def _learned_rule(rule: Rule) -> Row:
    certainty = " / ".join(map(percent, list((rule.certainty or {}).values())[:4]))
    support = "written" if rule.support is None else rule.support
    return [rule.id, _rule_text(rule), support, certainty, percent(rule.coverage)]


def _scored_rule(rule: Rule) -> Row:
    rows = rule.evidence.matched if rule.evidence else "written"
    return [rule.id, _rule_text(rule), rule.effect, rows]


def _finding(finding: Finding) -> Element:
    return tag("span", finding.message, *_examples(finding))


def _examples(finding: Finding) -> Blocks:
    for words, case in (("For example", finding.witness), ("Against", finding.other)):
        if case:
            yield tag("small", f"{words}: {_case_text(case)}")


def _case_text(case: Witness) -> str:
    facts = (
        f"{name} is missing" if value is None else f"{name} = {write_value(value)}"
        for name, value in case.items()
    )
    return listed(facts, most=30)


def _version(version: Version) -> Row:
    what = f"{version.action} {version.source}"
    if version.message:
        what += f": {version.message}"
    digest = tag("small", f"SHA-256 {version.sha256}") if version.sha256 else None
    number = ", ".join([str(version.version), *version.tags])
    return [number, version.created, version.author, tag("div", what, digest)]
