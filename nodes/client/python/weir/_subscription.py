"""A consumer's calls, on the loop's thread. Only plain values leave it."""

import secrets
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from weir._errors import Setback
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
        self.line = line
        self.starts: dict[int, Position] = {}
        self._parameters = parameters | {"unpack": True, "member": id_of(secrets.randbits(128))}
        self._known: dict[int, Position] = {}

    async def _open(self) -> Any:
        if self.line.capability is not None:
            return self.line.capability
        node, asked_at = await self.line.node(), time.time_ns()
        known = [position.fields() for position in self._known.values()]
        results = await self.line.answer(node.subscribe(**self._parameters, known=known))
        for position in map(Position.of, results.positions):
            self._known.setdefault(position.log, position)
            self.starts.setdefault(position.log, position)
        # A log that turns up later starts from the same moment. An offset means nothing there.
        if "latest" in self._parameters["start"]:
            self._parameters["start"] = {"time": asked_at}
        if "offset" in self._parameters["start"]:
            self._parameters["start"] = {"earliest": None}
        self.line.capability = results.subscription
        return self.line.capability

    async def fetch(self, wait: float, most: int) -> tuple[list[Item], bool]:
        """The next items, and whether they are the last."""

        async def step() -> tuple[list[Item], bool]:
            call = (await self._open()).next(_BATCH_BYTES, round(wait * 1000), most)
            results = await self.line.answer(call)
            self.line.succeeded()
            items = _items_in(results)
            if items:
                self._known[items[-1][0].end.log] = items[-1][0].end
            return items, results.ended

        return await self.line.persist(step)

    async def commit(self, positions: list[Position], stretches: list[Stretch]) -> str:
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
                    await self.line.answer(call)
                except Setback as setback:
                    if setback.cause != "leaseLost":
                        raise
                    lost = str(setback)
            self.line.succeeded()
            return lost

        return await self.line.persist(step)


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
