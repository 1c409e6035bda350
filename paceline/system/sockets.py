"""Local sockets at abstract addresses, which leave no file behind."""

import os
import socket
import struct


def is_same_user(connection: socket.socket) -> bool:
    """Any user of the host can reach an abstract address, or take it first."""
    credentials = struct.Struct("iII")
    answer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return bool(credentials.unpack(answer)[1] == os.geteuid())
