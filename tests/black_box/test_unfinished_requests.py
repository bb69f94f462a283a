"""Requests that stop half way, in their thousands, on every kind of port."""

import contextlib
import gzip
import http.client
import queue
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sky
from harness import free_port, from_tcp, noisy, pipe, send_tcp, text_of, to_tcp, until, weir
from protocols import certificates, client_context

BUDGET = {"memory": "256MiB"}
BODY = text_of(noisy(0, 1000, size=94))
HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(BODY)


def stall(connect, port, count, first_bytes):
    connections = [connect(port) for _ in range(count)]
    for connection in connections:
        with contextlib.suppress(ConnectionError):
            connection.sendall(first_bytes)
    return connections


def unread_bytes(port):
    with open("/proc/net/tcp") as table:
        rows = [row.split() for row in table][1:]
    return sum(int(row[4].split(":")[1], 16) for row in rows if row[1].endswith(f":{port:04X}"))


def read_out(port):
    until(lambda: unread_bytes(port) == 0, 120)


def status_of(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.read()
    return response.status


def posts(ports, **gatherer):
    return pipe({"type": "http", "listen": f"127.0.0.1:{ports.http}", **gatherer})


@pytest.mark.parametrize("count", [2000, 8000])
def test_half_received_bodies_stay_within_the_budget(node, ports, connect, count):
    node.start(node=BUDGET, pipes={"p": posts(ports)})
    half = len(BODY) // 2
    stalled = stall(connect, ports.http, count, HEAD + BODY[:half])
    assert ports.post("/", BODY * 20).status == 200
    read_out(ports.http)
    node.check_peak_memory(200)

    # Each is told whether it was stored, and can go on.
    statuses = []
    for connection in stalled[:: count // 50]:
        connection.sendall(BODY[half:])
        statuses.append(status_of(connection))
        connection.sendall(HEAD + BODY)
        assert status_of(connection) == 200
    assert set(statuses) <= {200, 503}
    assert node.stored("p") == 1000 * (20 + len(statuses) + statuses.count(200))


def test_requests_that_are_larger_together_than_the_budget_all_get_through(node, ports):
    node.start(node={"memory": "64MiB"}, pipes={"p": posts(ports)})

    def send(_):
        until(lambda: ports.post("/", (b"x" * 99_999 + b"\n") * 40).status == 200, 240)

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(send, range(20)))
    assert node.stored("p") == 800
    node.check_peak_memory(140)


def test_a_request_is_not_shed_because_the_node_has_stalled(node, ports, connect):
    node.start(
        node={"memory": "64MiB"},
        servers={"s": ports.servers(max_size="64MiB")["http"]},
        pipes={"p": pipe({"type": "http", "server": "s"})},
    )
    lines = (b"x" * 999 + b"\n") * 50
    head = HEAD.replace(b"%d" % len(BODY), b"%d" % (len(lines) * 702))

    def stopped_amid_a_request():
        connection = connect(ports.http)
        connection.sendall(head + lines * 700)
        sent_at = time.monotonic()
        connection.sendall(lines)
        read_out(ports.http)
        node.process.send_signal(signal.SIGSTOP)
        if time.monotonic() - sent_at < 0.5:
            return connection
        # On a busy machine the request may really have stalled by now.
        node.process.send_signal(signal.SIGCONT)
        return connection.close()

    connection = until(stopped_amid_a_request, 120)
    # Longer than the node's patience, and its review is due before the rest arrives.
    time.sleep(1.2)
    connection.sendall(lines)
    node.process.send_signal(signal.SIGCONT)
    assert status_of(connection) == 200


def test_half_received_bodies_over_tls(node, ports, connect, tmp_path):
    tls = certificates(tmp_path)
    server = ports.servers(tls=tls)["http"]
    node.start(servers={"s": server}, pipes={"p": pipe({"type": "http", "server": "s"})})
    context, stalled = client_context(tls), []
    with contextlib.ExitStack() as opened:
        for _ in range(1000):
            secure = context.wrap_socket(connect(ports.http), server_hostname="localhost")
            stalled.append(opened.enter_context(secure))
        for connection in stalled:
            connection.sendall(HEAD + BODY[:-1])
        assert ports.post("/", BODY * 20, tls=tls).status == 200
        read_out(ports.http)
        node.check_peak_memory(140)


def test_the_nodes_own_http_port(node, connect):
    node.start(node=BUDGET)
    head = b"GET /live HTTP/1.1\r\nContent-Length: 65000\r\n\r\n"
    stall(connect, node.http_port, 3000, head + bytes(60_000))
    assert node.get("/ready")[0] == 200
    read_out(node.http_port)
    node.check_peak_memory(160)


def test_half_received_rpc_messages(node, connect):
    node.start(node=BUDGET)
    stall(connect, node.port, 8000, struct.pack("<II", 0, 12_500) + bytes(50_000))
    lines = noisy(0, 2, size=1_000_000)
    node.produce("s", lines, "--timeout", "40s")
    assert node.consume("s") == lines
    node.check_peak_memory(256)


def test_half_received_scribe_calls(node, connect):
    port = free_port()
    node.start(node=BUDGET, pipes={"p": pipe(from_tcp(port, type="scribe"))})
    stall(connect, port, 3000, struct.pack(">I", 100_000) + bytes(60_000))

    def sized(text):
        return struct.pack(">I", len(text)) + text

    entry = b"\x0b\0\x01" + sized(b"s") + b"\x0b\0\x02" + sized(BODY) + b"\0"
    call = b"\x80\x01\0\x01" + sized(b"Log") + bytes(4) + b"\x0f\0\x01\x0c\0\0\0\x01" + entry
    fresh = connect(port)
    fresh.sendall(sized(call + b"\0"))
    assert fresh.recv(100).endswith(b"\x08\0\0" + bytes(5))
    read_out(port)
    node.check_peak_memory(160)


def test_half_received_syslog_messages_are_cut_and_none_is_lost(node, connect):
    port = free_port()
    node.start(node=BUDGET, pipes={"p": pipe(from_tcp(port, type="syslog"))})
    stalled = stall(connect, port, 3000, b"x" * 60_000)
    send_tcp(port, b"y" * 50_000 + b"\n")
    read_out(port)
    node.check_peak_memory(200)
    for connection in stalled:
        connection.sendall(b"end\n")
    read_out(port)
    until(lambda: sum(map(len, node.consume("p"))) == 3000 * 60_003 + 50_000, 120)
    ends = [event for event in node.events("p", "--from", node.stored("p") - 50)]
    assert all(len(event["body"]) == 60_003 or event["attributes"]["weir.cut"] for event in ends)


def test_syslog_senders_wait_while_the_queue_is_full(node, connect):
    port = free_port()
    gatherer = from_tcp(port, type="syslog")
    node.start(
        node=BUDGET, pipes={"p": pipe(gatherer, {"max_size": "1KiB"}, out=to_tcp(free_port()))}
    )
    send_tcp(port, BODY * 2)
    until(lambda: "is full" in node.problems())
    stall(connect, port, 3000, (b"x" * 999 + b"\n") * 60)
    seen = []
    until(lambda: seen.append((node.status(), unread_bytes(port))[1]) or seen[-3:-2] == seen[-1:])
    assert unread_bytes(port) > 100 << 20
    node.check_peak_memory(160)


def test_stalled_long_lines_do_not_keep_out_a_new_one(node, connect):
    port = free_port()
    node.start(node=BUDGET, pipes={"p": pipe(from_tcp(port))})
    stall(connect, port, 2000, b"x" * 50_000)
    send_tcp(port, b"short\n")
    until(lambda: node.stored("p") > 0)
    send_tcp(port, b"y" * 50_000 + b"\n")
    until(lambda: b"y" * 50_000 in node.consume("p"))
    node.check_peak_memory(160)


def http2(kind, flags, stream, payload):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def test_half_received_grpc_messages(node, ports, connect):
    node.start(
        node=BUDGET, servers=ports.servers(), pipes={"p": pipe(ports.gatherer("skywalking"))}
    )
    fields = {
        b":method": b"POST",
        b":scheme": b"http",
        b":path": (sky.V3 + sky.LOGS).encode(),
        b":authority": b"localhost",
        b"content-type": b"application/grpc",
        b"te": b"trailers",
    }
    block = b"".join(bytes([0, len(k)]) + k + bytes([len(v)]) + v for k, v in fields.items())
    start = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2(4, 0, 0, b"") + http2(1, 4, 1, block)
    start += http2(0, 0, 1, struct.pack(">BI", 0, 100_000)) + http2(0, 0, 1, bytes(15_000)) * 4
    for _ in range(30):
        stall(connect, ports.grpc, 100, start)
        read_out(ports.grpc)
    log = sky.LogData(service="shop", endpoint="x" * 100_000).SerializeToString()
    assert ports.call(sky.V3 + sky.LOGS, log) == [b""]
    node.check_peak_memory(256)


def test_what_open_streams_inflate_stays_within_the_budget(node, ports):
    node.start(
        node=BUDGET, servers=ports.servers(), pipes={"p": pipe(ports.gatherer("skywalking"))}
    )
    meter = sky.MeterData(service="s", singleValue={"name": "m" * 4_000_000, "value": 1})
    small, count = gzip.compress(meter.SerializeToString()), 80
    method = sky.V3 + "MeterReportService/collect"
    with ports.channel() as channel:
        feeds = [queue.SimpleQueue() for _ in range(count)]
        calls = [channel.stream_unary(method).future(iter(feed.get, None)) for feed in feeds]
        for sent, feed in enumerate(feeds, 1):
            feed.put(small)
            # The budget lets calls hold four of them, so the others are stored at once.
            until(lambda sent=sent: node.stored("p") >= sent - 4)
        node.check_peak_memory(256)
        for feed in feeds:
            feed.put(None)
        assert [call.exception(60) for call in calls] == [None] * count
    assert node.stored("p") == count


def test_a_pipe_that_waits_keeps_no_other_path_of_its_server_waiting(node, ports, connect):
    def path(name):
        return pipe({"type": "http", "server": "http", "path": f"/{name}"})

    pipes = {name: path(name) for name in ["held", "free"]}
    node.start(node={"memory": "64MiB"}, servers=ports.servers(), pipes=pipes)
    node.shell("pause /pipes/held/receiver")
    waiting = stall(connect, ports.http, 100, HEAD.replace(b" / ", b" /held ") + BODY)
    read_out(ports.http)
    assert ports.post("/held", b"x").status == 503
    assert [ports.post("/free", BODY).status for _ in range(3)] == [200] * 3
    node.shell("resume /pipes/held/receiver")
    assert {status_of(connection) for connection in waiting} == {200, 503}


@pytest.mark.parametrize("kind", ["tcp", "http"])
def test_check_names_a_pipe_that_would_stop_another_when_full(node, kind):
    def check(small=None, **sender):
        gatherer = {"type": kind, "server": "s"}
        pipes = {
            "small": pipe(gatherer | (small or {}), {"max_size": "1MiB"}, out=to_tcp(1, **sender)),
            "large": pipe(gatherer),
        }
        node.configure(servers={"s": from_tcp(2, type=kind)}, pipes=pipes)
        return weir("check", node.config).stdout.decode()

    assert "Pipe small (1MiB) shares its input with large (10GiB)" in check()
    assert "Pipe large" not in check()
    assert "shares" not in check(when_behind="skip")
    assert kind == "tcp" or "shares" not in check({"path": "/other"})
