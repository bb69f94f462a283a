"""The RPC schema as another language's client sees it: pycapnp."""

import contextlib
import socket
import struct
import subprocess
import threading
from pathlib import Path

from harness import (
    WEIR,
    free_port,
    from_stream,
    lines_of,
    numbered,
    pipe,
    text_of,
    to_file,
    to_tcp,
    until,
)
from rpc import PRODUCER, events, refusal, talk


def test_resends_and_late_batches_are_stored_once(node):
    async def publish(remote, ranges):
        publisher = (await remote.publisher("s", PRODUCER)).publisher
        calls = [
            publisher.publish(firstSequence=first, events=events(first, end))
            for first, end in ranges
        ]
        assert [refusal(await call) for call in calls] == [None] * len(ranges)

    talk(node.start(), lambda remote: publish(remote, [(0, 10), (20, 30), (0, 10)]))
    node.kill()
    talk(node.start(), lambda remote: publish(remote, [(5, 25), (20, 35)]))
    assert node.consume("s") == numbered(0, 10) + numbered(20, 30) + numbered(10, 20) + numbered(
        30, 35
    )
    assert node.shell("streams s")[0]["duplicates"] == 30


def test_event_loops_start_only_for_connections_that_are_open_together(node, connect):
    def loops():
        names = Path(f"/proc/{node.process.pid}/task").glob("*/comm")
        return sum(name_of(thread) == "rpc\n" for thread in names)

    def name_of(thread):
        with contextlib.suppress(OSError):
            return thread.read_text()

    node.start()
    until(lambda: loops() == 1)
    for _ in range(4):
        connect(node.port)
    until(lambda: loops() == 4)
    node.produce("s", [b"served"])
    assert node.consume("s") == [b"served"]


def test_a_swallowed_acknowledgement_causes_no_duplicate(node):
    listener = socket.create_server(("127.0.0.1", free_port()))
    swallowing = threading.Event()

    def copy(source, sink, to_client):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if to_client and swallowing.is_set():
                    swallowing.clear()
                    break
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def proxy():
        for _ in range(2):
            near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", node.port))
            for ends in [(near, far, False), (far, near, True)]:
                threading.Thread(target=copy, args=ends, daemon=True).start()

    node.start()
    threading.Thread(target=proxy, daemon=True).start()
    command = [WEIR, "produce", "s", "--node", f"127.0.0.1:{listener.getsockname()[1]}"]
    with listener, subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as producer:
        producer.stdin.write(b"0\n")
        until(lambda: node.stored("s") == 1)
        swallowing.set()
        producer.communicate(text_of(numbered(1, 1000)))
    assert producer.returncode == 0
    assert node.consume("s") == numbered(0, 1000)
    assert node.shell("streams s")[0]["duplicates"] > 0


def test_events_keep_their_parts_and_the_dispatcher_splits_them_by_kind(node, out):
    metrics = out.with_name("metrics.txt")
    forwarders = [
        {"type": "file", "path": str(out), "kinds": ["log"]},
        {"type": "file", "path": str(metrics), "kinds": ["metric"]},
    ]
    attributes = [
        {"name": "a", "text": b"x"},
        {"name": "b", "integer": -(2**63)},
        {"name": "c", "number": 0.5},
        {"name": "d", "flag": True},
    ]
    sent = [
        {
            "body": b"two\nlines",
            "time": 1767225600000000001,
            "kind": "log",
            "attributes": attributes,
        },
        {"body": b"cpu 1", "time": -5, "kind": "metric"},
        {"body": b"nobody takes spans", "time": 7, "kind": "span"},
    ]

    async def converse(remote):
        assert refusal(await (await remote.publisher("s")).publisher.publish(events=sent)) is None
        subscription = (await remote.subscribe("s", unpack=True)).subscription
        (entry,) = (await subscription.next(1 << 20, 0)).entries
        assert [event.to_dict() for event in entry.events] == sent

    talk(node.start(pipes={"p": pipe(from_stream("s"), out={"forwarders": forwarders})}), converse)
    ledger = node.settled("p/out", 3)
    assert (ledger["delivered"], ledger["dropped"]) == (2, 1)
    assert (lines_of(out), lines_of(metrics)) == ([b"two", b"lines"], [b"cpu 1"])
    assert node.events("s")[0]["time"] == "2026-01-01T00:00:00.000000001Z"


