"""The knowledge base: rules and tables, versioned in one SQLite file."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kb.errors import OptionError, RuleError
from kb.rules.inference.answer import Answer
from kb.rules.inference.system import Case, RuleSystem
from kb.rules.listing import advice
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import Budget
from kb.runtime.files import PathLike
from kb.storage import chain, history, records
from kb.storage.history import Version
from kb.storage.records import Record
from kb.storage.store import Store, WriteConflict, table_source
from kb.tables.table import Table

if TYPE_CHECKING:
    from kb.rules.dialogue.consultation import Consultation
    from kb.rules.dialogue.explanation import Explanation
    from kb.rules.inference.case_files import AnsweredCases
    from kb.rules.inference.impact import Impact
    from kb.rules.inference.replay import Replay
    from kb.rules.inference.testing import Trial
    from kb.rules.proofs.checking import Findings
    from kb.rules.proofs.diffing import Diff

Ref = int | str | None


class KnowledgeBase:
    """A base, which is created by the first `learn` or `add`.

    Every change makes a new version. Methods that read take `version`, a number or a tag (default:
    the newest), and `goal`, the decision to answer (default: the one that no other depends on).
    Several threads and processes may use one base at once.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._store = Store(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"KnowledgeBase({str(self.path)!r})"

    def close(self) -> None:
        """Free the compiled versions. No connection stays open between calls."""
        self._store.forget()

    @property
    def exists(self) -> bool:
        return self._store.database.exists

    # Building

    def learn(
        self,
        table: Table,
        *,
        append: bool = False,
        cutting: Mapping[str, Any] | None = None,
        message: str = "",
        author: str | None = None,
        **options: Any,
    ) -> Version:
        """Store a table and its rules, in place of any earlier table of that decision.

        `options` are those of `induce`, and `cutting` those of `discretize`. With `append`, the
        rows are added to the stored table, which is learned again with the options that it had.
        """
        from kb.rules.induction.learning import learn

        while True:
            name, before = table_source(table.require_decision().name), None
            if append:
                name, part, before = self._appended_to(name)
            rules = learn(table, before, cutting or {}, options)
            try:
                return self._keep(rules, table, {name: part} if append else {}, message, author)
            except WriteConflict:
                continue

    def keep(self, rules: RuleSet, *, message: str = "", author: str | None = None) -> Version:
        """Store rules that `induce` or a fitted classifier made, with their table."""
        if rules.origin is None:
            raise OptionError("these rules were not learned from a table; use add")
        return self._keep(rules, rules.origin.table(), {}, message, author)

    def add(
        self,
        file: PathLike,
        *,
        text: str | None = None,
        message: str = "",
        author: str | None = None,
    ) -> Version:
        """Add the rules of a file (the rule language, DMN, or exported JSON).

        They replace those of an earlier file with the same name. Given `text`, that is taken as
        the content, and `file` is only its name.
        """
        content, new = _read_rules(file, text)
        details = {"source": Path(file).name, "sha256": hashlib.sha256(content).hexdigest()}
        try:
            return self._store.put(new, {}, "add", message, author, **details)
        except RuleError as error:
            if str(error).startswith(f"{Path(file).name}:"):
                raise
            raise RuleError(f"{file}: {error}") from None

    def preview(self, file: PathLike, *, text: str | None = None) -> RuleSystem:
        """Return the system that `add` would make, and store nothing."""
        return self._store.preview(_read_rules(file, text)[1])

    def remove(self, *names: str, message: str = "", author: str | None = None) -> Version:
        """Take out files of rules, learned decisions, or single rules by id."""
        if not names:
            raise OptionError("name a file, a decision or a rule to remove")
        return self._store.remove(names, "remove", message, author)

    # Reading and asking

    def system(self, version: Ref = None) -> RuleSystem:
        """Return a version, compiled: its attributes, decisions and dependency graph."""
        return self._store.system(version)

    def rules(self, *, goal: str | None = None, version: Ref = None) -> RuleSet:
        """Return all rules or, given `goal`, those of one decision."""
        system = self.system(version)
        return system.rules if goal is None else system.rules_of(goal)

    def table(self, *, goal: str | None = None, version: Ref = None) -> Table:
        """Return the table that a decision was learned from."""
        system = self.system(version)
        return system.table(system.learned_goal(goal))

    def classify(
        self, case: Case, *, goal: str | None = None, version: Ref = None, record: bool = False
    ) -> Answer:
        """Answer one case. An attribute left out is unknown; None or "" is missing."""
        answer = self._store.system(version).classify(case, goal)
        if record:
            self.record_answers([answer])
        return answer

    def record_answers(self, answers: Sequence[Answer]) -> None:
        """Keep answers in one transaction, and give each its `record` number."""
        with self._store.database.writing() as connection:
            numbers = records.add(connection, ((each.case, each.to_json()) for each in answers))
        for answer, number in zip(answers, numbers, strict=True):
            answer.record = number

    def classify_many(self, cases: object, **options: Any) -> Any:
        """Answer a frame, records or a file of cases, with the options of `answer_cases`.

        Returns a frame of answers, in order: pandas for a pandas frame, else polars.
        """
        from kb.rules.inference.case_files import answers_frame

        return answers_frame(list(self.answer_cases(cases, **options)), like=cases)

    def answer_cases(
        self,
        cases: object,
        *,
        goal: str | None = None,
        version: Ref = None,
        record: bool = False,
        **reading: Any,
    ) -> Iterator["AnsweredCases"]:
        """Answer cases chunk by chunk, so that a file may be larger than memory.

        With `record`, the valid cases are all recorded, in one transaction, once the last chunk
        has been taken.
        """
        parts = self.system(version).answer_cases(cases, goal, **reading)
        if not record:
            yield from parts
            return
        with self._store.database.writing() as connection:
            for part in parts:
                decisions = zip(part.answers.cases(), part.answers.documents(), strict=True)
                numbers = records.add(
                    connection, (d for d in decisions if d[1]["status"] != "invalid")
                )
                yield replace(part, records=numbers)

    def explain(
        self,
        case: Case | None = None,
        *,
        why_not: str | None = None,
        record: int | None = None,
        goal: str | None = None,
        version: Ref = None,
    ) -> "Explanation":
        """Derive the answer to a case, or to a recorded one as it was. `why_not` names a value."""
        from kb.rules.dialogue.explanation import Explanation

        if record is not None:
            if case:
                raise OptionError("explain either a case or a record, not both")
            past = self.record(record)
            case, goal, version = past.case, goal or past.answer["goal"], version or past.version
        answer = self.classify(case or {}, goal=goal, version=version)
        answer.record = record
        if why_not is None:
            return Explanation(answer)
        from kb.rules.dialogue.why_not import why_not as obstacles

        return Explanation(answer, obstacles(answer, why_not))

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

        The shortest and best supported come first. The search stops at `limit` rules (10,000) or
        after `seconds` (3), and then says that it is not complete.
        """
        from kb.rules.induction.query import DEFAULT_SECONDS, query

        budget = Budget(DEFAULT_SECONDS if seconds is None else seconds, jobs)
        return query(self.system(version), case, goal, limit=limit, budget=budget)

    def consult(
        self, case: Case | None = None, *, goal: str | None = None, version: Ref = None
    ) -> "Consultation":
        """Start asking for just the values that the answer needs."""
        from kb.rules.dialogue.consultation import Consultation

        return Consultation(self.system(version), goal, case or {})

    def impact(self, attribute: str, *, version: Ref = None) -> "Impact":
        """Tell which decisions and rules depend on an attribute."""
        from kb.rules.inference.impact import impact

        return impact(self.system(version), attribute)

    # Checking

    def check(self, *, version: Ref = None, **options: Any) -> "Findings":
        """Find gaps, conflicts, and rules that are redundant, unreachable or contradicted."""
        from kb.rules.proofs.checking import check

        return check(self.system(version), **options)

    def test(
        self, cases: object, *, goal: str | None = None, version: Ref = None, **reading: Any
    ) -> "Trial":
        """Run cases that have expected answers."""
        from kb.rules.inference.testing import run_trial

        return run_trial(self.system(version), cases, goal, **reading)

    def diff(self, before: int | str, after: Ref = None, **options: Any) -> "Diff":
        """Tell what changed between two versions, and for which cases the answer differs."""
        from kb.rules.proofs.diffing import diff

        return diff(self.system(before), self.system(after), **options)

    # Auditing

    def log(self) -> list[Version]:
        """Return all versions, oldest first."""
        with self._store.database.reading() as connection:
            return history.log(connection)

    def tag(self, name: str, version: Ref = None, *, author: str | None = None) -> int:
        """Give a version a name that never moves, and return its number."""
        with self._store.database.reading() as connection:
            number = history.resolve(connection, version)
        with self._store.database.writing() as connection:
            history.tag(connection, name, number, author)
        return number

    def restore(
        self, version: int | str, *, message: str = "", author: str | None = None
    ) -> Version:
        """Make a new version that is like an earlier one."""
        return self._store.restore(version, "restore", message, author)

    def decisions(
        self,
        *,
        case: Case | None = None,
        version: Ref = None,
        limit: int | None = None,
        **filters: Any,
    ) -> list[Record]:
        """Return recorded decisions, oldest first.

        Filter by values of the `case`, by `version`, `goal`, `status` or `decision`, by time
        (`since`, `until`), or take those `after` or `before` a record's number; `newest_first`
        turns the order round.
        """
        wanted = _recorded(self.system(version), case or {})
        number = version and self.system(version).version
        with self._store.database.reading() as connection:
            found = records.find(connection, version=number, **filters)  # type: ignore[arg-type]
            return list(islice((r for r in found if wanted.items() <= r.case.items()), limit))

    def record(self, number: int) -> Record:
        """Return one recorded decision."""
        found = self.decisions(after=number - 1, limit=1) if 0 < number < 1 << 62 else []
        if not found or found[0].record != number:
            raise OptionError(f"{self.path}: there is no record {number}")
        return found[0]

    def replay(self, version: Ref = None, **filters: Any) -> "Replay":
        """Run recorded cases against a version, with the filters of `decisions`."""
        from kb.rules.inference.replay import replay

        def recorded() -> Iterator[Record]:
            after = 0
            # Page by page, so that a long replay keeps no writer waiting.
            while page := self.decisions(**{**filters, "after": after, "limit": 10_000}):
                yield from page
                after = page[-1].record

        return replay(self.system(version), ((r.record, r.case, r.answer) for r in recorded()))

    def verify(self, head: str | None = None) -> chain.Verification:
        """Check the file and its history, and that the `head` of an earlier check is in it."""
        with self._store.database.reading() as connection:
            return chain.verify(connection, head)

    # Sharing

    def export(
        self, output: PathLike, *, to: str | None = None, version: Ref = None, **options: Any
    ) -> None:
        """Write the rules as sql, dmn, clips, pmml, json or xlsx; by default, by the suffix."""
        from kb.exchange.exporting import export

        export(self.system(version), output, to=to, inputs=[self.path], **options)

    def graph(self, output: PathLike | None = None, *, version: Ref = None, **options: Any) -> str:
        """Return a drawing of the dependency graph or of one derivation; write it to `output`."""
        from kb.render.graphs import draw

        return draw(self.system(version), output, inputs=[self.path], **options)

    def report(self, output: PathLike, *, version: Ref = None, **options: Any) -> None:
        """Write one self-contained HTML page for a reviewer."""
        from kb.render.report import report

        report(
            self.system(version),
            self.log(),
            self.verify(),
            output,
            name=self.path.name,
            inputs=[self.path],
            **options,
        )

    def _keep(
        self,
        rules: RuleSet,
        read: Table,
        appended_to: dict[str, history.Part],
        message: str,
        author: str | None,
    ) -> Version:
        assert rules.origin
        return self._store.put(
            {table_source(rules.origin.decision): rules},
            appended_to,
            "learn",
            message,
            author,
            source=read.source,
            sha256=read.digest,
            options={**rules.origin.options, **({"append": True} if appended_to else {})},
            notes=[*rules.origin.table().notes, *advice(rules)],
        )

    def _appended_to(self, name: str) -> tuple[str, history.Part, RuleSet]:
        tables = {source: held for source, held in self._store.current().items() if held[1].origin}
        if name not in tables and len(tables) != 1:
            raise OptionError(f"{self.path}: there is no {name.replace(':', ' for ')} to append to")
        name = name if name in tables else next(iter(tables))
        return name, *tables[name]


def _recorded(system: RuleSystem, case: Case) -> dict[str, object]:
    """Return a case's values as a record holds them."""
    from kb.rules.model.rule import json_value

    return {name: json_value(value) for name, value in system.read(case).items()}


def _read_rules(file: PathLike, text: str | None) -> tuple[bytes, dict[str, RuleSet]]:
    from kb.exchange.importing import read_rules

    try:
        content = Path(file).read_bytes() if text is None else text.encode()
    except OSError as error:
        raise RuleError(f"{file}: cannot read: {error.strerror}") from None
    found = read_rules(content, str(file))
    return content, {
        table_source(r.origin.decision) if r.origin else n: r for n, r in found.items()
    }
