import kb
from examples import tic_tac_toe
from tests.generated import ROOT


def test_the_boards_follow_from_the_rules_of_the_game():
    path = ROOT / "examples/tic-tac-toe.csv"
    assert path.read_text("utf-8") == tic_tac_toe.table()
    table = kb.read_table(path)
    assert (len(table), [len(each) for each in kb.reducts(table)]) == (958, [8] * 9)


def test_the_eight_lines_are_the_shortest_rules_for_a_win():
    table = kb.read_table(ROOT / "examples/tic-tac-toe.csv")
    rules = kb.induce(table, method="minimal", conclusion="yes", max_length=3, min_support=70)
    lines = {tuple(table.names.index(c.attribute) for c in rule.conditions) for rule in rules}
    assert lines == set(tic_tac_toe.LINES)
