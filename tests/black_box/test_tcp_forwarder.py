"""The tcp forwarder's TLS, and what it does about lines that a peer took and never read."""

import contextlib
import ssl

import pytest
from harness import Sink, free_port, from_stream, noisy, numbered, pipe, until
from protocols import certificates, to


class TlsSink(Sink):
    """It asks for a client's certificate."""

    def __init__(self, port, tls):
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls["ca"])
        self.context.load_cert_chain(tls["cert"], tls["key"])
        self.context.verify_mode = ssl.CERT_REQUIRED
        self.names = set()
        self.context.sni_callback = lambda _, name, __: self.names.add(name)
        super().__init__(port)

    def _read(self, connection):
        with contextlib.suppress(OSError):
            super()._read(self.context.wrap_socket(connection, server_side=True))


def relay(node, lines, address, **options):
    sender = to("tcp", address=address, **options)
    node.start(pipes={"p": pipe(from_stream("in"), out=sender)}).produce("in", lines)


def test_lines_go_over_mutual_tls(node, tmp_path):
    port, tls, lines = free_port(), certificates(tmp_path / "tls"), noisy(0, 50_000)
    with TlsSink(port, tls) as sink:
        relay(node, lines, f"localhost:{port}", tls=tls)
        assert node.settled("p/out", len(lines))["delivered"] == len(lines)
        until(lambda: len(sink.lines) >= len(lines))
    assert sink.lines == lines and sink.names == {"localhost"}


@pytest.mark.parametrize("fault", ["no certificate", "another authority", "another name"])
def test_nothing_counts_as_delivered_when_either_side_is_not_trusted(node, tmp_path, fault):
    port, tls = free_port(), certificates(tmp_path / "tls")
    own, cause = {
        "no certificate": ({"ca": tls["ca"]}, f"127.0.0.1:{port}"),
        "another authority": (certificates(tmp_path / "other"), "is not trusted"),
        "another name": (tls, "address mismatch"),
    }[fault]
    # This form of IPv4's loopback address is not in the certificate.
    host = "[::ffff:127.0.0.1]" if fault == "another name" else "127.0.0.1"
    with TlsSink(port, tls) as sink:
        relay(node, numbered(0, 10), f"{host}:{port}", tls=own)
        until(lambda: len(sink.connections) > 3 and cause in node.problems())
        assert node.ledger("p/out")["held"] == 10 and sink.lines == []


def test_lines_that_a_peer_never_read_go_to_the_next(node):
    port, lines = free_port(), numbered(0, 100)
    with Sink(port, reads=False):
        relay(node, lines, f"127.0.0.1:{port}")
        node.settled("p/out", 100)
    until(lambda: "went away with lines unread" in node.problems())
    with Sink(port) as sink:
        until(lambda: len(sink.lines) == 100 and node.problems() == "")
        node.produce("in", [b"next"])
        until(lambda: sink.lines == [*lines, b"next"])


def test_a_peer_that_read_all_and_hung_up_gets_nothing_twice(node):
    port = free_port()
    with Sink(port, reads=False) as sink:
        relay(node, [b"first"], f"127.0.0.1:{port}")
        node.settled("p/out", 1)
        assert sink.connections[0].recv(100) == b"first\n"
        sink.reads = True
        sink.connections[0].close()
        node.produce("in", [b"second"])
        assert until(lambda: sink.lines) == [b"second"]
