"""Reading rules from a file of any format that `add` takes."""

from pathlib import Path

from kb.rules.ruleset import RuleSet


def read_rules(content: bytes, file: str) -> dict[str, RuleSet]:
    """Return the sources that a file holds, by name."""
    from kb.rules.language import parse_rules

    return {Path(file).name: parse_rules(content, file)}
