"""Writing a rule system in another format, which behaves as `kb` does or is refused."""

from collections.abc import Iterable
from pathlib import Path

from kb.errors import OptionError, check_choice
from kb.exchange.clauses import Refusal
from kb.exchange.clips import to_clips
from kb.exchange.dmn import to_dmn
from kb.exchange.excel import write_workbook
from kb.exchange.pmml import to_pmml
from kb.exchange.sql import to_sql
from kb.rules.inference.system import RuleSystem
from kb.runtime.files import PathLike, replacing
from kb.runtime.text import listed

# Each format, by its usual suffix.
FORMATS = {
    ".sql": "sql",
    ".dmn": "dmn",
    ".clp": "clips",
    ".pmml": "pmml",
    ".json": "json",
    ".xlsx": "xlsx",
}


def export(
    system: RuleSystem,
    output: PathLike,
    *,
    to: str | None = None,
    inputs: Iterable[PathLike | None] = (),
    goal: str | None = None,
) -> None:
    """Write `output` in the format `to`; by default that of its suffix. Never over `inputs`.

    SQL, DMN, CLIPS and PMML answer one goal. Excel shows all rules unless a goal is given, and JSON
    is always the whole system. Raises OptionError, with the reason, if the result would differ.
    """
    to = to or FORMATS.get(Path(output).suffix.lower())
    if to is None:
        raise OptionError(
            f"{output}: give --to, or a name that ends in {listed(FORMATS, last='or')}"
        )
    check_choice("format", to, FORMATS.values())
    try:
        with replacing(output, inputs=inputs) as draft:
            if to == "xlsx":
                write_workbook(system, goal, draft)
            else:
                draft.write_bytes(_WRITERS[to](system, goal).encode())
    except Refusal as refusal:
        raise OptionError(f"cannot export to {to}: {refusal}") from None


def _to_json(system: RuleSystem, goal: str | None) -> str:
    from kb.exchange.json_format import to_json

    if goal is not None:
        raise Refusal("it holds the whole version, so leave out --goal")
    return to_json(system)


_WRITERS = {"sql": to_sql, "dmn": to_dmn, "clips": to_clips, "pmml": to_pmml, "json": _to_json}
