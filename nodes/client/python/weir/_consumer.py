import concurrent.futures
import os
import sys
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Literal

from weir._errors import Error, LeaseLost
from weir._events import checked_text
from weir._line import Line
from weir._loop import loop
from weir._options import Connection
from weir._subscription import Gap, Item, Position, Record, Stretch, Subscription

__all__ = ["Consumer", "Gap", "Record"]

Start = Literal["earliest", "latest"] | int | datetime | timedelta

# The node answers an idle read after this long, which shows that it is alive.
_NODE_WAIT = 1.0


def _nanoseconds(moment: datetime | timedelta) -> int:
    if isinstance(moment, timedelta):
        return time.time_ns() - abs(moment) // timedelta(microseconds=1) * 1000
    return round(moment.timestamp() * 10**6) * 1000


def _start_of(start: Start | None) -> dict[str, int | None]:
    if isinstance(start, datetime | timedelta):
        return {"time": _nanoseconds(start)}
    if isinstance(start, int) and 0 <= start < 2**64:
        return {"offset": start}
    if start in (None, "earliest", "latest"):
        return {str(start or "resume"): None}
    raise ValueError("a start is 'earliest', 'latest', an offset, a datetime or a timedelta ago")


def _warn_of(gap: Gap) -> None:
    cause = "are lost to damage" if gap.damaged else "have expired"
    place = f"offsets {gap.first} to {gap.end - 1} of partition {gap.partition}"
    warnings.warn(f"weir: {place} {cause}", stacklevel=1)


