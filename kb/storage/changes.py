"""A version in the making, with a note on all that it replaces, revives or overrides."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from kb.errors import OptionError, unknown_name
from kb.rules.model.ids import with_lasting_ids
from kb.rules.model.overrides import overrides
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import RuleSet
from kb.runtime.options import option_text
from kb.runtime.text import counted, listed
from kb.storage.encoding import encode
from kb.storage.history import Part
from kb.storage.names import is_table_source, short_name, table_source
from kb.storage.sources import pack
from kb.storage.texts import digest_of, to_text

_MAX_NAMED = 8


class Held(NamedTuple):
    """A source of a version. `rules` include those that were removed."""

    part: Part
    rules: RuleSet

    def in_force(self) -> RuleSet:
        removed = set(self.part.removed)
        if not removed:
            return self.rules
        assertions = tuple(each for each in self.rules.assertions if each.id not in removed)
        return replace(self.rules.without(removed), assertions=assertions)

    def ids(self) -> dict[str, None]:
        """Return the ids of the rules and assertions in force, in order."""
        removed = set(self.part.removed)
        ids = (*self.rules.ids, *(each.id for each in self.rules.assertions))
        return dict.fromkeys(name for name in ids if name not in removed)


def in_force(sources: Mapping[str, Held]) -> dict[str, RuleSet]:
    return {name: each.in_force() for name, each in sources.items()}


class Draft:
    """The `sources` of the next version, which start as those `before` it.

    A source that is not yet stored has a blank digest.
    """

    def __init__(self, before: Mapping[str, Held], issued: Mapping[str, int]) -> None:
        self.before, self.sources, self.issued = before, dict(before), dict(issued)
        self.added: list[str] = []
        self.replaced: list[str] = []
        self._notes: list[str] = []

    def notes(self) -> list[str]:
        """Tell what the draft does beyond what was plainly asked."""
        old, new = in_force(self.before), in_force(self.sources)
        return [*self._notes, *_override_notes(old, new), *_policy_notes(old, new)]

    def put(self, new: Mapping[str, Held], *, appending: bool = False) -> None:
        """Add sources, in the place of those with their names. Unchanged rules keep their ids."""
        placed = with_lasting_ids(
            {name: each.rules for name, each in self.sources.items()},
            {name: each.rules for name, each in new.items()},
            self.issued,
        )
        self.added += new
        for name, (part, _) in new.items():
            old, held = self.sources.get(name), Held(part, placed[name])
            if old and old.rules.origin and held.rules.origin:
                held = self._learned_again(old, held)
            elif old and part.path is None:
                held = Held(part._replace(path=old.part.path, folder=old.part.folder), held.rules)
            self.sources[name] = held
            if old:
                self._note_replacement(name, old, held, appending=appending)

    def drop(self, name: str, reason: str) -> None:
        """Take out a source that nobody named."""
        n_rules = len(set(self.sources.pop(name).in_force().ids))
        self.replaced.append(name)
        self._notes.append(f"takes out {_title(name)} with {counted(n_rules, 'rule')}: {reason}")

    def remove(self, names: Iterable[str]) -> None:
        """Take out files, learned decisions, or single rules and assertions."""
        # A written rule hides a learned one of its id, and goes first.
        learned_first = sorted(self.before, key=lambda name: not self.before[name].rules.origin)
        owners = {name: source for source in learned_first for name in self.before[source].ids()}
        for name in names:
            source = name if name in self.before else table_source(name)
            if source in self.before:
                if self.sources.pop(source, None):
                    self.replaced.append(source)
            elif name not in owners:
                known = [short_name(each) for each in (*self.before, *owners)]
                raise OptionError(unknown_name("file, decision or rule", name, known))
            elif held := self.sources.get(owners[name]):
                part = held.part._replace(removed=(*held.part.removed, name))
                self.sources[owners[name]] = Held(part, held.rules)

    def reinstate(self, names: Iterable[str]) -> None:
        """Undo the removal of single rules and assertions."""
        barred = {source: _barred(held) for source, held in self.sources.items()}
        owners = {
            name: source
            for source, held in self.sources.items()
            for name in (*held.part.removed, *barred[source])
        }
        for name in names:
            if name not in owners:
                raise OptionError(unknown_name("removed rule", name, owners))
            (part, rules), bars = self.sources[owners[name]], barred[owners[name]]
            lifted = {name, *(other for other, key in bars.items() if key == bars.get(name))}
            part = part._replace(
                removed=tuple(each for each in part.removed if each not in lifted),
                barred=tuple(each for each in part.barred if each[0] not in lifted),
            )
            self.sources[owners[name]] = Held(part, rules)

    def restore(self, earlier: Mapping[str, Held]) -> None:
        """Hold just the sources of an earlier version."""
        for name, old in self.before.items():
            if name not in earlier:
                self.drop(name, "that version lacks it")
            elif earlier[name].part != old.part:
                self._note_replacement(name, old, earlier[name])
        if back := [_title(name) for name in earlier if self.before and name not in self.before]:
            self._notes.append(f"brings back {_named(back)}")
        self.sources = dict(earlier)

    def _learned_again(self, old: Held, new: Held) -> Held:
        """Keep out the rules that were removed, whatever id, evidence or score they have now."""
        rules, barred = _stored_alike(old.rules, new.rules), _barred(old)
        if not barred:
            return Held(new.part, rules)
        keys = set(barred.values())
        again = {name: key for name, key in _keys(rules) if key in keys}
        if again:
            self._notes.append(
                f"leaves out {_named(again)}, which someone removed; "
                f"remove with {option_text('undo', True)} lifts that"
            )
        part = new.part._replace(removed=tuple(again), barred=tuple((barred | again).items()))
        return Held(part, rules)

    def _note_replacement(
        self, name: str, old: Held, new: Held, *, appending: bool = False
    ) -> None:
        was, now = old.ids(), new.ids()
        effects = []
        if gone := [each for each in was if each not in now]:
            effects.append(f"drops {_named(gone)}")
        if changed := _rewritten(old.in_force(), new.in_force()):
            effects.append(f"changes {_named(changed)}")
        if back := [each for each in old.part.removed if each in now]:
            effects.append(f"brings back the removed {_named(back)}")
        if appending:
            self._notes += [f"learning again {effect}" for effect in effects]
            return
        moved = old.part.path and old.part.path != new.part.path
        if not (effects or moved or old.rules.origin) and pack(old.rules) == pack(new.rules):
            return  # the same file again
        self.replaced.append(name)
        earlier = _title(name) + (f" that came from {old.part.path}" if moved else "")
        self._notes.append("; ".join([f"replaces {earlier}", *effects]))


def _title(source: str) -> str:
    what = "the table for" if is_table_source(source) else "the file"
    return f"{what} {short_name(source)}"


def _named(names: Iterable[str]) -> str:
    return listed(names, most=_MAX_NAMED)


def _rewritten(old: RuleSet, new: RuleSet) -> list[str]:
    """Return the names that stand for something else now. A learned rule's id never does."""
    if old.origin:
        return []
    before, after = _statements(old), _statements(new)
    return [name for name, meaning in before.items() if after.get(name, meaning) != meaning]


