"""Checking, testing and comparing versions."""

import os
from typing import TYPE_CHECKING, Unpack

from typing_extensions import TypedDict

from kb.base.opening import Opened, Ref
from kb.runtime.files import PathLike
from kb.tables.options import ReadingOptions, TableOptions

if TYPE_CHECKING:
    from kb.rules.induction.drifting import Drift
    from kb.rules.induction.figures import Evaluation
    from kb.rules.inference.testing import Trial
    from kb.rules.proofs.checking import Findings
    from kb.rules.proofs.diffing import Diff


class ProofOptions(TypedDict, total=False):
    """Prove for one `goal`, for at most `seconds`, and list at most `limit` cases. None is all."""

    goal: str | None
    seconds: float | None
    limit: int | None


class DiffOptions(ProofOptions, ReadingOptions, total=False):
    """With `cases`, which the reading options apply to, also count those that change."""

    cases: object


class Checking(Opened):
    """Proofs over all cases, and measures on given ones."""

    def check(self, *, version: Ref = None, **options: Unpack[ProofOptions]) -> "Findings":
        """Find gaps, conflicts, violated assertions, and rules that have no effect.

        Args:
            version: The version to check.
            **options: `goal`, `seconds` and `limit`.

        Returns:
            The findings, and whether the search for them was complete.
        """
        from kb.rules.proofs.checking import check

        return check(self.system(version), **options)

    def test(
        self,
        cases: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        junit: PathLike | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> "Trial":
        """Run cases that have expected answers.

        Args:
            cases: A file, a frame or a list of records, with a column for the goal.
            goal: The decision to answer.
            version: The version to ask.
            junit: A file to write the results to, as JUnit XML.
            **reading: How to read the cases.

        Returns:
            The cases whose answer differs, and the rules that no case fired.
        """
        from kb.rules.inference.testing import run_trial

        trial = run_trial(self.system(version), cases, goal, **reading)
        if junit is not None:
            from kb.exchange.junit import write_junit

            file = cases if isinstance(cases, str | os.PathLike) else None
            write_junit(trial, junit, inputs=[*self._inputs, file])
        return trial

    def evaluate(
        self,
        test: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        **reading: Unpack[TableOptions],
    ) -> "Evaluation":
        """Score a version on rows whose decision is known.

        Args:
            test: A file, a frame or a list of records, with a column for the goal.
            goal: The decision to answer.
            version: The version to score.
            **reading: How to read the rows.

        Returns:
            The accuracy and the other measures.
        """
        from kb.rules.induction.evaluation import evaluate_system

        return evaluate_system(self.system(version), test, goal, **reading)

    def drift(
        self,
        cases: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        **reading: Unpack[TableOptions],
    ) -> "Drift":
        """Tell how far cases have moved from the table that a decision was learned from.

        Args:
            cases: A file, a frame or a list of records.
            goal: The learned decision.
            version: The version to compare with.
            **reading: How to read the cases.

        Returns:
            The shift in each attribute, and in the answers.
        """
        from kb.rules.induction.drifting import drift

        return drift(self.system(version), cases, goal, **reading)

    def diff(
        self, before: int | str | Opened, after: Ref | Opened = None, **options: Unpack[DiffOptions]
    ) -> "Diff":
        """Tell what changed between two versions, and for which cases the answer differs.

        Args:
            before: The number or tag of one version, or another base, for its newest.
            after: The same for the other side; by default this base's newest version.
            **options: `goal`, `seconds`, `limit`, and `cases` with their reading options.

        Returns:
            The changed rules, and a proof that the answers are equal or cases where they are not.
        """
        from kb.rules.proofs.diffing import diff

        old, new = (
            side.system() if isinstance(side, Opened) else self.system(side)
            for side in (before, after)
        )
        return diff(old, new, **options)
