"""A producer's events on their way to a node: numbered once, and sent until acknowledged."""

import asyncio
import os
import secrets
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from weir._errors import Complaints, Error
from weir._events import Outgoing
from weir._line import Line, id_of
from weir._loop import last_exit_handlers, loop
from weir._options import Connection

_BATCH_WEIGHT = 512 * 1024
_BATCHES_IN_FLIGHT = 4
# For what is unsent when a producer is forgotten, or the program ends.
_LINGER = 5.0


class _Batch(NamedTuple):
    first_sequence: int
    events: list[Outgoing]
    taken: int
    """How many had been accepted up to its last."""


def too_large(size: int, limit: int) -> Error:
    return Error(f"an event of {size} bytes is over the limit of {limit} (node.max_event_size)")


class Publication:
    """`lock` guards the public attributes."""

    def __init__(self, stream: str, connection: Connection) -> None:
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self.accepted = self.settled = self.acknowledged = self.weight = self.max_event_size = 0
        self.failure: Error | None = None
        self.refusal: Error | None = None
        self._stream, self._line, self._id = stream, Line(connection), secrets.randbits(128)
        self._waiting: deque[Outgoing] = deque()
        self._unacknowledged: deque[_Batch] = deque()
        self._next_sequence = 0
        self._idle = False
        self._work = asyncio.Event()
        self._loop = loop()
        self._running = self._loop.start(self._run)
        self._process, self._complain = os.getpid(), Complaints()
        _publications.add(self)

    def add(self, event: Outgoing) -> None:
        """With `lock` held. In this order, an interrupt at any call leaves all or nothing."""
        if self._idle:
            self._loop.asyncio.call_soon_threadsafe(self._work.set)
            self._idle = False
        self.accepted += 1
        self.weight += event.weight
        self._waiting.append(event)

    def wait_for(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        """With `lock` held, until that holds or it has failed. Never where that would deadlock."""
        if self._loop.can_be_awaited():
            self._changed.wait_for(lambda: condition() or self.failure, timeout)

    def stop(self) -> None:
        self._end(Error("the producer is closed"))
        self._running.cancel()

    def abandon(self) -> None:
        """Stops after a last chance for what is unsent. It does not wait."""

        async def linger() -> None:
            deadline = time.monotonic() + _LINGER
            while not self._is_over() and time.monotonic() < deadline:
                await asyncio.sleep(0.02)
            self._report_losses()
            self.stop()

        if self._process == os.getpid() and not self.failure:
            self._loop.start(linger)

    def await_end(self, since: float) -> None:
        """A last chance for what is unsent, which began at that time."""
        if self._process == os.getpid():
            with self.lock:
                self.wait_for(self._is_over, since + _LINGER - time.monotonic())
            self._report_losses()

    def _is_over(self) -> bool:
        return self.settled == self.accepted or self.failure is not None

    def _report_losses(self) -> None:
        if self.settled < self.accepted and not self._running.cancelled():
            cause = self.failure or "the node has not acknowledged them in time"
            self._complain(
                f"{self.accepted - self.settled} events for {self._stream} are lost: {cause}"
            )

    def _end(self, failure: Error) -> None:
        with self.lock:
            self.failure = self.failure or failure
            self._changed.notify_all()

    async def _run(self) -> None:
        try:
            await self._line.persist(self._publish, lambda: self.settled == self.accepted)
        except Error as error:
            self._end(Error(str(error), error.retryable))
        except Exception as error:
            self._end(Error(f"the producer has failed: {error!r}"))
        finally:
            self._line.hang_up()

    async def _publish(self) -> None:
        line = self._line
        node = await line.node()
        line.capability = (
            await line.answer(node.publisher(self._stream, id_of(self._id)))
        ).publisher
        with self.lock:
            self.max_event_size = line.max_event_size
        calls = deque(self._send(batch) for batch in self._unacknowledged)
        while True:
            # A batch goes when it is full or nothing is in flight, so there is no linger to tune.
            while len(calls) < _BATCHES_IN_FLIGHT and (batch := self._take(only_full=bool(calls))):
                self._unacknowledged.append(batch)
                calls.append(self._send(batch))
            if not calls:
                await self._work.wait()
                self._work.clear()
                line.succeeded()
                continue
            await line.answer(calls.popleft())
            line.succeeded()
            self._settle(self._unacknowledged.popleft())

    def _send(self, batch: _Batch) -> Any:
        events = [event.fields for event in batch.events]
        return self._line.capability.publish(batch.first_sequence, events)

    def _take(self, only_full: bool) -> _Batch | None:
        with self.lock:
            self._idle = not only_full and not self._waiting
            in_flight = sum(
                event.weight for batch in self._unacknowledged for event in batch.events
            )
            if not self._waiting or (only_full and self.weight - in_flight < _BATCH_WEIGHT):
                return None
            events, weight = [], 0
            while self._waiting and weight < _BATCH_WEIGHT:
                event = self._waiting.popleft()
                if event.size > self.max_event_size:
                    self.refusal = too_large(event.size, self.max_event_size)
                    self.weight -= event.weight
                else:
                    events.append(event)
                    weight += event.weight
            self._next_sequence += len(events)
            return _Batch(
                self._next_sequence - len(events), events, self.accepted - len(self._waiting)
            )

    def _settle(self, batch: _Batch) -> None:
        with self.lock:
            self.acknowledged += len(batch.events)
            self.weight -= sum(event.weight for event in batch.events)
            self.settled = batch.taken
            self._changed.notify_all()


_publications: weakref.WeakSet[Publication] = weakref.WeakSet()


def _finish_all() -> None:
    since = time.monotonic()
    for publication in list(_publications):
        publication.await_end(since)


last_exit_handlers.append(_finish_all)
