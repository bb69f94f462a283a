"""A consumer's calls, on the loop's thread. Only plain values leave it."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from weir._errors import Error, Setback
from weir._events import Kind, Value, attributes_in, kind_of
from weir._line import Line, id_of

_BATCH_BYTES = 2**20
_STRETCHES_AT_ONCE = 1024


@dataclass(frozen=True, slots=True)
class Record:
    partition: int
    epoch: int
    offset: int
    time_ns: int
    kind: Kind
    body: bytes
    attributes: dict[str, Value]


@dataclass(frozen=True, slots=True)
class Gap:
    """Offsets `first` up to `end`, which cannot be read."""

    partition: int
    first: int
    end: int
    damaged: bool
    """Lost to damage, rather than purged by retention."""


class Position(NamedTuple):
    partition: int
    log: int
    epoch: int
    offset: int

    @staticmethod
    def of(read: Any) -> "Position":
        return Position(read.partition, read.log.high << 64 | read.log.low, read.epoch, read.offset)

    def fields(self) -> dict[str, Any]:
        return self._asdict() | {"log": id_of(self.log)}


class Stretch(NamedTuple):
    first: int
    end: Position


Item = tuple[Stretch, Record | Gap]


class Subscription:
    def __init__(self, line: Line, parameters: dict[str, Any]) -> None:
        self._line = line
        self.starts: dict[int, Position] = {}
        self._parameters = parameters | {"unpack": True, "member": id_of(secrets.randbits(128))}
        self._known: dict[int, Position] = {}
        self._fetches = 0
        self._last_fetch: tuple[list[Item], bool] = [], False
        self._one_at_a_time = asyncio.Lock()
        self._calls: set[asyncio.Task[Any] | None] = set()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for call in filter(None, self._calls):
            call.cancel()
        self._line.hang_up()

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Two calls at once would both reconnect."""
        self._calls.add(asyncio.current_task())
        try:
            if not self._closed:
                async with self._one_at_a_time:
                    yield
                    return
        except asyncio.CancelledError:
            if not self._closed:
                raise
        finally:
            self._calls.remove(asyncio.current_task())
        raise Error("the consumer is closed")

    async def _open(self) -> Any:
        if self._line.capability is not None:
            return self._line.capability
        node, asked_at = await self._line.node(), time.time_ns()
        known = [position.fields() for position in self._known.values()]
        results = await self._line.answer(node.subscribe(**self._parameters, known=known))
        for position in map(Position.of, results.positions):
            self._known.setdefault(position.log, position)
            self.starts.setdefault(position.log, position)
        # A log that turns up later starts from the same moment. An offset means nothing there.
        if "latest" in self._parameters["start"]:
            self._parameters["start"] = {"time": asked_at}
        if "offset" in self._parameters["start"]:
            self._parameters["start"] = {"earliest": None}
        self._line.capability = results.subscription
        return self._line.capability

    async def fetch(self, fetches: int, wait: float, most: int) -> tuple[list[Item], bool]:
        """The items after so many fetches, and whether they are the last. A caller that has lost
        an answer to an interrupt gets it again."""

        async def step() -> tuple[list[Item], bool]:
            call = (await self._open()).next(_BATCH_BYTES, round(wait * 1000), most)
            results = await self._line.answer(call)
            self._line.succeeded()
            items = _items_in(results)
            if items:
                self._known[items[-1][0].end.log] = items[-1][0].end
            return items, results.ended

        async with self._turn():
            if fetches == self._fetches:
                self._last_fetch = await self._line.persist(step)
                self._fetches += 1
            return self._last_fetch

    async def commit(self, positions: list[Position], stretches: Sequence[Stretch]) -> str:
        """Why some of the stretches are no longer this member's, if they are not."""

        async def step() -> str:
            lost = ""
            for first in range(0, len(stretches) or 1, _STRETCHES_AT_ONCE):
                some = stretches[first : first + _STRETCHES_AT_ONCE]
                call = (await self._open()).commit(
                    [position.fields() for position in positions],
                    [{"first": one.first, "end": one.end.fields()} for one in some],
                )
                try:
                    await self._line.answer(call)
                except Setback as setback:
                    if setback.cause != "leaseLost":
                        raise
                    lost = str(setback)
            self._line.succeeded()
            if lost:
                self._line.hang_up()  # Which releases the member's other leases.
            return lost

        async with self._turn():
            return await self._line.persist(step)


def _items_in(results: Any) -> list[Item]:
    partition, log, epoch, offset = Position.of(getattr(results, "from"))
    items: list[Item] = []
    for entry in results.entries:
        end, member = min(entry.end, results.end), str(entry.which())
        if end <= offset:
            continue
        if member != "events":
            gap = Gap(partition, offset, end, member == "damaged")
            items.append((Stretch(offset, Position(partition, log, epoch, end)), gap))
        else:
            events, first, own_epoch = entry.events, entry.first, entry.epoch
            for at in range(offset, end):
                event = events[at - first]
                content = (event.time, kind_of(event), bytes(event.body), attributes_in(event))
                stretch = Stretch(at, Position(partition, log, epoch, at + 1))
                items.append((stretch, Record(partition, own_epoch, at, *content)))
        offset = end
    return items
