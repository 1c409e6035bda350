"""Writes a made-up file of order events for each day: python make_data.py FIRST_DAY DAYS"""

import csv
import sys
from datetime import date, timedelta
from pathlib import Path
from random import Random

ORDERS_PER_DAY = 2000
REGIONS = ("north", "south", "east", "west")
COLUMNS = ("order_id", "order_day", "region", "items", "amount", "status", "updated")


def orders_of(day):
    """Each order, and how many days later it is returned, if it is. Dear orders come back more often."""
    random = Random(day.toordinal())
    for number in range(ORDERS_PER_DAY):
        items = random.randint(1, 6)
        cents = items * random.randint(500, 9000)
        returned_after = random.randint(1, 3) if random.random() < cents / 80_000 else None
        yield (f"{day:%Y%m%d}-{number}", day, random.choice(REGIONS), items, cents / 100), returned_after


def events_of(day):
    yield from ((*order, "placed", day) for order, _ in orders_of(day))
    for age in (1, 2, 3):
        earlier = orders_of(day - timedelta(age))
        yield from ((*order, "returned", day) for order, after in earlier if after == age)


def main(first, days):
    folder = Path(__file__).parent / "data/generated"
    folder.mkdir(parents=True, exist_ok=True)
    for day in (date.fromisoformat(first) + timedelta(number) for number in range(int(days))):
        with open(folder / f"orders-{day}.csv", "w", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *events_of(day)])


if __name__ == "__main__":
    main(*sys.argv[1:])
