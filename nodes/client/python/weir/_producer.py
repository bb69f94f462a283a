import os
import time
import weakref
from collections.abc import Mapping
from types import TracebackType

from weir._errors import Error
from weir._events import Kind, Outgoing, Value, checked_text, outgoing
from weir._options import Connection
from weir._publication import Publication, too_large

BUFFER_BYTES = 8 * 2**20


class Producer:
    """Publishes events in order, each stored once however often it has to be sent. Thread-safe.

    It connects in the background. Leaving a `with` block flushes and closes it. After an
    exception, or if it is never closed, it gets 5 seconds for what is unsent. In a forked child it
    starts afresh, and the parent still sends what it had.
    """

    def __init__(
        self, stream: str, connection: Connection | None = None, *, buffer_bytes: int = BUFFER_BYTES
    ) -> None:
        self._stream, self._connection = checked_text("stream", stream), connection or Connection()
        self._buffer_bytes = buffer_bytes
        self._closed = False
        self._by_process: dict[int, Publication] = {}
        self._publication()

    def _publication(self) -> Publication:
        process = os.getpid()
        if process not in self._by_process:
            made = Publication(self._stream, self._connection)
            if self._by_process.setdefault(process, made) is not made or self._closed:
                made.stop()
            weakref.finalize(self, made.abandon).atexit = False
        return self._by_process[process]

    def send(
        self,
        body: str | bytes,
        attributes: Mapping[str, Value] | None = None,
        *,
        time_ns: int | None = None,
        kind: Kind = "log",
    ) -> None:
        """Returns at once, unless `buffer_bytes` are unacknowledged.

        Raises for an event that is known to be over the node's size limit, which leaves the
        producer usable, and once the producer has given up.
        """
        self._add(outgoing(body, attributes or {}, time_ns or _now(), kind), waits=True)

    def try_send(
        self,
        body: str | bytes,
        attributes: Mapping[str, Value] | None = None,
        *,
        time_ns: int | None = None,
        kind: Kind = "log",
    ) -> bool:
        """As `send`, but where that would wait, it leaves the event out and returns False."""
        return self._add(outgoing(body, attributes or {}, time_ns or _now(), kind), waits=False)

    def _add(self, event: Outgoing, waits: bool) -> bool:
        own = self._publication()
        with own.lock:
            if own.weight >= self._buffer_bytes and not own.failure:
                if not waits:
                    return False
                own.wait_for(lambda: own.weight < self._buffer_bytes)
            if own.failure:
                raise Error(str(own.failure), own.failure.retryable)
            if 0 < own.max_event_size < event.size:
                raise too_large(event.size, own.max_event_size)
            own.add(event)
        return True

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until all sent so far is on the node's disk; False if `timeout` passes first.

        Raises if the producer has given up, and once after events were left out for their size.
        On the client's own thread, as in `on_retry`, it does not wait.
        """
        own = self._publication()
        with own.lock:
            wanted = own.accepted
            own.wait_for(lambda: own.settled >= wanted, timeout)
            if own.failure and own.settled < wanted:
                raise Error(str(own.failure), own.failure.retryable)
            refusal, own.refusal = own.refusal, None
            if refusal:
                raise refusal
            return own.settled >= wanted

    @property
    def acknowledged(self) -> int:
        """How many events are on the node's disk. They are the first that were sent."""
        return self._publication().acknowledged

    @property
    def left_out(self) -> int:
        """How many were accepted and will never be acknowledged: those that turned out to be over
        the node's size limit, and all that were waiting when the producer gave up."""
        own = self._publication()
        with own.lock:
            return (own.accepted if own.failure else own.settled) - own.acknowledged

    def close(self) -> None:
        """Does not wait: events that `flush` has not covered may or may not be stored."""
        self._closed = True
        self._publication().stop()

    def __enter__(self) -> "Producer":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self.flush()
            self._publication().await_end(time.monotonic())
        finally:
            self.close()


def _now() -> int:
    """To the millisecond, since events of one time are stored as one group."""
    return time.time_ns() // 10**6 * 10**6
