"""One self-contained HTML page for a reviewer. It has no scripts, and loads nothing."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from kb.render import report_sections
from kb.render.elements import tag
from kb.render.report_blocks import note
from kb.render.report_data import data
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.checking import check
from kb.rules.proofs.findings import Findings
from kb.runtime.budget import check_limit
from kb.runtime.files import PathLike, replacing
from kb.runtime.text import listed
from kb.storage.history import Version
from kb.storage.verification import Verification

DEFAULT_LIMIT = 200


def report(
    system: RuleSystem,
    versions: Sequence[Version],
    verification: Verification,
    output: PathLike,
    *,
    name: str,
    inputs: Iterable[PathLike] = (),
    limit: int = DEFAULT_LIMIT,
) -> None:
    """Write the `page` of a version to a file."""
    with replacing(output, inputs=inputs) as draft:
        draft.write_bytes(page(system, versions, verification, name=name, limit=limit).encode())


def page(
    system: RuleSystem,
    versions: Sequence[Version],
    verification: Verification,
    *,
    name: str,
    limit: int = DEFAULT_LIMIT,
) -> str:
    """Tell of a version's graph, findings, rules (`limit` a decision), data and history."""
    check_limit(limit)
    found = check(system)
    sections = {"Graph": report_sections.graph(system), "Findings": report_sections.findings(found)}
    if system.assertions:
        sections["Assertions"] = report_sections.assertions(system, found)
    if system.formulas.keys() - system.hidden:
        sections["Formulas"] = report_sections.formulas(system, limit)
    if system.decisions:
        sections["Rules"] = report_sections.rules(system, limit)
    sections["Data"] = data(system)
    sections["History"] = report_sections.history(versions, verification)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag(
            "meta",
            http_equiv="Content-Security-Policy",
            content="default-src 'none'; style-src 'unsafe-inline'",
        ),
        tag("title", f"{name}, version {system.version}"),
        tag("style", files("kb.render").joinpath("report.css").read_text(encoding="utf-8")),
    )
    body = tag(
        "body",
        tag("h1", name),
        note(_subtitle(system, versions)),
        _figures(system, found, verification),
        tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title in sections)),
        *(
            tag("section", tag("h2", title), *content, id=title.lower())
            for title, content in sections.items()
        ),
    )
    html = tostring(tag("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{html}\n"


def _subtitle(system: RuleSystem, versions: Sequence[Version]) -> str:
    this = next(each for each in versions if each.version == system.version)
    tags = f" ({', '.join(this.tags)})" if this.tags else ""
    return (
        f"Version {this.version}{tags} of {len(versions)}, made by {this.author} "
        f"at {this.created}. It decides {listed(system.goals, most=8) or 'nothing'}."
    )


def _figures(system: RuleSystem, found: Findings, verification: Verification) -> Element:
    n_rules = sum(len(set(each.rules.ids)) for each in system.decisions.values())
    n_inputs = len({name for goal in system.goals for name in system.inputs(goal)})
    n_found = f"{len(found.findings):,}" + ("" if found.complete else " or more")
    figures = [
        ("Rules", f"{n_rules:,}", True),
        ("Decisions", f"{len(system.decisions):,}", True),
        ("Inputs", f"{n_inputs:,}", True),
        ("Findings", n_found, found.passed),
        ("History", "intact" if verification.ok else "broken", verification.ok),
    ]
    boxes = (
        tag("p", label, tag("strong", value), class_="fine" if fine else "warn")
        for label, value, fine in figures
    )
    return tag("div", *boxes, class_="figures")
