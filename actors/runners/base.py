"""What an application's actor asks of a runner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from paceline.actors.messages import AttemptSpec
from paceline.actors.runners.app_runtime import AppRuntime
from paceline.dsl.invocation import Invocation


class OtherHost(Protocol):
    """The host that holds an application's `cpus` and `gpus`, where that is not the actor's."""

    def clock_lead(self) -> float:
        """How far its clock is ahead of this machine's."""

    def run(self, turn: "Turn", env: Mapping[str, str]) -> str | None:
        """Runs the turn's command there. Why it failed, or None."""


@dataclass(frozen=True)
class Turn:
    """An attempt that may now run. `environment` is the whole of its program's."""

    spec: AttemptSpec
    invocation: Invocation
    runtime: AppRuntime
    environment: Mapping[str, str] = field(repr=False)
    other_host: OtherHost | None = None


class Runner(ABC):
    """Runs one attempt as a child process. Whatever it starts ends with the actor."""

    @abstractmethod
    def prepare(self, environment: Mapping[str, str] | None) -> None:
        """Starts what it can ahead of the turn. `environment` is None if that is not known yet."""

    def get_ready(self, turn: Turn) -> None:  # noqa: B027
        """Waits for what `prepare` could not start. That does not count against the `timeout`."""

    @abstractmethod
    def run(self, turn: Turn) -> str | None:
        """Why it failed, or None. By then none of its processes is left."""

    def was_lost(self) -> bool:
        """After `run`: whether it failed through no fault of the application's."""
        return False
