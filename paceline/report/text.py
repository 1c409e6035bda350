"""Text that the page and the terminal both show."""

from paceline.controller.wording import names
from paceline.store.journal.records import PassEnded


def shortened(name: str, most: int) -> str:
    """Cut in the middle, since copies of one application differ at the end."""
    tail = most // 2
    return name if len(name) <= most else f"{name[: most - tail - 1]}…{name[-tail:]}"


def outcome_of_pass(ended: PassEnded) -> str:
    replaced = f"it replaced the results of {names(list(ended.published))}" if ended.published else ""
    return "; ".join(filter(None, (replaced, ended.reason)))
