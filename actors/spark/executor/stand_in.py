"""A process that Spark takes for an attempt's daemon, while a forked one does the work. See daemon.py.

Its whole purpose is to be quick, so it imports next to nothing: `socket` would double its time.
"""

import _socket
import marshal
import os
import sys
import zlib

from paceline.system.sockets import is_same_user

DAEMON = "paceline.actors.spark.executor.daemon"
# They differ between attempts, and no import reads them.
OWN_VARIABLES = ("PACELINE_WORKSPACE", "PYTHON_WORKER_FACTORY_SECRET", "SPARK_JOB_ARTIFACT_UUID")
STREAMS = (0, 1, 2)
ANSWER_LIMIT = 30.0


class Request:
    """Daemons with the same `setting` would start alike. `own` is empty if it serves no attempt."""

    def __init__(self, arguments: list[str]) -> None:
        own = {name: os.environ[name] for name in OWN_VARIABLES if name in os.environ}
        common = sorted(os.environ.items() - own.items())
        self.own = own if OWN_VARIABLES[0] in own else {}
        self.setting = repr((os.getppid(), sys.executable, arguments, os.getcwd(), common))
        self.address = f"\0paceline-daemons-{os.getuid()}-{os.getppid()}-{zlib.crc32(self.setting.encode())}"


def stand_in(request: Request) -> None:
    """Returns only if no daemon can be forked. Otherwise that one uses this process's streams."""
    if not request.own:
        return
    server = _socket.socket(_socket.AF_UNIX)
    server.settimeout(ANSWER_LIMIT)
    streams = b"".join(each.to_bytes(4, sys.byteorder) for each in STREAMS)
    try:
        server.connect(request.address)
        if is_same_user(server):
            server.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
            server.sendall(marshal.dumps((request.setting, request.own)))
            if server.recv(1):
                _end_with(server)
    except OSError:
        pass
    server.close()


def main() -> None:
    """In place of Python itself, with Python's arguments. Python would first read Spark's zip files."""
    if sys.argv[1:3] == ["-m", DAEMON]:
        stand_in(Request(sys.argv[3:]))
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])


def _end_with(daemon: _socket.socket) -> None:
    try:
        daemon.settimeout(None)
        daemon.recv(1)
    finally:
        os._exit(0)
