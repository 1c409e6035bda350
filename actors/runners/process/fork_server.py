"""An interpreter that has imported PySpark, and forks one for each attempt that would have started the same.

It is paused where Python has not yet opened its script. So Python itself still runs the script, and ends the
process. It runs no user's code, and ends with the last of its forks.
"""

import contextlib
import ctypes
import marshal
import os
import select
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from paceline.system import subreaper
from paceline.system.sockets import is_same_user

# What the server has in place of a script. The padding leaves room for a fork's real command line.
PLACEHOLDER = "(paceline.actors.runners.process.fork_server)".ljust(512)
_CONFIG_FUNCTIONS = ("_Py_GetConfig", "_PyConfig_AsDict", "_PyConfig_FromDict")
_REQUEST_LIMIT = 30.0
_TICK = 0.05


class ForkRequest(NamedTuple):
    """It follows two descriptors: the attempt's channel, and a file for what is printed before its turn."""

    setting: str
    actor: int
    script: str | None


def can_name_script() -> bool:
    return all(hasattr(ctypes.pythonapi, name) for name in _CONFIG_FUNCTIONS)


def serve(descriptor: int, setting: str) -> int:
    """Returns only in a fork, with the descriptor of its channel."""
    # A fork has no other thread, and a `.pth` file may have started one. The actors then start their own.
    if threading.active_count() > 1 or os.fork():
        os._exit(0)
    printed = Path("/proc/self/fd/1").read_bytes()
    _reset_signals()
    with socket.socket(fileno=descriptor) as listener:
        request, connection, channel, output = _fork_on_request(listener, setting)
    for stream in (1, 2):
        os.dup2(output, stream)
    os.close(output)
    os.write(2, printed)
    subreaper.fork_supervised(connection, channel, owner=request.actor)
    if numpys := sys.modules.get("numpy.random"):  # forks would all draw the same numbers
        numpys.seed()
    if request.script:
        _name_script(request.script)
    return channel


def _fork_on_request(listener: socket.socket, setting: str) -> tuple[ForkRequest, int, int, int]:
    def is_asked() -> bool:
        return bool(select.select([listener], [], [], _TICK)[0])

    while subreaper.has_living_children() or is_asked():
        if not is_asked():
            continue
        descriptors: list[int] = []
        with listener.accept()[0] as connection, contextlib.suppress(OSError, EOFError):
            connection.settimeout(_REQUEST_LIMIT)
            if is_same_user(connection):
                descriptors = socket.recv_fds(connection, 1, 2)[1]
                with connection.makefile("rb") as stream:
                    request = ForkRequest(*marshal.load(stream))
                if request.setting == setting and len(descriptors) == 2 and os.fork() == 0:
                    connection.settimeout(None)
                    return request, connection.detach(), descriptors[0], descriptors[1]
        for each in descriptors:
            os.close(each)
    os._exit(0)


def _reset_signals() -> None:
    """As in a Python that a shell has started. What a Ray worker ignores or blocks is inherited."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


def _name_script(path: str) -> None:
    """Python has read its command line, but takes the script from its configuration only after start-up."""
    sys.argv[0] = sys.orig_argv[1] = path
    current, as_dict, from_dict = (getattr(ctypes.PyDLL(None), name) for name in _CONFIG_FUNCTIONS)
    current.restype, as_dict.restype = ctypes.c_void_p, ctypes.py_object
    config = ctypes.c_void_p(current())
    named = {"run_filename": path, "argv": [path], "orig_argv": sys.orig_argv}
    from_dict(config, ctypes.py_object(as_dict(config) | named))
    # What `ps` shows: these two fields are where the arguments lie in memory.
    start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47])
    if room := end - start:
        line = b"\0".join(map(os.fsencode, sys.orig_argv))[: room - 1]
        ctypes.memmove(start, line.ljust(room, b"\0"), room)
