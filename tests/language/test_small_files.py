"""Small files of rules, of kinds that rule engines often get wrong, through the command."""

import pytest

LIGHTS = ["if light != red then d = go", "if light != green then d = wait"]
RIVALS = ["one: if a = yes and b = yes then d = p", "two: if a = yes and c = yes then d = q"]
RANGE = ["if 2.0 < x < 7 then d = inside", "otherwise d = outside"]
MODES = ['if mode = "by road" then d = p', 'if mode in {"by rail, night", air} then d = q']
ZONES = ["attribute zone: north, south", "if zone in {north, south} then d = ship"]
ZONES += ["otherwise d = review"]
HEAT = ["attribute t: number", "hot: if t > 10 then d = fan", "cold: if t < 15 then d = coat"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("lines", "case", "status", "decisions"),
    [
        (LIGHTS, ["light=red"], "decided", ["wait"]),
        (LIGHTS, [], "needs_input", []),
        (RIVALS, ["a=yes", "b=yes", "c=yes"], "conflict", ["p", "q"]),
        *((RANGE, [f"x={x}"], "decided", ["inside"]) for x in ("2.5", "3")),
        *((RANGE, [f"x={x}"], "decided", ["outside"]) for x in ("2", "2.0", "7.0")),
        (MODES, ["mode=by rail, night"], "decided", ["q"]),
        (MODES, ["mode=by road"], "decided", ["p"]),
        (MODES, ["mode=night"], "no_match", []),
        (ZONES, [], "decided", ["ship"]),
        ([f"optional {ZONES[0]}", *ZONES[1:]], ["zone="], "decided", ["review"]),
        ([f"optional {ZONES[0]}", *ZONES[1:]], [], "needs_input", []),
        (HEAT, ["t=12"], "conflict", ["coat", "fan"]),
    ],
)
def test_one_case(run, write, lines, order, case, status, decisions):
    # The tests below store their rules; a file that stands for a base is quicker.
    answer = run("classify", write("r.rules", "\n".join(lines[::order])), *case, "--json")
    assert (answer["status"], answer["decisions"]) == (status, decisions)
    assert len(answer["needs"]) == (status == "needs_input")
    assert lines != RIVALS or sorted(answer["rules"]) == ["one", "two"]


@pytest.mark.parametrize(
    ("text", "cases", "decisions"),
    [
        ("if a = x then d = yes\nif a = y then d = no", "a x x y x", ["yes", "yes", "no", "yes"]),
        ("if score > 50 then d = alert", "score 51 50 52", ["alert", "", "alert"]),
    ],
)
def test_a_file_of_cases(run, write, text, cases, decisions):
    run("add", "b.kb", write("r.rules", text))
    found = run("classify", "b.kb", "--cases", write("c.csv", cases.replace(" ", "\n")), "--json")
    assert ["".join(each["decisions"]) for each in found["answers"]] == decisions


def test_an_undeclared_value_in_a_case_is_bad_input(run, write):
    run("add", "b.kb", write("r.rules", "\n".join(ZONES)))
    assert "north or south" in run("classify", "b.kb", "zone=east", status=2).stderr


def test_a_listing_can_be_added_to_another_base(run, write):
    run("learn", "b.kb", write("t.csv", "heat,d\nvery high,see a doctor\nlow,rest\n"))
    for other, options in (("c.kb", []), ("d.kb", ["--join"])):
        run("add", other, write("out.rules", run("rules", "b.kb", *options).stdout))
        assert run("classify", other, "heat=very high", "--json")["decisions"] == ["see a doctor"]


def test_a_file_with_one_bad_line_adds_nothing(run, write):
    run("add", "b.kb", write("r.rules", LIGHTS[0]))
    error = run("add", "b.kb", write("s.rules", f"{RANGE[0]}\nif x then d = 1"), status=2).stderr
    assert "s.rules, line 2, column 6" in error
    assert (
        len(run("log", "b.kb", "--json")["versions"])
        == run("rules", "b.kb", "--json")["count"]
        == 1
    )


ACCOUNT = "if account = 612345678901234567 then d = block\notherwise d = allow"
PRICES = "attribute price: number\nif a = 1 then price = 19.9\nif b = 1 then price = 19.90"
TENTHS = "if a + b = 0.3 then d = exact\notherwise d = rounded"
SAME = "if billing != `shipping` then d = review\notherwise d = ship"


@pytest.mark.parametrize(
    ("text", "case", "value"),
    [
        (ACCOUNT, "account=612345678901234568", "allow"),
        (ACCOUNT, "account=612345678901234567", "block"),
        (ACCOUNT.replace("=", ">", 1), "account=612345678901234568", "block"),
        (ACCOUNT.replace("account", "account - 1"), "account=612345678901234568", "block"),
        (PRICES, "a=1 b=1", 19.9),
        (TENTHS, "a=0.1 b=0.2", "exact"),
        (SAME, "billing=DE shipping=DE", "ship"),
        (SAME, "billing=DE shipping=FR", "review"),
        ("attribute payout: number\nalways payout = amount", "amount=12.5", 12.5),
        ("if city = Zürich then d = near", "city=Zu\u0308rich", "near"),
        ("if city = Zu\u0308rich then d = near", "city=Zürich", "near"),
        ('let d = city = "Zu\u0308rich"', "city=Zürich", True),
        ('if a = "+1" then d = x\notherwise d = y', "a=1", "y"),
        ('if a = 1 then d = "1.10"', "a=1.0", "1.10"),
        ('if a = "5" or a > 7 then d = "true"', "a=5.0", "true"),
        ("if code = 007 then d = spy\notherwise d = clerk", "code=7", "clerk"),
        ("if t >= 08:30 then d = late\notherwise d = early", "t=9:00", "late"),
        ("let d = years(born, on)", "born=2000-02-29 on=2018-02-28", 17),
        ('let d = due + @"PT12H"', "due=2024-01-31", "2024-01-31T12:00:00"),
    ],
)
def test_a_value_keeps_its_meaning(run, write, text, case, value):
    run("add", "b.kb", write("r.rules", text))
    assert run("classify", "b.kb", *case.split(), "--json")["value"] == value


def test_learned_rules_that_are_added_back_match_in_any_letter_case(run, write):
    run("learn", "b.kb", write("t.csv", "smoker,city,d\nNo,Paris,x\nYes,Paris,y\nNo,Rome,z\n"))
    run("add", "c.kb", write("out.rules", run("rules", "b.kb").stdout))
    assert run("classify", "c.kb", "smoker=no", "city=paris", "--json")["value"] == "x"


def test_a_word_that_another_file_makes_an_attribute_is_refused(run, write):
    run("add", "b.kb", write("one.rules", "if amount > 5 then big = yes"))
    error = run("add", "b.kb", write("two.rules", "always payout = amount"), status=2).stderr
    assert 'write `amount` for the attribute, or "amount" for the text' in error
