"""Wording that every layer shares. It imports nothing else of Paceline."""

from collections.abc import Mapping


def counted(count: float, noun: str) -> str:
    """As in "1 slot", "2 slots" and "0.5 CPUs"."""
    number = int(count) if count == int(count) else f"{count:g}"
    return f"{number} {noun}" if count == 1 else f"{number} {noun}s"


def percent(share: float) -> str:
    """As in "10%", "33.3%" and "0.05%"."""
    return f"{100 * share:.3g}%"


def assignments(values: Mapping[str, str]) -> str:
    """As in "day=2026-01-31, region=eu", on one line."""
    return ", ".join(f"{name}={text if text.isprintable() else repr(text)}" for name, text in values.items())


def on_cluster(name: str | None) -> str:
    """Words to add to a sentence; none for a pipeline that names no cluster."""
    return f" on {name}" if name else ""
