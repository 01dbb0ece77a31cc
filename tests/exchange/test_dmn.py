"""Reading DMN, and reading back our own."""

import random
import re
from contextlib import suppress
from dataclasses import replace
from xml.sax.saxutils import escape

import pytest
from hypothesis import given

import kb
from kb.errors import KBError, RuleError
from kb.exchange.dmn import to_dmn
from kb.exchange.importing import read_rules
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Conclusion, Condition, Rule
from tests.exchange import systems
from tests.exchange.systems import answers, every, written
from tests.plain_rules import PlainSystem, plain_systems

NAMESPACES = [
    "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
    "http://www.omg.org/spec/DMN/20180521/MODEL/",
    *(f"https://www.omg.org/spec/DMN/{day}/MODEL/" for day in (20191111, 20211108, 20230324)),
]


def text(tag, content):
    return f"<{tag}><text>{escape(content)}</text></{tag}>"


def table(*rows, name="d", inputs=("a",), policy="UNIQUE", output="<output/>", column="", uses=()):
    """Write a decision. Each row is its cells, joined by |."""
    columns = "".join(f"<input>{text('inputExpression', each)}{column}</input>" for each in inputs)
    rules = "".join(
        f'<rule id="{name[0]}{number}">'
        + "".join(
            text("inputEntry" if place < len(inputs) else "outputEntry", cell)
            for place, cell in enumerate(row.split("|"))
        )
        + "</rule>"
        for number, row in enumerate(rows, 1)
    )
    needs = "".join(
        f'<informationRequirement><requiredDecision href="#{each}"/></informationRequirement>'
        for each in uses
    )
    return (
        f'<decision id="{name[0]}" name="{name}">{needs}<decisionTable hitPolicy="{policy}">'
        f"{columns}{output}{rules}</decisionTable></decision>"
    )


def model(*parts, namespace=NAMESPACES[2]):
    return f'<definitions xmlns="{namespace}" name="m" namespace="m">{"".join(parts)}</definitions>'


def read(content):
    return RuleSystem(read_rules(content.encode(), "m.dmn"))


def decisions(system, **values):
    return [decision or status for status, decision in answers(system, None, every(**values))]


@pytest.mark.parametrize(
    ("cell", "matched"),
    [
        ("-", [1, 2, 3, None]),
        ("", [1, 2, 3, None]),
        ("2", [2]),
        ("1, 3.0", [1, 3]),
        ("<2, >=3", [1, 3]),
        ("[1..3)", [1, 2]),
        ("]1..3[", [2]),
        ("(-1.5..2]", [1, 2]),
        ("null, > 2", [3, None]),
        ("not(2)", [1, 3, None]),
        ("!= 2", [1, 3, None]),
        ("not(2, null)", [1, 3]),
        ("not(null)", [1, 2, 3]),
        ("not([2..3))", [1, 3]),
    ],
)
def test_simple_tests(cell, matched):
    system = read(model(table(f'{cell}|"x"', '99|"y"')))
    assert [a for a in (1, 2, 3, None) if system.classify({"a": a}).decisions] == matched


@pytest.mark.parametrize(
    ("policy", "wanted"),
    [
        ("UNIQUE", ["x", "conflict", "y", "z"]),
        ("ANY", ["x", "conflict", "y", "z"]),
        ("FIRST", ["x", "x", "y", "z"]),
        ("PRIORITY", ["x", "y", "y", "z"]),
        ("COLLECT", ["x", "x; y", "y", "z"]),
    ],
)
@pytest.mark.parametrize("namespace", NAMESPACES)
def test_hit_policies_and_the_default_output(policy, wanted, namespace):
    output = text("outputValues", '"y","x","z"') + text("defaultOutputEntry", '"z"')
    rules = table('<= 2|"x"', '>= 2|"y"', policy=policy, output=f"<output>{output}</output>")
    assert decisions(read(model(rules, namespace=namespace)), a=[1, 2, 3, None]) == wanted


def test_declared_values_types_and_dates():
    listed = read(model(table('not("p")|"x"', column=text("inputValues", '"p","q"'))))
    with pytest.raises(KBError, match="expected p or q"):
        listed.classify({"a": "r"})
    item = (
        f'<itemDefinition name="t"><typeRef>feel:integer</typeRef>{text("allowedValues", "[0..9]")}'
    )
    ranged = model(f"{item}</itemDefinition>", table('-|"x"'))
    ranged = read(ranged.replace("<inputExpression>", '<inputExpression typeRef="t">'))
    assert ranged.attributes["a"].kind == "integer"
    assert decisions(ranged, a=[9, 10]) == ["x", "no_match"]
    dated = read(model(table('< date("2024-02-01")|true')))
    assert decisions(dated, a=["2024-01-31", "2024-02-01"]) == ["true", "no_match"]
    assert decisions(read(model(table('"007"|"x"'))), a=["007", "7"]) == ["x", "no_match"]


@pytest.mark.parametrize("used", ["Guest count", "guests", "Guest count.guests"])
def test_tables_link_by_output_or_by_decision(used):
    first = table('"p"|4', '"q"|10', name="Guest count", output='<output name="guests"/>')
    last = table('< 10|"x"', '>= 10|"y"', inputs=[used], uses=["G"])
    assert decisions(read(model(last, first)), a=["p", "q", "r"]) == ["x", "y", "no_match"]


