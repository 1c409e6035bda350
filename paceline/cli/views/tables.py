"""Where tables are printed."""

from rich.console import Console

LOG_WIDTH = 400


def table_console(stderr: bool = False) -> Console:
    """In a pipe or a log a row stays on one line, so that grep finds it whole."""
    console = Console(stderr=stderr)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    return console
