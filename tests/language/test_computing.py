"""The parser on rules that compute: formulas, declarations, assertions, and names against text."""

import pytest

from kb.rules.language.parsing import RuleSyntaxError, parse_rules
from kb.rules.model.expression import free_names
from kb.rules.model.formula import Monotonic
from kb.rules.model.rule import Condition
from kb.values.attribute import Attribute

NUMBERS = "attribute a: number\nattribute b: number\n"
LOAN = "attribute loan: decline < refer < approve\n"


def parse(text, known=()):
    return parse_rules(text.encode(), "t.rules", known)


def texts(text, known=()):
    return [rule.text for rule in parse(text, known)]


@pytest.mark.parametrize(
    ("head", "typed", "printed"),
    [
        ("", "if income*0.3 < rent then d = 1", "if income * 0.3 < rent then d = 1"),
        (
            "",
            "if (a + b) * 2 >= 9 and (c = x) then d = 1",
            "if (a + b) * 2 >= 9 and c = x then d = 1",
        ),
        ("", "if ((a + b) > 1) then d = 1", "if a + b > 1 then d = 1"),
        ("", "if 1 < a / b <= 2 then d = 1", "if a / b > 1 and a / b <= 2 then d = 1"),
        ("", "if (x > a * 2) then d = 1", "if x > a * 2 then d = 1"),
        (
            "",
            "if (a in [1..5]) and (b = abs(c)) then d = 1",
            "if a in [1..5] and b = abs(c) then d = 1",
        ),
        ("", "if a ** 2 > -b then d = 1", "if a ^ 2 > -b then d = 1"),
        ("", "if a > b then d = 1", None),
        ("", "if billing != `shipping` then fraud = true", None),
        ("", "if `net pay` - tax > 0 then `a b` = 1", 'if `net pay` - tax > 0 then "a b" = 1'),
        ("", "if a + b is missing then d = 1", None),
        ("", "if a + b = NULL then d = 1", "if a + b is missing then d = 1"),
        ("attribute null: number\n", "if b < null then d = 1", "if b < `null` then d = 1"),
        ("", "if a + b in {1, 2} then d = 1", None),
        ("", "if a + b not in {1, 2} then d = 1", "if not(a + b in (1, 2)) then d = 1"),
        ("", "if a in [1..5) then d = 1", None),
        ("", 'if starts with(code, "DE") then d = 1', None),
        (
            "",
            "if not (colour = red or a > 1) then d = 1",
            'if not(colour = "red" or a > 1) then d = 1',
        ),
        ("", "if years(born, today()) >= 18 then d = 1", None),
        ("", 'if due + @"P1M" < 2024-01-31 then d = 1', None),
        ("", "if 8:30 <= t then d = 1", 'if t >= "08:30:00" then d = 1'),
        ("attribute born: date\n", "if born.year < 2000 then d = 1", None),
        ("", "if plan.years < 3 then d = 1", 'if "plan.years" < 3 then d = 1'),
        ("policy flags: list\n", 'if "late" in flags then d = 1', None),
        (
            "policy f: list\n",
            'if "late" in f then d = 1\nalways f = late',
            'if "late" in f then d = 1',
        ),
        (LOAN, 'if not(loan = "Refer") then d = 1', 'if not(loan = "refer") then d = 1'),
        (LOAN, 'if not(loan in ["REFER"]) then d = 1', 'if not(loan in ["refer"]) then d = 1'),
        ("", "always d = round(base * 1.5, 2) priority 2", None),
        ("", "always d = (if a > 1 then 2 else 3)", None),
        ("", "always d = ([2,6])", "always d = ([2, 6])"),
        ("", "always d = [2,6]", 'always d = "[2,6]"'),
        ("", "always d = (null)", None),
        ("policy c: count\n", "always c = p\nif c >= 2 then d = p", "always c = p"),
        ("", "always d = 10-20", 'always d = "10-20"'),
        ("", "always d = income-tax", 'always d = "income-tax"'),
        (NUMBERS, "if a = c then b = e", "if a = `c` then b = `e`"),
        ("let f = a * 2\n", "if f = c and c = e then d = 1", "if f = `c` and c = `e` then d = 1"),
        ("policy p: sum\n", "always p = bonus", "always p = `bonus`"),
        ("attribute s: boolean\n", "if s = yes or s = t then d = 1", "if s = yes then d = 1"),
        (LOAN, "if refer <= loan then d = 1", "if loan >= refer then d = 1"),
        (LOAN, 'if not(loan > "refer") then d = 1', 'if not(loan in ["approve"]) then d = 1'),
        (LOAN, "if refer = 1 then loan = refer", None),
        ("", "if a = 1 then d = b\nif c = 1 then d = 0", "if a = 1 then d = b"),
    ],
)
def test_a_rule_is_read_and_its_text_reads_back(head, typed, printed):
    rules = parse(head + typed)
    assert rules[0].text == (printed or typed)
    again = parse(head + "\n".join(rule.text for rule in rules))
    assert (list(again.conditions), again.formulas) == (list(rules.conditions), rules.formulas)