def _statements(rules: RuleSet) -> dict[str, object]:
    return {
        **{each.name: each for each in rules.formulas if not each.hidden},
        **{each.id: each for each in rules.assertions},
        **{rules.ids[indices[0]]: meaning for meaning, indices in rules.wholes()},
    }


def _stored_alike(old: RuleSet, new: RuleSet) -> RuleSet:
    """If the rules are the same, list them as before, so that they need not be stored again."""
    indices = {name: index for index, name in enumerate(new.ids)}
    if not len(old) == len(new) == len(indices) or indices.keys() != set(old.ids):
        return new
    return replace(
        new.take([indices[name] for name in old.ids]),
        conditions=old.conditions,
        premises=old.premises,
        conclusions=old.conclusions,
        concludes=old.concludes,
    )


def _barred(held: Held) -> dict[str, str]:
    """Return the key of each learned rule that was removed and has not been let back in."""
    removed = set(held.part.removed) if held.rules.origin else set()
    indices = [index for index, name in enumerate(held.rules.ids) if name in removed]
    return dict([*held.part.barred, *_keys(held.rules.take(indices))])


def _keys(rules: RuleSet) -> Iterator[tuple[str, str]]:
    """Yield each rule's id with a hash of its conditions and concluded values."""
    tests = [
        to_text([each.attribute, each.op, sorted(map(to_text, encode(each.values))), each.level])
        for each in rules.conditions
    ]
    for name, premise, number in zip(
        rules.ids, rules.premises.lists(), rules.concludes.tolist(), strict=True
    ):
        said = [sorted(tests[each] for each in premise), rules.conclusions[number].values]
        yield name, digest_of(said)[:16]


def _override_notes(old: Mapping[str, RuleSet], new: Mapping[str, RuleSet]) -> Iterator[str]:
    before, after = overrides(old), overrides(new)
    known = set(before)
    begun = [each for each in after if each not in known]
    for each in begun[:_MAX_NAMED]:
        learned = new[table_source(each.decision)]
        rule = learned[learned.ids.index(each.id)]
        yield f"{each.id} in {each.source} overrides the learned rule {each.id}: {rule.text}"
    if len(begun) > _MAX_NAMED:
        yield f"{counted(len(begun) - _MAX_NAMED, 'more written rule')} override learned ones"
    lasting = {each.id for each in after}
    ended = [each for each in before if each.id not in lasting]
    ids = {name: set(rules.ids) for name, rules in new.items()} if ended else {}
    if back := [each.id for each in ended if each.id in ids.get(table_source(each.decision), ())]:
        yield f"brings back the learned {_named(back)}, no longer overridden"
    still_written = [each for each in ended if each.id in ids.get(each.source, ())]
    stale = [each for each in still_written if table_source(each.decision) in ids]
    yield from (each.stale_text for each in stale[:_MAX_NAMED])


def _policy_notes(old: Mapping[str, RuleSet], new: Mapping[str, RuleSet]) -> Iterator[str]:
    before = set(_policy_overrides(old))
    for source, decision, written, learned in _policy_overrides(new):
        if (source, decision, written, learned) not in before:
            yield (
                f"the policy {written.name} in {source} overrides the policy {learned.name} "
                f"that {decision} was learned with"
            )


def _policy_overrides(sources: Mapping[str, RuleSet]) -> Iterator[tuple[str, str, Policy, Policy]]:
    """Yield each written policy that differs from a learned one, other than the default."""
    learned: dict[str, Policy] = {}
    for rules in sources.values():
        if rules.origin:
            learned |= rules.policies
    written = {source: rules for source, rules in sources.items() if not rules.origin}
    for source, rules in written.items():
        for decision, policy in rules.policies.items():
            if learned.get(decision, Policy()) not in (policy, Policy()):
                yield source, decision, policy, learned[decision]
