"""Wording that every layer shares. It imports nothing else of Paceline."""


def counted(count: float, noun: str) -> str:
    """As in "1 slot", "2 slots" and "0.5 CPUs"."""
    number = int(count) if count == int(count) else f"{count:g}"
    return f"{number} {noun}" if count == 1 else f"{number} {noun}s"
