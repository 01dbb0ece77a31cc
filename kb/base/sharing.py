"""Writing a version for others: exports, drawings and the report."""

from typing import Unpack

from kb.base.opening import Opened, Ref
from kb.exchange.options import ExportOptions
from kb.rules.inference.system import Case
from kb.runtime.files import PathLike
from kb.storage import history, verification


class Sharing(Opened):
    """No output replaces a base, or a file that this one was read from."""

    def export(
        self,
        output: PathLike,
        *,
        to: str | None = None,
        goal: str | None = None,
        version: Ref = None,
        **options: Unpack[ExportOptions],
    ) -> None:
        """Write the rules in another format.

        Args:
            output: The file to write.
            to: The format, such as sql, dmn or kb; by default that of the suffix.
            goal: The decision that the export answers.
            version: The version to write.
            **options: The options of the format.

        Raises:
            OptionError: The format cannot give the same answers.
        """
        from kb.exchange.exporting import export

        export(self.system(version), output, to=to, goal=goal, inputs=self._inputs, **options)

    def graph(
        self,
        output: PathLike | None = None,
        *,
        format: str | None = None,
        goal: str | None = None,
        case: Case | None = None,
        impact: str | None = None,
        rules: bool | None = None,
        version: Ref = None,
    ) -> str:
        """Draw the dependency graph, or one derivation.

        Args:
            output: A file to write the drawing to.
            format: The language of the drawing; by default that of the suffix.
            goal: Only what this decision depends on.
            case: Draw the derivation of this case instead.
            impact: Only what depends on this attribute.
            rules: Whether rules are nodes.
            version: The version to draw.

        Returns:
            The text of the drawing.
        """
        from kb.render.graphs import draw

        return draw(
            self.system(version),
            output,
            inputs=self._inputs,
            format=format,
            goal=goal,
            case=case,
            impact=impact,
            rules=rules,
        )

    def report(self, output: PathLike, *, version: Ref = None, limit: int | None = None) -> None:
        """Write one self-contained HTML page for a reviewer.

        Args:
            output: The file to write.
            version: The version to describe.
            limit: Cut each list after so many entries; by default 200.

        Raises:
            StorageError: The file may not be replaced, or cannot be written.
        """
        from kb.render.report import report

        system, cut = self.system(version), {} if limit is None else {"limit": limit}
        with self._store.database.reading() as connection:
            log, verified = history.log(connection), verification.verify(connection)
        report(system, log, verified, output, name=self.path.name, inputs=self._inputs, **cut)
