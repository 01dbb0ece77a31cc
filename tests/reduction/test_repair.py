from pathlib import Path

import pytest
from hypothesis import given, settings

from kb.documents import model_of
from kb.reduction.description import describe
from kb.reduction.repair import Repair, repair
from kb.tables.reading import read_table
from tests.plain_theory import plains


@pytest.fixture
def flu(data, write):
    return write("flu.csv", (data / "flu.csv").read_text(encoding="utf-8"))


def decisions(table):
    return {int(number): table.decision.value(row) for row, number in enumerate(table.numbers)}


def rivals(plain, x):
    """Return the decisions of x's granule, in order of appearance."""
    return list(plain.counts(sorted(plain.block(x, plain.attributes))))


@settings(max_examples=settings().max_examples // 2)
@given(plains())
def test_the_methods_that_choose_a_decision(plain):
    everything = plain.attributes
    merits = {
        ("quantitative", False): lambda d, block: (plain.counts(block)[d], len(plain.of_class(d))),
        ("qualitative", False): lambda d, _: len(plain.lower(plain.of_class(d), everything)),
        ("qualitative", True): lambda d, _: len(plain.upper(plain.of_class(d), everything)),
    }
    for (method, upper), merit in merits.items():
        removed, ties = [], []
        for block in sorted(plain.blocks(everything), key=min):
            scores = {d: merit(d, block) for d in plain.counts(block)}
            best = [d for d, score in scores.items() if score == max(scores.values())]
            winner = min(best, key=plain.decisions.index)
            removed += [x + 1 for x in block if plain.decisions[x] != winner]
            ties += [sorted(x + 1 for x in block)] * (len(best) > 1)
        done = repair(plain.table(), method=method, upper=upper)
        assert (done.removed, done.ties, done.changed) == (sorted(removed), ties, [])
        assert set(decisions(done.table)) == {x + 1 for x in plain.objects} - set(removed)
        assert describe(done.table).consistent


@given(plains())
def test_split(plain):
    tables = list(repair(plain.table(), method="split").tables)
    assert len(tables) == max(len(rivals(plain, x)) for x in plain.objects)
    for place, table in enumerate(tables):
        assert decisions(table) == {
            x + 1: d
            for x, d in enumerate(plain.decisions)
            if d == rivals(plain, x)[: place + 1][-1]
        }


@given(plains())
def test_generalized_and_expert(plain):
    done = repair(plain.table(), method="generalized")
    sets = [sorted(rivals(plain, x)) for x in plain.objects]
    wanted = ["{" + ", ".join(each) + "}" if each[1:] else each[0] for each in sets]
    assert list(decisions(done.table).values()) == wanted
    assert done.changed == [x + 1 for x in plain.objects if sets[x][1:]]

    done = repair(plain.table(), method="expert", answers=lambda asked: max(asked.decisions))
    assert list(decisions(done.table).values()) == [each[-1] for each in sets]
    assert done.changed == [x + 1 for x in plain.objects if plain.decisions[x] != sets[x][-1]]


@pytest.mark.parametrize(
    ("words", "removed", "changed", "column"),
    [
        (["quantitative"], [5], [], "yes yes yes yes no"),
        (["qualitative"], [5], [], "yes yes yes yes no"),
        (["qualitative", "--upper"], [5], [], "yes yes yes yes no"),
        (["generalized"], [], [2, 5], "yes {no, yes} yes yes {no, yes} no"),
        (["expert", "--answers", "answers.csv"], [], [2], "yes no yes yes no no"),
    ],
)
def test_flu(run, write, flu, words, removed, changed, column):
    write("answers.csv", "object,flu\n5,no\n")
    done = model_of(Repair)(
        **run("repair", flu, "--output", "out.csv", "--json", "--method", *words)
    )
    assert (done.removed, done.changed, done.files) == (removed, changed, ["out.csv"])
    assert " ".join(decisions(read_table("out.csv")).values()) == column


def test_split_numbers_its_files(run, flu):
    done = run("repair", flu, "--method", "split", "--output", "part.v1.csv.gz", "--json")
    assert done["files"] == ["part.v1-1.csv.gz", "part.v1-2.csv.gz"]
    assert done["parts"] == [[5], [2]]
    assert [describe(read_table(file)).classes["no"] for file in done["files"]] == [1, 2]


@pytest.mark.parametrize("output", ["out.docx", "nowhere/out.csv"])
def test_a_bad_output_is_refused_before_the_expert_is_asked(run, flu, output):
    refused = run("repair", flu, "--method", "expert", "--output", output, status=2, stdin="yes\n")
    assert refused.stderr.startswith(f"Error: {output}: ")


def test_the_expert_is_asked_until_the_answer_is_a_class(run, flu):
    words = ("repair", flu, "--method", "expert", "--output", "out.csv")
    assert "nothing was written" in run(*words, stdin="maybe\n", status=2).stderr
    assert not Path("out.csv").exists()
    result = run(*words, stdin="maybe\nyes\n")
    assert "objects 2 and 5" in result.stderr
    assert "unknown class 'maybe'" in result.stderr
    assert "changed object 5" in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("object,flu\n1,yes\n", "no decision for the objects {2, 5}"),
        ("object,flu\n2,yes\n5,no\n", "two decisions for the objects {2, 5}"),
        ("object,flu\n2,perhaps\n", "object 2: flu: unknown class 'perhaps'"),
        ("object,flu\n9,yes\n", "no object '9'"),
        ("object,flu\n2,yes\n1,no\n", "object 1 is consistent"),
        ("object,why,flu\n2,so,yes\n", "expected two columns"),
    ],
)
def test_bad_answers(run, write, flu, text, message):
    words = ("--method", "expert", "--answers", write("a.csv", text), "--output", "out.csv")
    error = run("repair", flu, *words, status=2).stderr
    assert "a.csv" in error
    assert message in error
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(("method", "output"), [("generalized", "t-2.csv"), ("split", "t.csv")])
def test_an_input_is_never_overwritten(run, folder, flu, method, output):
    before = Path(flu).rename("t-2.csv").read_bytes()
    result = run("repair", "t-2.csv", "--method", method, "--output", output, status=2)
    assert "is an input" in result.stderr
    assert [path.read_bytes() for path in folder.iterdir()] == [before]


