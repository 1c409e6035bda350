"""A run in a terminal: a few lines that are redrawn, below the warnings and failures, which stay."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain, zip_longest

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from paceline.actors.run.request import Progress
from paceline.api.job import Job
from paceline.cli.views.progress import DayCounter, line_for, print_progress
from paceline.cli.views.tables import STATUS_STYLES, printable
from paceline.controller.wording import duration, names
from paceline.dsl.pipeline import Backfill
from paceline.report.text import shortened
from paceline.store.journal import records as r
from paceline.store.journal.recorded_run import RecordedApplication
from paceline.wording import counted

MOST_ROWS = 16
REDRAWS_PER_SECOND = 2
_OTHER_LINES = 10
_OTHER_COLUMNS = 62
_NARROW = 70
_NOTABLE_MOVE = 0.02


class RunView:
    """Records come on one thread, and it is drawn on another. `levels` counts each application's levels."""

    def __init__(
        self, levels: Mapping[str, int], now: Callable[[], float], backfill: Backfill | None = None
    ) -> None:
        self._backfill = backfill
        self._levels = levels
        self._now = now
        self._lock = threading.Lock()
        self._rows = dict.fromkeys(levels, RecordedApplication())
        self._deadline: float | None = None
        self._deadlines: Mapping[str, float] = {}
        self._ui_url: str | None = None
        self._progress = Progress(0.0, None, {})
        self._pass: r.PassBegan | None = None
        self._first_prediction: float | None = None

    def note(self, news: r.Record | Progress) -> None:
        with self._lock:
            match news:
                case Progress():
                    self._progress = news
                case r.RunOpened():
                    self._deadline, self._deadlines = news.deadline, news.deadlines
                case r.RunPriced(bought=float(bought)):
                    self._deadline = bought
                case r.SessionStarted():
                    self._ui_url = news.ui_url
                case r.EndPredicted() if self._first_prediction is None:
                    self._first_prediction = news.end
                case r.PassBegan():
                    self._pass = news
                case r.PassEnded():
                    self._pass = None
                    for name in news.published.keys() & self._rows.keys():
                        self._rows[name] = self._rows[name].improved_by(news.published[name], news.at)
                case r.AttemptStarted() | r.AttemptEnded() | r.ApplicationSettled() | r.InputAwaited() if (
                    news.application in self._rows
                ):
                    self._rows[news.application] = self._rows[news.application].after(news)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with self._lock:
            rows, progress, now = dict(self._rows), self._progress, self._now()
        shown = _most_telling(rows, max(1, min(MOST_ROWS, options.size.height - _OTHER_LINES)))
        yield Text()
        yield self._table({name: rows[name] for name in shown}, progress, now, options.max_width)
        yield _counts(rows, hidden=len(rows) - len(shown))
        if self._backfill:
            yield _days_done(self._backfill, rows)
        awaiting = [
            f"{name}: {row.awaiting}" for name, row in rows.items() if row.awaiting and not row.settled
        ]
        if awaiting:
            more = f"({len(awaiting) - 1} more) " if len(awaiting) > 1 else ""
            yield _line(more + awaiting[0], "yellow")
        if improvement := self._pass:
            what = f"improving {names(improvement.applications)}; the result so far stands meanwhile"
            yield _line(f"Pass {improvement.number}: {what}", "blue")
        if due := [
            (at, name) for name, at in self._deadlines.items() if name in rows and not rows[name].settled
        ]:
            yield _next_due(due, now)
        yield self._times(progress.predicted_end, now)
        if self._ui_url:
            yield _line(f"Spark UI: {self._ui_url}", "dim")

    def _table(
        self, rows: Mapping[str, RecordedApplication], progress: Progress, now: float, width: int
    ) -> Table:
        table = Table(box=None, pad_edge=False)
        wide = width >= _NARROW
        for heading in ("Application", "State", "Level", *(("Time", "Progress") if wide else ("Done",))):
            table.add_column(heading, no_wrap=True)
        for name, row in rows.items():
            count = self._levels.get(name, 1)
            level = f"{row.level}/{count}" if row.level and count > 1 else ""
            started, ended = (row.improving, None) if row.improving else (row.started, row.ended)
            again = (
                f" #{started.attempt}" if row.state == "running" and started and started.attempt > 1 else ""
            )
            state = _line(row.state + again, STATUS_STYLES[row.state])
            if row.improving:
                state = _line("improving", STATUS_STYLES["running"])
                level = level and f"{row.level}>{row.improving.level}/{count}"
            time = _clock((ended.at if ended else now) - started.at) if started else ""
            if started and not ended and progress.ends.get(name, 0.0) > now:
                time += f" of ~{_clock(progress.ends[name] - started.at)}"
            table.add_row(
                _line(shortened(name, max(11, width - _OTHER_COLUMNS))),
                state,
                _line(level),
                *([_line(time)] if wide else []),
                _progress(progress, name, wide) if row.state == "running" or row.improving else "",
            )
        return table

    def _times(self, predicted_end: float | None, now: float) -> Text:
        line, deadline = _line(f"{_clock(now)} elapsed"), self._deadline
        if deadline is not None and now <= deadline:
            line.append(f" | {_clock(deadline - now)} left", "bold")
        elif deadline is not None:
            line.append(f" | {_clock(now - deadline)} past the deadline", "bold red")
        if predicted_end is not None:
            end = max(predicted_end, now)
            line.append(f" | predicted end {_clock(end)}")
            if deadline is not None:
                word, style = ("early", "green") if end <= deadline else ("late", "red")
                gap = abs(deadline - end)
                line.append(f", {_clock(gap)} {word}" if round(gap) else ", at the deadline", style)
            if (first := self._first_prediction) is not None and abs(end - first) > _NOTABLE_MOVE * first:
                line.append(f" ({_clock(first)} at first)", "dim")
        return line