class Consumer:
    """Reads a stream at its own pace, each partition in order, with no gap or repeat across
    reconnects. For one thread at a time, in the process that made it.

    `group` keeps the position in the mesh. Without `start`, consumers of one group share the
    stream: each event goes to one of them, and to another if that one neither commits it nor polls
    for `lease` seconds. Without `follow`, it ends at what is stored now; with `until`, at what was
    stored by then. `on_gap` is told of events that cannot be read; by default that is a warning.
    """

    def __init__(
        self,
        stream: str,
        connection: Connection | None = None,
        *,
        group: str = "",
        start: Start | None = None,
        follow: bool = True,
        until: datetime | timedelta | None = None,
        tier: Literal["local", "merged", "mirror"] | None = None,
        lease: float = 30,
        on_gap: Callable[[Gap], object] = _warn_of,
    ) -> None:
        if tier not in (None, "local", "merged", "mirror"):
            raise ValueError("a tier is local, merged or mirror")
        if not lease > 0:
            raise ValueError("a lease is a number of seconds above 0")
        parameters = {
            "stream": checked_text("stream", stream),
            "start": _start_of(start),
            "group": checked_text("group", group),
            "follow": follow,
            "tier": tier or "nearest",
            "stop": 0 if until is None else _nanoseconds(until),
            "leaseMs": round(min(lease * 1000, 2**32 - 1)),
        }
        self._subscription = Subscription(Line(connection or Connection()), parameters)
        self._group, self._shares, self._on_gap = group, bool(group) and start is None, on_gap
        self._fetched: deque[Item] = deque()
        self._fetched_all = False
        self._lease, self._fetched_at = lease, 0.0
        self._positions: dict[int, Position] = {}
        self._uncommitted: list[Stretch] = []
        self._loop, self._process = loop(), os.getpid()
        self._calls = _Calls(self._subscription.line)
        self._finalizer = weakref.finalize(self, self._calls.end, self._process)

    @property
    def ended(self) -> bool:
        """Without `follow`, or with `until`: there is nothing more."""
        return self._fetched_all and not self._fetched

    def poll(self, timeout: float = 1.0, max_records: int | None = None) -> list[Record]:
        """The next events; none if `timeout` passes first."""
        self._check_usable()
        deadline, most = time.monotonic() + timeout, max(max_records or sys.maxsize, 1)
        while not (records := self._hand_out(most)) and not self.ended:
            left = max(deadline - time.monotonic(), 0)
            if not self._fetch(left, max_records or 0) or (left == 0 and not self._fetched):
                break
        return records

    def __iter__(self) -> Iterator[Record]:
        """One at a time, so that `commit` covers no event that the loop has not had."""
        most = 1 if self._shares else 0
        while not self.ended:
            self._check_usable()
            yield from self._hand_out(1)
            if self._fetched or self._fetched_all:
                continue
            # A member takes what it can deal with in a fraction of its lease.
            is_quick = time.monotonic() - self._fetched_at < self._lease / 8
            most = min(4 * most, 2**20) if is_quick else -(-most // 2)
            self._fetch(_NODE_WAIT, most)

    def _fetch(self, patience: float, most: int) -> bool:
        """A call that outlasts `patience`, or an interrupt, is taken up by the next."""
        calls = self._calls
        calls.fetching = calls.fetching or self._loop.start(
            lambda: self._subscription.fetch(min(patience, _NODE_WAIT), max(most, 0))
        )
        if not concurrent.futures.wait([calls.fetching], min(patience, 3600)).done:
            return False
        answered, calls.fetching = calls.fetching, None
        items, self._fetched_all = answered.result()
        self._fetched += items
        self._fetched_at = time.monotonic()
        return True

    def _hand_out(self, most: int) -> list[Record]:
        if self._shares and self._fetched and time.monotonic() - self._fetched_at > self._lease / 4:
            self._fetch(0, 1)  # Which renews the lease.
        records: list[Record] = []
        while self._fetched and len(records) < most:
            stretch, content = self._fetched[0]
            # If `on_gap` raises, no record is lost with it.
            if isinstance(content, Gap) and records:
                break
            self._fetched.popleft()
            self._positions[stretch.end.log] = stretch.end
            if self._shares and not self._note_as_new(stretch, content):
                continue
            records.append(content) if isinstance(content, Record) else self._on_gap(content)
        return records

    def _note_as_new(self, stretch: Stretch, content: Record | Gap) -> bool:
        """After a reconnect a member may be handed again what it has had and not yet committed."""
        log, epoch = stretch.end.log, content.epoch if isinstance(content, Record) else 0
        own = [(at, one) for at, one in enumerate(self._uncommitted) if one.end.log == log]
        for _, (first, end) in own:
            if epoch <= end.epoch and first <= stretch.first and stretch.end.offset <= end.offset:
                return False
        for at, (first, end) in own:
            if (end.epoch, end.offset) == (stretch.end.epoch, stretch.first):
                self._uncommitted[at] = Stretch(first, stretch.end)
                return True
        self._uncommitted.append(stretch)
        return True

    def commit(self) -> None:
        """Stores the group's position, just after all that has been returned.

        Raises `LeaseLost` if another member has been given those events meanwhile.
        """
        self._check_usable()
        if not self._group:
            raise Error("only a consumer with a group can commit")
        # Both calls would reconnect, so they take turns.
        while self._calls.fetching:
            self._fetch(_NODE_WAIT, 0)
        positions = {} if self._shares else self._subscription.starts | self._positions
        if not positions and not self._uncommitted:
            return
        both = ([*positions.values()], self._uncommitted.copy())
        lost = self._calls.finish(self._loop.start(lambda: self._subscription.commit(*both)))
        committed, self._uncommitted = self._uncommitted, []
        self._fetched = deque(item for item in self._fetched if not _is_within(item[0], committed))
        if lost:
            # What has been fetched and not returned is released too, with the connection.
            self._fetched.clear()
            self._fetched_all = False
            self._loop.asyncio.call_soon_threadsafe(self._subscription.line.hang_up)
            raise LeaseLost(lost, retryable=True)

    def _check_usable(self) -> None:
        if not self._finalizer.alive:
            raise Error("the consumer is closed")
        if os.getpid() != self._process:
            raise Error("a consumer cannot be used in a forked child; make one there")

    def close(self) -> None:
        """Commits nothing."""
        self._finalizer()

    def __enter__(self) -> "Consumer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_within(stretch: Stretch, others: list[Stretch]) -> bool:
    return any(
        (end.log, end.epoch) == (stretch.end.log, stretch.end.epoch)
        and first <= stretch.first < end.offset
        for first, end in others
    )


class _Calls:
    """What is under way for a consumer, and must end with it."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self.fetching: concurrent.futures.Future[tuple[list[Item], bool]] | None = None

    @staticmethod
    def finish(call: concurrent.futures.Future[str]) -> str:
        try:
            return call.result()
        finally:
            call.cancel()

    def end(self, process: int) -> None:
        if os.getpid() != process:
            return
        if self.fetching:
            self.fetching.cancel()
        loop().asyncio.call_soon_threadsafe(self._line.hang_up)
