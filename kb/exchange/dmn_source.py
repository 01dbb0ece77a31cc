"""The rules that an exported DMN model was made from, kept in an extension of the model.

DMN has no word for an ambiguous answer or a conflict, so only these rules give them back. They
count only while the model's logic is as it was exported: a model that was edited is read as DMN.
"""

import hashlib
import json
from xml.etree.ElementTree import Element

from kb.rules.model.ruleset import RuleSet
from kb.runtime.markup import local_name

# The namespace of what FEEL has no way to say: these rules, and an attribute's `name` and `kind`.
EXTENSION = "urn:rough-kb:dmn"
# What modellers add or rewrite without changing an answer.
_LOOKS = frozenset({"DMNDI", "description", "extensionElements", "annotation", "annotationEntry"})
_LOGIC = ("name", "typeRef", "href", "hitPolicy", "aggregation", "isCollection")


def source_element(model: Element, rules: str) -> Element:
    """Return the extension that keeps the text of some rules with a finished model."""
    source = Element("kb:rules", sha256=_digest(model, rules))
    source.text = rules
    extensions = Element("extensionElements")
    extensions.append(source)
    return extensions


def source_rules(model: Element, file: str) -> RuleSet | None:
    """Return the rules that a model was exported from; None if it has none that fit."""
    source = model.find(f"{{*}}extensionElements/{{{EXTENSION}}}rules")
    if source is None or source.get("sha256") != _digest(model, source.text or ""):
        return None
    from kb.rules.language.parsing import parse_rules

    return parse_rules((source.text or "").encode(), file)


def _digest(model: Element, rules: str) -> str:
    return hashlib.sha256(json.dumps([rules.strip(), _logic(model)]).encode()).hexdigest()


def _logic(element: Element) -> list[object]:
    """Return what the answers depend on, whatever the layout and the version of DMN."""
    parts = [_logic(each) for each in element if local_name(each.tag) not in _LOOKS]
    own = [local_name(element.tag), (element.text or "").strip()]
    return [*own, *map(element.get, _LOGIC), *parts]
