"""Writing XML in which users' text stays text."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kb.exchange.program.trees import Refusal

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def child(parent: Element, tag: str, text: str | None = None, /, **attributes: str) -> Element:
    """Append an element, and return it."""
    element = SubElement(parent, tag, attributes)
    element.text = text
    return element


def writable(text: str) -> str:
    """Spell out the characters that XML cannot hold."""
    return _FORBIDDEN.sub(lambda match: ascii(match[0]).strip("'"), text)


def document(root: Element) -> str:
    """Return the text of a whole file. Raises Refusal if XML cannot hold it."""
    indent(root)
    text = tostring(root, "unicode").replace("\r", "&#13;")
    if found := _FORBIDDEN.search(text):
        raise Refusal(f"XML cannot hold the character U+{ord(found[0]):04X}")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