def progress_of(job: Job) -> AbstractContextManager[Callable[[r.Record | Progress], None]]:
    """The live view on a terminal that can redraw; otherwise plain lines."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not (sys.stderr.isatty() and console.is_interactive):
        return nullcontext(DayCounter(job).print_progress if job.pipeline.backfill else print_progress)
    levels = {each.id: each.level_count for each in job.pipeline.applications if each.id in job.selected}
    return showing(RunView(levels, job.clock.now, job.pipeline.backfill), console)


@contextmanager
def showing(view: RunView, console: Console) -> Iterator[Callable[[r.Record | Progress], None]]:
    """Gives the run's listener. The view is gone afterwards, since the result says it all."""

    def listen(news: r.Record | Progress) -> None:
        view.note(news)
        if not isinstance(news, Progress) and (style := _lasting_style(news)) and (line := line_for(news)):
            console.print(Text(printable(line), style), soft_wrap=True)

    live = Live(
        view, console=console, transient=True, redirect_stdout=False, refresh_per_second=REDRAWS_PER_SECOND
    )
    try:
        with suppress(OSError):  # A closed terminal must not cost a run, or its exit code.
            live.start()
        yield listen
    finally:
        with suppress(OSError):
            live.stop()


def _lasting_style(record: r.Record) -> str | None:
    match record:
        case r.RunOpened() | r.SessionStarted() | r.InputAwaited() | r.PassBegan() | r.PassEnded():
            return "none"
        case r.AttemptEnded(error=str(), nothing_to_do=False) | r.ApplicationSettled(status="failed"):
            return "red"
        case r.Notice() | r.ApplicationSettled(reason="dropped") | r.ApplicationSettled(status="stale"):
            return "yellow"
    return None


def _most_telling(rows: Mapping[str, RecordedApplication], room: int) -> list[str]:
    """What is under way, then by turns the latest to fail, the latest to end and the next to start."""

    def latest_first(name: str) -> float:
        return -ended.at if (ended := rows[name].ended) else 0.0

    def those(*states: str) -> list[str]:
        return sorted((name for name in rows if rows[name].state in states), key=latest_first)

    turns = zip_longest(
        those("failed"), those("succeeded", "reused", "stale", "cancelled", "skipped"), those("waiting")
    )
    improving = (name for name in rows if rows[name].improving)
    ranked = [*improving, *those("running"), *those("retrying"), *filter(None, chain.from_iterable(turns))]
    chosen = set(list(dict.fromkeys(ranked))[:room])
    return [name for name in rows if name in chosen]


def _counts(rows: Mapping[str, RecordedApplication], hidden: int) -> Text:
    counts = Counter(row.state for row in rows.values())
    line = _line(", ").join(
        Text(f"{counts[state]} {state}", style) for state, style in STATUS_STYLES.items() if counts[state]
    )
    if not any(row.attempts or row.awaiting for row in rows.values()) and counts["waiting"]:
        line.append(" for start-up", "dim")
    return line.append(f" ({hidden} not shown)", "dim") if hidden else line


def _next_due(due: Sequence[tuple[float, str]], now: float) -> Text:
    soonest = min(due)[0]
    who = names([name for at, name in due if at == soonest])
    if now <= soonest:
        return _line(f"Due in {_clock(soonest - now)}: {who}", "bold")
    return _line(f"Due {_clock(now - soonest)} ago: {who}", "bold red")


def _days_done(backfill: Backfill, rows: Mapping[str, RecordedApplication]) -> Table:
    unsettled = {backfill.day_of(name)[1] for name, row in rows.items() if not row.settled}
    failed = {backfill.day_of(name)[1] for name, row in rows.items() if row.state == "failed"}
    total = len(backfill.values)
    figures = _line(f"{total - len(unsettled)} of {counted(total, 'day')} done")
    grid = Table.grid(padding=(0, 1))
    grid.add_row(
        ProgressBar(
            len(rows), sum(bool(row.settled) for row in rows.values()), width=30, complete_style="blue"
        ),
        figures.append(f", {len(failed)} failed", "red") if failed else figures,
    )
    return grid


def _progress(progress: Progress, name: str, wide: bool) -> Table | Text:
    """The script's own word, or else the tasks of its running stages."""
    done, total = progress.tasks.get(name, (0, 0))
    figures = _line(f"{done}/{total}" if total else "")
    if name in progress.fractions:
        done, total = int(100 * progress.fractions[name]), 100
        figures = _line(f"{done}%")
    if not total or not wide:
        return figures
    grid = Table.grid(padding=(0, 1))
    grid.add_row(ProgressBar(total, done, width=12, complete_style="blue"), figures)
    return grid


def _clock(seconds: float) -> str:
    return duration(max(0, round(seconds)))


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text).replace("\n", " "), style, no_wrap=True, overflow="ellipsis")
