import concurrent.futures
import functools
import os
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Literal

from weir._errors import Error, LeaseLost
from weir._events import checked_text
from weir._line import Line
from weir._loop import loop
from weir._options import Connection
from weir._progress import Progress
from weir._subscription import Gap, Item, Record, Subscription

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
    It connects at its first read, and "latest" means then.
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
        self._progress = Progress()
        self._fetching: concurrent.futures.Future[tuple[list[Item], bool]] | None = None
        self._lease, self._fetched_at = lease, 0.0
        self._loop, self._process = loop(), os.getpid()
        self._finalizer = weakref.finalize(self, _close, self._subscription, self._process)

    @property
    def ended(self) -> bool:
        """Without `follow`, or with `until`: there is nothing more."""
        return self._progress.fetched_all and not self._progress.waiting

    def poll(self, timeout: float = 1.0, max_records: int | None = None) -> list[Record]:
        """The next events; none if `timeout` passes first."""
        self._check_usable()
        deadline, most = time.monotonic() + timeout, max(max_records or sys.maxsize, 1)
        while not (records := self._hand_out(most)) and not self.ended:
            left = max(deadline - time.monotonic(), 0)
            fetched = self._fetch(left, max_records or 0)
            if not fetched or (left == 0 and not self._progress.waiting):
                break
        return records

    def __iter__(self) -> Iterator[Record]:
        """One at a time, so that `commit` covers no event that the loop has not had."""
        most = 1 if self._shares else 0
        while not self.ended:
            self._check_usable()
            yield from self._hand_out(1)
            if self._progress.waiting or self._progress.fetched_all:
                continue
            # A member takes what it can deal with in a fraction of its lease.
            is_quick = time.monotonic() - self._fetched_at < self._lease / 8
            most = min(4 * most, 2**20) if is_quick else -(-most // 2)
            self._fetch(_NODE_WAIT, most)

    def _fetch(self, patience: float, most: int) -> bool:
        """A call that outlasts `patience`, or an interrupt, is taken up by the next."""
        if patience > 0:
            self._loop.check_can_be_awaited()
        wish = (self._progress.fetches, min(patience, _NODE_WAIT), max(most, 0))
        self._fetching = self._fetching or self._loop.start(
            functools.partial(self._subscription.fetch, *wish)
        )
        if not concurrent.futures.wait([self._fetching], min(patience, 3600)).done:
            return False
        answered, self._fetching = self._fetching, None
        self._progress = self._progress.after_fetching(*answered.result())
        self._fetched_at = time.monotonic()
        return True

    def _hand_out(self, most: int) -> list[Record]:
        is_overdue = time.monotonic() - self._fetched_at > self._lease / 4
        if self._shares and self._progress.waiting and is_overdue:
            self._fetch(0, 1)  # Which renews the lease.
        while True:
            self._progress, records, gap = self._progress.after_handing_out(most, self._shares)
            if gap is None:
                return records
            self._on_gap(gap)

    def commit(self) -> None:
        """Stores the group's position, just after all that has been returned.

        Raises `LeaseLost` if another member has been given those events meanwhile.
        """
        self._check_usable()
        if not self._group:
            raise Error("only a consumer with a group can commit")
        # What it brings may be among what is committed, or lost with the lease.
        while self._fetching:
            self._fetch(_NODE_WAIT, 0)
        progress = self._progress
        positions = {} if self._shares else {**self._subscription.starts, **progress.positions}
        if not positions and not progress.uncommitted:
            return
        lost = self._loop.finish(
            functools.partial(
                self._subscription.commit, [*positions.values()], progress.uncommitted
            )
        )
        self._progress = progress.after_committing(bool(lost))
        if lost:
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


def _close(subscription: Subscription, process: int) -> None:
    if os.getpid() == process:
        loop().asyncio.call_soon_threadsafe(subscription.close)
