"""The way into a driver JVM."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gateway:
    port: int
    secret: str = field(repr=False)
