"""The DMN export: its types and ids, and the way back into `kb`."""

import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings

from kb.errors import OptionError
from kb.exchange.dmn_reader import read_dmn
from kb.exchange.exporting import export
from kb.rules.inference.system import RuleSystem
from tests.exchange import systems
from tests.exchange.engines import DMN, as_text
from tests.exchange.systems import answers, every, written
from tests.exchange.test_policies import SCENARIOS
from tests.plain_rules import plain_systems

TYPED = """
attribute age: integer
attribute member: boolean
attribute day: date
attribute start: time
attribute size: small, large
attribute fee: number
policy fee: priority
young: if age < 16 and member = true then fee = 0 priority 1 because "children ride free"
if 16 <= age < 65 and day >= 2024-02-01 and start < 08:30 and size != small then fee = age / 4
otherwise fee = 19.90
if fee > 10 then dear = true
otherwise dear = false
"""


def model_of(system, goal=None):
    return systems.exported(system, ".dmn", goal).decode()


def read_back(model):
    return RuleSystem({"m.dmn": read_dmn(model.encode(), "m.dmn")})


def as_plain_dmn(model):
    return re.sub("<extensionElements>.*</extensionElements>", "", model, flags=re.S)


def test_inputs_and_decisions_keep_their_types(drools):
    model = model_of(written(TYPED))
    variables = ElementTree.fromstring(model).iter(f"{DMN}variable")
    types = {each.get("name"): each.get("typeRef") for each in variables}
    wanted = {"age": "number", "member": "boolean", "day": "date", "start": "time"}
    wanted |= {"size": "string", "fee": "number", "dear": "boolean", "dear_status": "string"}
    assert wanted.items() <= types.items()
    assert re.findall(r'name="(\w+)" typeRef="\w+" kb:kind="(\w+)"', model) == [("age", "integer")]
    assert drools.validate(model) == []
    case = {"age": 45, "member": True, "day": "2024-02-01", "start": "08:00:00", "size": "large"}
    results = drools.evaluate(model, case)
    assert (results["fee"], results["fee_rules"]) == (Decimal("11.25"), ["row 2"])
    assert results["dear"] is True


def test_inputs_and_outputs_have_ids_and_rules_keep_their_reasons():
    root = ElementTree.fromstring(model_of(written(TYPED)))
    for tag in ("input", "inputExpression", "output", "rule", "decisionTable", "decision"):
        assert {each.get("id") is not None for each in root.iter(f"{DMN}{tag}")} == {True}
    ids = [each.get("id") for each in root.iter() if each.get("id")]
    assert len(ids) == len(set(ids))
    cells = [each.text for each in next(root.iter(f"{DMN}rule")).iter() if each.text.strip()]
    assert cells[:3] == ["then fee = 0 priority 1, because children ride free", "< 16", "true"]
    assert cells[-1] == '"young"'


@pytest.mark.parametrize(
    ("premise", "cell"),
    [
        ("s in {p, q}", '"p", "q"'),
        ("b = false", "false"),
        ("1 < n <= 2", "(1..2]"),
        # These have a column of their own, which is true or false.
        ("b in {true, false}", "true"),
        ("n >= 1 and n < 1", "true"),
    ],
)
def test_a_plain_condition_is_a_plain_cell(premise, cell):
    model = model_of(written(f"attribute b: boolean\nif {premise} then d = x"))
    assert ElementTree.fromstring(model).findtext(f".//{DMN}inputEntry/{DMN}text") == cell


def test_parts_of_a_second_are_refused_or_invalid(drools):
    with pytest.raises(OptionError, match="parts of a second"):
        export(written('if t < "2024-01-31T12:00:00.5" then d = x'), "never.dmn")
    model = model_of(written('if t <= "2024-01-31T12:00:00" then d = x'))
    assert drools.evaluate(model, {"t": "2024-01-31T12:00:00.5"})["d_status"] == "invalid"


def check_round_trip(system, goal, cases):
    """With its extension a model gives the same answers; without, the same status and value."""
    model, wanted = model_of(system, goal), answers(system, goal, cases)
    cases = [{name: case[name] for name in system.inputs(goal)} for case in cases]
    assert answers(read_back(model), None, cases) == wanted
    plain = read_back(as_plain_dmn(model))
    status = next(name for name in plain.nodes if name.endswith("_status"))
    for case, (word, value) in zip(cases, wanted, strict=True):
        assert plain.classify(case, status).value == word
        assert as_text(plain.classify(case, goal).value) == value


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_every_policy_reads_back(scenario):
    check_round_trip(scenario.system(), scenario.goal, scenario.cases())


@settings(max_examples=5)
@given(plain_systems(most_steps=2))
def test_random_chains_with_awkward_names_read_back(plain):
    system, goal, cases = systems.made_awkward(plain)
    check_round_trip(system, goal, [case for case in cases[::3] if None not in case.values()])


def test_kinds_read_back():
    cases = [case for case in systems.KINDS_CASES if None not in case.values()]
    check_round_trip(written(systems.KINDS.replace("T12:00:00", "")), "d", cases[:16])
    cases = every(
        age=[15, 45], member=[True], day=[date(2024, 2, 1)], start=["08:00"], size=["large"]
    )
    check_round_trip(written(TYPED), "dear", cases)


