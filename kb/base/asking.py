"""Answering cases, and recording the answers."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from kb.base.opening import Opened, Ref
from kb.errors import OptionError
from kb.rules.inference.answer import Answer
from kb.rules.inference.replay import agrees, as_recorded
from kb.rules.inference.system import Case, Extra
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.runtime.spool import Spool
from kb.storage import records
from kb.storage.records import CaseId, NewRecord
from kb.tables.options import ReadingOptions

if TYPE_CHECKING:
    from kb.rules.dialogue.consultation import Consultation
    from kb.rules.dialogue.explanation import Explanation
    from kb.rules.inference.batch import Answers
    from kb.rules.inference.case_files import AnsweredCases
    from kb.rules.inference.impact import Impact


class Asking(Opened):
    """In a case, an attribute that is left out is unknown, and None or "" is a blank."""

    def classify(
        self,
        case: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        extra: Extra = "forbid",
        record: bool = False,
        case_id: CaseId | None = None,
    ) -> Answer:
        """Answer one case.

        Args:
            case: The values, by the names of their attributes: a dict, which may have nested
                parts, a dataclass, a pydantic model or a row of a frame.
            goal: The decision to answer.
            version: The version to ask.
            extra: With "ignore", the case may have keys that the rules do not use. They are never
                recorded, and a near miss of an attribute's name is still an error.
            record: Keep the case and the answer in the base, before the answer is returned.
            case_id: Your own key for the case, to find or erase its record by.

        Returns:
            The answer. If it was recorded, it has the number of its `record`.

        Raises:
            CaseError: The case names an unknown attribute, or has a value that does not suit one.
        """
        answer = self._store.system(version).classify(case, goal, extra=extra)
        if record or case_id is not None:
            self._record_case([answer], record, case_id)
        return answer

    def decide(
        self,
        case: object,
        goals: Iterable[str] | None = None,
        *,
        version: Ref = None,
        extra: Extra = "forbid",
        record: bool = False,
        case_id: CaseId | None = None,
    ) -> dict[str, Answer]:
        """Answer one case for several `goals`, with the other arguments of `classify`.

        Returns:
            The answer for each goal; by default for each decision that no other depends on.
        """
        answers = self._store.system(version).decide(case, goals, extra=extra)
        if record or case_id is not None:
            self._record_case(list(answers.values()), record, case_id)
        return answers

    def _record_case(self, answers: Sequence[Answer], record: bool, case_id: CaseId | None) -> None:
        if not record:
            raise OptionError(f"{option_text('case_id')} goes with {option_text('record', True)}")
        self.record_answers(answers, [case_id] * len(answers))

    def record_answers(
        self, answers: Sequence[Answer], case_ids: Sequence[CaseId | None] | None = None
    ) -> None:
        """Keep answers in one transaction, and give each its `record` number.

        Args:
            answers: Answers that a version of this base gave.
            case_ids: Your own key for each case, or None.

        Raises:
            OptionError: A key is blank or too long, or an answer comes from no stored version.
            StorageError: The base cannot be written to.
        """
        keys = records.keys_for(len(answers), case_ids)
        new = [NewRecord.of(a.case, a.to_json(), key) for a, key in zip(answers, keys, strict=True)]
        with self._writable().writing() as connection:
            numbers = records.add(connection, new)
        for answer, number in zip(answers, numbers, strict=True):
            answer.record = number

    def record_batch(
        self, answers: "Answers", case_ids: Sequence[CaseId | None] | None = None
    ) -> range:
        """Keep the valid cases of a batch as `record_answers` would, and return their numbers."""
        with self._writable().writing() as connection:
            return records.add(connection, records.of_batch(answers, case_ids))

    def classify_many(
        self,
        cases: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        record: bool = False,
        jobs: int | None = None,
        executor: Executor | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Any:
        """Answer a frame, records or a file of cases, with the arguments of `answer_cases`.

        Returns:
            A frame of answers, in order: pandas for a pandas frame, else polars.
        """
        from kb.rules.inference.case_files import answers_frame

        parts = self.answer_cases(
            cases,
            goal=goal,
            version=version,
            record=record,
            jobs=jobs,
            executor=executor,
            **reading,
        )
        return answers_frame(parts, like=cases)

    def answer_cases(
        self,
        cases: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        record: bool = False,
        jobs: int | None = None,
        executor: Executor | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator["AnsweredCases"]:
        """Answer cases chunk by chunk, so that a file may be larger than memory.

        Args:
            cases: A file, a frame or a list of records.
            goal: The decision to answer.
            version: The version to ask.
            record: Keep all valid cases in one transaction, before the first chunk is yielded.
                Meanwhile the chunks wait in a temporary file.
            jobs: How many cores to use.
            executor: Where to run the work instead.
            **reading: How to read the cases. `id` names the column with your own key for each.

        Yields:
            The cases with their answers.

        Raises:
            TableError: The cases cannot be read.
            CaseError: No column is an input of the goal.
        """
        system = self.system(version)
        parts = system.answer_cases(cases, goal, jobs=jobs, executor=executor, **reading)
        if not record:
            yield from parts
            return
        database = self._writable()
        with Spool(parts, shared=system) as answered:
            with database.writing() as connection:
                numbers = [
                    records.add(connection, records.of_batch(part.answers, part.cases.ids))
                    for part in answered
                ]
            for part, some in zip(answered, numbers, strict=True):
                yield replace(part, records=some)

    def explain(
        self,
        case: object = None,
        *,
        why_not: object = None,
        fixed: Collection[str] = (),
        record: int | None = None,
        goal: str | None = None,
        version: Ref = None,
        extra: Extra = "forbid",
    ) -> "Explanation":
        """Derive the answer to a case, or to a recorded one.

        Args:
            case: The values, by the names of their attributes.
            why_not: A value of the goal: also tell what blocked it, and what would give it.
            fixed: The attributes that `why_not` must leave as they are.
            record: The number of a record, in place of `case`. The version that answered it is
                asked, and the explanation says so if the record holds another answer.
            goal: The decision to explain.
            version: The version to ask.
            extra: As for `classify`.

        Returns:
            The answer with the rules, formulas and rows behind it.

        Raises:
            OptionError: There is no such record, or no rule gives the value `why_not`.
        """
        from kb.rules.dialogue.explanation import Explanation

        if fixed and why_not is None:
            raise OptionError(f"{option_text('fixed')} goes with {option_text('why_not')}")
        recorded = None
        if record is None:
            answer = self.classify(
                {} if case is None else case, goal=goal, version=version, extra=extra
            )
        elif case is not None and case != {}:
            raise OptionError("explain either a case or a record, not both")
        else:
            with self._store.database.reading() as connection:
                past = records.get(connection, record)
            system, asked = self.system(version or past.version), goal or past.answer["goal"]
            answer = system.classify(as_recorded(system, past, asked), asked)
            answer.record = record
            same_goal = asked == past.answer["goal"]
            if same_goal and not agrees(system, past.answer, answer.status, answer.decisions):
                recorded = past.answer
        if why_not is None:
            return Explanation(answer, recorded=recorded)
        from kb.rules.dialogue.why_not import why_not as obstacles

        return Explanation(answer, obstacles(answer, why_not, fixed=fixed), recorded=recorded)

    def query(
        self,
        case: Case,
        *,
        goal: str | None = None,
        version: Ref = None,
        limit: int | None = None,
        seconds: float | None = None,
        jobs: int | None = None,
    ) -> RuleSet:
        """Return all minimal rules of the stored table that fit a case, whichever were stored.

        Args:
            case: The values, by the names of their attributes.
            goal: The learned decision.
            version: The version to ask.
            limit: Stop at so many rules; by default 10,000.
            seconds: Stop after so long; by default 3.
            jobs: How many cores to use.

        Returns:
            The rules, the shortest and best supported first. They say if a limit cut them short.

        Raises:
            OptionError: The base holds no rows for the decision.
        """
        from kb.rules.induction.query import DEFAULT_SECONDS, query

        self.table(goal=goal, version=version)  # refuse a decision without rows
        budget = Budget(DEFAULT_SECONDS if seconds is None else seconds, jobs)
        return query(self.system(version), case, goal, limit=limit, budget=budget)

    def consult(
        self, case: Case | None = None, *, goal: str | None = None, version: Ref = None
    ) -> "Consultation":
        """Start asking for just the values that the answer needs.

        Args:
            case: The values that are known already.
            goal: The decision to answer.
            version: The version to ask.

        Returns:
            The consultation, at its first question.
        """
        from kb.rules.dialogue.consultation import Consultation

        return Consultation(self.system(version), goal, case or {})

    def impact(self, attribute: str, *, version: Ref = None) -> "Impact":
        """Tell which decisions and rules depend on an attribute."""
        from kb.rules.inference.impact import impact

        return impact(self.system(version), attribute)
