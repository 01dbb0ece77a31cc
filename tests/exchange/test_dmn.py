"""Reading DMN: the answers that the standard prescribes, tables as rules, and what is refused."""

import random
import re
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

import pytest

from kb.errors import CaseError, KBError, RuleError
from kb.exchange.dmn_reader import read_dmn
from kb.rules.inference.system import RuleSystem
from tests.exchange.dmn_models import (
    NAMESPACES,
    box,
    context,
    decision,
    given,
    invocation,
    item,
    knowledge,
    model,
    output,
    table,
    tag,
    text,
)


def read(*parts, folder=None, **options):
    content = model(*parts, **options).encode()
    return RuleSystem({"m.dmn": read_dmn(content, "m.dmn", folder)})


def values(system, *cases, goal="d"):
    cases = [each if isinstance(each, dict) else {"a": each} for each in cases]
    return [system.classify(each, goal).value for each in cases]


def as_rules(logic):
    return [given("a"), decision("d", logic, inputs=["a"])]


def as_formula(logic):
    """The table of a function that is a value cannot be rules."""
    call = decision("d", "[f][1](a)", inputs=["a"], calls=["f"])
    return [given("a"), knowledge("f", logic, a=""), call]


both_forms = pytest.mark.parametrize("form", [as_rules, as_formula])


@both_forms
@pytest.mark.parametrize(
    ("cell", "matched"),
    [
        ("-", [1, 2, 3, None]),
        ("", [1, 2, 3, None]),
        ("1, 3.0", [1, 3]),
        ("<2, >=3", [1, 3]),
        ("[1..3)", [1, 2]),
        ("]1..3[", [2]),
        ("(-1.5..2]", [1, 2]),
        ("null, > 2", [3, None]),
        ("not(2)", [1, 3, None]),
        ("!= 2", [1, 3, None]),
        ("== 2", [2]),
        ("not(2, null)", [1, 3]),
        ("not (null)", [1, 2, 3]),
        ("not([2..3))", [1, 3]),
        ("[1, 3]", [1, 3]),
        ("> 1 + 1", [3]),
        ("odd(?), 2", [1, 2, 3]),
        ("? > 1 and ? < 3", [2]),
        ("cellInput * 2 = 4", [2]),
    ],
)
def test_cells(cell, matched, form):
    system = read(*form(table(f'{cell}|"x"', '99|"y"', policy="FIRST")))
    assert [a for a in (1, 2, 3, None) if values(system, a) == ["x"]] == matched


ROWS = (">0|8", ">1|-10", ">2|8")
HITS = {
    "UNIQUE": [None, 8, None, None],
    "ANY": [None, 8, None, None],
    "FIRST": [None, 8, 8, 8],
    "PRIORITY": [None, 8, -10, -10],
    "RULE ORDER": [None, [8], [8, -10], [8, -10, 8]],
    "OUTPUT ORDER": [None, [8], [-10, 8], [-10, 8, 8]],
    "COLLECT": [[], [8], [8, -10], [8, -10, 8]],
    "COLLECT+SUM": [None, 8, -2, 6],
    "COLLECT+MIN": [None, 8, -10, -10],
    "COLLECT+MAX": [None, 8, 8, 8],
    "COLLECT+COUNT": [0, 1, 2, 2],
}


@both_forms
@pytest.mark.parametrize("policy", HITS)
def test_hit_policies_and_the_default_output(policy, form):
    system = read(*form(table(*ROWS, policy=policy, outputs=[output(values="-10, 8")])))
    assert values(system, 0, 1, 2, 3) == HITS[policy]
    assert bool(system.decisions) == (form is as_rules)
    default = output(values="-10, 8, 7", default="7")
    system = read(*form(table(*ROWS, policy=policy, outputs=[default])))
    assert values(system, 0, 1, 2, 3) == [7, *HITS[policy][1:]]