def test_each_output_is_a_decision():
    outputs = '<output name="rate"/><output name="band"/>'
    system = read(model(table('<5|1.5|"low"', '-|2|"high"', policy="FIRST", output=outputs)))
    assert [system.classify({"a": 1}, g).decisions for g in ("rate", "band")] == [
        ("1.5",),
        ("low",),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (model(table('1|"x"', policy="RULE ORDER")), "hit policy RULE ORDER"),
        (model(table("1|1", policy='COLLECT" aggregation="SUM')), "aggregation SUM"),
        (model(table('> b|"x"')), "rule d1: expected values.*'> b'"),
        (model(table("1|a + 1")), r"rule d1: .*'a \+ 1'"),
        (model(table('1|"x"', inputs=["a + b"])), r"expression 'a \+ b'"),
        (model(table('1|"x"', '"p"|"y"')), "a has several types"),
        (model(table('< "p"|"x"')), "ranges of it"),
        (model(table("1|null", '-|"x"', policy="FIRST")), "null output"),
        (model(table('1|"x"', policy="PRIORITY")), "list of output values"),
        (model(table('1|"x"', output='<output typeRef="time"/>')), "type time"),
        (model('<decision name="d"><literalExpression/></decision>'), "'d': a literalExpression"),
        (model("<import/>", table('1|"x"')), "import"),
        (
            model(table("|".join(["not(1)"] * 20) + "|1", inputs="abcefghijklmnopqrstu")),
            "multiplies",
        ),
        (model(), "no decision table"),
        ("<html/>", "expected the definitions of DMN"),
        ("", "not well-formed"),
        ('<!DOCTYPE d [<!ENTITY e "x">]>' + model(table("1|&e;")), "DOCTYPE"),
    ],
    ids=lambda each: each if len(each) < 30 else "",
)
def test_anything_else_is_refused_by_name(content, cause):
    with pytest.raises(RuleError, match=f"^m.dmn: .*{cause}"):
        read(content)


def test_a_rule_without_its_input_entry_makes_no_version(run, write, folder):
    faulty = model(table('1|"p"')).replace(text("inputEntry", "1"), "").replace('"d1"', '"r1"')
    result = run("add", "b.kb", write("x.dmn", faulty), status=2)
    assert "x.dmn: decision 'd': rule r1: the input entry for a is absent" in result.output
    assert not (folder / "b.kb").exists()


def test_two_files_may_use_the_same_ids_under_any_suffix(run, write):
    run("add", "b.kb", write("one.xml", model(table('1|"x"'))))
    run("add", "b.kb", write("one.txt", model(table('2|"y"'))))
    run("add", "b.kb", write("bare.dmn", model(table('3|"z"')).replace(' id="d1"', "")))
    ids = {rule["id"] for rule in run("rules", "b.kb", "--json")["rules"]}
    assert ids == {"one.xml#d1", "one.txt#d1", "w1"}


def test_quoted_values_match_whole_after_a_round_trip(run, write):
    rules = 'if mode = "by road" then d = p\nif mode in {"by rail, night", air} then d = q\n'
    run("add", "b.kb", write("r.rules", rules))
    run("export", "b.kb", "--to", "dmn", "--output", "r.dmn")
    run("add", "new.kb", "r.dmn")
    for mode, wanted in {"by rail, night": ["q"], "by road": ["p"], "night": []}.items():
        with kb.KnowledgeBase("new.kb") as base:
            assert list(base.classify({"mode": mode}).decisions) == wanted


def check_round_trip(system, goal, cases):
    content = to_dmn(system, goal)
    assert "literalExpression" not in content
    back = read(content)
    known = [{name: case[name] for name in case if name in back.attributes} for case in cases]
    assert answers(back, goal, known) == answers(system, goal, cases)


@given(plain_systems(most_steps=3, policies=("agree", "priority")))
def test_plain_tables_come_back_with_the_same_behaviour(plain):
    rules = [
        replace(
            rule, conclusion=said._replace(values=said.values[:1], priority=int(rule.id[-1], 16))
        )
        for rule in plain.rules
        for said in [rule.conclusion]
    ]
    policies = dict.fromkeys(plain.policies, "priority") | {plain.goal: plain.policies[plain.goal]}
    rules += [
        Rule(f"{name} any", (Condition("a", "=", "q"),), Conclusion(name, ("x",), priority=-1))
        for name in policies
    ]
    check_round_trip(*systems.made_awkward(PlainSystem(tuple(rules), policies)))


def test_dates_and_concluded_numbers_come_back():
    check_round_trip(written(systems.KINDS), "d", systems.KINDS_CASES)


def test_a_damaged_file_gives_rules_or_one_clear_error():
    rng = random.Random(0)
    first = table('"p","q"|4', "not(null)|10", name="n", policy="FIRST")
    whole = [
        model(first, table('[1..5)|date("2024-01-01")', inputs=["n"], uses=["n"])),
        to_dmn(written(systems.KINDS), "d"),
    ]
    spare = [
        "",
        "null",
        "-",
        "not(",
        '"\\ud800"',
        "1e999",
        "true",
        "PRIORITY",
        "date",
        "d",
        "a",
        "<",
    ]
    n_read = 0
    for _ in range(1_500):
        parts = re.split(r'(<[^>"]*>|"[^"]*"|[,()]|\.\.)', rng.choice(whole))
        for _ in range(rng.randint(1, 2)):
            word = rng.choice(spare)
            parts[rng.randrange(len(parts))] = rng.choice([word, f'"{word}"', rng.choice(parts)])
        with suppress(KBError):
            system = read("".join(parts))
            system.classify({}, system.goals[0])
            n_read += 1
    assert 100 < n_read < 1_400