def test_a_subscription_sends_only_what_is_asked_for(node):
    async def converse(remote):
        publisher = (await remote.publisher("s")).publisher
        for first in range(0, 30, 10):
            await publisher.publish(events=events(first, first + 10))
        subscription = (await remote.subscribe("s", {"offset": 5}, follow=True)).subscription
        calls = [subscription.next(1, 0) for _ in range(4)]
        answers = [await call for call in calls]
        assert [[(e.first, e.end) for e in a.entries] for a in answers] == [
            [(0, 10)],
            [(10, 20)],
            [(20, 30)],
            [],
        ]
        assert getattr(answers[0], "from").offset == 5

    talk(node.start(), converse)


def test_nothing_overtakes_a_refused_call(node):
    pipes = {"p": pipe(from_stream("s"), out=to_tcp(free_port()))}

    async def converse(remote):
        publisher = (await remote.publisher("s", PRODUCER)).publisher
        assert refusal(await publisher.publish(0, events(0, 1))) is None
        large = refusal(await publisher.publish(1, events(1, 5001)))
        assert (large["cause"], large["retryable"]) == ("full", True)
        assert refusal(await publisher.publish(5001, events(5001, 5002))) == large

    talk(node.start(streams={"s": {"max_size": "1KiB"}}, pipes=pipes), converse)
    assert node.consume("s") == [b"0"]


def test_bad_calls_are_refused_with_their_cause(node):
    claims_a_terabyte = b"\x28\xb5\x2f\xfd\xc0\x00" + struct.pack("<Q", 1 << 40) + b"\x01\x00\x00"

    async def converse(remote):
        publisher = (await remote.publisher("s", PRODUCER)).publisher
        refusals = {
            "cannot name a stream": await remote.publisher("_dead/p/out"),
            "there is no stream": await remote.subscribe("missing"),
            "malformed frame": await publisher.publish(frame=b"not zstd"),
            "inflates to 1TiB": await publisher.publish(frame=claims_a_terabyte),
            "size limit is 1KiB": await publisher.publish(events=[{"body": b"x" * 1025}]),
            "overflow": await publisher.publish(2**64 - 1, events(0, 2)),
        }
        for cause, results in refusals.items():
            assert cause in refusal(results)["message"]
            assert not refusal(results)["retryable"]
        assert refusal(await publisher.publish(0, events(0, 1))) is None

    talk(node.start(node={"max_event_size": "1KiB"}), converse)
    assert node.consume("s") == [b"0"]


def test_malformed_frames_end_only_their_own_connection(node):
    node.start().produce("s", [b"before"])
    gigabytes = struct.pack("<II", 0, 0x1FFFFFFF)
    for frame in [
        gigabytes,
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack("<II", 0, 2) + b"\xff" * 16,
        b"\xff" * 64,
    ]:
        with socket.create_connection(("127.0.0.1", node.port), timeout=60) as connection:
            connection.sendall(frame)
            # The node may have hung up already.
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionError):
                while connection.recv(4096):
                    pass
    until(lambda: "oversized frame: it claims more than the size limit of 8MiB" in node.log())
    node.check_peak_memory(256)
    node.produce("s", [b"after"])
    assert node.consume("s") == [b"before", b"after"]


def test_memory_levels_off_with_the_sink_down(node, out):
    async def trickle(remote):
        publisher = (await remote.publisher("s", PRODUCER)).publisher
        for first in range(0, 200_000, 20):
            calls = [publisher.publish(n, events(n, n + 1)) for n in range(first, first + 20)]
            assert not any([refusal(await call) for call in calls])

    limits = {"memory": "64MiB"}
    talk(
        node.start(node=limits, pipes={"p": pipe(from_stream("s"), out=to_tcp(free_port()))}),
        trickle,
    )
    node.check_peak_memory(64)
    large = [b"%d" % n + bytes(range(32, 96)) * 65_536 for n in range(50)]
    node.produce("s", large)
    node.check_peak_memory(64)
    node.configure(node=limits, pipes={"p": pipe(from_stream("s"), out=to_file(out))})
    node.shell("reload")
    node.settled("p/out", 200_050)
    node.check_peak_memory(64)
    assert lines_of(out) == numbered(0, 200_000) + large


def test_half_sent_large_messages_stay_within_the_budget(node):
    node.start(node={"memory": "64MiB"})
    connections = [socket.create_connection(("127.0.0.1", node.port), 0.05) for _ in range(40)]
    for connection in connections:
        with contextlib.suppress(TimeoutError):
            connection.sendall(struct.pack("<II", 0, 1 << 20) + bytes(7 << 20))
    node.produce("s", [b"small calls still get through"])
    node.check_peak_memory(64)
