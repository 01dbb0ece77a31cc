import json
import random
import re
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import pytest

import kb

TRAP = "</style><script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data + " "


@pytest.fixture
def clinic(folder, data):
    base = kb.KnowledgeBase("clinic.kb")
    base.learn(kb.read_table(data / "flu.csv"), method="minimal", message="first survey")
    base.add("advice.rules", text='if flu = yes then advice = rest because "guideline 4"')
    return base


def test_the_report_tells_all_and_loads_nothing(clinic, run):
    run("report", "clinic.kb", "--output", "a.html")
    page = Page("a.html")
    facts = ["6 rows", "2 and 5", "2 reducts", "is temperature", "guideline 4", "first survey"]
    facts += [rule.text for rule in clinic.rules()] + [flaw.message for flaw in clinic.check()]
    assert [fact for fact in [*facts, clinic.verify().head] if fact not in page.text] == []
    assert "svg" in page.tags
    assert all(link.startswith("#") for link in page.links)
    clinic.report("b.html")
    assert Path("a.html").read_bytes() == Path("b.html").read_bytes()


def test_an_earlier_version_and_a_limit(clinic, run):
    run("report", "clinic.kb", "--output", "a.html", "--version", 1, "--limit", 2)
    text = Page("a.html").text
    assert "Version 1 of 2" in text
    assert "guideline 4" not in text
    assert f"And {len(clinic.rules(version=1)) - 2} more rules" in text
    assert "an input" in run("report", "clinic.kb", "--output", "clinic.kb", status=2).stderr


def test_a_base_that_was_tampered_with_is_told(clinic):
    with closing(sqlite3.connect("clinic.kb")) as connection, connection:
        connection.execute("create trigger t before insert on records begin select 1; end")
    clinic.report("a.html")
    assert "is broken" in Page("a.html").text


def test_markup_stays_text(folder):
    base, trap = kb.KnowledgeBase("b.kb"), json.dumps(TRAP)
    base.learn(kb.read_table({TRAP: [TRAP, "x"], "d": [TRAP, "y"]}), message=TRAP, author=TRAP)
    base.add("t.rules", text=f"{trap}: if d = {trap} then e = {trap} because {trap}")
    base.report("a.html")
    page = Page("a.html")
    assert "script" not in page.tags
    assert page.text.count(TRAP) > 10


SCORE = """
attribute smoker: boolean
let bmi = weight / height ^ 2
policy points: sum
if bmi >= 30 then points = 1
if smoker = true then points = 2
assert small: points <= 3
assert calm: if smoker = false then points = 0
"""


def test_formulas_and_assertions_are_shown_with_their_proofs(run, write):
    run("report", write("score.rules", SCORE), "--output", "a.html")
    text = Page("a.html").text
    assert "let bmi = weight / height ^ 2" in text
    assert "The answer is the sum of the values" in text
    assert "assert small: points <= 3 proved" in text
    assert re.search("assert calm: [^:]* For example: [^:]*smoker = false[^:]* violated", text)


def test_the_choice_of_auto_is_told_with_its_figures_and_plots(folder):
    rng, rows = random.Random(0), []
    for _ in range(300):
        debt, age = rng.randint(0, 9), rng.randint(20, 60)
        rows.append({"debt": debt, "age": age, "paid": "no" if rng.random() < debt / 10 else "yes"})
    base = kb.KnowledgeBase("b.kb")
    version = base.learn(kb.read_table(rows))
    base.report("a.html")
    text = Page("a.html").text
    assert f"Chose {version.method}" in text
    assert f"accuracy {version.held_out['accuracy']:.1%} against a baseline" in text
    assert re.search(r"the odds of .* times", text)
    assert Path("a.html").read_text("utf-8").count('class="plot"') >= 3


def test_a_base_without_rows_has_a_report(clinic):
    clinic.export("bare.kb")
    kb.KnowledgeBase("bare.kb").report("a.html")
    text = Page("a.html").text
    assert "holds no rows" in text
    assert all(rule.text in text for rule in clinic.rules())


def test_a_note_on_reducts_goes_into_the_page(run, write):
    rng = random.Random(0)
    rows = [
        f"{x},{rng.random()},{'a' if x > 0.5 else 'b'}" for x in [rng.random() for _ in range(200)]
    ]
    run("learn", "b.kb", write("t.csv", "\n".join(["size,noise,d", *rows])), "--method", "cover")
    assert "--criterion" not in run("report", "b.kb", "--output", "a.html").stderr
    assert "From kb reducts: noise: not shown to beat chance" in Page("a.html").text