@pytest.mark.parametrize(("policy", "status"), [("UNIQUE", "conflict"), ("ANY", "decided")])
def test_only_any_lets_rules_overlap(policy, status):
    system = read(*as_rules(table(">0|8", ">1|8", policy=policy)))
    assert system.classify({"a": 2}).status == status


def random_table(rng):
    policy, cells = rng.choice([*HITS]), ["-", "1", "<2", "[1..2]", "not(1)", "null", "> b", "0, 3"]
    n_outputs = 1 if "+" in policy else rng.randint(1, 2)
    results = ["1", "2", "3"] + (
        [] if "PRIORITY" in policy or "OUTPUT" in policy else ["b", "null"]
    )
    rows = [
        "|".join(rng.choices(cells, k=2) + rng.choices(results, k=n_outputs))
        for _ in range(rng.randint(1, 4))
    ]
    ranked = "2, 3, 1" if len(results) == 3 else ""
    outputs = [output(name if n_outputs > 1 else "", values=ranked) for name in "xy"[:n_outputs]]
    return table(*rows, inputs=["a", "a + b"], policy=policy, outputs=outputs)


def random_model(logic):
    inputs = {"inputs": ["a", "b"]}
    return [
        *(given(name, "number") for name in "ab"),
        knowledge("f", logic.replace(' id="r', ' id="s'), a="", b=""),
        decision("d", logic, **inputs),
        decision("e", "[f][1](a, b)", calls=["f"], **inputs),
    ]


def test_a_table_answers_alike_as_rules_and_as_a_formula():
    rng = random.Random(0)
    cases = [{"a": a, "b": b} for a in (0, 1, 2, None) for b in (0, 1, None)]
    for _ in range(60):
        system = read(*random_model(logic := random_table(rng)))
        assert values(system, *cases) == values(system, *cases, goal="e"), logic


def test_tables_answer_as_drools_does(drools):
    rng = random.Random(1)
    for _ in range(25):
        parts = random_model(logic := random_table(rng))
        system = read(*parts)
        for case in ({"a": rng.randint(0, 3), "b": rng.randint(0, 2)} for _ in range(3)):
            assert values(system, case) == [drools.evaluate(model(*parts), case).get("d")], logic


@pytest.mark.parametrize("xmlns", NAMESPACES)
def test_every_version_is_read(xmlns):
    system = read(given("a", "feel:number"), decision("d", table("<5|a * 2")), xmlns=xmlns)
    assert values(system, 2) == [4]


def test_a_table_of_the_first_version_is_read():
    column = tag("clause", text("inputExpression", "a"), text("inputEntry", "<5", id="i"))
    result = tag("clause", text("outputEntry", '"low"', id="o"))
    rule = tag("rule", tag("condition", "i"), tag("conclusion", "o"))
    logic = tag("Decision", tag("DecisionTable", column, result, rule), name="d")
    system = read(logic, xmlns="http://www.omg.org/spec/DMN/20130901")
    assert values(system, 1, 5) == ["low", None]


def test_a_number_keeps_all_its_digits():
    system = read(decision("d", table('612345678901234567|"block"', '-|"allow"', policy="FIRST")))
    assert values(system, 612345678901234567, "612345678901234568") == ["block", "allow"]


def test_a_list_is_an_input_and_a_collected_list_feeds_a_formula():
    rules = table('list contains(?, "x")|8', "count(?) > 1|-10", "-|8", policy="COLLECT")
    system = read(
        item("tTags", "string", many=True),
        given("a", "tTags"),
        decision("points", rules),
        decision("d", "mean(points)"),
    )
    answer = system.classify({"a": ["x", "y"]})
    assert (answer.value, answer.values["points"]) == (2, [8, -10, 8])
    assert values(system, '["y"]') == [8]


