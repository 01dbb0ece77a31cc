"""The parser: what it reads, what it refuses, and that printed rules read back."""

import pickle
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kb.errors import RuleError
from kb.rules.inference.system import RuleSystem
from kb.rules.language.parsing import RuleSyntaxError, parse_rules
from kb.rules.listing import joined_lines
from kb.rules.model.inferred_kinds import needed_kind
from kb.rules.model.rule import KEYWORDS, Conclusion, Condition, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import Attribute
from kb.values.spelling import composed, folded
from tests.plain_rules import completions, plain_systems

SOFT = """always and at attribute because in is not or otherwise policy priority score
let assert optional from to with increases ignore"""
AWKWARD = [
    *SOFT.split(),
    "IF",
    "risk",
    "007",
    "1e5",
    "-1",
    "+.5",
    "1.",
    "1e999",
    "a b",
    "a:b",
    "#",
    '"',
    "\\",
    "é",
]
words = st.sampled_from(
    [*sorted(KEYWORDS), *AWKWARD, "2024-01-31", "\u2028", "\r\n"]
) | st.text().map(composed)
numbers = st.floats(allow_nan=False, allow_infinity=False)
intervals = st.tuples(numbers, numbers).map(lambda ends: tuple(sorted(ends)))
orders = st.sampled_from(["<", "<=", ">", ">="])
days = st.dates().map(str) | st.just("2024-01-31T10:30:00")
conditions = st.one_of(
    st.builds(Condition, words, st.sampled_from(["=", "!="]), words | intervals),
    st.builds(Condition, words, st.just("in"), st.lists(words, min_size=1).map(tuple)),
    st.builds(Condition, words, st.just("not in"), st.lists(words).map(tuple)),
    st.builds(Condition, words | st.just("x"), orders, numbers | days),
    st.builds(Condition, st.just("x"), orders, numbers),
    st.builds(Condition, words, st.just("missing"), st.none(), st.none()),
    st.builds(Condition, words, st.just("~"), intervals, st.floats(0, 1)),
).map(lambda each: each if each.op == "~" else each._replace(level=None))


@st.composite
def rules(draw):
    values = tuple(sorted(draw(st.sets(words, min_size=1, max_size=3))))
    scores = draw(st.none() | st.tuples(*[st.floats(-1e9, 1e9)] * len(values)))
    drawn, goal = draw(st.lists(conditions, max_size=4)), draw(words)
    kinds = {each.attribute: needed_kind([each]) for each in drawn} | {goal: None}
    premise = tuple(each for each in drawn if kinds[each.attribute] == needed_kind([each]))
    default = not premise and draw(st.booleans())
    conclusion = Conclusion(goal, values, scores, draw(st.integers(-9, 9)), default)
    # A listing quotes the values that are also names. One rule alone cannot know them.
    names = {goal, *(each.attribute for each in premise)}
    assume(names.isdisjoint([*values, *(value for each in premise for value in each.values)]))
    name = draw(words.filter(lambda word: word[:1] not in ("", "\0")))
    return Rule(name, premise, conclusion, draw(words))


def parse(text):
    return parse_rules(text.encode(), "t.rules")


@settings(max_examples=80)
@given(rules())
def test_a_printed_rule_reads_back(rule):
    assert list(parse(rule.line)) == [rule]


@given(words, st.lists(words, min_size=1, unique_by=folded))
def test_printed_declarations_read_back(name, values):
    attributes = (
        Attribute(name, "symbol", tuple(values), declared=True, fold=True),
        *(Attribute(name + k, k, declared=True) for k in ("number", "integer", "date", "interval")),
    )
    policies = {name: Policy("risk", (0, 2, 6, 8, 3, 0)), name + "2": Policy("vote", (0.35,))}
    found = parse(str(RuleSet.of([], attributes, policies)))
    assert (found.attributes, found.policies) == (attributes, policies)


@settings(max_examples=10)
@given(plain_systems())
def test_listings_mean_the_same_when_read_back(plain):
    system = plain.system()
    joined = "\n".join([*system.rules.declarations(), *joined_lines(system.rules)])
    for text in (str(system.rules), joined):
        again = RuleSystem({"t": parse(text)})
        for case in completions({}):
            known = {name: value for name, value in case.items() if name in again.attributes}
            one, other = system.classify(case, plain.goal), again.classify(known, plain.goal)
            assert (one.status, one.decisions) == (other.status, other.decisions)


