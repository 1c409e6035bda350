"""Cost against deadline, for the terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from paceline.api.planning.costs import CostPoint
from paceline.controller.sizing.scaling import SECONDS_PER_HOUR
from paceline.report.text import amount

BAR_WIDTH = 24


def cost_curve(curve: Sequence[CostPoint]) -> Table:
    is_priced = curve[0].cost is not None
    lengths = [each.cost or each.executor_seconds for each in curve]
    table = Table(box=None, pad_edge=False)
    for heading in ("Deadline", "Executors", "Quality", "Executor-hours", *["Cost"] * is_priced, ""):
        table.add_column(heading, overflow="fold")
    for each, length in zip(curve, lengths, strict=True):
        cells = (
            each.label + " *" * each.is_asked,
            f"up to {each.executors}",
            f"{int(100 * each.quality + 1e-6)}%",
            amount(each.executor_seconds / SECONDS_PER_HOUR),
            *[amount(each.cost or 0.0)] * is_priced,
            "#" * round(BAR_WIDTH * length / (max(lengths) or 1)),
        )
        table.add_row(*map(Text, cells), style="bold" if each.is_asked else None)
    return table
