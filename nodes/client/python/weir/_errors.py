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