def test_declared_values_and_ranges_refuse_others():
    listed = read(decision("d", table('not("p")|"x"', values='"p","q"')))
    with pytest.raises(CaseError, match="expected p or q"):
        listed.classify({"a": "r"})
    digit = item("t", "integer", allowed="[0..9]"), given("a", "t")
    with pytest.raises(CaseError, match="at most 9"):
        read(*digit, decision("d", "a")).classify({"a": 10})
    assert values(read(decision("d", table('-|"x"', values="[0..9]"))), 9, 10) == ["x", None]


def test_text_dates_and_durations_in_cells():
    assert values(read(decision("d", table('"007"|1'))), "007", "7") == [1, None]
    assert values(read(decision("d", table('"a"|1'))), "a", "A") == [1, None]
    assert values(read(decision("d", table('< "b"|1'))), "a", "c") == [1, None]
    for cell, type in (('< date("2024-02-01")', ""), ('< "2024-02-01"', "date")):
        dated = read(decision("d", table(f"{cell}|1", type=type)))
        assert values(dated, "2024-01-31", date(2024, 2, 1)) == [1, None]
    waited = read(decision("d", table('> duration("P1D")|1')))
    assert values(waited, "P2D", timedelta(hours=1)) == [1, None]
    zoned = read(decision("d", table('< @"2024-01-01T12:00:00Z"|1')))
    assert values(zoned, "2024-01-01T13:00:00+02:00", "2024-01-01T13:00:00Z") == [1, None]


@pytest.mark.parametrize("used", ["Guest count", "Guest_count", "guests", "Guest count.guests"])
def test_tables_link_by_decision_id_or_output(used):
    first = decision("Guest count", table('"p"|4', '"q"|10', outputs=[output("guests")]))
    last = table('< 10|"x"', '>= 10|"y"', inputs=[used], ids="s")
    system = read(decision("d", last, uses=["Guest count"]), first)
    assert values(system, "p", "q", "r") == ["x", "y", None]
    assert system.goals == ("d",)


def test_several_outputs_are_a_record_and_each_is_a_goal():
    outputs = [output("rate"), output("band")]
    fee = table('<5|1.5|"low"', "<9|null|null", policy="FIRST", outputs=outputs)
    system = read(decision("d", fee), decision("twice", "d.rate * 2", uses=["d"]))
    record = {"rate": Decimal("1.5"), "band": "low"}
    assert values(system, 1, 7, 9) == [record, {"rate": None, "band": None}, None]
    assert values(system, 1, goal="band") + values(system, 1, goal="twice") == ["low", 3]


PERSON = item("tPerson", born="date", **{"net pay": "number"}, nick="string")


def test_the_fields_of_a_structure_are_inputs():
    system = read(PERSON, given("p", "tPerson"), decision("d", "p.net pay + p.born.year"))
    assert system.inputs() == ("p.net pay", "p.born")
    nested = {"p": {"net pay": 1, "born": "2000-01-01", "nick": "Al"}}
    flat = {"p.net pay": "1", "p.born": "2000-01-01"}
    assert values(system, nested, flat, {"p": None}) == [2001, 2001, None]
    assert system.classify({"p": {"net pay": 1}}).needs == ("p.born",)


def test_dates_within_a_list_of_structures_may_be_text():
    people = item("tPeople", "tPerson", many=True), given("a", "tPeople")
    system = read(PERSON, *people, decision("d", 'a[born < @"2000-01-01"].nick'))
    case = [{"born": "1999-12-31", "nick": "Al"}, {"born": date(2000, 1, 1), "nick": "Bo"}]
    assert values(system, case) == [["Al"]]


def test_check_finds_nothing_in_a_complete_table_on_a_field(run, write):
    rules = table('< 3|"new"', '>= 3|"old"', 'null|"new"', inputs=["booking.years"], type="integer")
    run("add", "b.kb", write("m.dmn", model(decision("d", rules))))
    assert run("check", "b.kb", "--json")["findings"] == []


