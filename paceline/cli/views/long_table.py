"""A table of plain text that looks as Rich's does. That one takes a millisecond or more for each row."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

_GAP = "  "


@dataclass(frozen=True)
class LongTable:
    """Cells fold, except under the headings in `unwrapped`."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    unwrapped: Collection[str] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = [_StandIn(_widest(cells, console)) for cells in zip(self.headings, *self.rows, strict=True)]
        table = Table(box=None, pad_edge=False)
        for heading in self.headings:
            table.add_column(heading, overflow="fold", no_wrap=heading in self.unwrapped)
        table.add_row(*columns)
        # Rich shares out the width and draws the headings. The stand-ins leave one empty line.
        for line in console.render_lines(table, options, pad=False, new_lines=True)[:-1]:
            yield from line
        for text in self._lines(console, columns):
            yield Segment(text)
            yield Segment.line()

    def _lines(self, console: Console, columns: Sequence["_StandIn"]) -> Iterator[str]:
        @cache
        def folded(cell: str, column: "_StandIn") -> list[str]:
            if column.options is None:  # There was no room for it.
                return []
            if _is_plain(cell) and len(cell) <= column.width:
                return [cell.ljust(column.width)]
            lines = console.render_lines(Text(cell), column.options)
            return ["".join(segment.text for segment in line) for line in lines]

        blanks = [" " * column.width for column in columns]
        for row in self.rows:
            for parts in zip_longest(*map(folded, row, columns)):
                yield _GAP.join([part or blank for part, blank in zip(parts, blanks, strict=True)])


class _StandIn:
    """Asks for the width of a column's widest cell, and notes what it is given."""

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self.width = 0
        self.options: ConsoleOptions | None = None

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(self._wanted, self._wanted)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.width, self.options = options.max_width, options
        yield Text()


def _widest(cells: Sequence[str], console: Console) -> int:
    return max(len(cell) if _is_plain(cell) else console.measure(Text(cell)).maximum for cell in set(cells))


def _is_plain(cell: str) -> bool:
    """Whether each character takes one place."""
    return cell.isascii() and cell.isprintable()
