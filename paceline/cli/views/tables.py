"""Where tables are printed, and how text and statuses look in them."""

from rich.console import Console

LOG_WIDTH = 400
STATUS_STYLES = {
    "running": "bold blue",
    "retrying": "yellow",
    "failed": "red",
    "succeeded": "green",
    "reused": "cyan",
    "stale": "yellow",
    "cancelled": "yellow",
    "skipped": "dim",
    "waiting": "dim",
}
_VISIBLE_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\n"}


def table_console(stderr: bool = False) -> Console:
    """In a pipe or a log a row stays on one line, so that grep finds it whole."""
    console = Console(stderr=stderr)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    return console


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().translate(_VISIBLE_CONTROLS)
