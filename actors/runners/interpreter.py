"""The Python process of an attempt in the shared session: started ahead, and held until its turn."""

import contextlib
import hashlib
import json
import marshal
import os
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from paceline.actors.runners.app_runtime import AppRuntime
from paceline.actors.runners.process import fork_server
from paceline.actors.runners.process.channel import Announce, Answer, Channel, Ready, Request, ScriptSpec
from paceline.system.program import Program
from paceline.system.sockets import is_same_user
from paceline.system.subreaper import adopts_orphans

_STARTUP = str(Path(__file__).parent / "process" / "startup")
_PINNED = ("paceline", "pyspark", "py4j")
_ALWAYS_IMPORTED = (
    "paceline.actors.spark.script.tenant",
    "paceline.actors.runners.process.memory",
    "encodings.idna",  # for the socket of a `collect`
)
_FORK_LIMIT = 60.0


@dataclass(frozen=True)
class Launch:
    """`arguments` are Python's own: a script, or options. `imports` are made ahead of the turn."""

    arguments: tuple[str, ...]
    cwd: str
    environment: Mapping[str, str] = field(repr=False)
    imports: tuple[str, ...]

    @property
    def script(self) -> str | None:
        return None if self.arguments[0].startswith("-") else self.arguments[0]

    def variables(self, **start: object) -> dict[str, str]:
        """With them, Python pauses in process/startup/sitecustomize.py, which reads `start`."""
        python_path = self.environment.get("PYTHONPATH")
        start["python_path"] = python_path
        start["packages"] = {name: _folder_holding(name) for name in _PINNED}
        start["imports"] = (*_ALWAYS_IMPORTED, *self.imports)
        return {
            "PYTHONUNBUFFERED": "YES",  # as under spark-submit
            **self.environment,
            "PYTHONPATH": os.pathsep.join(filter(None, (_STARTUP, python_path))),
            "PACELINE_START": json.dumps(start),
        }


class Interpreter:
    def __init__(self, launch: Launch) -> None:
        self.environment = launch.environment
        self._early_output = tempfile.TemporaryFile()  # noqa: SIM115
        ours, theirs = socket.socketpair()
        self._channel: Channel[ScriptSpec | Answer, Ready | Request] = Channel(ours)
        with theirs:
            self.program = self._forked(launch, theirs.fileno()) or self._fresh(launch, theirs.fileno())
        self._is_ready = self._channel.receive() is not None

    def begin(self, spec: ScriptSpec, runtime: AppRuntime) -> None:
        with self._early_output, open(spec.workspace.log, "ab") as log:
            self._early_output.seek(0)
            log.write(self._early_output.read())
        if self._is_ready:
            self._channel.send(spec)
            threading.Thread(target=self._serve, args=(runtime,), daemon=True).start()

    def _fresh(self, launch: Launch, channel: int) -> Program:
        program = Program.supervised(keep_fds=[channel], output=self._early_output)
        command = [sys.executable, *launch.arguments]
        program.start(command, cwd=launch.cwd, env=launch.variables(channel=channel), log=None)
        return program

    def _forked(self, launch: Launch, channel: int) -> Program | None:
        """None if no fork server can give one. Whatever broke the server then shows in a fresh Python."""
        if not _may_fork(launch):
            return None
        arguments = (fork_server.PLACEHOLDER,) if launch.script else launch.arguments
        setting = _digest(arguments, launch)
        address = f"\0paceline-interpreters-{os.getuid()}-{setting[:8]}"
        connection = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError, EOFError):
            connection.settimeout(_FORK_LIMIT)
            _connect(connection, address, arguments, launch, setting)
            if is_same_user(connection):
                socket.send_fds(connection, [b"!"], [channel, self._early_output.fileno()])
                request = fork_server.ForkRequest(setting, os.getpid(), launch.script)
                connection.sendall(marshal.dumps(tuple(request)))
                return Program.forked(connection)
        connection.close()
        return None

    def _serve(self, runtime: AppRuntime) -> None:
        while request := self._channel.receive():
            try:
                if isinstance(request, Announce):
                    runtime.announce(request.port)
                answer = Answer(runtime.stop_at())
            except OSError as error:
                answer = Answer(error=error)
            self._channel.send(answer)


def _may_fork(launch: Launch) -> bool:
    """A user's `sitecustomize` expects to run in each process.

    Ray can be set to make its workers subreapers. A server would then end with the actor that started it.
    """
    python_path = launch.environment.get("PYTHONPATH", "").split(os.pathsep)
    folders = [*(os.path.join(launch.cwd, each) for each in python_path), *_site_folders()]
    is_customised = PathFinder.find_spec("sitecustomize", folders) is not None
    return not (is_customised or adopts_orphans()) and fork_server.can_name_script()


def _digest(arguments: tuple[str, ...], launch: Launch) -> str:
    """Of all that a new Python would depend on. To install a package changes the time of its folder."""
    installed = [os.stat(each).st_mtime_ns for each in _site_folders() if os.path.isdir(each)]
    variables = sorted(launch.variables().items())
    setting = (sys.executable, arguments, launch.cwd, variables, installed, os.getsid(0))
    return hashlib.sha256(ascii(setting).encode()).hexdigest()


def _connect(
    connection: socket.socket, address: str, arguments: tuple[str, ...], launch: Launch, setting: str
) -> None:
    """Whoever takes the address starts the server, and the others wait there while it makes its imports."""
    try:
        listener = socket.create_server(address, family=socket.AF_UNIX)
    except OSError:
        connection.connect(address)
        return
    with listener, tempfile.TemporaryFile() as output:
        connection.connect(address)
        subprocess.run(
            [sys.executable, *arguments],
            cwd=launch.cwd,
            env=launch.variables(listener=listener.fileno(), setting=setting),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            process_group=0,
            check=False,
        )


def _site_folders() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]


def _folder_holding(package: str) -> str:
    spec = find_spec(package)
    assert spec and spec.origin
    return str(Path(spec.origin).parents[1])
