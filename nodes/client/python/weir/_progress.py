"""How far a consumer has got. Each step gives a new whole, so that an interrupt splits none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from weir._subscription import Gap, Item, Position, Record, Stretch


class Progress(NamedTuple):
    fetches: int = 0
    items: Sequence[Item] = ()
    handed_out: int = 0
    """So many of the items."""
    fetched_all: bool = False
    positions: Mapping[int, Position] = {}
    uncommitted: Sequence[Stretch] = ()
    """Only of a member of a group that shares its stream."""

    @property
    def waiting(self) -> int:
        return len(self.items) - self.handed_out

    def after_fetching(self, items: list[Item], fetched_all: bool) -> "Progress":
        return self._replace(
            fetches=self.fetches + 1,
            items=[*self.items[self.handed_out :], *items],
            handed_out=0,
            fetched_all=fetched_all,
        )

    def after_handing_out(
        self, most: int, shares: bool
    ) -> tuple["Progress", list[Record], Gap | None]:
        """Records or else a gap, so that no record is lost if telling of the gap raises."""
        positions, uncommitted, at = dict(self.positions), list(self.uncommitted), self.handed_out
        records: list[Record] = []
        gap = None
        while at < len(self.items) and len(records) < most and not gap:
            stretch, content = self.items[at]
            if isinstance(content, Gap) and records:
                break
            at += 1
            positions[stretch.end.log] = stretch.end
            if shares and not _note_as_new(stretch, content, uncommitted):
                continue
            if isinstance(content, Gap):
                gap = content
            else:
                records.append(content)
        after = Progress(self.fetches, self.items, at, self.fetched_all, positions, uncommitted)
        return after, records, gap

    def after_committing(self, lost: bool) -> "Progress":
        # With a lease, what has been fetched and not returned is lost too.
        rest = () if lost else self.items[self.handed_out :]
        return self._replace(
            items=[item for item in rest if not _is_within(item[0], self.uncommitted)],
            handed_out=0,
            fetched_all=self.fetched_all and not lost,
            uncommitted=(),
        )


def _note_as_new(stretch: Stretch, content: Record | Gap, uncommitted: list[Stretch]) -> bool:
    """After a reconnect a member may be handed again what it has had and not yet committed."""
    log, epoch = stretch.end.log, content.epoch if isinstance(content, Record) else 0
    own = [(at, one) for at, one in enumerate(uncommitted) if one.end.log == log]
    for _, (first, end) in own:
        if epoch <= end.epoch and first <= stretch.first and stretch.end.offset <= end.offset:
            return False
    for at, (first, end) in own:
        if (end.epoch, end.offset) == (stretch.end.epoch, stretch.first):
            uncommitted[at] = Stretch(first, stretch.end)
            return True
    uncommitted.append(stretch)
    return True


def _is_within(stretch: Stretch, others: Sequence[Stretch]) -> bool:
    return any(
        (end.log, end.epoch) == (stretch.end.log, stretch.end.epoch)
        and first <= stretch.first < end.offset
        for first, end in others
    )