RELATION = tag(
    "relation", tag("column", name="a"), tag("column", name="b"), tag("row", box("1"), box("a"))
)
LOOP = {"iteratorVariable": "x"}


def part(name, logic):
    return tag(name, box(logic))


@pytest.mark.parametrize(
    ("logic", "value"),
    [
        (context(x="a + 1", y="x * 2"), {"x": 3, "y": 6}),
        (context("a * x", x="a + 1", a="10"), 30),
        (context("[{x: 7}, {x: 1}][x > 2].x", x="a"), [7]),
        (
            context(
                "f(3)",
                k="a",
                f=tag("functionDefinition", tag("formalParameter", name="a"), box("a * k")),
            ),
            6,
        ),
        (context(x=table("2|5"), y="x + 1"), {"x": 5, "y": 6}),
        (context(table("2|[f][1](3)"), k="a", f="function(n) n * k"), 6),
        (tag("list", box("a"), box("null")), [2, None]),
        (RELATION, [{"a": 1, "b": 2}]),
        (invocation("substring", string='"abc"', **{"start position": "a"}), "bc"),
        (tag("conditional", part("if", "a > 1"), part("then", "1"), part("else", "0")), 1),
        (tag("conditional", part("if", "a"), part("then", "1"), part("else", "0")), None),
        (tag("filter", part("in", "[{n: 1}, {n: 3}]"), part("match", "n > a")), [{"n": 3}]),
        (tag("for", part("in", "[1, 2]"), part("return", "x * a"), **LOOP), [2, 4]),
        (tag("some", part("in", "[1, 2]"), part("satisfies", "x = a"), **LOOP), True),
        (tag("every", part("in", "[1, 2]"), part("satisfies", "x = a"), **LOOP), False),
        ("1 / (a - 2)", None),
    ],
    ids=lambda each: str(each)[:12],
)
def test_boxed_expressions(logic, value):
    assert values(read(given("a", "number"), decision("d", logic)), 2) == [value]


@pytest.mark.parametrize(
    ("logic", "type", "value"),
    [
        ("a", "string", None),
        ("[a]", "number", 2),
        ("a", "tNumbers", [2]),
        ('[a, "x"]', "tNumbers", None),
        ("a", "tDigit", 2),
        ("a * 5", "tDigit", None),
        (table("2|10"), "tDigit", None),
        (table("2|1", policy="COLLECT"), "number", 1),
        ("[a] instance of tNumbers", "", True),
    ],
)
def test_a_result_is_converted_to_its_type_or_is_null(logic, type, value):
    types = item("tNumbers", "number", many=True), item("tDigit", "number", allowed="[0..9]")
    assert values(read(*types, given("a", "number"), decision("d", logic, type=type)), 2) == [value]


def test_the_table_of_a_knowledge_model_is_rules_in_each_decision_that_invokes_it():
    band = knowledge("band", table('<5|"low"', '>=5|"high"', inputs=["n"]), n="number")
    uses = decision("d", invocation("band", n="a * 2")), decision("e", "band(a)")
    system = read(given("a", "number"), band, *uses)
    answers = [system.classify({"a": 3}, goal) for goal in "de"]
    assert [(each.value, each.rules) for each in answers] == [
        ("high", ("m.dmn#r2",)),
        ("low", ("m.dmn#r1.e",)),
    ]


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("factorial(a)", 6),
        ("twice(n: a)", 6),
        ('twice("x")', None),
        ("twice(1, 2)", None),
        ("for n in [1] return add up(a + n)", [9]),
        ("sum(a)", "mine"),
    ],
)
def test_knowledge_models_are_functions(call, value):
    functions = [
        knowledge("factorial", "if n < 2 then 1 else n * factorial(n - 1)", n="number"),
        knowledge("twice", "n * 2", n="number"),
        knowledge("add up", "mean(for n in [5] return n + x)", x=""),
        knowledge("sum", '"mine"', x=""),
    ]
    assert values(read(given("a", "number"), *functions, decision("d", call)), 3) == [value]


