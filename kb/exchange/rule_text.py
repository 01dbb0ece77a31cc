"""Writing rules in the rule language, as they are found."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from kb.rules.listing import joined_lines
from kb.rules.model.printing import lines
from kb.rules.model.ruleset import RuleSet
from kb.runtime.files import PathLike, replacing


def rule_lines(rules: RuleSet, *, join: bool = False) -> Iterator[str]:
    """Yield a statement for each rule or, with `join`, for all rules with one conclusion."""
    return joined_lines(rules) if join else lines(rules)


@contextmanager
def rule_writer(
    path: PathLike, *, join: bool = False, inputs: Iterable[PathLike | None] = ()
) -> Iterator[Callable[[RuleSet], None]]:
    """Yield a function, such as `induce` takes for `each`, that writes rules to a file.

    Args:
        path: The file. It appears once the block has succeeded, and `add` takes it back.
        join: Join the rules of each call that have one conclusion by `or`.
        inputs: Files that must not be replaced.

    Raises:
        StorageError: The file may not be replaced, or cannot be written.
    """
    declared: set[str] = set()
    with replacing(path, inputs=inputs) as draft, draft.open("w", encoding="utf-8") as stream:

        def write(rules: RuleSet) -> None:
            new = [line for line in rules.declarations() if line not in declared]
            declared.update(new)
            stream.writelines(f"{line}\n" for line in chain(new, rule_lines(rules, join=join)))

        yield write
