"""A change says what it replaces, revives or overrides, and holds the assertions."""

import pytest

import kb
from kb.errors import OptionError, RuleError
from kb.rules.model.overrides import stale_overrides
from kb.rules.proofs import assertions

NORMAL = "if temperature = normal then flu = no"


def id_of(base, text):
    return next((rule.id for rule in base.rules() if rule.text == text), None)


def test_a_file_that_is_added_again_names_what_goes_and_what_changes(folder):
    base = kb.KnowledgeBase("b.kb")
    first = (
        "let n = a + 1\nbig: if n > 5 then d = x\nif n < 0 then d = y\nsame: if n = 1 then d = y"
    )
    assert base.add("a.rules", text=first).notes == ()
    second = base.add("a.rules", text=first.replace("+", "-").replace("5", "6").replace("0", "-1"))
    assert second.notes == ("replaces the file a.rules; drops w1; changes n and big",)
    assert second.replaced == base.log()[1].replaced == ["a.rules"]


def test_a_table_that_is_learned_again_says_so(base, flu, data, run):
    said = run("learn", "b.kb", data / "flu.csv", "--method", "cover").stderr
    assert "note: replaces the table for flu; drops r" in said
    appended = base.learn(flu.take([0]), append=True)
    assert (appended.replaced, appended.notes) == ([], ())


def test_a_removed_rule_stays_out_until_that_is_lifted(base, flu):
    name = id_of(base, NORMAL)
    base.remove(name)
    appended = base.learn(flu.take([5]), append=True)
    assert (id_of(base, NORMAL), appended.rules) == (None, 6)
    assert appended.notes[0].startswith(f"leaves out {name}, which someone removed")
    base.learn(flu.take([0, 1, 2, 3, 4]), method="minimal")
    base.learn(flu, method="minimal")
    assert id_of(base, NORMAL) is None
    assert base.remove(name, undo=True).action == "restore"
    assert id_of(base, NORMAL) not in (None, name)
    base.learn(flu, method="minimal")
    assert id_of(base, NORMAL)
    with pytest.raises(OptionError, match="unknown removed rule"):
        base.remove(name, undo=True)


def test_a_removed_rule_stays_out_when_its_score_changes(folder, data):
    base, table = kb.KnowledgeBase("b.kb"), kb.read_table(data / "weather.csv")
    base.learn(table, method="weighted", max_rules=3)
    rule = next(each for each in base.rules() if each.conditions)
    base.remove(rule.id)
    assert "leaves out" in " ".join(base.learn(table, append=True).notes)
    assert rule.conditions not in [each.conditions for each in base.rules()]


def test_whatever_brings_a_rule_back_says_so(base):
    text = "if flu = yes then advice = rest\nif flu = no then advice = work"
    base.add("a.rules", text=text)
    base.remove("w2", "r1")
    assert base.add("a.rules", text=text).notes == (
        "replaces the file a.rules; brings back the removed w2",
    )
    assert base.restore(1).notes == (
        "replaces the table for flu; brings back the removed r1",
        "takes out the file a.rules with 2 rules: that version lacks it",
    )
    assert base.restore(2).notes == ("brings back the file a.rules",)


def test_an_override_is_said_outright_and_found_once_it_is_stale(base, flu):
    name = id_of(base, NORMAL)
    added = base.add("a.rules", text=f"{name}: if temperature = normal then flu = yes")
    assert added.notes == (f"{name} in a.rules overrides the learned rule {name}: {NORMAL}",)
    assert base.learn(flu.take([0]), append=True).notes == ()
    assert stale_overrides(base.system().sources) == []
    assert base.remove("a.rules").notes == (
        f"brings back the learned {name}, no longer overridden",
    )
    base.restore(2)
    relearned = base.learn(flu.take([0, 1, 2, 3, 4]), method="minimal")
    (stale,) = stale_overrides(kb.KnowledgeBase("b.kb").system().sources)
    assert (stale.id, relearned.notes[-1]) == (name, stale.stale_text)


@pytest.mark.parametrize(("n_written", "last"), [(8, "r8 in a.rules overrides"), (10, "2 more")])
def test_many_overrides_are_counted(folder, data, n_written, last):
    base = kb.KnowledgeBase("b.kb")
    base.learn(kb.read_table(data / "weather.csv"), method="minimal")
    notes = base.add("a.rules", text="\n".join(r.line for r in base.rules()[:n_written])).notes
    assert notes[-1].startswith(last)


