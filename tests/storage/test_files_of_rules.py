"""Several files, folders, and rules that stand for a base."""

import os
import shutil
from hashlib import sha256
from itertools import permutations

import pytest

import kb
from kb.errors import OptionError, RuleError, StorageError


@pytest.fixture
def put(folder):
    def put(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        return name

    return put


@pytest.fixture
def regions(put):
    return [put(f"{each}/policy.rules", f"if a = x then {each} = y") for each in ("eu", "us")]


def sources(path="b.kb"):
    return sorted(kb.KnowledgeBase(path).system().sources)


def test_a_file_never_replaces_another_of_its_name_unasked(regions, run, monkeypatch):
    eu, us = regions
    run("add", "b.kb", eu)
    assert "from eu/policy.rules" in run("add", "b.kb", us, status=2).stderr
    monkeypatch.chdir("us")
    run("add", "../b.kb", "policy.rules", status=2)
    assert run("add", "../b.kb", f"../{eu}").stderr == ""
    said = run("add", "../b.kb", "policy.rules", "--replace").stderr
    assert "that came from eu/policy.rules; drops w1" in said


def test_files_of_one_name_that_are_added_together_both_stay(regions):
    base = kb.KnowledgeBase("b.kb")
    assert base.add(*regions).rules == 2
    base.add(regions[0])
    base.add("us/policy.rules", text="if a = z then us = y")
    assert (sources(), len(base.log())) == (regions, 3)
    later = kb.KnowledgeBase("c.kb")
    later.add(regions[0])
    later.add(*regions)
    assert sources("c.kb") == ["policy.rules", "us/policy.rules"]
    shutil.copy(regions[1], "policy.rules")
    top = kb.KnowledgeBase("d.kb")
    top.add(regions[0])
    with pytest.raises(OptionError, match="already has a policy"):
        top.add(regions[0], "policy.rules")


def test_a_file_that_has_moved_replaces_itself(regions):
    kb.KnowledgeBase("b.kb").add(regions[0])
    shutil.move("eu", "europe")
    assert kb.KnowledgeBase("b.kb").add("europe/policy.rules").replaced == ["policy.rules"]


def test_a_folder_is_mirrored_as_one_version(put, folder):
    base = kb.KnowledgeBase("b.kb")
    base.add(put("other.rules", "if a = x then other = y"))
    put("rules/a.rules", "named: if a = x then d = y")
    put("rules/more/b.rules", "if d = y then e = z")
    for name in ("README.md", "tests.json", "junit.xml", ".hidden/c.rules", "tests.csv"):
        put(f"rules/{name}", "a,d\nx,y\n")
    first = base.add("rules")
    assert (first.version, first.rules, first.source) == (2, 2, "rules")
    assert sources() == ["a.rules", "more/b.rules", "other.rules"]
    assert "tests.csv" in first.notes[0]
    (folder / "rules/a.rules").rename("rules/renamed.rules")
    (folder / "rules/more/b.rules").unlink()
    second = base.add("rules/")
    assert (sources(), second.replaced) == (
        ["other.rules", "renamed.rules"],
        ["a.rules", "more/b.rules"],
    )
    assert "takes out the file a.rules with 1 rule: the folder no longer has it" in second.notes


def test_mirroring_spares_what_came_from_elsewhere_and_names_only_what_changed(put, folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("typed.rules", text="if a = x then typed = y")
    for name in ("other/o.rules", "gone/g.rules", "rules/kept.txt", "rules/lost.txt"):
        base.add(put(name, f"if a = x then {name[:-4].replace('/', '_').rstrip('.r')} = y"))
    base.add("other")
    put("rules/a.rules", "if a = x then d = y")
    put("rules/t.csv", "a,then e\nx,y\n")
    (folder / "gone/g.rules").unlink(), (folder / "rules/lost.txt").unlink()
    assert base.add("rules").replaced == ["lost.txt"]
    put("rules/t.csv", "a,e\nx,y\n")
    assert base.add("rules").replaced == ["t.csv"]
    put("rules/a.rules", "if a = x then d = y  # a comment")
    assert base.add("rules").replaced == ["a.rules"]
    assert sources() == ["a.rules", "g.rules", "kept.txt", "o.rules", "typed.rules"]


def test_two_files_that_hold_one_source_are_refused(put):
    kb.load(put("rules/a.rules", "if a = x then d = y")).export("rules/all.json")
    with pytest.raises(RuleError, match=r"also holds a\.rules"):
        kb.load("rules")


def test_a_conclusion_of_the_wrong_kind_is_refused_in_new_rules(folder):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text="if a = x then d = many")
    with pytest.raises(RuleError, match="many"):
        base.add("b.rules", text="if a = y then d = 5\nif d > 1 then e = z")


def test_a_folder_is_mirrored_from_another_checkout(put):
    for name in ("old/a", "old/b", "new/a"):
        put(f"{name}.rules", f"if a = x then {name[-1]}d = y")
    base = kb.KnowledgeBase("b.kb")
    base.add("old")
    with pytest.raises(OptionError, match="replace=True"):
        base.add("new")
    base.add("new", replace=True)
    assert sources() == ["a.rules"]


def test_a_folder_without_rules_or_with_a_mistake_changes_nothing(put, folder):
    base = kb.KnowledgeBase("b.kb")
    put("rules/a.rules", "if a = x then d = y")
    base.add("rules")
    put("rules/b.rules", "if a = then")
    with pytest.raises(RuleError, match=r"b\.rules, line 1"):
        base.add("rules")
    for file in (folder / "rules").iterdir():
        file.unlink()
    with pytest.raises(RuleError, match="found no rules"):
        base.add("rules")
    with pytest.raises(RuleError, match="not a file of rules"):
        base.add("b.kb")
    assert len(base.log()) == 1


@pytest.mark.parametrize("names", ["abc", "cba"])
def test_files_know_each_other_in_any_order(put, names):
    texts = [
        "attribute cost: number",
        "let limit = cost * 2",
        "attribute spent: number\nif spent = limit then d = full",
    ]
    for name, text in zip(names, texts, strict=True):
        put(f"rules/{name}.rules", text)
    assert kb.load("rules").classify({"cost": 2, "spent": 4}).value == "full"


def test_a_decision_table_is_rules_and_a_table_of_examples_is_not(put, run):
    put("rules/fares.csv", "age,then fare\n< 16,free\n>= 16,full\n")
    put("rules/tests.csv", "age,fare\n3,free\n30,full\n")
    assert run("add", "b.kb", "rules", "--json")["notes"] == [
        "skips what holds no rules: rules/tests.csv"
    ]
    assert run("rules", "rules/fares.csv").stdout == run("rules", "b.kb").stdout
    assert "support" in run("rules", "rules/tests.csv").stdout
    assert "use learn" in run("classify", "rules/tests.csv", "age=3", status=2).stderr
    base = kb.KnowledgeBase("b.kb")
    base.add("fares.csv", text=base.system().sources["fares.csv"].text.replace("full", "half"))
    assert base.classify({"age": 30}).value == "half"


def test_rules_stand_for_a_base_and_nothing_is_stored(put, run, folder):
    put("rules/a.rules", "if a = x then d = y\notherwise d = n")
    put("rules/tests.csv", "a,d\nx,y\nz,n\n")
    assert kb.load(put("any.txt", "if a = x then d = y")).verify().notes
    before = sorted(folder.rglob("*"))
    for path in ("rules", "rules/a.rules"):
        assert run("classify", path, "a=x", "--json")["value"] == "y"
        assert run("rules", path, "--json")["count"] == 2
        for words in (["test", "rules/tests.csv"], ["explain", "a=z"], ["log"], ["graph"]):
            run(words[0], path, *words[1:])
        for words in (["classify", "a=x", "--record"], ["add", "rules"], ["tag", "t"]):
            assert "nothing can be stored" in run(words[0], path, *words[1:], status=2).stderr
        assert "is an input" in run("rules", path, "--output", "rules/a.rules", status=2).stderr
    assert sorted(folder.rglob("*")) == before
    with pytest.raises(StorageError, match="no such"):
        kb.load("absent.rules")


def test_the_log_has_the_hash_of_one_file_or_of_all_that_gave_rules(put):
    one = put("rules/a.rules", "if a = x then d = y")
    put("rules/tests.csv", "a,d\nx,y\n")
    base, own = kb.KnowledgeBase("b.kb"), sha256(b"if a = x then d = y").hexdigest()
    assert base.add(one).sha256 == base.add("rules").sha256 == own
    other = put("z.rules", "if a = x then e = y")
    both = base.add(one, other).sha256
    put(one, "if a = x then d = n")
    assert base.add(one, other).sha256 not in (both, own)


def test_a_text_keeps_the_path_of_the_file_that_it_replaces(regions):
    base = kb.KnowledgeBase("b.kb")
    base.add(regions[0])
    base.add("elsewhere/policy.rules", text="if a = z then eu = y")
    assert sources() == ["policy.rules"]
    with pytest.raises(OptionError, match="from eu/policy"):
        base.add(regions[1])


def test_a_file_is_known_by_another_link_to_it(regions):
    os.link(regions[0], "policy.rules")
    base = kb.KnowledgeBase("b.kb")
    base.add(regions[0])
    assert (base.add("policy.rules").version, sources()) == (2, ["policy.rules"])


def test_the_sources_within_an_export_do_not_take_its_path(put):
    kb.load(put("a.rules", "if a = x then d = y")).export("all.json")
    base = kb.KnowledgeBase("b.kb")
    base.add("all.json")
    assert base.add("a.rules").version == 2


def test_an_error_names_its_file_once(put):
    base = kb.KnowledgeBase("b.kb")
    for text in ("if a = then", "if a = x then b = x\nif b = x then a = x"):
        with pytest.raises(RuleError) as caught:
            base.add(put("bad.rules", text))
        assert str(caught.value).count("bad.rules") == 1


def test_a_folder_of_nothing_but_examples_is_refused_and_drops_nothing(put):
    base = kb.KnowledgeBase("b.kb")
    put("rules/t.csv", "a,then e\nx,y\n")
    base.add("rules")
    put("rules/t.csv", "a,e\nx,y\n")
    with pytest.raises(RuleError, match="found no rules"):
        base.add("rules")


def test_what_stands_for_a_base_exists_and_says_what_it_is(put):
    file = put("rules/a.rules", "if a = x then d = y")
    base = kb.KnowledgeBase("b.kb")
    assert (base.exists, kb.KnowledgeBase(file).exists) == (False, True)
    base.add(file)
    compiled = base.system()
    base.close()
    assert (base.exists, base.system() is compiled) == (True, False)
    for path, what in (("rules", "rules: a folder, not"), (file, "rules: not a")):
        with pytest.raises(StorageError, match=what):
            kb.KnowledgeBase(path).tag("t")
    with kb.KnowledgeBase(put("bad.rules", "if")):
        pass  # closing reads nothing


def test_two_bases_are_compared_by_their_newest_versions(put):
    old, new = (kb.load(put(f"{each}.rules", f"if a = x then d = {each}")) for each in "pq")
    assert new.diff(old).to_json() == old.diff(1, new).to_json()
    assert [rule.text for rule in new.diff(old).added] == ["if a = x then d = q"]


@pytest.mark.parametrize("texts", list(permutations(["attribute d: date", "if a = x then d = 5"])))
def test_a_conclusion_and_a_declaration_that_clash_are_refused_in_either_order(folder, texts):
    base = kb.KnowledgeBase("b.kb")
    base.add("a.rules", text=texts[0])
    with pytest.raises(RuleError, match=r"b\.rules: d: expected a date"):
        base.add("b.rules", text=texts[1])


def test_adding_one_file_of_a_folder_leaves_the_others(put):
    files = [put(f"rules/{name}.rules", f"if x = y then {name} = z") for name in "ab"]
    base = kb.KnowledgeBase("b.kb")
    base.add("rules")
    base.add(files[0])
    assert sources() == ["a.rules", "b.rules"]
