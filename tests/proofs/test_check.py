import random
import shlex
from itertools import product

import pytest

import kb
from kb.documents import model_of
from kb.errors import OptionError
from kb.rules.proofs.checking import Findings, check
from kb.runtime.budget import watching


def told(findings, kind):
    return [each.message for each in findings if each.kind == kind]


def ids(findings, kind):
    return [each.rules for each in findings if each.kind == kind]


@pytest.fixture
def checked(run, write):
    def checked(*lines, status=1):
        run("add", "b.kb", write("r.rules", "\n".join(lines)))
        document = run("check", "b.kb", "--json", status=status)
        model_of(Findings).model_validate(document)
        return document["findings"]

    return checked


def test_overlapping_ranges_conflict_with_a_witness_between_them(checked):
    [found] = checked(
        "attribute t: number", "hot: if t > 10 then d = fan", "cold: if t < 15 then d = coat"
    )
    assert (found["kind"], found["rules"]) == ("conflict", ["hot", "cold"])
    assert 10 < found["witness"]["t"] < 15


def test_a_test_for_missing_does_not_hide_a_gap(checked):
    [found] = checked(
        "attribute n: number",
        "if n is missing then d = ask",
        "if n < 3 then d = small",
        "if n > 3 then d = big",
    )
    assert (found["kind"], found["witness"]) == ("gap", {"n": 3})


def test_a_mistyped_attribute_is_named(checked):
    found = checked(
        "attribute colour: red, green",
        "attribute d: stop, go",
        "if colour = red then d = stop",
        "if colour = green then d = go",
        "if colur = red then d = go",
    )
    [slip] = [each for each in found if each["kind"] == "undeclared"]
    assert slip["attribute"] == "colur"
    assert "did you mean colour?" in slip["message"]


def test_sound_rules_pass(checked, run):
    assert not checked("if n < 3 then d = small", "otherwise d = big", status=0)
    assert run("check", "b.kb").stdout == "No findings.\n"


def test_a_printed_witness_can_be_given_to_classify(checked, run):
    checked('if "the mode" = "by road" and n is missing then d = p', "always d = q")
    witness = run("check", "b.kb", status=1).stdout.splitlines()[1]
    assert run("classify", "b.kb", *shlex.split(witness), "--json")["status"] == "conflict"


@pytest.mark.parametrize(
    ("kind", "low", "high", "gaps"),
    [
        ("integer", "3", "4", []),
        ("number", "3", "4", ["3 < x < 4"]),
        ("number", "0.3", "0.30000000000000004", ["0.3 < x < 0.30000000000000004"]),
        ("date", "2024-01-31", "2024-03-01", ["2024-01-31 < x < 2024-03-01"]),
    ],
)
def test_gaps_are_exact_over_ranges(system, kind, low, high, gaps):
    rules = system(
        f"attribute x: {kind}", f"if x <= {low} then d = a", f"if x >= {high} then d = b"
    )
    messages = [each.replace('"', "") for each in told(check(rules), "gap")]
    assert messages == [f"No rule gives d a value when {each}." for each in gaps]


def test_a_gap_is_one_region_however_many_cases_it_holds(system):
    rules = [f"if on = yes and x{i} > {i} then d = a" for i in range(20)]
    found = check(system("attribute on: yes, no", *rules, "if on = yes then d = a"))
    assert told(found, "gap") == ["No rule gives d a value when on = no."]


def test_a_symbol_that_no_rule_names_is_a_gap_with_a_hint(system):
    [gap] = check(system("if light = red then go = no"))
    assert gap.witness == {"light": "other"}
    assert gap.message == (
        "No rule gives go a value when light != red. "
        "If there is no other, declare them all: attribute light: red"
    )
    found = check(system("if a != x and n > 0 then d = p", "if a = x then d = q"))
    assert told(found, "gap")[0].startswith("No rule gives d a value when a != x and n <= 0.")


@pytest.mark.parametrize("values", [("yes", "no"), ("Yes", "No"), ("true", "false")])
def test_yes_with_no_is_a_complete_list(system, values):
    rules = [f"if a = {value} then d = d{number}" for number, value in enumerate(values)]
    assert check(system(*rules)).passed
    assert told(check(system(rules[0])), "gap")


@pytest.mark.parametrize("test", ["a = x", "a is not missing"])
def test_otherwise_is_needed_for_what_the_rules_leave(system, test):
    assert not check(system(f"if {test} then d = p", "otherwise d = q"))


def test_a_gap_in_a_step_counts_where_the_goal_shows_it(system):
    step = ["if n > 0 then s = high", "if s = high then d = go"]
    assert told(check(system(*step)), "gap") == [
        "No rule gives d a value when s has no answer. For example, s has none when n <= 0."
    ]


