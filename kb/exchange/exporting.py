"""Writing a rule system in another format, which behaves as `kb` does or is refused."""

from collections.abc import Iterable
from typing import Unpack

from kb.errors import OptionError
from kb.exchange.formats import Format
from kb.exchange.options import ExportOptions, format_by_suffix
from kb.exchange.program.trees import Refusal
from kb.rules.inference.system import RuleSystem
from kb.runtime.files import PathLike, replacing
from kb.runtime.options import Registry

FORMATS: Registry[Format] = Registry(
    "format",
    {
        "sql": "kb.exchange.sql.query:Sql",
        "dmn": "kb.exchange.dmn:Dmn",
        "clips": "kb.exchange.clips:Clips",
        "pmml": "kb.exchange.pmml:Pmml",
        "json": "kb.exchange.formats:Json",
        "xlsx": "kb.exchange.excel:Excel",
        "kb": "kb.exchange.formats:BareBase",
    },
)


def export(
    system: RuleSystem,
    output: PathLike,
    *,
    to: str | None = None,
    goal: str | None = None,
    inputs: Iterable[PathLike | None] = (),
    **options: Unpack[ExportOptions],
) -> None:
    """Write the rules to a file, whole or not at all.

    Args:
        system: The rules.
        output: The file to write.
        to: A name in `FORMATS`; by default the format with the suffix of `output`.
        goal: The decision that SQL, DMN, CLIPS or PMML answer, or whose rules Excel shows.
        inputs: Files that must not be overwritten.
        **options: Those of the format.

    Raises:
        OptionError: An option is wrong, or the file would not answer as `kb` does.
        StorageError: The file cannot be written.
    """
    to = to or format_by_suffix(output, {cls.suffix: name for name, cls in FORMATS.items()}, "to")
    try:
        content = FORMATS.create(to, options).content(system, goal)
    except Refusal as refusal:
        raise OptionError(f"cannot export to {to}: {refusal}") from None
    with replacing(output, inputs=inputs) as draft:
        draft.write_bytes(content)
