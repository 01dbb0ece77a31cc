"""Elements of SVG and HTML, built as a tree so that users' text can only ever be text."""

import re
from xml.etree.ElementTree import Element

Child = Element | str | None

INK, SOFT_INK, ACCENT = "#182230", "#475467", "#0f766e"

_FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Replace what XML forbids, or would end a line: white space by a space, the rest by �."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def tag(name: str, /, *children: Child, **attributes: str | float) -> Element:
    """Make an element. In the names of attributes, write `_` for `-`, and `class_`."""
    element = Element(name)
    for key, value in attributes.items():
        text = printable(value) if isinstance(value, str) else f"{value:.1f}".removesuffix(".0")
        element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child:
            element.text = (element.text or "") + printable(child)
    return element


def picture(width: int, height: int, *children: Child, **attributes: str | float) -> Element:
    """Make the root of an SVG picture."""
    return tag(
        "svg",
        *children,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        font_family=_FONT,
        **attributes,
    )