def test_a_gap_in_a_step_counts_though_the_goal_has_an_answer(system):
    rules = [
        "if ratio < 0.30 then burden = light",
        "if ratio >= 0.35 then burden = heavy",
        "if burden = heavy then loan = decline",
        "otherwise loan = approve",
    ]
    [gap] = [each for each in check(system(*rules)) if each.kind == "gap"]
    assert (gap.attribute, gap.goal) == ("burden", "burden")
    assert "0.3 <= ratio < 0.35" in gap.message
    assert not told(check(system(*rules, "if burden is missing then loan = refer")), "gap")


def test_three_rules_may_clash_though_no_two_do(system):
    rules = system("a: always d in {x, y}", "b: always d in {y, z}", "c: if n > 0 then d in {x, z}")
    assert ids(check(rules), "conflict") == [("a", "b", "c")]


def test_two_paths_from_one_ambiguous_value_never_mix(system):
    found = check(
        system(
            "always s in {x, y}",
            "if s = x then left = yes",
            "if s = y then right = yes",
            "both: if left = yes and right = yes then d = odd",
            "otherwise d = fine",
        )
    )
    assert ids(found, "unreachable") == [("both",)]


def test_a_rule_is_redundant_if_other_branches_hide_its_effect(system):
    found = check(
        system(
            "always s in {x, y}",
            "wide: always d in {p, q}",
            "narrow: if s = x then d = p",
        )
    )
    assert ids(found, "redundant") == [("narrow",)]


def test_values_outside_a_declared_list_are_told(system):
    found = check(system("attribute a: x, y", "attribute d: p", "w: if a != z then d = q"))
    assert [each.split(",")[0] for each in told(found, "undeclared")] == ["z", "q"]


def test_an_undeclared_attribute_is_told_only_where_declaring_is_the_habit(system):
    declarations, rule = ["attribute x1: number", "attribute y: number"], "x1 > 0 and y > 0"
    assert not told(check(system(declarations[0], "if x1 > 0 and x2 > 0 then d = p")), "undeclared")
    found = check(system(*declarations, f"if {rule} and wind > 0 then d = p"))
    assert [each.attribute for each in found if each.kind == "undeclared"] == ["wind"]


def test_a_complete_table_has_no_findings():
    rows = [(a, b, "yes" if a == b else "no") for a, b in product("xyz", repeat=2)]
    table = kb.read_table(dict(zip("abd", zip(*rows, strict=True), strict=True)))
    found = check(kb.induce(table).system)
    assert found.complete and not found


def test_a_table_contradicts_a_written_rule_where_that_is_in_force(checked, run, write):
    run("learn", "b.kb", write("t.csv", "a,n,d\nx,1,yes\nx,9,no\ny,2,no\nx,8,no\nx,7,no\n"))
    found = checked(
        "policy d: priority",
        "if n > 5 then size = big",
        "broad: if a = x and size = big then d = yes priority 1",
        "exception: if n = 8 then d = no priority 2",
    )
    [wrong] = [each for each in found if each["kind"] == "contradicted"]
    assert (wrong["rules"], wrong["objects"]) == (["broad"], [2, 5])


def test_a_number_that_means_missing_is_no_witness(run, write):
    run("learn", "b.kb", write("t.csv", "x,d\n1.5,a\n-1,a\n9.5,b\n"), "--na", "-1")
    run("add", "b.kb", write("r.rules", "if x >= 0 then e = ok"))
    found = kb.KnowledgeBase("b.kb").check(goal="e")
    [below] = [each.witness["x"] for each in found if each.message.endswith("x < 0.")]
    assert below < 0 and below != -1


def test_the_limit_is_for_each_kind_and_is_told(system):
    rules = system(*(f"if n = {i} then d = p" for i in range(5)), "w: if n = 0 then d = q")
    found = check(rules, limit=5)
    assert (len(told(found, "gap")), len(told(found, "conflict"))) == (5, 1)
    assert list(found.cut_short) == ["gap"]
    assert check(rules, limit=6).complete
    with pytest.raises(OptionError):
        check(rules, limit=0)


def test_a_check_that_is_stopped_claims_nothing(system):
    with watching() as watch:
        watch.stop.set()
        found = check(system("if n < 3 then d = small", "otherwise d = big"))
    assert set(found.cut_short) == {"gap", "conflict", "unreachable", "redundant"}
    assert found and not found.passed and not found.findings


def test_a_deep_chain_is_checked(system):
    steps = [f"if d{i} = y and x{i} > 0 then d{i + 1} = y" for i in range(1000)]
    others = [f"otherwise d{i + 1} = n" for i in range(1000)]
    assert check(system(*steps, *others), seconds=None).passed


def test_few_of_many_rules_need_the_solver(system, solver_calls):
    rng = random.Random(0)

    def rule():
        tests = (f"a{a} = v{rng.randrange(3)}" for a in rng.sample(range(30), 4))
        return f"if {' and '.join(tests)} then d = c{rng.randrange(3)}"

    rules = [rule() for _ in range(1000)]
    found = check(system(*rules, f"twin: {rules[0]}"), seconds=None)
    assert ("twin",) in ids(found, "redundant")
    assert set(found.cut_short) == {"gap", "conflict"}
    assert len(solver_calls) < 100


