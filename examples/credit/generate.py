"""Write applications.csv: generated credit cases, saved as untidily as a spreadsheet would.

The outcomes come from the formula below and chance. No real person or lender is behind them.
"""

import math
import random
from pathlib import Path


def application(rng, number):
    age, income = rng.randint(19, 70), rng.randint(12, 90)
    debt, late = round(rng.uniform(0.05, 0.7), 2), rng.choice([0, 0, 0, 0, 1, 1, 2, 3, 4])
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


def text():
    rng = random.Random(0)
    rows = [application(rng, number) for number in range(1, 601)]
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
    Path(__file__).with_name("applications.csv").write_text(text(), encoding="utf-8")
