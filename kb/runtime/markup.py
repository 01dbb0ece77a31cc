"""The names in an XML tree, without their namespaces."""

from xml.etree.ElementTree import Element


def local_name(name: str) -> str:
    """Return a tag or an attribute's name without its namespace.

    >>> local_name("{http://www.w3.org/2000/svg}rect"), local_name("rect")
    ('rect', 'rect')
    """
    return name.rpartition("}")[2]


def local_attributes(element: Element) -> dict[str, str]:
    """Return the attributes of an element by their local names."""
    return {local_name(name): value for name, value in element.items()}
