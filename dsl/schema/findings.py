"""Where a value was written, and the faults found so far."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Generic, TypeVar

from paceline.dsl.errors import Fault

T = TypeVar("T")

# A suggestion compares a name with every candidate, too slow for a file with thousands of faults.
_FAULTS_WITH_SUGGESTIONS = 50


@dataclass(frozen=True)
class Position:
    """A spot in a source, such as `configuration[train].i[2]`. Relative paths start at `folder`."""

    file: str | None = None
    folder: str = ""
    trail: str = ""

    def key(self, name: str) -> "Position":
        return Position(self.file, self.folder, f"{self.trail}.{name}" if self.trail else name)

    def item(self, label: int | str) -> "Position":
        """An entry of a list, by its id or by its position from 1."""
        return Position(self.file, self.folder, f"{self.trail}[{label}]")

    def fault(self, message: str) -> Fault:
        return Fault(message, self.file, self.trail or None)


@dataclass(frozen=True)
class Positioned(Generic[T]):
    value: T
    place: Position


class Findings:
    """Collects faults, so that all are reported at once. A missing JAR is one only if `jars_required`."""

    def __init__(self, *, jars_required: bool = True) -> None:
        self.jars_required = jars_required
        self.faults: list[Fault] = []
        self.unbuilt_jars: list[str] = []
        self.warnings: list[Fault] = []

    def add(self, place: Position, message: str) -> None:
        self.faults.append(place.fault(message))

    def warn(self, place: Position, message: str) -> None:
        self.warnings.append(place.fault(message))

    def suggest(self, name: str, candidates: Iterable[str]) -> str:
        """The end of a message that names the nearest candidate; empty if none is near."""
        if len(self.faults) >= _FAULTS_WITH_SUGGESTIONS:
            return ""
        by_lower_case = {candidate.lower(): candidate for candidate in candidates}
        nearest = get_close_matches(name.lower(), by_lower_case, n=1)
        return f'; did you mean "{by_lower_case[nearest[0]]}"?' if nearest else ""
