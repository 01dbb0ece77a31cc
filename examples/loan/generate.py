"""Write history.csv: invented borrowers, labelled by the function below."""

import random
from pathlib import Path


def credit(late_payments: int, years_employed: int, home: str) -> str:
    if late_payments >= 3:
        return "poor"
    if late_payments == 0 and (years_employed >= 2 or home == "own"):
        return "good"
    return "fair"


def table() -> str:
    rng = random.Random(1)
    lines = ["late_payments,years_employed,home,region,credit"]
    for _ in range(300):
        late, years = int(6 * rng.random() ** 2), int(12 * rng.random() ** 2)
        home = "own" if rng.random() < 0.4 else "rent"
        region = "north" if rng.random() < 0.5 else "south"
        lines.append(f"{late},{years},{home},{region},{credit(late, years, home)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("history.csv").write_text(table(), encoding="utf-8", newline="")
