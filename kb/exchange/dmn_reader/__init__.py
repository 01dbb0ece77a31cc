"""Reading DMN models as rules and formulas.

`documents` finds the XML, `elements` reads it into one tree for each decision and function,
`simplifying` and `steps` simplify these, and `lowering` makes rules of the tables among them.
"""

from pathlib import Path

from kb.errors import RuleError
from kb.exchange.dmn_reader.documents import at, load_document
from kb.exchange.dmn_reader.elements import read_model
from kb.exchange.dmn_reader.lowering import rule_set
from kb.exchange.dmn_source import source_rules
from kb.rules.model.ruleset import RuleSet

__all__ = ["read_dmn"]


def read_dmn(content: bytes, file: str, folder: Path | None = None) -> RuleSet:
    """Return the decisions of a DMN model: tables as rules, and all other logic as formulas.

    Args:
        content: The XML.
        file: Its name, for messages and for the ids of rules.
        folder: Where the models that it imports lie. Without one, an import is refused.

    Raises:
        RuleError: The model is malformed, or uses something outside FEEL.
    """
    try:
        with at(file):
            document = load_document(content, folder)
        if (exported := source_rules(document.root, file)) is not None:
            return exported
        with at(file):
            return rule_set(read_model(document), Path(file).name)
    except RecursionError:
        raise RuleError(f"{file}: its expressions, types or imports are nested too deep") from None
