"""Makes a Ray node's Python workers by forking a process that has already imported Ray.

Those imports are most of what an application's actor costs. This process runs no Ray and no user's code, so
each worker is as private as one that was started afresh.
"""

import contextlib
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
from pathlib import Path
from typing import Any

from paceline.actors.cluster import worker_launcher
from paceline.system.processes import Channel, ProcessId, spawn

# What a worker would import before its first call, if it is installed. Each must survive a fork.
IMPORTS = (
    "argparse",
    "ray._private.workers",
    "pyarrow.json",
    "pydantic.v1.fields",
    "ray._common.pydantic_compat",
    "ray._private.arrow_serialization",
    "ray._common.usage.usage_lib",
    "ray.dag",
    "paceline.actors.application",
    "paceline.actors.controller",
)
_WATCH_INTERVAL = 1.0


def serve_raylet(folder: Path, *, outlives_caller: bool = False) -> None:
    """For the raylet that this process is about to start. Workers asked for during the imports wait."""
    from ray._private import services
    from ray._private.node import Node

    address = str(folder / "fork-server")
    channel: Channel[int | ProcessId, None]
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        descriptor, log = listener.fileno(), folder / "fork-server.log"
        _, channel = spawn(
            __name__, log=log, cwd=folder, env=os.environ, new_session=outlives_caller, keep_fds=[descriptor]
        )
        channel.send(descriptor)
    os.environ[worker_launcher.SOCKET_VARIABLE] = address
    services._site_flags = lambda: ["-S"]
    start_raylet = Node.start_raylet

    def start(node: Node, *arguments: Any, **keywords: Any) -> None:
        node._ray_params.worker_path = worker_launcher.__file__
        start_raylet(node, *arguments, **keywords)
        with channel, contextlib.suppress(OSError):  # without the server, workers start afresh
            channel.send(ProcessId.of(node.all_processes["raylet"][0].process.pid))

    Node.start_raylet = start  # type: ignore[method-assign,assignment]


def main(channel: "Channel[None, Any]") -> None:
    listener = socket.socket(fileno=channel.recv())
    gc.disable()
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")  # a fork would lose it
    for module in IMPORTS:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(module)
    gc.freeze()
    gc.enable()
    # It is part of the node and not of a run, and `ray stop` ends what has such a name.
    importlib.import_module("ray._raylet").setproctitle("ray::fork_server")
    with channel:
        raylet = channel.recv()
    with listener:
        arguments, environment, cwd = _fork_on_request(listener, raylet)
    os.setpgid(0, 0)  # as under Ray, which ends a worker's whole group with it
    os.environ.update({name: value for name, value in environment.items() if os.environ.get(name) != value})
    os.chdir(cwd)
    sys.argv[1:] = arguments
    runpy.run_module(worker_launcher.WORKER, run_name="__main__", alter_sys=True)


def _fork_on_request(listener: socket.socket, raylet: ProcessId) -> tuple[list[str], dict[str, str], str]:
    """Returns only in a new worker, with its arguments, environment and folder. Ends with the raylet."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that ended workers leave no zombies
    while raylet.is_running():
        if not select.select([listener], [], [], _WATCH_INTERVAL)[0]:
            continue
        with listener.accept()[0] as stand_in:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                with stand_in.makefile("rb") as request:
                    arguments, environment, cwd = marshal.loads(request.read())
                stand_in.sendall(b"!")
                return arguments, environment, cwd
    sys.exit()