def test_a_function_that_holds_an_input_is_not_shared_between_cases():
    parts = decision("f", "function(n) n * a"), decision("d", "f(2)"), given("a", "number")
    answers = read(*parts).classify_many([{"a": 1}, {"a": 5}], "d")
    assert answers["decision"].to_list() == ["2", "10"]


def test_a_decision_service_is_a_function_of_its_inputs():
    parts = (("outputDecision", "#gross"), ("inputDecision", "#rate"), ("inputData", "#a"))
    service = tag("decisionService", *(tag(k, href=v) for k, v in parts), name="price", id="price")
    steps = decision("rate", "2"), decision("net", "a + 1"), decision("gross", "net * rate")
    system = read(given("a"), *steps, service, decision("d", "[gross, price(10, 3)]"))
    assert values(system, 1) == [[4, 33]]


def test_a_model_imports_those_beside_it(run, write, folder):
    parts = item("tAge", "number"), given("a", "tAge"), knowledge("half", "n / 2", n="")
    write(
        "lib.dmn", model(*parts, decision("next", "a + 1"), decision("unused", "1"), namespace="l")
    )
    link = tag("import", name="lib", namespace="l", importType=NAMESPACES[3])
    main = decision("d", "lib.half(lib.next)", type="lib.tAge", uses=["l#next"])
    run("add", "b.kb", write("m.dmn", model(link, main)))
    (folder / "lib.dmn").unlink()
    assert run("classify", "b.kb", "a=3", "--json")["value"] == 2
    assert "import 'lib': no readable .dmn file" in run("add", "c.kb", "m.dmn", status=2).stderr


def test_models_that_import_each_other_are_refused(write, folder):
    write("lib.dmn", model(tag("import", name="m", namespace="m"), namespace="l"))
    with pytest.raises(RuleError, match="import each other"):
        read(tag("import", name="lib", namespace="l"), folder=folder)


JAVA = tag("functionDefinition", box("1"), kind="Java")
SCRIPT = text("literalExpression", "a && b", expressionLanguage="javascript")
DOUBLING = [item(f"t{n + 1}", x=f"t{n}", y=f"t{n}") for n in range(40)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (model(decision("d", JAVA)), "decision 'd': a function of the kind Java"),
        (model(decision("d", SCRIPT)), "the expression language javascript"),
        (model(decision("d", table("${a > 1}|1"))), "rule r1: .*JUEL"),
        (model(decision("d", "is defined(a)")), "the function 'is defined'"),
        (model(decision("d", table("> > |1"))), "rule r1: in '> >': expected a value"),
        (model(decision("d", table("1|1", policy="BEST"))), "no hit policy BEST"),
        (model(decision("d", table('1|"x"', policy="PRIORITY"))), "list of output values"),
        (model(decision("d", "1", type="tLost")), "the type tLost is not defined"),
        (model(decision("d", "1", uses=["e"])), "requires 'e'"),
        (model(decision("d", "e"), decision("e", "d")), "cycle: . -> . -> ."),
        (model(decision("d", "1"), given("d")), "two elements have the name 'd'"),
        (model(tag("import", name="x", importType="http://www.dmg.org/PMML-4_3")), "PMML"),
        (model(tag("import", name="x", namespace="x")), "added as a file"),
        (model(item("t0", "number"), *DOUBLING, given("a", "t40")), "10,000 parts"),
        (model(decision("d", "<list>" * 2000 + "</list>" * 2000)), "nested too deep"),
        (model(), "no decision"),
        ("<html/>", "expected the definitions of DMN"),
        ("", "not well-formed"),
        ('<!DOCTYPE d [<!ENTITY e "x">]>' + model(decision("d", "1")), "DOCTYPE"),
    ],
    ids=lambda each: each if len(each) < 30 else "",
)
def test_anything_else_is_refused_by_name(content, cause):
    with pytest.raises(RuleError, match=f"^m.dmn: .*{cause}"):
        read_dmn(content.encode(), "m.dmn")