formulas = st.recursive(
    st.sampled_from("abcd"),
    lambda inner: st.tuples(
        st.sampled_from(["({} and {})", "({} or {})", "{} or {}", "{} and {}"]), inner, inner
    ),
    max_leaves=8,
)


def written(formula):
    return (
        f"{formula} = 1"
        if isinstance(formula, str)
        else formula[0].format(*map(written, formula[1:]))
    )


def truth(words, true):
    """Evaluate words from an iterator, with `and` binding tighter than `or`."""
    terms = [True]
    for word in words:
        if word == ")":
            break
        if word == "or":
            terms.append(True)
        elif word == "(" or word in "abcd":
            terms[-1] &= truth(words, true) if word == "(" else word in true
    return any(terms)


@given(formulas.map(written))
def test_brackets_multiply_out_to_the_same_truth_table(text):
    found = parse(f"if {text} then z = 1")
    assert len(set(found.ids)) == 1
    for flags in product([0, 1], repeat=4):
        true = {name for name, flag in zip("abcd", flags, strict=True) if flag}
        fires = any(all(c.attribute in true for c in rule.conditions) for rule in found)
        assert fires == truth(iter(text.replace("(", "( ").replace(")", " )").split()), true)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("IF a == non-smoker THEN d = 1", 'if a = "non-smoker" then d = 1'),
        ("if 65 <= age then d is old", "if age >= 65 then d = old"),
        ("if 9>x≥-1.5 then d=1", "if x < 9 and x >= -1.5 then d = 1"),
        (
            "if a is x and b is not y and c <> z then d = 1",
            "if a = x and b != y and c != z then d = 1",
        ),
        ("if a is not missing then d = 1", "if a not in {} then d = 1"),
        ("if score > 5 then priority = always", 'if "score" > 5 then "priority" = "always"'),
        ("if state in {OR, IN,} then d = 1", 'if state in {"OR", "IN"} then d = 1'),
        ("if day > 2024-01-31T10:30:00 then d = 1", 'if day > "2024-01-31T10:30:00" then d = 1'),
        ("if a is not -5 then d is -1", "if a != -5 then d = -1"),
        ("always d in {b, a} score 1, 2", "always d in {a, b} score 2, 1"),
        (
            '\ufeffif a = "#" # why\r\n  then d = 1\r\n  priority 2',
            'if a = "#" then d = 1 priority 2',
        ),
    ],
)
def test_what_people_type(typed, meant):
    assert list(parse(typed)) == list(parse(meant))


@pytest.mark.parametrize("word", [*SOFT.split(), "risk"])
def test_most_keywords_may_be_names_and_values(word):
    lines = [
        "attribute W: W",
        "policy W: agree",
        "W: if W = W and W not in {W} or (1 < x < 2 and W is missing) then W in {W}",
        "attribute d: W",
        "always d = W",
        "W: if W != W then W = W",
    ]
    text = "\n".join(lines)
    bare, quoted = parse(text.replace("W", word)), parse(text.replace("W", f'"{word}"'))
    assert (list(bare), bare.attributes) == (list(quoted), quoted.attributes)


