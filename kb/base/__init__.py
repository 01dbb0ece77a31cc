"""The knowledge base: rules and tables, versioned in one SQLite file.

The methods of `KnowledgeBase` are in one module for each job.
"""

from kb.base.asking import Asking
from kb.base.auditing import Auditing
from kb.base.building import Building
from kb.base.checking import Checking
from kb.base.opening import Ref
from kb.base.sharing import Sharing
from kb.runtime.files import PathLike

__all__ = ["KnowledgeBase", "Ref", "load"]


class KnowledgeBase(Building, Asking, Checking, Auditing, Sharing):
    """A base, which is created by the first `learn` or `add`.

    Every change makes a new version. Methods that read take `version`, a number or a tag (default:
    the newest), and `goal`, the decision to answer (default: the one that no other depends on).
    Several threads and processes may use one base at once.

    Args:
        path: The file of the base. A file or a folder of rules stands for a base that is
            `read_only` and has them as version 1.

    Raises:
        StorageError: The file is neither a base nor a file of rules.
    """


def load(path: PathLike) -> KnowledgeBase:
    """Open a file of rules, a folder of them or a base, and get it ready to answer.

    Args:
        path: The file or folder. Rules are read once, now, and nothing is stored.

    Returns:
        A base with its newest version compiled.

    Raises:
        StorageError: Nothing is at this path.
        RuleError: The rules are malformed, or do not fit together.
    """
    base = KnowledgeBase(path)
    base.system()
    return base
