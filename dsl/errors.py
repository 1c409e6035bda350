"""The errors for which the command exits 2."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong, with the file and the place in it where those are known."""

    message: str
    file: str | None = None
    place: str | None = None

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.message) if part)


class PipelineError(Exception):
    """A bad file, usage or set-up. No application has run. `faults` holds every cause found."""

    def __init__(self, faults: str | Iterable[Fault]) -> None:
        self.faults = (Fault(faults),) if isinstance(faults, str) else tuple(faults)
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))
