"""A connection's socket, of which pycapnp's streams show nothing."""

import asyncio
import contextlib
import socket
import threading
from concurrent.futures import Future
from typing import Any

# Where Linux's `tcp_info` counts the bytes that the peer has taken, and those that it has sent.
_TRAFFIC = slice(120, 136)


async def connected_to(host: str, port: int) -> socket.socket:
    failure = OSError(f"{host} has no address")
    for family, kind, protocol, _, address in await _resolved(host, port):
        try:
            with contextlib.ExitStack() as unless_connected:
                made = unless_connected.enter_context(socket.socket(family, kind, protocol))
                made.setblocking(False)
                await asyncio.get_running_loop().sock_connect(made, address)
                unless_connected.pop_all()
                return made
        except OSError as error:
            failure = OSError(str(error))
    raise failure


async def _resolved(host: str, port: int) -> list[Any]:
    """Not in asyncio's thread pool, which takes no more work once the main thread has ended."""
    with contextlib.suppress(socket.gaierror):
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    found: Future[list[Any]] = Future()

    def resolve() -> None:
        if not found.set_running_or_notify_cancel():
            return
        try:
            found.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except OSError as error:
            found.set_exception(error)

    try:
        threading.Thread(target=resolve, name="weir", daemon=True).start()
    except RuntimeError:  # Python 3.12 starts none at exit.
        resolve()
    return await asyncio.wrap_future(found)


def traffic_of(connected: socket.socket | None) -> bytes:
    """What changes while bytes move either way. Only Linux tells."""
    with contextlib.suppress(OSError, AttributeError):
        if connected:
            info = connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TRAFFIC.stop)
            return info[_TRAFFIC]
    return b""


def cut(connected: socket.socket) -> None:
    """Closing alone would wait for a frozen node, and leave a forked child's copy open."""
    with contextlib.suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