def test_a_let_ends_where_the_next_statement_begins():
    rules = parse(
        "let ok = a > 1 and\n  b < 2 # both\nlet `net pay` = if ok then 1 else\n 2\n"
        'r: if ok = true then d = 1 let l = [2,6]\n"s": always e = 1'
    )
    assert [each.text for each in rules.formulas] == [
        "let ok = a > 1 and b < 2",
        'let "net pay" = if ok then 1 else 2',
        "let l = [2, 6]",
    ]
    assert list(rules.ids) == ["r", "s"]


def test_a_field_in_a_filter_is_no_input_unless_the_file_names_it():
    (total,) = parse("attribute least: number\nlet n = count(orders[price > least])").formulas
    assert total.text == "let n = count(orders[.price > least])"


def test_a_field_may_be_given_the_name_of_its_own_path():
    first, second = parse('let "p.age" = p.age\nlet next = p.age + 1').formulas
    assert (free_names(first.expression), free_names(second.expression)) == (("p",), ("p.age",))


def test_declarations():
    rules = parse(
        "attribute weight: number from 2 to 400\nattribute n: integer to 5\n"
        "attribute t: time from 08:00\noptional attribute s: boolean\n" + LOAN
    )
    order = ("decline", "refer", "approve")
    assert rules.attributes == (
        Attribute("weight", "number", declared=True, low=2, high=400),
        Attribute("n", "integer", declared=True, high=5),
        Attribute("t", "time", declared=True, low="08:00:00"),
        Attribute("s", "boolean", declared=True, optional=True),
        Attribute("loan", values=order, declared=True, order=order, fold=True),
    )


def test_several_conclusions_are_one_rule_that_reads_back():
    rules = parse("r: if a = 1 or b = 1 then loan = refer and review = true priority 2")
    assert [(r.id, r.conclusion.attribute, r.conclusion.priority) for r in rules] == [
        ("r", name, 2) for name in ("loan", "loan", "review", "review")
    ]
    assert list(parse("\n".join(rule.line for rule in rules))) == list(rules)


def test_assertions_read_back():
    lines = [
        "assert adults: if age < 18 and (a = x or b * 2 > 1) then loan != approve",
        "assert positive: price >= 0",
        "assert fair: loan decreases with debt",
    ]
    assertions = parse("\n".join(lines)).assertions
    assert [each.text for each in assertions] == lines
    assert assertions[2] == Monotonic("fair", "loan", "debt", increasing=False)


def test_a_threshold_keeps_all_its_digits():
    (condition,) = parse("if account > 612345678901234567 then d = 1").conditions
    assert 612345678901234567 <= condition.value < 612345678901234568


def test_a_quoted_number_makes_its_attribute_a_symbol():
    assert parse('if code = "5" and n = 5 and s = "x" then d = y').attributes == (
        Attribute("code"),
    )


def test_a_tested_name_may_look_like_a_subtraction():
    (formula,) = parse(NUMBERS + "let x = a-b * 2\nif a-b > 1 then d = 1").formulas
    assert free_names(formula.expression) == ("a-b",)


@pytest.mark.parametrize(
    ("known", "source"),
    [(Attribute("t", "date", declared=True), "in this base"), (Attribute("t"), "by line 1")],
)
def test_a_clash_of_kinds_says_where_the_first_comes_from(known, source):
    with pytest.raises(RuleSyntaxError, match=source):
        parse("if t > 5 then d = 1\nif t > 08:00 then d = 2", [known])


def test_a_combining_accent_is_the_same_letter():
    for city in ("Zu\u0308rich", r'"Zu\u0308rich"'):
        assert parse(f"if city = {city} then d = 1").conditions == [
            Condition("city", "=", "Zürich")
        ]


