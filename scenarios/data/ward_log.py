"""Makes ward_log.csv, a synthetic log of 360 suspected infections. No patient, ward or doctor in it is real.

Planted: antibiotics get faster from July, Fir ward is slow to give them, and residents more often skip the
cultures. Run it with `python scenarios/data/ward_log.py`.
"""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

WARDS = {"Alder": 9, "Birch": 7, "Cedar": 4, "Elm": 3, "Fir": 6, "Hazel": 2, "Oak": 1}


def visit(draw: random.Random, patient: str, arrival: datetime) -> list[list[object]]:
    (ward,) = draw.choices(list(WARDS), list(WARDS.values()))
    grade = draw.choice(["Consultant", "Registrar", "Resident"])
    screened = draw.randint(4, 25)
    lactate = round(draw.lognormvariate(0.6, 0.45), 1)
    delay = draw.lognormvariate(3.7 - 0.45 * (arrival.month >= 7) + 0.8 * (ward == "Fir"), 0.5)
    treated = screened + round(delay)
    events: list[tuple[int, str, object]] = [(0, "Arrival", ""), (screened, "Screening", "")]
    events.append((screened + draw.randint(2, 40), "Lactate", lactate if draw.random() > 0.03 else ""))
    events.append((treated, "Antibiotics", ""))
    if draw.random() < (0.8 if grade == "Resident" else 0.94):
        events.append((treated - draw.randint(0, min(15, round(delay) - 1)), "Cultures", ""))
    if lactate > 2 and draw.random() < 0.85:
        events.append((screened + draw.randint(120, 420), "Lactate", round(draw.uniform(0.9, 2), 1)))
    events.append((draw.randint(30 * 60, 120 * 60), "Discharge", ""))
    # Cultures that share a minute with the antibiotics were taken first.
    events.sort(key=lambda event: (event[0], event[1] != "Cultures"))
    return [
        [patient, f"{arrival + timedelta(minutes=minute):%Y-%m-%d %H:%M}", activity, grade, ward, value]
        for minute, activity, value in events
    ]


def main() -> None:
    draw = random.Random(1)
    arrivals = sorted(
        datetime(2025, 1, 1) + timedelta(minutes=draw.randrange(358 * 1440)) for _ in range(360)
    )
    with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["case", "time", "activity", "role", "ward", "lactate"])
        for number, arrival in enumerate(arrivals, 1):
            table.writerows(visit(draw, f"SYN{number:03}", arrival))


if __name__ == "__main__":
    main()
