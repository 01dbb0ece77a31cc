"""What is stored comes back as it was, in the form that the format defines."""

import json
from dataclasses import replace

import pytest

import kb
from kb.rules.model.expression import Name
from kb.storage.encoding import decode, encode


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (65.0, "65"),
        (0.5, "0.5"),
        (2.0**53 - 1, "9007199254740991"),
        (2.0**53, "9007199254740992.0"),
    ],
)
def test_a_number_is_stored_whole_only_while_that_is_exact(number, text):
    assert json.dumps(encode(number)) == text
    assert repr(decode(json.loads(text))) == repr(number)


def test_where_a_name_stood_in_its_text_is_not_stored():
    assert encode(Name("a")) == {"Name": {"name": "a"}}


def test_a_value_without_a_stored_form_is_refused():
    with pytest.raises(TypeError, match="type set"):
        encode({1})


def test_scores_and_levels_come_back(folder):
    text = "attribute a: interval\npolicy d: vote\nif a ~ [1,2] at 0.5 then d = x score 2.5"
    base = kb.KnowledgeBase("b.kb")
    parsed = [replace(each, id="") for each in base.preview("a.rules", text=text).rules]
    base.add("a.rules", text=text)
    assert [replace(each, id="") for each in kb.KnowledgeBase("b.kb").rules()] == parsed


def test_a_table_tells_of_its_gaps_without_being_read(folder, sql):
    kb.KnowledgeBase("b.kb").learn(kb.read_table({"a": ["x", None], "d": ["p", "q"]}))
    sql("b.kb", "DELETE FROM chunks")
    assert kb.KnowledgeBase("b.kb").classify({"a": None}).value == "q"


def test_the_values_of_a_table_stand_only_in_its_dataset_where_erasure_finds_them(base, sql):
    (description,) = sql("b.kb", "SELECT description FROM sources")[0]
    assert json.loads(description)["attributes"] == []
