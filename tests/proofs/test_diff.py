import pytest

import kb
from kb.documents import model_of
from kb.errors import OptionError
from kb.rules.proofs.diffing import Diff, diff
from kb.runtime.budget import watching

ADULT = "if age >= 18 then d = adult", "otherwise d = child"


def shifts(result):
    return {(each.before[:2], each.after[:2]) for each in result.changes}


def decided(value):
    return "decided", (value,)


def test_a_moved_threshold_is_shown_and_counted(run, write):
    run("add", "b.kb", write("r.rules", "\n".join(ADULT)))
    run("add", "b.kb", write("r.rules", "\n".join(ADULT).replace("18", "21")))
    cases = write("c.csv", "age\n17\n18\nold\n20.5\n21\n")
    found = run("diff", "b.kb", 1, 2, "--cases", cases, "--json")
    model_of(Diff).model_validate(found)
    assert [rule["text"] for rule in found["added"]] == ["if age >= 21 then d = adult"]
    assert [rule["text"] for rule in found["removed"]] == ["if age >= 18 then d = adult"]
    [change] = found["changes"]
    assert (change["before"], change["after"], found["equivalent"]) == (["adult"], ["child"], False)
    assert 18 <= change["witness"]["age"] < 21
    assert (found["cases"]["count"], found["cases"]["changed"]) == (5, 2)
    assert [each["row"] for each in found["cases"]["rows"]] == [2, 4]
    assert (
        "adult -> child: 2 cases (rows 2 and 4)" in run("diff", "b.kb", 1, "--cases", cases).stdout
    )