def test_a_quoted_mark_stays_apart_from_a_missing_cell(run, write):
    header = "@relation t\n@attribute a {'?',x}\n@attribute d {yes,no}\n@data\n"
    write("t.arff", header + "'?',yes\n?,no\nx,no\n")
    run("repair", "t.arff", "--method", "quantitative", "--output", "out.arff")
    about = run("describe", "out.arff", "--json")
    assert (about["objects"], about["missing"], about["consistent"]) == (3, 1, True)


def test_ids_name_objects_in_text_and_numbers_do_in_json(run, write):
    write("t.csv", "who,a,d\nann,x,p\nbo,x,q\ncy,y,q\n")
    words = ("repair", "t.csv", "--id", "who", "--method", "quantitative", "--output", "out.csv")
    assert "removed object ann" in run(*words).stdout
    assert run(*words, "--json")["removed"] == [1]
    assert Path("out.csv").read_text(encoding="utf-8") == "who,a,d\nbo,x,q\ncy,y,q\n"


def test_several_decisions_are_written_back_as_columns(run, write):
    write("t.csv", "a,d,e\nx,p,u\nx,p,u\nx,q,u\ny,q,v\n")
    words = ("--decision", "d", "--decision", "e", "--output", "out.csv")
    run("repair", "t.csv", "--method", "quantitative", *words)
    assert Path("out.csv").read_text(encoding="utf-8") == "a,d,e\nx,p,u\nx,p,u\ny,q,v\n"
