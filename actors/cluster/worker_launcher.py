"""What Ray runs in place of a Python worker: it has the fork server make one, and ends.

Run as a file, with `python -S`. It imports next to nothing, since its whole purpose is to be quick.
"""

import _socket  # `socket` would take as long again as Python's own start
import marshal
import os
import sys

SOCKET_VARIABLE = "PACELINE_FORK_SERVER"
WORKER = "ray._private.workers.default_worker"


def _forked(arguments: list[str]) -> bool:
    options = dict(argument.partition("=")[::2] for argument in arguments)
    # A runtime environment may change the interpreter, its packages or what they read on import.
    if options.get("--runtime-env-hash") != "0":
        return False
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(os.environ[SOCKET_VARIABLE])
        server.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))
        server.shutdown(_socket.SHUT_WR)
        return bool(server.recv(1))
    except OSError:
        return False


if __name__ == "__main__" and not _forked(sys.argv[1:]):
    os.execv(sys.executable, [sys.executable, "-P", "-m", WORKER, *sys.argv[1:]])