def test_a_written_name_that_no_learned_rule_had_overrides_nothing(folder, flu):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="r2: if temperature = low then flu = no")
    assert base.learn(flu, method="minimal").notes == ()
    assert (len(base.rules()), stale_overrides(base.system().sources)) == (8, [])


def test_a_written_policy_says_that_it_overrides_the_learned_one(folder, flu):
    base = kb.KnowledgeBase("b.kb")
    base.learn(flu, method="possible")
    (said,) = base.add("a.rules", text="policy flu: vote").notes
    assert said.startswith("the policy vote in a.rules overrides the policy unite")
    assert base.add("b.rules", text="if a = x then d = y").notes == ()


ADULTS = "attribute age: integer\nassert adults: if age < 18 then loan != approve\n"


def test_a_change_that_violates_an_assertion_is_refused_with_the_case(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("rules.rules", text="minor: if age < 18 then loan = decline\notherwise loan = approve")
    base.add("law.rules", text=ADULTS)
    table = kb.read_table({"age": [10, 12, 30, 40], "loan": ["approve"] * 2 + ["decline"] * 2})
    base.add("rules.rules", text="otherwise loan = decline")
    with pytest.raises(RuleError, match=r"(?s)nothing was stored.*adults.*age="):
        base.learn(table)
    base.restore(2)
    for change in (
        lambda: base.remove("minor"),
        lambda: base.add("rules.rules", text="if age > 16 then loan = approve"),
    ):
        with pytest.raises(RuleError, match="adults"):
            change()
    assert len(base.log()) == 4
    base.remove("minor", "adults")
    assert base.classify({"age": 3}).value == "approve"


def test_an_assertion_that_is_not_settled_in_time_is_stored_and_marked(folder, run, monkeypatch):
    check = assertions.check_assertions
    monkeypatch.setattr(assertions, "check_assertions", lambda system: check(system, seconds=1e-9))
    version = kb.KnowledgeBase("b.kb").add(
        "a.rules", text=ADULTS + "if age > 20 then loan = approve"
    )
    assert version.unproved == ["adults"]
    assert "the assertion adults is not proved" in version.notes[-1]
    assert "not proved: adults" in run("log", "b.kb").stdout


def test_a_removal_names_each_source_once_and_takes_a_rule_with_its_file(base):
    base.add("a.rules", text="if flu = yes then advice = rest")
    removed = base.remove("flu", "table:flu", "r1")
    assert (removed.replaced, base.rules().ids) == (["table:flu"], ["w1"])
    base.remove("w1")
    with pytest.raises(OptionError, match="unknown file, decision or rule"):
        base.remove("w1")


def test_undoing_one_removal_leaves_the_others(base, flu):
    base.add("a.rules", text="if flu = yes then advice = rest\nif flu = no then advice = work")
    base.remove("r1", "r2", "w1", "w2")
    base.learn(flu, method="minimal")
    base.remove("r1", "w1", undo=True)
    base.learn(flu, method="minimal")
    assert {"r1", "r2", "w1", "w2"} & set(base.rules().ids) == {"r1", "w1"}


def test_learning_again_tells_only_of_what_happened(base, flu):
    assert base.learn(flu, method="minimal").notes[0] == "replaces the table for flu"
    base.remove(id_of(base, NORMAL))
    notes = " ".join(base.learn(flu.take([0, 1, 2, 3, 4]), method="minimal").notes)
    assert "leaves out" not in notes and "brings back" not in notes


def test_a_change_within_a_rule_is_told_under_the_rule_alone(folder, write):
    base, text = kb.KnowledgeBase("b.kb"), "big: if a + 1 > 5 then d = x"
    base.add("a.rules", text=text)
    assert base.add(write("a.rules", text)).notes == ()
    notes = base.add(write("a.rules", text.replace("+", "-"))).notes
    assert notes == ("replaces the file a.rules; changes big",)


def test_an_override_that_ends_with_its_table_is_neither_stale_nor_brought_back(base, flu):
    name = id_of(base, NORMAL)
    base.add("a.rules", text=f"{name}: if temperature = normal then flu = yes")
    assert base.remove("flu").notes == ()
    base.restore(2)
    assert "brings back" not in " ".join(base.learn(flu.take([0, 1, 2, 3, 4])).notes)


def test_rules_that_stand_for_a_base_may_break_an_assertion_so_that_check_can_tell(write):
    base = kb.load(write("a.rules", ADULTS + "otherwise loan = approve"))
    assert not base.check().passed
