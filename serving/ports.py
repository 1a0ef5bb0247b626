"""Taking the ports. This comes before the models load, so that a port in use shows at once."""

import errno
import socket
from dataclasses import dataclass

from probes.errors import UserError


@dataclass(frozen=True)
class Ports:
    public: socket.socket
    admin: socket.socket

    @classmethod
    def bind(cls, host: str, port: int, admin_host: str, admin_port: int) -> "Ports":
        if port and port == admin_port:
            raise UserError("--port and --admin-port must differ.")
        return cls(_bound(host, port, "--port"), _bound(admin_host, admin_port, "--admin-port"))


def url_of(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _bound(host: str, port: int, option: str) -> socket.socket:
    """Not yet listening: until the guard is ready, callers are turned away and not kept waiting."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"Port {port} is already in use. Choose another with {option}.") from None
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return bound
