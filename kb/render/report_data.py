"""The section of a report on the tables that rules were learned from."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kb.render.elements import tag
from kb.render.report_blocks import MAX_ROWS, Blocks, Numbers, bar, left_out, note, percent, table
from kb.rules.induction.survey import Survey
from kb.rules.inference.system import RuleSystem
from kb.runtime.text import counted, listed

_MAX_REDUCTS = 20


def data(system: RuleSystem) -> Blocks:
    """Each table: its classes and their approximations, its attributes and its reducts."""
    learned = [name for name, each in system.decisions.items() if each.rules.origin]
    learned = [name for name in learned if len(system.table(name))]
    if not learned:
        yield note("The base holds no rows.")
    for name in learned:
        survey = Survey(system.table(name))
        about, rows = survey.description, survey.table
        yield tag("h3", f"{name}, from {rows.source}")
        yield tag(
            "p",
            f"{counted(about.objects, 'row')}, {counted(len(about.conditions), 'attribute')} and "
            f"{counted(about.missing, 'missing cell')}. "
            + _consistency(rows.objects(survey.inconsistent.tolist())),
        )
        if about.notes:
            yield tag("ul", *(tag("li", each) for each in about.notes), class_="note")
        yield from _classes(survey)
        yield from _attributes(survey)
        yield from _reducts(survey)


def _consistency(objects: Sequence[int | str]) -> str:
    if not objects:
        return "No two rows contradict each other."
    return (
        f"{counted(len(objects), 'row')} cannot be told from a row of another class: "
        f"{listed(objects, most=12)}."
    )


def _classes(survey: Survey) -> Blocks:
    n = sum(each.objects for each in survey.regions)
    yield tag("h4", "Classes")
    yield note(
        "A class's lower approximation holds the rows that surely belong to it; its boundary, "
        "those that only may."
    )
    yield table(
        ["Class", *map(Numbers, ("Rows", "Surely", "Maybe")), "Share of the table"],
        (
            [r.value, r.objects, r.lower, r.upper - r.lower, bar(r.lower / n, r.upper / n)]
            for r in survey.regions[:MAX_ROWS]
        ),
    )
    yield from left_out(len(survey.regions) - MAX_ROWS, "class", plural="classes")


def _attributes(survey: Survey) -> Blocks:
    gains = dict(survey.importance)
    profiles = sorted(survey.description.significance, key=lambda each: -gains.get(each.name, 0))
    rows = []
    for each in profiles[:MAX_ROWS]:
        gain = gains.get(each.name)
        rows.append(
            (each.name, each.kind, each.values, each.missing, percent(gain), bar(gain or 0))
        )
    yield tag("h4", "Attributes")
    numbers = map(Numbers, ("Values", "Missing", "Doubt it removes alone"))
    yield table(["Attribute", "Kind", *numbers, ""], rows)
    yield from left_out(len(profiles) - MAX_ROWS, "attribute")


@contextmanager
def _collecting_notes() -> Iterator[list[str]]:
    """Take this thread's notes for the page, as they name options that a report does not have."""
    notes, thread, log = list[str](), threading.get_ident(), logging.getLogger("kb")

    def passes(record: logging.LogRecord) -> bool:
        own = record.thread == thread and record.module != "jit"
        if own:
            notes.append(record.getMessage())
        return not own

    log.addFilter(passes)
    try:
        yield notes
    finally:
        log.removeFilter(passes)


def _reducts(survey: Survey) -> Blocks:
    with _collecting_notes() as notes:
        found = survey.reducts
    core = "was not found in time" if found.core is None else f"is {listed(found.core) or 'empty'}"
    cut = "" if found.complete else "The search was cut short at "
    yield tag("h4", "Reducts")
    yield note("A reduct decides as well as all attributes do, with none to spare.")
    yield from (note(f"From kb reducts: {each}.") for each in notes)
    yield tag("p", f"{cut}{counted(found.n_found, 'reduct')}. The core, which is in all, {core}.")
    yield tag("ul", *(tag("li", ", ".join(r) or "no attribute") for r in found[:_MAX_REDUCTS]))
    yield from left_out(found.n_found - _MAX_REDUCTS, "reduct")
