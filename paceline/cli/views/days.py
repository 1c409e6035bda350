"""A backfill as a grid of days by applications. No text in it is read as markup."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich.table import Table
from rich.text import Text

from paceline.api.result import DayResult
from paceline.cli.views.tables import STATUS_STYLES, printable
from paceline.wording import counted

MOST_SINGLE_ROWS = 40
MOST_COLUMNS = 12


def day_grid(days: Sequence[DayResult]) -> Table:
    """In a long backfill, neighbouring days that went alike share a row. Many applications share a column."""
    names = list(dict.fromkeys(name for day in days for name in day.applications))
    is_wide, is_long = len(names) > MOST_COLUMNS, len(days) > MOST_SINGLE_ROWS
    table = Table(box=None, pad_edge=False)
    for heading in ("Day", *(["Applications"] if is_wide else names)):
        table.add_column(Text(printable(heading)), overflow="fold", no_wrap=heading == "Day")
    for _, group in groupby(days, lambda day: day.applications if is_long else day.value):
        first, *others = group
        label = (
            f"{first.value}..{others[-1].value} ({counted(len(others) + 1, 'day')})"
            if others
            else first.value
        )
        cells = [_counts(first)] if is_wide else [_status(first.applications.get(name, "")) for name in names]
        table.add_row(Text(printable(label)), *cells)
    return table


def day_counts(days: Sequence[DayResult]) -> str:
    """As in "13 succeeded, 1 failed"."""
    return ", ".join(
        f"{count} {status}" for status, count in Counter(day.status for day in days).most_common()
    )


def _counts(day: DayResult) -> Text:
    counts = Counter(day.applications.values()).most_common()
    return Text(", ").join(Text(f"{count} ") + _status(status) for status, count in counts)


def _status(status: str) -> Text:
    return Text(status, STATUS_STYLES.get(status, ""))
