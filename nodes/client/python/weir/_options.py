import os
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from weir._errors import Error


def _variable(name: str, fallback: str = "") -> Callable[[], str]:
    return lambda: os.environ.get(name, "").strip() or fallback


@dataclass(frozen=True)
class Connection:
    """How to reach a mesh. The defaults are WEIR_NODE, WEIR_TOKEN and WEIR_CA."""

    nodes: str | Sequence[str] = field(default_factory=_variable("WEIR_NODE", "127.0.0.1:7400"))
    """HOST:PORT of one or more nodes, tried in turn."""

    token: str = field(default_factory=_variable("WEIR_TOKEN"), repr=False)

    ca: str | os.PathLike[str] = field(default_factory=_variable("WEIR_CA"))
    """A PEM file of authorities. With it the client uses TLS, and checks the node's certificate."""

    give_up_after: float | None = None
    """For how many seconds to go on retrying without any success; by default for ever."""

    on_retry: Callable[[str], object] | None = None
    """Told the cause whenever something is to be retried, on the client's own thread. By default a
    cause that lasts goes to standard error."""

    tls: bool = False
    """Use TLS also without `ca`, and then trust the system's authorities."""


def addresses_of(connection: Connection) -> list[tuple[str, int]]:
    if not isinstance(connection, Connection):
        raise TypeError(f"expected a weir.Connection, not {type(connection).__name__}")
    nodes = connection.nodes.split(",") if isinstance(connection.nodes, str) else connection.nodes
    addresses = []
    for node in nodes:
        host, _, port = node.strip().rpartition(":")
        if not (host and port.isascii() and port.isdigit() and 0 < int(port) < 2**16):
            raise Error(f"{node!r} is not an address; write it like 127.0.0.1:7400")
        addresses.append((host.strip("[]"), int(port)))
    if not addresses:
        raise Error("no node is given")
    return addresses


def tls_of(connection: Connection) -> ssl.SSLContext | None:
    if not connection.ca:
        return ssl.create_default_context() if connection.tls else None
    try:
        return ssl.create_default_context(cafile=os.fspath(connection.ca))
    except OSError as error:
        raise Error(f"cannot read the authorities in {connection.ca}: {error}") from None
