import threading
from collections.abc import Mapping

from weir._errors import Complaints, Error
from weir._events import Kind, Value
from weir._producer import Producer


class Outlet:
    """A producer for what must never hold up or break the program. What it drops it counts, and
    tells of on standard error."""

    def __init__(self, producer: Producer, what: str) -> None:
        self.producer, self._what = producer, what
        self._lock = threading.Lock()
        self._dropped, self._complain = 0, Complaints()

    def offer(
        self, body: str | bytes, attributes: Mapping[str, Value], time_ns: int | None, kind: Kind
    ) -> None:
        try:
            if self.producer.try_send(body, attributes, time_ns=time_ns, kind=kind):
                return
            cause = "the buffer is full"
        except Error as error:
            cause = str(error)
        with self._lock:
            self._dropped += 1
        self._complain(f"dropping {self._what}: {cause}")

    @property
    def dropped(self) -> int:
        return self._dropped + self.producer.left_out

    def flush(self, timeout: float) -> bool:
        """Whether all is stored, or dropped, within that time."""
        # It tells of events that were too large once, and of having given up each time.
        for patience in (timeout, 0):
            try:
                return self.producer.flush(patience)
            except Error as error:
                self._complain(f"dropping {self._what}: {error}")
        return True

    def close(self, timeout: float) -> None:
        if not self.flush(timeout):
            self._complain(f"dropping {self._what}: the node has not acknowledged them in time")
        self.producer.close()
