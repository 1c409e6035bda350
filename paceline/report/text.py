"""Text that the page and the terminal both show."""


def shortened(name: str, most: int) -> str:
    """Cut in the middle, since copies of one application differ at the end."""
    tail = most // 2
    return name if len(name) <= most else f"{name[: most - tail - 1]}…{name[-tail:]}"
