"""What passes between an application's actor and its script's process."""

import pickle
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.workspace import Workspace
from paceline.dsl.pipeline import Application

Sent = TypeVar("Sent")
Received = TypeVar("Received")


@dataclass(frozen=True)
class ScriptSpec:
    """`ports` describes the attempt to `paceline.app`. `sql` is the filled text of a SQL file."""

    application: Application = field(repr=False)
    workspace: Workspace
    gateway: Gateway
    run: str
    upstream: tuple[str, ...]
    coordinator_pid: int
    memory_inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    ports: Mapping[str, Any]
    args: tuple[str, ...] = field(repr=False)
    conf: Mapping[str, str] = field(repr=False)
    executor_env: Mapping[str, str] = field(repr=False)
    sql: str = field(repr=False)
    port_passes: Mapping[str, int] = field(default_factory=dict)
    functions_in_jvm: bool = False


@dataclass(frozen=True)
class Ready:
    """The imports are done."""


@dataclass(frozen=True)
class AskStopAt:
    """For `app.time_left`."""


@dataclass(frozen=True)
class Announce:
    """For `app.publish`."""

    port: int


@dataclass(frozen=True)
class Answer:
    stop_at: float | None = None
    error: OSError | None = None


Request = AskStopAt | Announce


class Channel(Generic[Sent, Received]):
    """Lighter to import than multiprocessing's, which would also register an exit handler."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._reader = connection.makefile("rb")

    def send(self, message: Sent) -> None:
        self._connection.sendall(pickle.dumps(message))

    def receive(self) -> Received | None:
        """None once the other side has gone."""
        try:
            return cast(Received, pickle.load(self._reader))
        except (EOFError, ConnectionError):
            return None
