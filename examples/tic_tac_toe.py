"""Write tic-tac-toe.csv: every board on which a game can end, x moving first."""

from pathlib import Path

ROWS, COLUMNS = ("top", "middle", "bottom"), ("left", "middle", "right")
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def wins(board, player):
    return any(all(board[square] == player for square in line) for line in LINES)


def final_boards():
    boards, finals = {"b" * 9}, set()
    for player in "xoxoxoxox":
        boards = {
            board[:square] + player + board[square + 1 :]
            for board in boards - finals
            for square in range(9)
            if board[square] == "b"
        }
        finals |= {board for board in boards if wins(board, player) or "b" not in board}
    return sorted(finals)


def table():
    lines = [[*(f"{row}_{column}" for row in ROWS for column in COLUMNS), "x_wins"]]
    lines += [[*board, "yes" if wins(board, "x") else "no"] for board in final_boards()]
    return "".join(",".join(line) + "\n" for line in lines)


if __name__ == "__main__":
    Path(__file__).with_name("tic-tac-toe.csv").write_text(table(), encoding="utf-8")
