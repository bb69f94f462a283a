"""Many of everything on one node, and every destination down."""

import asyncio
import itertools
import os
import struct
import subprocess
from pathlib import Path

import pytest
from harness import (
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    noisy,
    numbered,
    pipe,
    send_tcp,
    text_of,
    to_file,
    until,
)
from protocols import to
from rpc import events, refusal, talk
from test_shared_servers import both

ESTABLISHED = "01"


def accepted(port):
    """A connection that waits to be accepted has no inode."""
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
    ours = [row for row in rows if row[1].endswith(f":{port:04X}") and row[3] == ESTABLISHED]
    return len({row[9] for row in ours} - {"0"})


def test_memory_levels_off_with_every_destination_down(node, tmp_path):
    down, port = f"127.0.0.1:{free_port()}", free_port()
    senders = {
        "tcp": to("tcp", address=down),
        "http": to("http", url=f"http://{down}/"),
        "otlp": to("otlp", addresses=[down]),
        "weir": to("weir", nodes=[down], stream="s"),
    }
    node.start(
        node={"memory": "128MiB"},
        streams={"s": {"max_size": "128MiB"}},
        pipes={
            "rpc": pipe(from_stream("s"), **senders),
            "tcp": pipe(from_tcp(port), {"type": "disk", "max_size": "128MiB"}, **senders),
        },
    )
    (tmp_path / "block").write_bytes(text_of(noisy(0, 8192, size=1024)))
    flood = "for _ in {1..200}; do cat block; done"
    options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    for _ in range(4):
        source = subprocess.Popen(
            ["bash", "-c", flood + " | cat"], stdout=subprocess.PIPE, **options
        )
        node.spawn("produce", "s", "--timeout", "5m", stdin=source.stdout, **options)
        source.stdout.close()
        relay = subprocess.Popen(["bash", "-c", f"{flood} >/dev/tcp/127.0.0.1/{port}"], **options)
        node.children += [source, relay]
    until(lambda: node.problems().count("is full") >= 2, 240)
    # One more has time to be refused again and again, and so have they.
    late = node.produce("s", noisy(0, 8192, size=1024), "--timeout", "3s", check=False)
    assert b"gave up after 3s" in late.stderr and b"is full" in late.stderr
    node.check_peak_memory(128)
    assert all(row["bytes"] <= 128 << 20 for row in node.shell("streams"))
    assert node.ledger("rpc/tcp")["held"] == node.stored("s") > 200_000


FIRST_BYTES = {
    "rpc": [b"", b"\0", struct.pack("<II", 0, 100), struct.pack("<II", 0, 1 << 19) + b"x"],
    "tcp": [b"", b"half a line"],
    "http": [b"", b"POST / HTTP/1.1\r\nHo", b"POST / HTTP/1.1\r\nContent-Length: 999999\r\n\r\nx"],
    "grpc": [b"", b"PRI * HTTP/2.0\r\n"],
    "admin": [b"", b"GET /metrics HTTP/1.1\r\nHo"],
}


@pytest.mark.parametrize("crowded", FIRST_BYTES)
def test_5000_idle_or_slow_connections_starve_nobody(node, out, ports, connect, crowded):
    port = free_port()
    pipes = {"lines": pipe(from_tcp(port), out=to_file(out)), "spans": pipe(ports.gatherer("otlp"))}
    node.start(servers=ports.servers(), pipes=pipes)
    targets = {"rpc": node.port, "tcp": port, "admin": node.http_port}
    targets |= {"http": ports.http, "grpc": ports.grpc}
    for first_bytes in itertools.islice(itertools.cycle(FIRST_BYTES[crowded]), 5000):
        connect(targets[crowded]).sendall(first_bytes)
    until(lambda: accepted(targets[crowded]) >= 5000)

    lines = noisy(0, 50_000)
    node.produce("s", lines, "--timeout", "30s")
    assert node.consume("s") == lines
    send_tcp(port, text_of(lines))
    until(lambda: len(lines_of(out)) >= len(lines))
    assert lines_of(out) == lines
    assert both(ports) == (200, b"")
    assert node.get("/ready")[0] == 200
    assert accepted(targets[crowded]) >= 5000
    node.check_peak_memory(256)


def test_a_connection_past_the_limit_is_told_why(node, connect):
    node.start()
    connections = [connect(node.port) for _ in range(10_000)]
    until(lambda: accepted(node.port) == 10_000)
    assert b"10000 RPC connections, which is the limit" in connect(node.port).recv(1000)
    refused = node.produce("s", [b"refused"], "--timeout", "1s", check=False)
    assert refused.returncode == 1 and b"which is the limit" in refused.stderr
    connections[0].close()
    node.produce("s", [b"taken"])


def test_1000_streams_and_200_pipes(node, tmp_path):
    files = [tmp_path / f"out-{n}" for n in range(200)]
    pipes = {f"p{n}": pipe(from_stream(f"s{n}"), out=to_file(file)) for n, file in enumerate(files)}
    node.start(node={"max_streams": 1000}, pipes=pipes)

    async def publish(remote, first):
        async def to_stream(n):
            publisher = (await remote.publisher(f"s{n}", {"high": 1, "low": n})).publisher
            assert not refusal(await publisher.publish(first, events(first, first + 50)))

        await asyncio.gather(*map(to_stream, range(1000)))

    talk(node, lambda remote: publish(remote, 0))
    node.check_peak_memory(256)
    node.kill()
    talk(node.start(), lambda remote: publish(remote, 50))
    until(lambda: [row["delivered"] for row in node.shell("ledger")] == [100] * 200)
    assert all(list(dict.fromkeys(lines_of(file))) == numbered(0, 100) for file in files)
    assert [row["tail"] for row in node.shell("streams") if row["name"][0] == "s"] == [100] * 1000
    assert node.consume("s999") == numbered(0, 100)
    refused = node.produce("one-more", [b"x"], check=False)
    assert refused.returncode != 0 and b"the limit (node.max_streams)" in refused.stderr
    node.check_peak_memory(256)
    node.stop()


def test_short_lived_producers_leave_bounded_state(node):
    count = int(os.environ.get("WEIR_PRODUCERS", 40_000))
    limits = {"memory": "64MiB", "dedup_horizon": "2s"}
    node.start(node=limits, streams={"s": {"retention": "2s"}})

    async def publish(remote, numbers):
        for first in numbers[::500]:
            calls = [
                remote.publisher("s", {"high": 1, "low": n}).publisher.publish(0, events(n, n + 1))
                for n in range(first, min(first + 500, numbers.stop))
            ]
            assert not any([refusal(await call) for call in calls])

    for first in range(0, count, 2000):
        talk(node, lambda remote, first=first: publish(remote, range(first, first + 2000)))
    assert node.stored("s") == count

    # Records expire in the order of their ids, and a producer that is forgotten is taken anew.
    def is_forgotten(numbers):
        stored = node.stored("s")
        talk(node, lambda remote: publish(remote, numbers))
        return node.stored("s") > stored

    unasked = iter(range(count - 1, 0, -1))
    until(lambda: is_forgotten(range(n := next(unasked), n + 1)), 120)
    print(
        f"{count} producers: {node.memory_mib('VmHWM'):.0f} MiB, {node.disk_mib():.0f} MiB of disk"
    )
    node.check_peak_memory(64)
    assert node.disk_mib() < 48
