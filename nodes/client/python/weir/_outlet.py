import threading
from collections.abc import Mapping

from weir._errors import Error
from weir._events import Kind, Value
from weir._producer import Producer


class Outlet:
    """A producer for what must never hold up or break the program. It counts what it drops."""

    def __init__(self, producer: Producer) -> None:
        self.producer = producer
        self._lock = threading.Lock()
        self._dropped = 0

    def offer(
        self, body: str | bytes, attributes: Mapping[str, Value], time_ns: int | None, kind: Kind
    ) -> str:
        """Why it was dropped, if it was."""
        try:
            if self.producer.try_send(body, attributes, time_ns=time_ns, kind=kind):
                return ""
            cause = "the buffer is full"
        except Error as error:
            cause = str(error)
        with self._lock:
            self._dropped += 1
        return cause

    @property
    def dropped(self) -> int:
        return self._dropped + self.producer.left_out

    def flush(self, timeout: float) -> bool:
        """Whether all is stored, or dropped, within that time."""
        try:
            return self.producer.flush(timeout)
        except Error:
            # It tells of events that were too large once, and of having given up each time.
            try:
                return self.producer.flush(0)
            except Error:
                return True
