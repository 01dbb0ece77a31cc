"""Reading rules from a file of any format that `add` takes."""

import re
from pathlib import Path

from kb.rules.model.ruleset import RuleSet

# No text in the rule language starts with either bracket. XML may be UTF-16.
_XML = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff\0)?\s*<")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


def read_rules(content: bytes, file: str) -> dict[str, RuleSet]:
    """Return the sources that a file of rule text, DMN or exported JSON holds, by name."""
    path = Path(file)
    if _XML.match(content) or path.suffix.lower() in (".dmn", ".xml"):
        from kb.exchange.dmn_rules import read_dmn

        return {path.name: read_dmn(content, file)}
    if _JSON.match(content) or path.suffix.lower() == ".json":
        from kb.exchange.json_format import read_json

        return read_json(content, file)
    from kb.rules.language.parsing import parse_rules

    return {path.name: parse_rules(content, file)}
