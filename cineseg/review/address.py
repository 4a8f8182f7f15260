"""Where cineseg's servers listen: on this machine alone, under a secret path."""

import secrets
import socket

from data_prep.cine import CineError

HOST = "127.0.0.1"


def new_token() -> str:
    return secrets.token_hex(16)


def listen(port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = (error.strerror or "").partition(" (while")[0]  # `os.strerror` knows no socket errors of Windows
        raise CineError(f"Port {port} cannot be used ({reason}). Choose another with --port.") from error
