"""A long table is drawn as Rich would draw it."""

from io import StringIO

import pytest
from rich.console import Console
from rich.table import Table
from rich.text import Text

from paceline.cli.views.long_table import LongTable

HEADINGS = ("Application", "Why", "Timeline")
ROWS = [
    ("clean", "it never ran, or its last write did not finish", "####...................."),
    ("[bold]a-name-with-no-place-to-break-it", "", ""),
    ("売上の集計", "two\nlines, and a\ttab", "....========............"),
]


def printed(table, width):
    console = Console(file=StringIO(), width=width, force_terminal=True)
    console.print(table)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [40, 60, 80, 110, 400])
@pytest.mark.parametrize("rows", [ROWS, ROWS[:1], []])
def test_it_looks_like_a_rich_table(rows, width):
    table = Table(box=None, pad_edge=False)
    for heading in HEADINGS:
        table.add_column(heading, overflow="fold", no_wrap=heading == "Timeline")
    for row in rows:
        table.add_row(*map(Text, row))
    assert printed(LongTable(HEADINGS, rows, ["Timeline"]), width) == printed(table, width)
