"""Explaining, asking and testing a DMN model."""

import pytest

import kb

MODEL = """<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/" name="m" namespace="m">
  <inputData id="age" name="Age"><variable name="Age"/></inputData>
  <inputData id="years" name="Years of Service"><variable name="Years of Service"/></inputData>
  <decision id="extra" name="Extra Days">
    <informationRequirement><requiredInput href="#age"/></informationRequirement>
    <informationRequirement><requiredInput href="#years"/></informationRequirement>
    <decisionTable hitPolicy="COLLECT" aggregation="SUM">
      <input><inputExpression><text>Age</text></inputExpression></input>
      <input><inputExpression><text>Years of Service</text></inputExpression></input>
      <output/>
      <rule id="all"><inputEntry><text>-</text></inputEntry><inputEntry><text>-</text></inputEntry>
        <outputEntry><text>1</text></outputEntry></rule>
      <rule id="old"><inputEntry><text>&gt;= 60</text></inputEntry>
        <inputEntry><text>-</text></inputEntry><outputEntry><text>3</text></outputEntry></rule>
      <rule id="long"><inputEntry><text>-</text></inputEntry>
        <inputEntry><text>&gt;= 15</text></inputEntry>
        <outputEntry><text>2</text></outputEntry></rule>
    </decisionTable>
  </decision>
  <decision id="total" name="Total Days">
    <informationRequirement><requiredDecision href="#extra"/></informationRequirement>
    <literalExpression><text>22 + Extra Days</text></literalExpression>
  </decision>
</definitions>"""
CASE = {"Age": 30, "Years of Service": 20}


@pytest.fixture
def model(write):
    return kb.load(write("days.dmn", MODEL))


def test_the_arithmetic_and_the_sum_are_shown(model):
    text = str(model.explain(CASE))
    assert "22 + `Extra Days` = 22 + 3 = 25" in text
    assert "adds up: 1 (days.dmn#all) + 2 (days.dmn#long) = 3." in text


@pytest.mark.parametrize("wanted", [28, "28.0", "> 25"])
def test_why_not_finds_the_change(model, wanted):
    assert model.explain(CASE, why_not=wanted).to_json()["changes"] == [{"Age": 60}]
    assert model.explain(CASE, why_not=wanted, fixed=["Age"]).to_json()["changes"] == []


def test_a_consultation_and_a_test_use_the_models_own_names(model):
    talk = model.consult()
    while not talk.done:
        talk.answer(str(CASE[talk.question.attribute]))
    assert talk.result.value == 25
    trial = model.test([CASE | {"Total Days": each} for each in ("25.0", "26")])
    assert [each.number for each in trial.differences] == [2]
