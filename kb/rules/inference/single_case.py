"""One case that is spelt as the cases of a file may be."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Unpack

from kb.errors import CaseError
from kb.tables.options import ReadingOptions
from kb.values.typed import to_python

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

# The reading options that say how values are spelt, and so apply without a file.
SPELLING = ("na", "decimal", "date_order", "first_year")


def typed_case(
    system: "RuleSystem", case: Mapping[str, object], **reading: Unpack[ReadingOptions]
) -> Mapping[str, object]:
    """Return a case with each value in its own type, as the reader of files finds it.

    Without options, the case is returned as it is.

    Raises:
        CaseError: A value does not suit its attribute.
    """
    if not reading or not case:
        return case
    from kb.tables.cases import read_cases

    [row] = read_cases([case], system.attributes, **reading)
    if row.errors:
        raise CaseError(row.errors[0].removeprefix(f"{row.raw.place(0)}: "))
    typed = {name: value for name, value in case.items() if name not in row.matched.values()}
    for name, cells in row.columns.items():
        value = cells.values[cells.codes[0]]
        blank = value is None or value != value
        typed[name] = None if blank else to_python(system.attributes[name].kind, value)
    return typed
