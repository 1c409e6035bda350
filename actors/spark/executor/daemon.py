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
import zlib

from paceline.system.sockets import is_same_user

# They differ between attempts, and no import reads them.
_OWN_VARIABLES = ("PACELINE_WORKSPACE", "PYTHON_WORKER_FACTORY_SECRET", "SPARK_JOB_ARTIFACT_UUID")
_STREAMS = (0, 1, 2)
_IDLE_LIMIT = 2.0
_TICK = 0.25
_ANSWER_LIMIT = 30.0


def main() -> None:
    own = {name: os.environ[name] for name in _OWN_VARIABLES if name in os.environ}
    common = sorted(os.environ.items() - own.items())
    setting = repr((os.getppid(), sys.executable, sys.argv, os.getcwd(), common))
    address = f"\0paceline-daemons-{os.getuid()}-{os.getppid()}-{zlib.crc32(setting.encode())}"
    is_for_an_attempt = _OWN_VARIABLES[0] in own
    if is_for_an_attempt and _stand_in(address, setting, own):
        os._exit(0)
    from paceline.actors.spark.executor import workers

    workers.import_for(own)
    if is_for_an_attempt and (listener := _listen(address)):
        first = os.getpid()
        with listener:
            if os.fork() == 0:
                _fork_on_request(listener, setting, first)
    workers.serve()


def _stand_in(address: str, setting: str, own: dict[str, str]) -> bool:
    """True once a forked daemon has served Spark through this process's streams, and has ended."""
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(_ANSWER_LIMIT)
        try:
            server.connect(address)
            if not is_same_user(server):
                return False
            socket.send_fds(server, [b"!"], _STREAMS)
            server.sendall(marshal.dumps((setting, own)))
            if not server.recv(1):
                return False
        except OSError:
            return False
        server.settimeout(None)
        server.recv(1)
        return True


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
        for stream in _STREAMS:
            os.dup2(nothing.fileno(), stream)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while idle < _IDLE_LIMIT:
        idle = 0.0 if os.getppid() == first or workers.has_children() else idle + _TICK
        if not select.select([listener], [], [], _TICK)[0]:
            continue
        streams: list[int] = []
        with listener.accept()[0] as stand_in, contextlib.suppress(OSError, EOFError):
            stand_in.settimeout(_ANSWER_LIMIT)
            if is_same_user(stand_in):
                streams = socket.recv_fds(stand_in, 1, len(_STREAMS))[1]
                with stand_in.makefile("rb") as request:
                    theirs, own = marshal.load(request)
                if theirs == setting:
                    workers.import_for(own)
                    if os.fork() == 0:
                        return _take_over(stand_in, streams, own)
        for stream in streams:
            os.close(stream)
    os._exit(0)


def _take_over(stand_in: socket.socket, streams: list[int], own: dict[str, str]) -> None:
    for given, stream in zip(streams, _STREAMS, strict=True):
        os.dup2(given, stream)
        os.close(given)
    for name in _OWN_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(own)
    try:
        stand_in.sendall(b"!")
    except OSError:  # it has stopped waiting, and serves Spark itself
        os._exit(0)
    # Open until this daemon ends, and not in its workers: Spark takes the stand-in's end for the daemon's.
    held = socket.socket(fileno=stand_in.detach())
    os.register_at_fork(after_in_child=held.close)


if __name__ == "__main__":
    main()