def test_a_preview_can_be_compared_before_it_is_saved(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("r.rules", text="\n".join(ADULT))
    result = diff(base.system(), base.preview("r.rules", text="\n".join(ADULT[::-1])))
    assert (result.equivalent, result.added, result.removed) == (True, (), ())
    model_of(Diff).model_validate(result.to_json())


def test_a_rule_means_the_same_in_any_order_of_its_parts(system):
    before = system("if a in {x, y} and n > 1 then d in {p, q}")
    assert not diff(before, system("new: if n > 1 and a in {y, x} then d in {q, p}")).added


def test_other_rules_may_be_equivalent(system):
    after = system("if age < 18 then d = child", "otherwise d = adult")
    assert diff(system(*ADULT), after).equivalent is True


@pytest.mark.parametrize(
    ("before", "after", "witness"),
    [
        (
            ["optional attribute age: number", *ADULT],
            ["optional attribute age: number", "if age < 18 then d = child", "otherwise d = adult"],
            {"age": None},
        ),
        (ADULT, ["if age is missing then d = child", *ADULT], {"age": None}),
        (["if a != x then d = p"], ["if a = y then d = p"], {"a": "other"}),
    ],
)
def test_missing_and_unnamed_values_count(system, before, after, witness):
    assert [each.witness for each in diff(system(*before), system(*after)).changes] == [witness]


@pytest.mark.parametrize(
    ("before", "after"),
    [("x, y", "x"), ("symbol", "x, y"), ("number", "integer"), ("symbol", "date")],
)
def test_a_refused_value_is_a_difference(system, before, after):
    result = diff(*(system(f"attribute a: {kind}", "always d = p") for kind in (before, after)))
    assert shifts(result) == {(decided("p"), ("invalid", ()))}
    assert [each.attribute for each in result.declarations] == ["a"]


def test_a_changed_policy_is_told(system):
    rules = "always d = p priority 1", "always d = q"
    result = diff(system(*rules), system("policy d: priority", *rules))
    assert result.policies == (("d", "agree", "priority"),)
    assert shifts(result) == {(("conflict", ("p", "q")), decided("p"))}


def test_all_goals_are_compared_unless_one_is_named(system):
    before, after = system(*ADULT), system(*ADULT, "if age > 64 then pass = free")
    result = diff(before, after, cases=[{"age": 70}, {"age": 7}])
    assert [(each.goal, each.before.status) for each in result.changes] == [("pass", "no_match")]
    assert (result.cases.count, result.cases.changed) == (2, 1)
    assert diff(before, after, goal="d").equivalent is True
    with pytest.raises(OptionError, match="unknown goal"):
        diff(before, after, goal="e")


def test_each_edited_rule_gets_a_witness(system):
    def version(edge):
        return system(f"if x > {edge} then d = p", f"if y > {edge} then d = p")

    witnesses = [each.witness for each in diff(version(1), version(2)).changes]
    assert all(any(1 < each[name] <= 2 for each in witnesses) for name in "xy")


def test_one_case_in_a_trillion_is_found(system):
    needle = " and ".join(f"x{i} > 0" for i in range(40))
    steps = [f"if {needle} then s = rare", "otherwise s = usual", "otherwise d = p"]
    result = diff(system(*steps), system(*steps, "if s = rare then d = q"), goal="d")
    assert shifts(result) == {(decided("p"), decided("q"))}


def test_independent_ambiguous_steps_are_not_multiplied_out(system, solver_calls):
    steps = [f"if x{i} > 0 then s{i} in {{a, b}}" for i in range(24)]
    before = system(*steps, *(f"if s{i} = a then d = p" for i in range(24)))
    after = system(
        *steps, *(f"if s{i} != b then d = p" for i in range(24)), "if x0 < 0 and s0 = b then d = q"
    )
    assert diff(before, after, seconds=None).equivalent is True
    assert len(solver_calls) < 5


def test_votes_are_compared_by_their_sums(system):
    def version(p, q):
        return system(
            "policy d: vote",
            *(f"if x{i} > 0 then d = p score {p}" for i in range(3)),
            f"always d = q score {q}",
        )

    assert diff(version(0.1, 0.25), version(4, 11)).equivalent is True
    assert shifts(diff(version(0.1, 0.25), version(0.1, 0.3))) == {
        (decided("p"), ("ambiguous", ("p", "q")))
    }


def test_similarity_is_never_proved_on_a_sample(system):
    def version(level):
        return system("attribute x: interval", f"if x ~ [0,10] at {level} then d = p")

    assert diff(version(0.5), version(0.5)).equivalent is True
    result = diff(version(0.5), version(0.6))
    assert (result.equivalent, result.complete) == (None, False)


def test_a_diff_that_is_stopped_claims_nothing(system):
    with watching() as watch:
        watch.stop.set()
        assert diff(system(*ADULT), system(*ADULT)).equivalent is None


def test_the_limit_is_told(system):
    before, after = (system(*(f"if n = {i} then d = {v}{i}" for i in range(3))) for v in "pq")
    assert diff(before, after, limit=3).complete
    result = diff(before, after, limit=2)
    assert (len(result.changes), result.complete, result.equivalent) == (2, False, False)


def test_files_folders_and_bases_are_compared(run, write, folder):
    (folder / "old").mkdir()
    write("old/a.rules", ADULT[0])
    write("old/b.rules", ADULT[1])
    same = write("same.rules", "if age < 18 then d = child\notherwise d = adult")
    run("add", "b.kb", write("new.rules", "\n".join(ADULT).replace("18", "21")))
    assert "Proved equivalent" in run("diff", "old", same, "--exit-code").stdout
    assert run("diff", "old", "b.kb", "--json")["equivalent"] is False
    assert "adult -> child" in run("diff", "old", "b.kb", "--exit-code", status=1).stdout
    assert (
        "not proved"
        in run("diff", "old", same, "--exit-code", "--seconds", "1e-9", status=1).stdout
    )


def test_a_version_goes_before_a_file_of_its_name(run, write):
    run("add", "b.kb", write("r.rules", "\n".join(ADULT)))
    write("1", "always d = p")
    assert run("diff", "b.kb", 1, "--json")["equivalent"] is True


def test_a_narrower_range_is_a_difference(system):
    before, after = (system(f"attribute age: integer from 0 to {n}", *ADULT) for n in (120, 99))
    result = diff(before, after)
    assert result.declarations == (("age", "integer from 0 to 120", "integer from 0 to 99"),)
    assert [(each.witness, each.after.status) for each in result.changes] == [
        ({"age": 100}, "invalid")
    ]


def test_cases_that_can_be_read_only_once_count_for_both_versions(system):
    before, after = (system(f"if n > {edge} then d = p") for edge in (1, 2))
    counted = diff(before, after, cases=({"n": n} for n in range(5))).cases
    assert (counted.count, [each.row for each in counted.rows]) == (5, [3])
