"""A connection to one node after another. All of it runs on the loop's thread."""

import asyncio
import random
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import capnp

from weir._errors import Complaints, Error, Setback
from weir._loop import loop, within
from weir._options import Connection, addresses_of, tls_of
from weir._schemas import RPC
from weir._socket import connected_to, cut, traffic_of

T = TypeVar("T")

_DIAL_TIMEOUT = 5.0
_SILENCE_LIMIT = 15.0
_PAUSES = (0.01, 1.0)
# Room for the largest event that any node takes.
_TRAVERSAL_WORDS = 2**28


def id_of(number: int) -> dict[str, int]:
    return {"high": number >> 64, "low": number % 2**64}


class Line:
    def __init__(self, options: Connection) -> None:
        self._options, self._addresses, self._tls = options, addresses_of(options), tls_of(options)
        self._socket: socket.socket | None = None
        self._parts: list[Any] = []
        self._node: Any = None
        self._complain = Complaints()
        self.capability: Any = None
        """The publisher or subscription, for as long as the connection lasts."""
        self.max_event_size = 0
        self.succeeded()

    def succeeded(self) -> None:
        self._failing_since: float | None = None
        self._succeeded_at = time.monotonic()
        self._pause = _PAUSES[0]

    async def node(self) -> Any:
        if self._node is None:
            await self._dial()
        return self._node

    async def _dial(self) -> None:
        host, port = self._addresses[0]
        try:
            await within(_DIAL_TIMEOUT, self._connect(host, port))
        except ssl.SSLCertVerificationError as error:
            raise Setback(f"cannot trust {host}:{port}: {error.verify_message}", "denied") from None
        except (OSError, UnicodeError) as error:
            cause = str(error) or "no answer"
            raise Setback(f"cannot connect to {host}:{port}: {cause}") from None
        self._node = self._parts[0].bootstrap().cast_as(RPC.Node)
        hint = "" if self._tls else "; if it uses TLS, give its authority (ca)"
        lost = f"{host}:{port} does not answer as a Weir node's RPC port{hint}"
        hello = await self.answer(self._node.hello(self._options.token), _DIAL_TIMEOUT, lost)
        self.max_event_size = hello.maxEventSize

    async def _connect(self, host: str, port: int) -> None:
        connected = await connected_to(host, port)
        stream = await capnp.AsyncIoStream.create_connection(
            sock=connected, ssl=self._tls, server_hostname=host if self._tls else None
        )
        loop().owned.add(self)
        self._socket = connected
        self._parts = [capnp.TwoPartyClient(stream, _TRAVERSAL_WORDS), stream]

    async def answer(self, call: Any, timeout: float = 0, lost: str = "") -> Any:
        """The results of a call that was not refused."""
        patience = min(max(self._options.give_up_after or _SILENCE_LIMIT, 2), _SILENCE_LIMIT)
        try:
            results = await within(timeout or patience, call, lambda: traffic_of(self._socket))
        except (capnp.KjException, TimeoutError):
            results = None
        if results is None:
            raise Setback(lost or "lost the connection to {}:{}".format(*self._addresses[0]))
        if not results._has("refusal"):
            return results
        refusal = results.refusal
        known = {number: name for name, number in RPC.Refusal.Cause.schema.enumerants.items()}
        raise Setback(refusal.message, known.get(refusal.cause.raw, ""), refusal.retryable)

    async def persist(
        self, step: Callable[[], Awaitable[T]], is_idle: Callable[[], bool] = lambda: False
    ) -> T:
        """Runs `step` until it succeeds, with a new connection after each setback. While nobody
        waits for anything, a node that is away costs no patience."""
        while True:
            began = time.monotonic()
            try:
                return await step()
            except Setback as setback:
                # Its traceback holds RPC objects, which must end here and now.
                message, cause, retryable = str(setback), setback.cause, setback.retryable
            except asyncio.CancelledError:
                self.hang_up()
                raise
            self.hang_up()
            if not retryable:
                raise Error(message)
            await self._back_off(message, None if is_idle() else max(began, self._succeeded_at))
            # A node that is merely full has the earlier events, and so keeps the later ones.
            if cause != "full":
                self._addresses.append(self._addresses.pop(0))

    async def _back_off(self, message: str, since: float | None) -> None:
        self._failing_since = since and (self._failing_since or since)
        limit = self._options.give_up_after
        if (
            limit is not None
            and self._failing_since
            and time.monotonic() - self._failing_since >= limit
        ):
            self._failing_since = None
            raise Error(f"gave up after {limit:g}s: {message}", retryable=True)
        if self._options.on_retry:
            self._options.on_retry(message)
        elif self._failing_since and self._pause == _PAUSES[1]:
            self._complain(f"{message}; retrying")
        await asyncio.sleep(random.SystemRandom().uniform(self._pause / 2, self._pause))
        self._pause = min(2 * self._pause, _PAUSES[1])

    def hang_up(self) -> None:
        self.capability = self._node = None
        for part in self._parts:
            part.close()
        if self._socket:
            cut(self._socket)
        self._parts, self._socket = [], None
        loop().owned.discard(self)
