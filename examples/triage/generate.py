"""Write visits.csv: invented patients, labelled by the function below."""

import random
from pathlib import Path


def infection(temperature: float, cough: str, stiff_neck: str) -> str:
    if temperature >= 38 and stiff_neck == "yes":
        return "severe"
    if temperature >= 39.5:
        return "severe"
    return "mild" if temperature >= 38 or cough == "yes" else "none"


def table() -> str:
    rng = random.Random(1)
    lines = ["temperature,cough,stiff_neck,headache,infection"]
    for _ in range(300):
        temperature = 36 + int(rng.random() * 10) / 2
        cough, stiff_neck, headache = ("yes" if rng.random() < p else "no" for p in (0.5, 0.3, 0.5))
        label = infection(temperature, cough, stiff_neck)
        lines.append(f"{temperature},{cough},{stiff_neck},{headache},{label}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("visits.csv").write_text(table(), encoding="utf-8", newline="")
