"""Adding files of rules: which source each one is, and what a mirrored folder no longer has."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kb.errors import OptionError, RuleError
from kb.exchange.importing import RuleFile, find_files, read_files
from kb.runtime.files import PathLike
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.storage.changes import Draft, Held, in_force
from kb.storage.history import Part, Version
from kb.storage.store import Store
from kb.storage.texts import digest_of, sha256


@dataclass(frozen=True)
class Addition:
    """The `files` of one `add`, as they were `given`, for a base in the folder `home`."""

    given: Sequence[PathLike]
    files: Sequence[RuleFile]
    home: Path
    skipped: Sequence[str] = ()
    replacing: bool = False

    @classmethod
    def of_files(
        cls, given: Sequence[PathLike], home: Path, *, replacing: bool = False
    ) -> "Addition":
        files, skipped = find_files(given)
        return cls(given, files, home.resolve(), skipped, replacing)

    @classmethod
    def of_text(cls, name: PathLike, text: str) -> "Addition":
        return cls([name], [RuleFile(Path(name).name, str(name), text.encode())], Path())

    def commit(self, store: Store, entry: Version, *, proving: bool = True) -> Version:
        """Store the files as one version. An error names the file, if there is just one."""
        try:
            return store.commit(lambda draft: self.apply(draft, entry), proving=proving)
        except RuleError as error:
            if len(self.files) != 1 or _names_file(str(error), self.files[0]):
                raise
            raise RuleError(f"{self.files[0].label}: {error}") from None

    def apply(self, draft: Draft, entry: Version) -> Version:
        """Put the files into a draft, and return `entry` with what they are."""
        files = [file._replace(name=self._source_name(file, draft)) for file in self.files]
        names = {file.name for file in files}
        self._mirror(draft, files)
        staying = {name: each for name, each in draft.sources.items() if name not in names}
        new: dict[str, Held] = {}
        skipped = list(self.skipped)
        for file, sources in zip(files, read_files(files, in_force(staying)), strict=True):
            if not sources:
                skipped.append(file.label)
            for name, rules in sources.items():
                if name in new:
                    raise RuleError(f"{file.label}: another of these files also holds {name}")
                new[name] = Held(self._part(file) if name == file.name else Part(""), rules)
        for name in sorted(names.difference(new).intersection(draft.sources)):
            draft.drop(name, "it holds no rules now")
        self._check_each_gave_rules(files, skipped)
        draft.put(new)
        hashes = {file.name: sha256(file.content) for file in files if file.label not in skipped}
        skipping = f"skips what holds no rules: {listed(sorted(skipped), most=8)}"
        return replace(
            entry,
            source=", ".join(Path(os.path.abspath(each)).name for each in self.given),
            sha256=hashes.popitem()[1] if len(hashes) == 1 else digest_of(sorted(hashes.items())),
            rules=sum(len(set(each.rules.ids)) for each in new.values()),
            complete=all(each.rules.complete for each in new.values()),
            notes=[skipping] if skipped else [],
        )

    def _source_name(self, file: RuleFile, draft: Draft) -> str:
        """Return the name that this very file had before, or else one that is free for it."""
        if file.path is None:
            return file.label if file.label in draft.sources else file.name
        paths = {name: each.part.path for name, each in draft.sources.items()}
        own = self._relative(file.path)
        if known := next((name for name, path in paths.items() if path == own), None):
            return known
        other = paths.get(file.name)
        if other is None or self.replacing or not (self.home / other).exists():
            return file.name
        if (self.home / other).samefile(file.path):
            return file.name
        raise OptionError(
            f"{file.label}: the base already has a {file.name}, from {other}; add the two together "
            f"to keep both, or give {option_text('replace', True)}"
        )

    def _mirror(self, draft: Draft, files: Sequence[RuleFile]) -> None:
        """Take out the sources that came from one of the given folders, and are not there now."""
        names = {file.name for file in files}
        folders = {self._relative(file.folder) for file in files if file.folder}
        # A folder whose files are being replaced is this one, at its earlier place.
        earlier = {
            draft.sources[file.name].part.folder
            for file in files
            if file.folder and file.name in draft.sources
        }
        for name, (part, _) in list(draft.sources.items()):
            if name in names or part.path is None:
                continue
            path = Path(os.path.normpath(self.home / part.path))
            inside = any(file.folder and path.is_relative_to(file.folder) for file in files)
            if (part.folder and part.folder in folders | earlier) or (inside and not path.exists()):
                draft.drop(name, "the folder no longer has it")

    def _check_each_gave_rules(self, files: Sequence[RuleFile], skipped: Sequence[str]) -> None:
        read = [Path(file.label) for file in files if file.label not in skipped]
        for each in self.given:
            if not any(path.is_relative_to(each) for path in read):
                raise RuleError(
                    f"{each}: found no rules; expected the rule language in a .rules file, DMN, or "
                    "a decision table with an output such as 'then fare'. "
                    "To learn rules from a table of cases, use learn"
                )

    def _part(self, file: RuleFile) -> Part:
        path, folder = (self._relative(p) if p else None for p in (file.path, file.folder))
        return Part("", path=path, folder=folder)

    def _relative(self, path: Path) -> str:
        on_one_drive = path.drive == self.home.drive
        return Path(os.path.relpath(path, self.home) if on_one_drive else path).as_posix()


def _names_file(message: str, file: RuleFile) -> bool:
    return message.startswith((f"{file.label}:", f"{file.label},", f"{file.name}:"))