def test_a_name_on_several_lines_is_one_rule():
    text = 'r: if a = 1 then d = p\nif b = 1 then d = q\nr: if c = 1 then d = p because "so"'
    found = parse(text)
    assert [(r.id, r.because) for r in found] == [("r", "so"), ("r", "so"), ("\x002", "")]
    assert found.text == text


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("if a = x then d =\nif a = y then d = 1", 1, 18, "expected a value, but the line ends"),
        ("# a\r\nif a = very high then d = 1", 2, 13, "double quotes"),
        ("fi a = 1", 1, 1, "expected 'if', 'always'"),
        ("if (a = 1 then d = 2", 1, 11, "expected 'and', 'or' or ')'"),
        ("if not a = 1 then d = 2", 1, 8, "to negate"),
        ('if a = "x then d = 1', 1, 8, "closing quote"),
        (r'if a = "c:\dir" then d = 1', 1, 8, "backslash"),
        (r'if a = "\ud800" then d = 1', 1, 8, "half of a character"),
        ('if a > "b" then d = 1', 1, 8, "a number or a date"),
        ("if a > 1e999 then d = 1", 1, 8, "a number or a date"),
        ("if a > 2024-02-30 then d = 1", 1, 8, "a number or a date"),
        ("if 1 < a > 2 then d = 1", 1, 10, "point one way"),
        ("if a and b then d = 1", 1, 6, "as in a = true"),
        ("if a > 1,000 then d = 1", 1, 9, "no commas"),
        ("always d = if a then 1 else 2", 1, 12, "goes in brackets"),
        ("policy d: vote high, 2", 1, 11, "at most one number"),
        ("policy d: risk a, 2, 6, 8, 3, 0", 1, 11, "a number"),
        ("policy d: sum 2", 1, 11, "takes nothing"),
        ("if a = missing then d = 1", 1, 8, "'is missing'"),
        ("if a = x android = 1 then d = 1", 1, 10, "found 'android'"),
        ("if a = [6,2] then d = 1", 1, 9, "lower end first"),
        ("always d in {a, b} score 1", 1, 26, "expected 2 scores"),
        ("always d = 1 priority 1.5", 1, 23, "whole number"),
        ("always d = 1 priority 1 priority 2", 1, 25, "takes one"),
        ("policy d: priorty", 1, 11, "did you mean 'priority'"),
        ("policy d: risk 1, 2", 1, 11, "six numbers"),
        ("attribute a: x\nattribute a: y", 2, 11, "line 1 declares"),
        ("r: always d = 1\nr: always d = 2", 2, 1, "another conclusion"),
        ("\notherwise d = 1\notherwise d = 2", 3, 1, "on line 2"),
        ("always d = 1 always e = 2", 1, 14, "line of its own"),
        ("attribute a: x, y\nif a > 1 then d = 1", 2, 4, "declared to hold symbols"),
        (
            'attribute a: number\n\nif a = "tall" then d = 1',
            3,
            4,
            "expected a number, found 'tall'",
        ),
        ("if a > 1 then d = 1\nif a > 2024-01-01 then d = 1", 2, 4, "numbers, by line 1"),
        ('if a > 1 then d = 1\nif b = 1 then a = "high"', 2, 15, "found 'high'"),
        (f"if {'(' * 5000}a = 1{')' * 5000} then d = 1", 1, 4903, "100 deep"),
        (
            "if " + " and ".join(["(a = 1 or b = 1)"] * 90) + " then d = 1",
            1,
            1,
            "10,000 alternatives",
        ),
        (
            ("if " + " and ".join(["(a = 1 or b = 1)"] * 13) + " then d = 1\n") * 30,
            19,
            1,
            "2,000,000",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_placed_and_worded(text, line, column, words):
    with pytest.raises(RuleSyntaxError) as caught:
        parse(text)
    error = caught.value
    assert (error.line, error.column) == (line, column)
    head, shown, caret = str(pickle.loads(pickle.dumps(error))).split("\n")
    assert head.startswith(f"t.rules, line {line}, column {column}: ")
    assert words in head
    assert shown[len(caret) - 1 :][:1] == text.splitlines()[line - 1][column - 1 :][:1]


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_other_encodings_are_refused(encoding, line):
    with pytest.raises(RuleSyntaxError, match=f"line {line}, .*not UTF-8"):
        parse_rules("# x\nalways d = é".encode(encoding), "t.rules")


def test_a_flat_or_may_be_longer_than_the_limit(monkeypatch):
    monkeypatch.setattr("kb.rules.language.parsing.MAX_ALTERNATIVES", 20)
    assert len(parse("if " + " or ".join(f"a={n}" for n in range(25)) + " then d = 1")) == 25


PIECES = [*sorted(KEYWORDS), *AWKWARD, *"(){}[],:=<>~\n\0", "a", "d", "1", "2024-01-31", "!=", '""']
VALID = """attribute a : p , q \n policy d : vote \n r : if ( a in { p , q } or 1 < n <= 2 ) and
 i ~ [ 1 , 2 ] at 0.5 and t > 2024-01-31 and b is not missing then d in { x , y } score 1 , 2
 priority 1 because "so" \n otherwise d = z \n if d = x then e = 1""".replace(" :", ":").split(" ")


@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.integers(0, len(VALID) - 1), st.sampled_from(["", *PIECES])), max_size=3)
)
def test_damaged_text_gives_rules_or_a_clear_error(edits):
    text = " ".join(dict(edits).get(place, word) for place, word in enumerate(VALID))
    try:
        system = RuleSystem({"t": parse(text)})
    except RuleError as error:
        message = str(error)
        assert edits
        assert not any(name in message for name in ("ATOM", "LABEL", "$END", "Token"))
    else:
        assert all(system.classify({}, goal).sentence for goal in system.goals)


@given(st.binary() | st.text().map(str.encode))
def test_any_bytes_give_rules_or_a_place(content):
    try:
        assert parse_rules(content, "t.rules").text == content.decode("utf-8-sig")
    except RuleSyntaxError as error:
        assert min(error.line, error.column) >= 1