def test_functions_that_call_each_other_twice_are_not_written_out_without_end():
    chain = [knowledge(f"f{n + 1}", f"f{n}(x) + f{n}(x + x)", x="") for n in range(12)]
    system = read(knowledge("f0", "x", x=""), *chain, decision("d", "f12(a)"))
    assert values(system, 1) == [3**12]


def test_a_row_that_would_multiply_out_too_far_tests_formulas():
    names = "abcefghijklmnopqrstu"
    system = read(decision("d", table("|".join(["not(1)"] * 20) + "|5", inputs=names)))
    assert len(system.rules) <= 64
    assert values(system, dict.fromkeys(names, 2), dict.fromkeys(names, 2) | {"a": 1}) == [5, None]


def test_a_rule_without_its_input_entry_makes_no_version(run, write, folder):
    faulty = model(decision("d", table('1|"p"'))).replace(text("inputEntry", "1"), "")
    result = run("add", "b.kb", write("x.dmn", faulty), status=2)
    assert "x.dmn: decision 'd': rule r1: the input entry for a is absent" in result.output
    assert not (folder / "b.kb").exists()


def test_two_files_may_use_the_same_ids_under_any_suffix(run, write):
    run("add", "b.kb", write("one.xml", model(decision("d", table('1|"x"')))))
    run("add", "b.kb", write("one.txt", model(decision("d", table('2|"y"')))))
    run("add", "b.kb", write("bare.dmn", model(decision("d", table('3|"z"', ids="")))))
    ids = {rule["id"] for rule in run("rules", "b.kb", "--json")["rules"]}
    assert ids == {"one.xml#r1", "one.txt#r1", "w1"}


WHOLE = model(
    PERSON,
    item("tDigit", "number", allowed="[0..9]"),
    given("p", "tPerson"),
    given("a", "tDigit"),
    knowledge(
        "f", table('"p","q"|4', "not(null)|n", inputs=["p"], policy="COLLECT+SUM"), n="", p=""
    ),
    decision("n", invocation("f", n="a", p="p.nick"), type="tDigit", calls=["f"]),
    decision("e", context("x[1].b", x=RELATION)),
    decision(
        "d",
        table(
            '[1..5)|< date("2024-01-01")|"x"|e',
            inputs=["n", "p.born"],
            policy="PRIORITY",
            outputs=[output("u", values='"x"', default='"x"'), output("v", type="number")],
        ),
        uses=["n"],
    ),
)
SPARE = ["", "null", "-", "not(", "1e999", "true", "COLLECT", "date", "d", "a", "p", "f", "?", "1"]


def damaged(rng):
    parts = re.split(r'((?<=<text>)[^<]*|"[^"<>]*"|(?<=<typeRef>)\w*)', WHOLE)
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(1, len(parts), 2)
        word = rng.choice([*SPARE, *parts[1::2]]).strip('"')
        parts[index] = f'"{word}"' if parts[index - 1].endswith("=") else word
    content = "".join(parts)
    leaves = list(re.finditer(r"<(\w+)[^<>]*>(<text>[^<]*</text>)?</\1>", content))
    start, end = rng.choice(leaves).span() if rng.random() < 0.3 else (0, 0)
    return content[:start] + content[end:]


def test_a_damaged_file_gives_answers_or_one_clear_error():
    rng, n_read = random.Random(0), 0
    for _ in range(60):
        with suppress(KBError):
            system = RuleSystem({"m": read_dmn(damaged(rng).encode(), "m.dmn")})
            for goal in system.goals:
                system.classify({}, goal).to_json()
                system.classify(dict.fromkeys(system.inputs(goal)), goal).to_json()
            n_read += 1
    assert 6 < n_read < 54
