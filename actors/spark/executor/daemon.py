"""What Spark starts as PySpark's worker daemon, once for each attempt on each executor.

Importing PySpark is most of what that costs. So the first daemon leaves a copy of itself, which has run no
user's code, and later ones have that copy fork for them. This module imports little, so as to be quick.
"""

import contextlib
import marshal
import os
import select
import signal
import socket
import sys

from paceline.actors.spark.executor.stand_in import ANSWER_LIMIT, OWN_VARIABLES, STREAMS, Request, stand_in
from paceline.system.sockets import is_same_user

_IDLE_LIMIT = 2.0
_TICK = 0.25


def main() -> None:
    request = Request(sys.argv[1:])
    stand_in(request)
    from paceline.actors.spark.executor import workers

    workers.import_for(request.own)
    if request.own and (listener := _listen(request.address)):
        first = os.getpid()
        with listener:
            if os.fork() == 0:
                _fork_on_request(listener, request.setting, first)
    workers.serve()


def _listen(address: str) -> socket.socket | None:
    with contextlib.suppress(OSError):  # another daemon was quicker
        return socket.create_server(address, family=socket.AF_UNIX)
    return None


def _fork_on_request(listener: socket.socket, setting: str, first: int) -> None:
    """Returns only in a new daemon. Ends soon after the last of those, and the process `first`."""
    from paceline.actors.spark.executor import workers

    idle = 0.0
    os.setpgid(0, 0)  # a daemon ends by killing its group
    with open(os.devnull, "r+b") as nothing:
        for stream in STREAMS:
            os.dup2(nothing.fileno(), stream)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while idle < _IDLE_LIMIT:
        idle = 0.0 if os.getppid() == first or workers.has_children() else idle + _TICK
        if not select.select([listener], [], [], _TICK)[0]:
            continue
        streams: list[int] = []
        with listener.accept()[0] as asker, contextlib.suppress(OSError, EOFError):
            asker.settimeout(ANSWER_LIMIT)
            if is_same_user(asker):
                streams = socket.recv_fds(asker, 1, len(STREAMS))[1]
                with asker.makefile("rb") as request:
                    theirs, own = marshal.load(request)
                if theirs == setting:
                    workers.import_for(own)
                    if os.fork() == 0:
                        return _take_over(asker, streams, own)
        for stream in streams:
            os.close(stream)
    os._exit(0)


def _take_over(asker: socket.socket, streams: list[int], own: dict[str, str]) -> None:
    for given, stream in zip(streams, STREAMS, strict=True):
        os.dup2(given, stream)
        os.close(given)
    for name in OWN_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(own)
    try:
        asker.sendall(b"!")
    except OSError:  # it has stopped waiting, and serves Spark itself
        os._exit(0)
    # Open until this daemon ends, and not in its workers: Spark takes the stand-in's end for the daemon's.
    held = socket.socket(fileno=asker.detach())
    os.register_at_fork(after_in_child=held.close)


if __name__ == "__main__":
    main()
