"""Generate readings.csv beside this file. No real machine was measured.

Three pumps run in spells of one state. Wear shows in vibration, a fault in heat too, and both come
in degrees, so that the states overlap. Load and voltage tell nothing of the state.
"""

import csv
import random
from collections.abc import Iterator
from pathlib import Path

SEED = 1
MACHINES = ("north", "south", "west")
SPELLS, READINGS = 40, 20
# For each state, the usual vibration (mm/s) and heat (°C).
STATES = {"ok": (3.0, 60.0), "worn": (5.0, 62.0), "fault": (6.0, 72.0)}


def readings() -> Iterator[tuple[object, ...]]:
    # Of the generator's methods, only `random` gives the same numbers in every version of Python.
    draw = random.Random(SEED).random

    def around(middle: float, spread: float) -> float:
        return middle + spread * (2 * draw() - 1)

    yield "machine", "load", "vibration", "heat", "voltage", "state"
    for machine in MACHINES:
        for _ in range(SPELLS):
            state = ("ok", "ok", "worn", "fault")[int(4 * draw())]
            vibration, heat = around(STATES[state][0], 1.3), around(STATES[state][1], 6)
            for _ in range(READINGS):
                yield (
                    machine,
                    round(around(70, 20)),
                    round(around(vibration, 1.5), 1),
                    round(around(heat, 8)),
                    round(around(400, 10)),
                    state,
                )


if __name__ == "__main__":
    with Path(__file__).with_name("readings.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(readings())
