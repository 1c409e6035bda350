"""What `profile` prints: the seconds that each level of each application took."""

from collections import defaultdict
from statistics import fmean

from rich.table import Table
from rich.text import Text

from paceline.api.result import Result
from paceline.cli.options import print_json
from paceline.cli.views.tables import table_console
from paceline.store.journal.records import AttemptEnded, AttemptStarted, Record


class Measurements:
    def __init__(self) -> None:
        self._started: dict[str, AttemptStarted] = {}
        self._seconds: defaultdict[str, defaultdict[int, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def note(self, record: Record) -> None:
        if isinstance(record, AttemptStarted):
            self._started[record.application] = record
        elif isinstance(record, AttemptEnded) and record.error is None:
            started = self._started[record.application]
            self._seconds[record.application][started.level].append(record.at - started.at)

    def print(self, result: Result, as_json: bool) -> None:
        if as_json:
            print_json({**result.to_dict(), "times": self._seconds})
            return
        levels = sorted({level for times in self._seconds.values() for level in times})
        table = Table("Application", *(f"Level {level}" for level in levels), box=None, pad_edge=False)
        for application, times in self._seconds.items():
            table.add_row(
                Text(application), *(f"{fmean(times[n]):.1f} s" if n in times else "" for n in levels)
            )
        table_console().print(table)
        print("These times are stored; `paceline run` and `paceline plan` use them.")
