"""What an embedded Ray runs in place of a Python worker: it has the fork server make one, and ends.

Run as a file. It imports next to nothing, since its whole purpose is to be quick.
"""

import marshal
import os
import socket
import sys

SOCKET = "fork-server"
WORKER = "ray._private.workers.default_worker"


def _forked(arguments: list[str]) -> bool:
    options = dict(argument.partition("=")[::2] for argument in arguments)
    # A runtime environment may change the interpreter, its packages or what they read on import.
    if options.get("--runtime-env-hash") != "0":
        return False
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(os.path.join(options["--temp-dir"], SOCKET))
            server.sendall(marshal.dumps((arguments, dict(os.environ))))
            server.shutdown(socket.SHUT_WR)
            return bool(server.recv(1))
        except OSError:
            return False


if __name__ == "__main__" and not _forked(sys.argv[1:]):
    import runpy

    del sys.path[0]  # this folder, whose modules would hide others of their names
    runpy.run_module(WORKER, run_name="__main__", alter_sys=True)
