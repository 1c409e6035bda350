"""Local sockets at abstract addresses, which leave no file behind. It is quick to import."""

import _socket
import os
import sys


def is_same_user(connection: _socket.socket) -> bool:
    """Any user of the host can reach an abstract address, or take it first."""
    pid_uid_gid = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(pid_uid_gid[4:8], sys.byteorder) == os.geteuid()
