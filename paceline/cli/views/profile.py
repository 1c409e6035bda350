"""What `profile` prints: the seconds that each level of each application took."""

from collections import defaultdict
from statistics import fmean

from rich.table import Table
from rich.text import Text

from paceline.api.result import Result
from paceline.cli.options import print_json
from paceline.cli.views.tables import table_console
from paceline.store.journal.recorded_run import RecordedApplication, RecordedRun


def print_times(run: RecordedRun, result: Result, as_json: bool) -> None:
    seconds = {name: times for name, each in run.applications.items() if (times := _by_level(each))}
    if as_json:
        print_json({**result.to_dict(), "times": seconds})
        return
    levels = sorted({level for times in seconds.values() for level in times})
    table = Table("Application", *(f"Level {level}" for level in levels), box=None, pad_edge=False)
    for application, times in seconds.items():
        table.add_row(Text(application), *(f"{fmean(times[n]):.1f} s" if n in times else "" for n in levels))
    table_console().print(table)
    if result.spending and (sizes := dict.fromkeys(str(each.executors) for each in result.spending.sizes)):
        print(f"Each was measured on {' and on '.join(sizes)} executors; the table has the mean.")
    print("These times are stored; `paceline run` and `paceline plan` use them.")


def _by_level(application: RecordedApplication) -> dict[int, list[float]]:
    times = defaultdict(list)
    for each in application.attempts:
        if each.ended and each.ended.error is None:
            times[each.started.level].append(each.ended.at - each.started.at)
    return times
