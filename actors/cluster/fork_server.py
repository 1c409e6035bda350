"""Makes an embedded Ray's Python workers by forking a process that has already imported Ray.

Those imports are most of what an application's actor costs. This process runs no Ray and no user's code, so
each worker is as private as one that was started afresh.
"""

import gc
import importlib
import marshal
import os
import runpy
import signal
import socket
import sys
from pathlib import Path

from paceline.actors.cluster import worker_launcher
from paceline.system.processes import Channel, spawn

# Each must survive a fork. RayDP does not: it loads Arrow, which starts a thread.
IMPORTS = (
    "ray._common.usage.usage_lib",
    "ray.dag",
    "paceline.actors.application",
    "paceline.actors.controller",
)


def start(workdir: Path) -> str:
    """The file that Ray is to run as its worker. Workers asked for during the imports wait for them."""
    with socket.create_server(str(workdir / worker_launcher.SOCKET), family=socket.AF_UNIX) as listener:
        descriptor = listener.fileno()
        channel: Channel[int, None]
        _, channel = spawn(
            __name__, log=workdir / "fork-server.log", cwd=workdir, env=os.environ, keep_fds=[descriptor]
        )
        with channel:
            channel.send(descriptor)
    return worker_launcher.__file__


def main(channel: "Channel[None, int]") -> None:
    with channel:
        listener = socket.socket(fileno=channel.recv())
    for module in IMPORTS:
        importlib.import_module(module)
    gc.freeze()
    with listener:
        arguments, environment = _fork_on_request(listener)
    os.setpgid(0, 0)  # as under Ray, which ends a worker's whole group with it
    os.environ.update({name: value for name, value in environment.items() if os.environ.get(name) != value})
    sys.argv[1:] = arguments
    runpy.run_module(worker_launcher.WORKER, run_name="__main__", alter_sys=True)


def _fork_on_request(listener: socket.socket) -> tuple[list[str], dict[str, str]]:
    """Returns only in a new worker, with its arguments and environment."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that ended workers leave no zombies
    while True:
        with listener.accept()[0] as stand_in:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                with stand_in.makefile("rb") as request:
                    arguments, environment = marshal.loads(request.read())
                stand_in.sendall(b"!")
                return arguments, environment
