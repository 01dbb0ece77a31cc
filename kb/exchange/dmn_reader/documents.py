"""The XML of a model and of the models that it imports, in one shape whatever the version."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from kb.errors import RuleError
from kb.runtime.markup import local_attributes
from kb.values.spelling import composed

MAX_IMPORT_BYTES = 50_000_000

_NAMESPACE = re.compile(
    r"https?://www\.omg\.org/spec/DMN/"
    r"(20130901|20151101(/dmn(11)?\.xsd)?|(20180521|20191111|20211108|20230324|20240513)/MODEL)/?"
)


@dataclass(eq=False)
class Document:
    """One model, whose tags have no namespace, and those that it imports by their names."""

    root: Element
    imports: list[tuple[str, "Document"]] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return self.root.get("namespace", "")


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place before the message of any RuleError."""
    try:
        yield
    except RuleError as error:
        raise RuleError(f"{place}: {error}") from None


def name_of(element: Element) -> str:
    return composed(" ".join(element.get("name", "").split()))


def text_of(element: Element | None) -> str:
    """Return the text of an expression or a cell. Raises RuleError if it is not FEEL."""
    text = "" if element is None else element.findtext("text", "").strip()
    if element is not None and text not in ("", "-"):
        _check_language(element)
    return text


def load_document(content: bytes, folder: Path | None) -> Document:
    """Parse a model and all that it imports, which must lie in `folder`. Raises RuleError."""
    document = Document(_parsed(content))
    _Importer(folder).resolve(document, ())
    return document


class _Importer:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._resolved: set[Document] = set()

    def resolve(self, document: Document, importers: tuple[str, ...]) -> None:
        importers = (*importers, document.namespace)
        for element in document.root.findall("import"):
            with at(f"import {name_of(element) or element.get('namespace', '')!r}"):
                if element.get("namespace") in importers:
                    raise RuleError("the models import each other")
                imported = self._find(element)
                if imported not in self._resolved:
                    self._resolved.add(imported)
                    self.resolve(imported, importers)
            document.imports.append((name_of(element), imported))

    def _find(self, element: Element) -> Document:
        """Go by the namespace. Of a location, only the name of the file counts."""
        if "/DMN" not in (kind := element.get("importType") or "/DMN").upper():
            raise RuleError(f"only DMN models can be imported, not {kind}")
        if self.folder is None:
            raise RuleError(
                "a model with imports must be added as a file, with the others beside it"
            )
        namespace = element.get("namespace", "")
        found = {name: each for name, each in self._beside.items() if each.namespace == namespace}
        named = re.split(r"[/\\]", element.get("locationURI", ""))[-1]
        if named in found or len(found) == 1:
            return found.get(named) or next(iter(found.values()))
        if found:
            raise RuleError(f"several files have its namespace: {', '.join(found)}")
        raise RuleError(f"no readable .dmn file beside the model has the namespace {namespace}")

    @cached_property
    def _beside(self) -> dict[str, Document]:
        documents = {}
        for path in sorted(self.folder.glob("*.[dD][mM][nN]")) if self.folder else ():
            with suppress(OSError, RuleError):
                if path.is_file() and path.stat().st_size <= MAX_IMPORT_BYTES:
                    documents[path.name] = Document(_parsed(path.read_bytes()))
        return documents


def _parsed(content: bytes) -> Element:
    try:
        root: Element = fromstring(content, forbid_dtd=True)
    except DefusedXmlException:
        raise RuleError("a DOCTYPE, with its entities, is not allowed") from None
    except (ParseError, LookupError, ValueError) as error:
        raise RuleError(f"not well-formed XML: {error}") from None
    namespace, _, tag = root.tag.removeprefix("{").rpartition("}")
    if tag.lower() != "definitions" or not _NAMESPACE.fullmatch(namespace):
        raise RuleError(f"expected the definitions of DMN 1.0 to 1.6, found {root.tag[:100]}")
    for element in root.iter():
        tag = element.tag.removeprefix(f"{{{namespace}}}")
        element.tag = tag[0].lower() + tag[1:]
    _check_language(root)
    for table in root.findall(".//decisionTable[clause]"):
        _upgrade_table(table, root)
    return root


def _check_language(element: Element) -> None:
    if "feel" not in (language := element.get("expressionLanguage") or "feel").lower():
        raise RuleError(f"the expression language {language} is not supported; only FEEL is")


def _upgrade_table(table: Element, root: Element) -> None:
    """In DMN 1.0 a column is a clause that holds its cells, and a rule lists the ids of these."""
    types = {
        f"#{each.get('id')}": each.findtext("typeDefinition", "")
        for each in root.findall("itemDefinition")
    }
    for clause in table.findall("clause"):
        expression = clause.find("inputExpression")
        side, listing = ("output", "conclusion") if expression is None else ("input", "condition")
        clause.tag = side
        typed = clause if expression is None else expression
        for reference in (*typed.findall("itemDefinition"), *typed.findall("outputDefinition")):
            typed.set("typeRef", types.get(reference.get("href", ""), ""))
        # Camunda names the variable of an output in an attribute of its own.
        clause.set("name", local_attributes(clause).get("output", clause.get("name", "")))
        cells = {each.get("id"): text_of(each) for each in clause.findall(f"{side}Entry")}
        for rule in table.findall("rule"):
            ids = [(each.text or "").strip() for each in rule.findall(listing)]
            text = SubElement(SubElement(rule, f"{side}Entry"), "text")
            text.text = ", ".join(cells[each] for each in ids if each in cells)