def test_the_rest_of_the_base_tells_names_from_text():
    amount, learned = Attribute("amount", "number"), Attribute("d", values=("amount", "none"))
    assert texts("always d = amount", [amount, learned]) == ["always d = amount"]
    assert texts("always d = amount", [amount, Attribute("d", "number")]) == ["always d = `amount`"]
    assert texts("always d = none", [Attribute("d", "number")]) == ["always d = none"]
    with pytest.raises(RuleSyntaxError, match="amount is an attribute"):
        parse("always d = amount", [amount])


@pytest.mark.parametrize(
    ("text", "at", "words"),
    [
        (
            "attribute billing: symbol\nattribute shipping: symbol\n"
            "if billing != shipping then d = review",
            "shipping then",
            'write `shipping` for the attribute, or "shipping" for the text',
        ),
        ("if amount > 5 then payout = amount", "amount", "`amount`"),
        ("if a = 1 then p = 0\nif amount > 5 then p = amount", "amount", "`amount`"),
        ("if b = x and not(a = b) then d = 1", "b)", "`b`"),
        ("attribute c: red, blue\nlet ok = c = red", "red", 'write "red"'),
        ('attribute c: red, blue\nlet ok = c = "rde"', '"rde"', 'one of "red", "blue"'),
        ("attribute c: red, blue\nlet x = 2 * c", "* c", "'*' does not take a number and text"),
        ("attribute born: date\nlet x = born + 30", "+ 30", "days(a, b)"),
        ("attribute born: date\nif born * 1 > 2 then d = 1", "* 1", "a date"),
        ("attribute s: boolean\nalways s = a + 1", "+ 1", "true or false"),
        ("let x = y + 1\nlet y = a > 1", "+ 1", "true or false"),
        ('let x = if a > 1 then 1 else "no"', '"no"', "expected a number"),
        ('let x = a * 2\nif x = "high" then d = 1', "x =", "expected a number"),
        ("if a + 1 then d = 1", "+ 1", "true or false"),
        ("let x = rond(a, 2)", "rond", "did you mean 'round'"),
        ("let x = years(a)", "years", "years(from, to), found 1 argument"),
        ("let x = 2024-02-30", "2024", "2024-02-30"),
        ("let x = (a + b\nalways d = 1", "always", "expected ')'"),
        ("let x = if a then 1\nalways d = 1", "always", "expected 'else'"),
        ("let x = round(net pay)", "pay", "backquotes"),
        ("let x = a * (1-rate)\nif rate > 1 then d = 1", "1-rate", "write 1 - rate"),
        (NUMBERS + "let x = a-b", "a-b", "write a - b"),
        ("if b <= null then d = 1", "null", "'is missing'"),
        (NUMBERS + "if b != NULL then d = 1", "NULL", "'is missing'"),
        (NUMBERS + "always b = null", "null", "within a formula"),
        ("if 2a > 1 then d = 1 and e = 2b + 1", "2b", "a number or a name"),
        (NUMBERS + "if a > a-b then d = 1", "a-b", "write a - b"),
        (LOAN + 'let x = loan > "maybe"', '"maybe"', 'one of "decline"'),
        (LOAN + "let x = loan > other", "other", "in double quotes"),
        ("let x = 2a", "2a", "a number or a name"),
        ("let x = 1\nlet x = 2", "x = 2", "line 1 declares"),
        ("let x = 1\nalways x = 2", "x = 2", "no rule may conclude"),
        ("always d = 1 and d = 2", "d = 2", "once"),
        ("r: if a = 1 then d = 1\nr: if b = 1 then e = 1", "r:", "another conclusion"),
        ("if a = 1 then loan = refer\nif loan >= refer then d = 1", "loan >=", "has no order"),
        (LOAN + "if loan > maybe then d = 1", "maybe", "decline < refer < approve"),
        (LOAN + "let x = max(loan, b)", "max", "declared order"),
        ("attribute a: x > y", "> y", "lowest up"),
        ("attribute a: x < y < x", "x", "twice"),
        ("attribute a: number from 5 to 1", "5", "lower end first"),
        ("attribute a: date from 5", "5", "expected a date"),
        ("attribute a: symbol from 5", "symbol", "before a range"),
        ("assert x: a increases with a", "a", "another attribute"),
        ("let x = " + "-(" * 200 + "a" + ")" * 200, "-(" * 50 + "a", "150 deep"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_points_at_its_column(text, at, words):
    with pytest.raises(RuleSyntaxError) as caught:
        parse(text)
    offset = text.rindex(at)
    place = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    assert words in caught.value.cause
    assert (caught.value.line, caught.value.column) == place
