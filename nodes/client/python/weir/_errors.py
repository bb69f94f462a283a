import contextlib
import sys


class Error(Exception):
    """What the client raises when a node refuses, or cannot be reached."""

    def __init__(self, message: str, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable
        """True if the client ran out of patience, and false if what was asked can never succeed."""


class LeaseLost(Error):
    """The events have gone to another member of the group. The consumer can go on."""


class Setback(Exception):
    """One try has failed. `cause` is one of those of `Refusal` in weir.capnp."""

    def __init__(self, message: str, cause: str = "unavailable", retryable: bool = True) -> None:
        super().__init__(message)
        self.cause = cause
        # A program should hear of refused credentials, rather than wait for ever.
        self.retryable = retryable and cause != "denied"


class Complaints:
    """Tells of trouble on standard error, but not twice in a row. `logging` may lead back here."""

    def __init__(self) -> None:
        self._last = ""

    def __call__(self, complaint: str) -> None:
        if complaint != self._last:
            self._last = complaint
            with contextlib.suppress(OSError, ValueError):
                print(f"weir: {complaint}", file=sys.stderr)
