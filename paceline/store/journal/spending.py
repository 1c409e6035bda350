"""The executors that a recorded run has held, and what they cost."""

from collections.abc import Sequence

from paceline.controller.sizing.meter import Meter, SizeChange, Spending
from paceline.controller.sizing.scaling import Prices
from paceline.store.journal.records import ExecutorsAsked, ExecutorsHeld, Record, RunPriced, SessionStarted


def spending_in(records: Sequence[Record], elapsed: float) -> Spending | None:
    """None unless its executors were a range or had a price."""
    priced = next((each for each in records if isinstance(each, RunPriced)), None)
    if priced is None:
        return None
    meter, sizes = Meter(), []
    for record in records:
        if isinstance(record, ExecutorsAsked):
            meter.change(record.at, asked=record.executors, held=meter.held)
            sizes.append(SizeChange(record.at, record.executors, record.reason))
        elif isinstance(record, ExecutorsHeld):
            meter.change(record.at, asked=meter.asked, held=record.executors)
    used = meter.seconds(elapsed)
    if priced.executors and any(isinstance(each, SessionStarted) for each in records):
        used = priced.executors * elapsed
    cost = Prices(priced.per_hour, priced.per_executor_hour).of(elapsed, used)
    return Spending(tuple(sizes), used, cost if priced.per_executor_hour else None)
