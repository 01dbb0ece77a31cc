"""Help for the editor of written rules: likely slips, and merging two people's edits."""

from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import literal, quote
from kb.values.spelling import folded


class _Edit(NamedTuple):
    """The lines that one side has in place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]
    side: int


def likely_slips(before: RuleSystem, after: RuleSystem) -> Iterator[str]:
    """Point out values that are not declared, and new names that are nearly old ones."""
    for name, attribute in after.attributes.items():
        if name not in before.attributes:
            others = [each for each in after.attributes if each != name]
            declared = attribute.declared and attribute.kind == "symbol"
            if not declared and (near := _nearest(name, others)):
                yield f"{quote(name)} is a new attribute; did you mean {quote(near)}?"
    for name, value in _named_symbols(after):
        attribute = after.attributes[name]
        old = before.attributes[name].values if name in before.attributes else ()
        if attribute.declared and value not in attribute.known:
            near = _nearest(value, list(attribute.values))
            hint = f"; did you mean {literal(near)}?" if near else "."
            yield f"{literal(value)} is not a declared value of {quote(name)}{hint}"
        elif not attribute.declared and value not in old and (near := _nearest(value, list(old))):
            yield f"{literal(value)} is a new value of {quote(name)}; did you mean {literal(near)}?"


def unknown_words(before: RuleSystem, after: RuleSystem) -> list[str]:
    """Return the names and values that neither the base nor a declaration knows."""
    if not before.attributes:
        return []
    introduced = before.attributes.keys() | after.nodes.keys()
    words = [n for n, each in after.attributes.items() if n not in introduced and not each.declared]
    for name, value in _named_symbols(after):
        now = after.attributes[name]
        known = now if now.declared else before.attributes.get(name)
        if known and value not in (now.known if now.declared else known.values):
            words.append(value)
    return list(dict.fromkeys(words))


def merged(base: str, mine: str, theirs: str) -> tuple[str, int]:
    """Apply two edits of one text. Return the result, and in how many places they clash.

    >>> merged("a\\nb\\nc", "A\\nb\\nc", "a\\nb\\nC")
    ('A\\nb\\nC\\n', 0)
    """
    lines = base.splitlines()
    edits = sorted([*_edits(lines, mine, side=0), *_edits(lines, theirs, side=1)])
    result: list[str] = []
    done = n_clashes = 0
    while edits:
        group = [edits.pop(0)]
        start, end = group[0].start, group[0].end
        while edits and (edits[0].start < end or edits[0].start == start):
            group.append(edits.pop(0))
            end = max(end, group[-1].end)
        sides = {each.side for each in group}
        ours, others = (_applied(lines, start, end, group, side) for side in (0, 1))
        result += lines[done:start]
        if len(sides) == 1 or ours == others:
            result += ours if 0 in sides else others
        else:
            result += ["<<<<<<< yours", *ours, "=======", *others, ">>>>>>> theirs"]
            n_clashes += 1
        done = end
    return "".join(f"{line}\n" for line in [*result, *lines[done:]]), n_clashes


def _edits(lines: list[str], text: str, *, side: int) -> Iterator[_Edit]:
    new = text.splitlines()
    for tag, start, end, first, last in SequenceMatcher(None, lines, new).get_opcodes():
        if tag != "equal":
            yield _Edit(start, end, new[first:last], side)


def _applied(lines: list[str], start: int, end: int, edits: list[_Edit], side: int) -> list[str]:
    result: list[str] = []
    for edit in (each for each in edits if each.side == side):
        result += [*lines[start : edit.start], *edit.lines]
        start = edit.end
    return result + lines[start:end]


def _named_symbols(system: RuleSystem) -> list[tuple[str, str]]:
    """Return each symbol that a written rule tests or concludes, with its attribute."""
    named: list[tuple[str, object]] = []
    for rules in (each for each in system.sources.values() if not each.origin):
        stated = [each for each in rules.conclusions if not each.computed]
        named += [(each.attribute, value) for each in rules.conditions for value in each.values]
        named += [(each.attribute, value) for each in stated for value in each.values]
    symbols = {name for name, each in system.attributes.items() if each.kind == "symbol"}
    return list(dict.fromkeys((name, str(value)) for name, value in named if name in symbols))


def _nearest(word: str, others: list[str]) -> str | None:
    """Return the word that this may be a slip for. One that differs in a number is another."""
    spelt = {folded(each): each for each in others if _digits(each) == _digits(word)}
    near = get_close_matches(folded(word), spelt, n=1, cutoff=0.85)
    return spelt[near[0]] if near else None


def _digits(word: str) -> list[str]:
    return [each for each in word if each.isdigit()]
