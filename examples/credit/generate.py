"""Write applications.csv and recent.csv: generated credit cases, as untidy as a spreadsheet.

The outcomes come from the formula below and chance. No real person or lender is behind them.
"""

import math
import random
from pathlib import Path


def application(rng, number, most_debt):
    age, income = rng.randint(19, 70), rng.randint(12, 90)
    debt, late = round(rng.uniform(0.05, most_debt), 2), rng.choice([0, 0, 0, 0, 1, 1, 2, 3, 4])
    home, job = rng.choice(["own", "rent", "rent", "family"]), rng.choice(["fixed", "temporary"])
    odds = 3.5 - 4.5 * (debt > 0.45) - 4.5 * (late >= 2) + 2.5 * (home == "own")
    odds -= 4 * (job == "temporary" and income < 30)
    outcome = "repaid" if rng.random() < 1 / (1 + math.exp(-1.5 * odds)) else "default"
    return [
        f"A-{number:04}",
        str(age),
        "" if rng.random() < 0.03 else f"{income}000",
        str(debt).replace(".", ","),
        str(late),
        rng.choice([home] * 8 + [home.capitalize(), f"{home} "]),
        job,
        outcome,
    ]


def text(numbers, most_debt):
    rng = random.Random(numbers[0] - 1)
    rows = [application(rng, number, most_debt) for number in numbers]
    header = [
        "application",
        "age",
        "income",
        "debt_ratio",
        "late_payments",
        "home",
        "job",
        "outcome",
    ]
    title = ["Credit applications (generated)", *[""] * 7]
    return "".join(";".join(row) + "\n" for row in [title, [""] * 8, header, *rows])


if __name__ == "__main__":
    here = Path(__file__).parent
    (here / "applications.csv").write_text(text(range(1, 601), 0.7), encoding="utf-8")
    # Later applicants carry more debt.
    (here / "recent.csv").write_text(text(range(601, 801), 0.95), encoding="utf-8")