def test_a_check_that_is_not_complete_does_not_pass(run, write):
    rules = write("r.rules", "if n < 3 then d = small\notherwise d = big")
    assert run("check", rules).stdout == "No findings.\n"
    assert "Not complete" in run("check", rules, "--seconds", "1e-9", status=1).stdout


def test_a_folder_is_checked_as_a_whole(run, write, folder):
    (folder / "rules").mkdir()
    write("rules/a.rules", "if n < 3 then d = small")
    assert "n >= 3" in run("check", "rules", status=1).stdout
    write("rules/b.rules", "otherwise d = big")
    assert run("check", "rules").stdout == "No findings.\n"


@pytest.mark.parametrize(
    ("declaration", "tests", "witness"),
    [
        ("boolean", ["= true"], False),
        ("time", ["< 08:30", "> 08:30"], "08:30:00"),
        ("integer", ["<= 612345678901234567", "> 612345678901234568"], 612345678901234568),
        ("number", ["<= 0.1", ">= 0.10000000000000000002"], "0.10000000000000000001"),
        ("integer from 0 to 9", ["< 9"], 9),
    ],
)
def test_a_witness_is_a_value_of_its_kind(checked, declaration, tests, witness):
    [gap] = checked(f"attribute x: {declaration}", *(f"if x {each} then d = a" for each in tests))
    assert gap["witness"] == {"x": witness}


def test_nothing_outside_a_declared_range_counts(system):
    found = check(
        system(
            "attribute x: integer from 0 to 9", "if x >= 0 then d = a", "far: if x > 9 then d = b"
        )
    )
    assert [(each.kind, each.rules) for each in found] == [("unreachable", ("far",))]


def test_a_blank_counts_just_where_it_is_missing(system):
    rules = "if n < 3 then d = small", "if n >= 3 then d = big"
    assert check(system(*rules)).passed
    [gap] = check(system("optional attribute n: number", *rules))
    assert gap.witness == {"n": None}


def test_the_only_test_for_a_blank_is_not_redundant(system):
    assert check(
        system("if n is missing then d = a", "if n > 0 then d = b", "otherwise d = a")
    ).passed


def test_a_stale_override_is_a_finding(run, write):
    run("learn", "b.kb", write("t.csv", "a,d\nx,yes\ny,no\nz,no\n"))
    run("add", "b.kb", write("r.rules", "r1: if a = x then d = no"))
    assert not ids(kb.KnowledgeBase("b.kb").check(), "stale")
    run("learn", "b.kb", write("t.csv", "b,d\nu,yes\nv,no\n"))
    assert ids(kb.KnowledgeBase("b.kb").check(), "stale") == [("r1",)]


def test_a_typed_dmn_input_with_a_path_is_declared(run, write):
    model = """<definitions name="m" namespace="m"
    xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/">
    <decision id="d" name="discount"><decisionTable hitPolicy="FIRST">
    <input id="a">
    <inputExpression typeRef="integer"><text>booking.years</text></inputExpression></input>
    <input id="b"><inputExpression typeRef="string"><text>tier</text></inputExpression>
    <inputValues><text>"gold","basic"</text></inputValues></input>
    <output id="o" typeRef="integer"/>
    <rule><inputEntry><text>&gt; 2</text></inputEntry><inputEntry><text>"gold"</text></inputEntry>
    <outputEntry><text>5</text></outputEntry></rule>
    <rule><inputEntry><text>-</text></inputEntry><inputEntry><text>-</text></inputEntry>
    <outputEntry><text>0</text></outputEntry></rule></decisionTable></decision></definitions>"""
    assert run("check", write("m.dmn", model)).stdout == "No findings.\n"


def test_a_mistyped_name_in_a_formula_is_named(system):
    found = check(
        system("attribute income: number", "let a = income * 2 + incme", "if a > 0 then d = x")
    )
    assert told(found, "undeclared") == ["incme, used by a, is not declared; did you mean income?"]


def test_a_learned_score_that_only_moves_the_probabilities_is_not_redundant():
    rows = [("p", "yes")] * 99 + [("p", "no")] + [("q", "yes")] * 60 + [("q", "no")] * 40
    rules = kb.induce([{"a": a, "d": d} for a, d in rows], method="weighted")
    assert len(rules) > 1 and {rules.classify({"a": a}).value for a in "pq"} == {"yes"}
    assert not ids(check(rules.system), "redundant")


def test_a_gap_behind_an_ambiguous_step_is_told_by_its_first_value(system):
    found = check(system("always s in {x, y, z}", "if s = x and n > 0 then d = p"))
    assert told(found, "gap") == ["No rule gives d a value when n <= 0."]
