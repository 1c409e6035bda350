"""Lets the `paceline` process, which never imports Ray, reach the folders of labelled nodes."""

import contextlib
import errno
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from paceline.actors.cluster import jobs
from paceline.dsl.errors import PipelineError
from paceline.store.backends.remote import Labels, using_nodes
from paceline.system.processes import Channel

R = TypeVar("R")


@dataclass(frozen=True)
class Call:
    labels: Labels
    function: Callable[..., object]
    args: tuple[object, ...]


Reply = tuple[object, Exception | None]
_RELAY = jobs.RayJob[str | Call, Reply | PipelineError]("paceline.actors.multicluster.relay_main")


@contextlib.contextmanager
def reaching_nodes(address: str) -> Iterator[None]:
    """The process that joins Ray is started by the first call, if there is one."""
    relay = _Relay(address)
    with using_nodes(relay), contextlib.closing(relay):
        yield


class _Relay:
    def __init__(self, address: str) -> None:
        self._address = address
        self._process = contextlib.ExitStack()
        self._channel: Channel[Any, Any] | None = None
        self._refusal: PipelineError | None = None
        self._turn = threading.Lock()

    def is_here(self, labels: Labels) -> bool:
        return False

    def call(self, labels: Labels, function: Callable[..., R], *args: object) -> R:
        with self._turn:
            try:
                channel = self._channel or self._join()
                channel.send(Call(labels, function, args))
                result, error = channel.recv()
            except BaseException as failure:
                self.close()  # after an interruption, the next call would get this one's answer
                if isinstance(failure, EOFError | OSError | PipelineError):
                    why = self._refusal or f"the Ray cluster at {self._address} has stopped answering"
                    raise OSError(errno.EHOSTUNREACH, str(why)) from failure
                raise
        if error:
            raise error
        return cast(R, result)

    def close(self) -> None:
        self._channel = None
        self._process.close()

    def _join(self) -> "Channel[Any, Any]":
        """A refusal is remembered: each new try could take a minute."""
        if self._refusal:
            raise self._refusal
        try:
            with contextlib.ExitStack() as process:
                channel = process.enter_context(_RELAY.asking(self._address))
                channel.send(self._address)
                jobs.receive(channel, jobs.JOIN_LIMIT)
                self._process, self._channel = process.pop_all(), channel
        except PipelineError as error:
            self._refusal = error
            raise
        return channel