@pytest.mark.parametrize("method", systems.LEARNING)
def test_learned_rules_read_back(method):
    system = systems.learned(method)
    cases = [case for case in systems.LEARNED_CASES if None not in case.values()]
    check_round_trip(system, "grade", cases)


def test_a_model_that_was_edited_is_read_as_it_now_stands(run, write, folder):
    run("add", "b.kb", write("r.rules", "if n < 16 then d in {x, y}\nif n > 65 then d = x"))
    run("export", "b.kb", "--output", "r.dmn")
    model = (folder / "r.dmn").read_text("utf-8")
    laid_out = model.replace("\n  ", "\n\t").replace("<decision ", '<decision label="mine" ')
    assert read_back(laid_out).classify({"n": 10}).status == "ambiguous"
    wide = read_dmn(model.replace("UTF-8", "UTF-16").encode("utf-16"), "m.dmn")
    assert RuleSystem({"m.dmn": wide}).classify({"n": 10}).status == "ambiguous"
    edited = read_back(model.replace("<text>&gt; 65</text>", "<text>&gt; 60</text>"))
    assert edited.classify({"n": 62}).value == "x"
    forged = read_back(model.replace("if n &gt; 65 then d = x", "if n &gt; 65 then d = z"))
    assert forged.classify({"n": 70}).value == "x"


def foreign(inputs, logic):
    """Read a model from elsewhere, with some inputs by their types and a decision `Total Price`."""
    elements = [
        f'<inputData id="i{n}" name="{name}"><variable name="{name}" typeRef="{kind}"/></inputData>'
        for n, (name, kind) in enumerate(inputs.items())
    ]
    required = "".join(
        f'<informationRequirement><requiredInput href="#i{n}"/></informationRequirement>'
        for n in range(len(inputs))
    )
    elements.append(f'<decision id="d" name="Total Price">{required}{logic}</decision>')
    root = f'<definitions xmlns="{DMN.strip("{}")}" namespace="n" name="m">'
    return read_back(f"{root}{''.join(elements)}</definitions>")


def literal(text):
    return f"<literalExpression><text>{text}</text></literalExpression>"


def test_a_model_that_was_read_is_exported_with_its_formulas(drools):
    formula = literal("sum(for line in Order Lines return line.price * 2)")
    exported = model_of(foreign({"Order Lines": "Any"}, formula))
    assert drools.validate(exported) == []
    lines = [{"price": 1.25}, {"price": 2}]
    assert drools.evaluate(exported, {"Order_Lines": lines})["Total_Price"] == Decimal("6.5")
    assert read_back(exported).classify({"Order Lines": lines}).value == Decimal("6.5")


@pytest.mark.parametrize(("low", "high"), [(300.0, 850.0), (300.0, None), (None, 850.0)])
def test_a_model_that_was_read_keeps_its_ranges(drools, low, high):
    rules = foreign({"n": "number"}, literal("n * 2")).sources["m.dmn"]
    ranged = [replace(a, low=low, high=high) if a.name == "n" else a for a in rules.attributes]
    exported = model_of(RuleSystem({"m": replace(rules, attributes=tuple(ranged))}))
    assert drools.validate(exported) == []
    found = answers(read_back(exported), None, every(n=[299, 300, 850, 851]))
    assert [status == "invalid" for status, _ in found] == [bool(low), False, False, bool(high)]


def test_a_table_that_collects_records_is_exported(drools):
    table = """<decisionTable hitPolicy="COLLECT">
      <input><inputExpression><text>n</text></inputExpression></input>
      <output name="item"/><output name="price"/>
      <rule><inputEntry><text>&gt; 1</text></inputEntry>
        <outputEntry><text>"tea"</text></outputEntry><outputEntry><text>2</text></outputEntry>
      </rule></decisionTable>"""
    exported = model_of(foreign({"n": "number"}, table), "Total Price")
    assert drools.validate(exported) == []
    assert drools.evaluate(exported, {"n": 2})["Total_Price"] == [{"item": "tea", "price": 2}]


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_fault_in_a_formula_from_dmn_stays_null_elsewhere(engine):
    inputs = {"a": "number", "b": "number"}
    cases = every(a=[7.0, None], b=[2.0, 0.0])
    statuses = engine.check(foreign(inputs, literal("floor(a / b)")), None, cases, decimals=0)
    assert statuses == {"decided", "no_match"}
    engine.check(foreign(inputs, literal("a > b")), None, cases)
    for formula in ("a = b", "a != b", "if a > b then 1 else 2"):
        with pytest.raises(OptionError, match="cannot treat null as"):
            engine.run(foreign(inputs, literal(formula)), None, cases)


def test_a_workbook_that_will_not_read_back_says_so(tmp_path, caplog):
    caplog.set_level("INFO", "kb")
    export(foreign({"n": "number"}, literal("n * 2")), tmp_path / "r.xlsx")
    assert "only for reading: its formula Total Price" in caplog.text
