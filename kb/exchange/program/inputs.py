"""What an exported program checks of its inputs."""

from collections.abc import Collection
from typing import NamedTuple

from kb.errors import CaseError
from kb.exchange.program.trees import ZERO, among, constant, where_present
from kb.rules.model.expression import Arithmetic, Call, Compare, Constant, Expression, Name, Not
from kb.rules.policies.logic import all_of, any_of, negation
from kb.values.attribute import NUMERIC, Attribute
from kb.values.spelling import USUAL_NA, read_date, read_time

_TRUTH_WORDS = ("true", "t", "yes", "y", "1", "false", "f", "no", "n", "0")


class Spellings(NamedTuple):
    """How else the symbols that matter to a program may be written.

    A text that is not among the `exact` stands for the symbol that `others` gives for it, once it
    is trimmed and, with `any_case`, in lower case. In that form the `refused` are bad input.
    """

    exact: list[str]
    others: dict[str, str]
    refused: list[str]
    any_case: bool

    def key(self, text: Expression) -> Expression:
        """Return the form of a trimmed text under which `others` has it."""
        return Call("lower case", (text,)) if self.any_case else text


def spellings(attribute: Attribute, named: Collection[str]) -> Spellings:
    """Ask the attribute's own reader how the symbols `named`, or true and false, may be spelt.

    Symbols that only a table has are left out, so that none of them reaches a file.
    """
    symbols = sorted({*named, *(attribute.values if attribute.declared else ())})
    if attribute.kind == "boolean":
        symbols = ["false", "true"]
    with_letters = (each for each in symbols if each.swapcase() != each)
    any_case = any(_reads_as(attribute, each.swapcase()) == each for each in with_letters)
    texts = [*(text for each in symbols for text in _as_stored(each)), *_TRUTH_WORDS]
    readings = {text.lower() if any_case else text: _reads_as(attribute, text) for text in texts}
    others = {text: each for text, each in readings.items() if each in symbols}
    refused = [word for word in _TRUTH_WORDS if readings[word] is False]
    alike = (each for each in attribute.values if each.lower() in others)
    return Spellings(sorted({*symbols, *alike}), others, refused, any_case)


def blanks(attribute: Attribute) -> list[str]:
    """Return the texts that stand for a blank."""
    return [
        text for text in sorted({*attribute.na, *USUAL_NA}) if _reads_as(attribute, text) is None
    ]


def misspelt(attribute: Attribute, named: Collection[str]) -> Expression:
    """Return whether an input is not as `kb` has read it, for an engine that reads no text."""
    name = Name(attribute.name)
    if attribute.kind in NUMERIC:
        tests = [among(name, (constant("number", each) for each in sorted(attribute.na_numbers)))]
    elif attribute.kind != "symbol":
        tests = [Not(Call("well formed", (name,)))]
    elif attribute.declared:
        tests = []
    else:
        spelt, trimmed = spellings(attribute, named), Call("trim", (name,))
        marks = [text for text in blanks(attribute) if text in attribute.na]
        texts = [*spelt.others, *spelt.refused, *marks]
        other = [among(spelt.key(trimmed), map(Constant, filter(None, texts)))]
        if "" in marks:  # PMML has no empty text to compare with
            other.append(Compare("=", Call("string length", (trimmed,)), ZERO))
        tests = [all_of([negation(among(name, map(Constant, spelt.exact))), any_of(other)])]
    return where_present(attribute.name, any_of(tests))


def forbidden(attribute: Attribute) -> Expression:
    """Return whether an input has a value that its declaration forbids."""
    name, tests = Name(attribute.name), []
    if attribute.kind == "symbol" and attribute.declared and attribute.values:
        tests.append(negation(among(name, map(Constant, attribute.values))))
    if attribute.kind == "integer":
        tests.append(Compare("!=", Arithmetic("-", name, Call("nearest", (name,))), ZERO))
    if attribute.low is not None:
        tests.append(Compare("<", name, constant(attribute.kind, attribute.low)))
    if attribute.high is not None:
        tests.append(Compare(">", name, constant(attribute.kind, attribute.high)))
    return where_present(attribute.name, any_of(tests))


def _as_stored(symbol: str) -> list[str]:
    """Return a symbol and, if it is a date or a time, the texts that databases make of that."""
    if moment := read_date(symbol):
        full = moment if "T" in moment else f"{moment}T00:00:00"
        return [symbol, moment, full, *(full.replace("T", " ") + zone for zone in ("", "+00"))]
    return [symbol.strip(), *filter(None, [read_time(symbol)])]


def _reads_as(attribute: Attribute, text: str) -> object:
    """Return what a text means; False if it is refused."""
    try:
        return attribute.read(text)
    except CaseError:
        return False
