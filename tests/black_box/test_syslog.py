"""Syslog as devices send it."""

import socket

from harness import Sink, free_port, noisy, pipe, send_tcp, text_of, to_tcp, until
from protocols import certificates, client_context

DIALECTS = [
    b"<30>Fan two stopped",
    b"<189>42: *Mar  1 00:00:09.120: %FAN-3-STOP: tray 2",
    b"no priority",
    b"12 monkeys",
]


def listen(node, **options):
    port = free_port()
    node.start(pipes={"p": pipe({"type": "syslog", "listen": f"127.0.0.1:{port}", **options})})
    return port


def arrived(node, count):
    until(lambda: node.stored("p") >= count)
    return node.events("p")


def counted(*messages):
    return b"".join(b"%d %s" % (len(message), message) for message in messages)


def test_device_dialects_lose_no_word_on_any_transport(node):
    port = listen(node)
    with socket.socket(type=socket.SOCK_DGRAM) as device:
        for message in DIALECTS:
            device.sendto(message + b"\n\0", ("127.0.0.1", port))
    for number, data in enumerate(
        [b"\r\n".join(DIALECTS), b"\0".join(DIALECTS), counted(*DIALECTS)]
    ):
        arrived(node, 4 + 4 * number)
        send_tcp(port, data)
    events = arrived(node, 16)
    for event, message in zip(events, DIALECTS * 4, strict=True):
        assert event["body"].endswith(message.decode().split(">")[-1])
        assert event["attributes"]["peer"].startswith("127.0.0.1:")
        assert "weir.unparsed" in event["attributes"] and event["attributes"].get("host") != "Fan"


def test_a_counted_message_keeps_its_newlines_and_a_long_one_is_marked(node):
    port = listen(node, max_size="1KiB")
    send_tcp(
        port, counted(b"<11>1 - box app - - - one\n\ttwo", b"x" * 1500, b"<11>1 - - - - - - z")
    )
    events = arrived(node, 4)
    assert [event["body"] for event in events] == ["one\n\ttwo", "x" * 1024, "x" * 476, "z"]
    assert ["weir.cut" in event["attributes"] for event in events] == [False, True, True, False]


def test_tls_with_a_client_certificate(node, tmp_path):
    tls = certificates(tmp_path / "certs")
    port = listen(node, tls=tls)
    send_tcp(port, b"<13>in the clear\n")
    plain = socket.create_connection(("127.0.0.1", port))
    with client_context(tls).wrap_socket(plain, server_hostname="localhost") as secure:
        secure.sendall(counted(b"<13>1 - box app - - - hidden"))
        assert [event["body"] for event in arrived(node, 1)] == ["hidden"]


def test_a_pipe_gets_each_message_once_while_another_on_its_port_is_full(node):
    port, down, lines = free_port(), free_port(), noisy(0, 200)
    gatherer = {"type": "syslog", "listen": f"127.0.0.1:{port}"}
    small = pipe(gatherer, {"max_size": "1KiB"}, out=to_tcp(down))
    node.start(pipes={"p": pipe(gatherer), "small": small})
    send_tcp(port, text_of(lines[:100]))
    until(lambda: node.stored("small") > 0)
    send_tcp(port, text_of(lines[100:]))
    until(lambda: "is full" in node.problems())
    with Sink(down) as sink:
        until(lambda: len(sink.lines) == len(lines))
    node.stop()
    assert sorted(node.start().consume("p")) == sorted(lines)
