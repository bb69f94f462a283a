"""Events come in each way, and go out as they came."""

import json
import socket
import subprocess
from random import Random

import pytest
from harness import (
    CORPUS,
    WEIR,
    Node,
    Sink,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    numbered,
    pipe,
    send_tcp,
    text_of,
    to_file,
    to_tcp,
    until,
)


@pytest.mark.skipif(not CORPUS.is_dir(), reason="no real logs; set WEIR_CORPUS to a folder of them")
@pytest.mark.parametrize("way", ["produce", "tcp", "file"])
def test_real_logs_come_out_line_for_line(node, out, way):
    port, files = free_port(), sorted(CORPUS.glob("*.log"))
    gatherer = {
        "produce": from_stream("logs"),
        "tcp": from_tcp(port),
        "file": {"type": "file", "paths": [str(node.home / "*.in")], "flush_after": "50ms"},
    }[way]
    node.start(pipes={"logs": pipe(gatherer, out=to_file(out))})
    expected = []
    for file in files:
        if way == "produce":
            node.run("produce", "logs", stdin=file.read_bytes())
        elif way == "tcp":
            send_tcp(port, file.read_bytes())
        else:
            (node.home / "whole").write_bytes(file.read_bytes())
            (node.home / "whole").rename(node.home / f"{file.stem}.in")
        expected += file.read_bytes().splitlines()
        node.settled("logs/out", len(expected))
    assert len(expected) > 1000
    assert lines_of(out) == expected
    assert node.consume("logs") == expected


def test_any_bytes_and_blank_lines_survive(node):
    lines = [b"first", b"", b"\xff\xfe\x00 invalid", b"cr\rinside", "grüße".encode(), b"\x1b[2J"]
    node.start().produce("raw", lines)
    assert node.consume("raw") == lines
    events = node.events("raw")
    assert [event["offset"] for event in events] == list(range(6))
    assert events[2]["body_base64"] == "//4AIGludmFsaWQ="
    assert events[4]["body"] == "grüße"


def test_filters_before_and_after_the_queue(node, out):
    port = free_port()
    gatherer = from_tcp(port, filters=[{"type": "drop", "when": 'body ends_with "0"'}])
    filters = [
        {"type": "drop", "when": "body >= 50"},
        {"type": "set", "attributes": {"n": "#{{body}}", "tier": 3}, "body": "<{{body}}>"},
    ]
    forwarders = [{"type": "file", "path": str(out), "format": "json"}]
    node.start(pipes={"p": pipe(gatherer, out={"filters": filters, "forwarders": forwarders})})
    send_tcp(port, text_of(numbered(0, 100)))
    ledger = node.settled("p/out", 90)
    assert (ledger["delivered"], ledger["filtered"]) == (45, 45)
    assert node.shell("streams p")[0]["filtered"] == 10
    assert node.consume("p") == [line for line in numbered(0, 100) if not line.endswith(b"0")]
    first = json.loads(lines_of(out)[0])
    assert first["body"] == "<1>"
    assert first["attributes"].pop("peer").startswith("127.0.0.1:")
    assert first["attributes"] == {"n": "#1", "tier": 3}


def test_stdout_and_tcp_forwarders(node, out):
    port, lines = free_port(), numbered(0, 50_000)
    senders = {"a": {"forwarders": [{"type": "stdout"}]}, "b": to_tcp(port)}
    with Sink(port) as sink, out.open("wb") as stdout:
        node.start(stdout, pipes={"p": pipe(from_stream("s"), **senders)}).produce("s", lines)
        node.settled("p/a", len(lines))
        until(lambda: len(sink.lines) >= len(lines))
    assert lines_of(out) == sink.lines == lines


def test_pipes_share_a_server_and_a_client(node, out):
    port = free_port()

    def tagged(tag):
        sender = to_file(out, filters=[{"type": "set", "body": tag + "{{body}}"}])
        return pipe({"type": "tcp", "server": "lines"}, out=sender)

    node.start(servers={"lines": from_tcp(port)}, pipes={"a": tagged("a"), "b": tagged("b")})
    send_tcp(port, text_of(numbered(0, 100_000)))
    for tag in "ab":
        node.settled(f"{tag}/out", 100_000)
    for tag in "ab":
        assert [x for x in lines_of(out) if x.startswith(tag.encode())] == numbered(0, 100_000, tag)
    kinds = [actor["kind"] for actor in node.shell("actors") if actor["path"] != "/ingest/rpc"]
    assert (kinds.count("server"), kinds.count("client"), kinds.count("receiver")) == (1, 1, 2)


@pytest.mark.parametrize("kind", ["disk", "memory"])
def test_partitions_keep_each_connections_order(node, out, kind):
    port = free_port()
    node.start(pipes={"p": pipe(from_tcp(port), {"type": kind, "partitions": 3}, out=to_file(out))})
    connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(6)]
    for first in range(0, 5000, 500):
        for number, connection in enumerate(connections):
            connection.sendall(text_of(numbered(first, first + 500, f"c{number}-")))
    node.settled("p/out", 30_000)
    written = lines_of(out)
    for number in range(6):
        own = [line for line in written if line.startswith(b"c%d-" % number)]
        assert own == numbered(0, 5000, f"c{number}-")
    logs = node.shell("streams p")
    assert [(log["store"], log["tail"]) for log in logs] == [(kind, 10_000)] * 3
    assert all((log["bytes"] == 0) == (kind == "memory") for log in logs)


def test_a_backlog_survives_a_change_in_the_number_of_partitions(node, out):
    port = free_port()
    node.start(pipes={"p": pipe(from_tcp(port), {"partitions": 3}, out=to_tcp(free_port()))})
    for n in range(6):
        send_tcp(port, b"%d\n" % n)
    until(lambda: node.stored("p") == 6)
    node.stop()
    node.start(pipes={"p": pipe(from_tcp(port), out=to_file(out))}).settled("p/out", 6)
    assert sorted(lines_of(out)) == numbered(0, 6)


def test_a_stream_gatherer_with_filters_copies_what_they_keep(node, out):
    gatherer = from_stream("all", filters=[{"type": "drop", "when": 'body matches "[13579]$"'}])
    node.start(pipes={"even": pipe(gatherer, out=to_file(out))}).produce("all", numbered(0, 1000))
    node.settled("even/out", 500)
    assert lines_of(out) == node.consume("even") == numbered(0, 1000)[::2]
    assert node.settled("even/_gatherer", 1000)["filtered"] == 500


def test_consume_starts_where_it_is_told(node):
    node.start().produce("s", numbered(0, 100))
    until(lambda: not node.consume("s", "--from", "-5ms"))
    node.produce("s", numbered(100, 110))
    assert node.consume("s", "--from", "95") == numbered(95, 110)
    assert node.consume("s", "--from", node.events("s")[100]["time"]) == numbered(100, 110)
    assert node.consume("s", "--from", "-10m") == numbered(0, 110)
    assert node.consume("s", "--from", "latest") == []
    assert b"past the end" in node.run("consume", "s", "--from", "111", check=False).stderr


def test_a_group_resumes_where_it_stopped(node):
    node.start().produce("s", numbered(0, 10))
    assert node.consume("s", "--group", "g") == numbered(0, 10)
    node.produce("s", numbered(10, 15))
    node.kill()
    assert node.start().consume("s", "--group", "g") == numbered(10, 15)
    assert node.consume("s", "--group", "g") == []
    assert node.consume("s", "--group", "other") == numbered(0, 15)


def test_a_follower_waits_for_the_stream_and_outlasts_restarts(node, out):
    with out.open("wb") as stdout:
        follower = node.start().spawn("consume", "later", stdout=stdout)
    for first in range(0, 300, 100):
        node.produce("later", numbered(first, first + 100))
        until(lambda first=first: len(lines_of(out)) >= first + 50)
        node.kill()
        node.start()
    until(lambda: len(lines_of(out)) >= 300)
    follower.terminate()
    assert follower.wait() == 0
    assert lines_of(out) == numbered(0, 300)


def test_a_closed_pipe_ends_consume_quietly(node):
    node.start().produce("s", numbered(0, 200_000))
    reader = node.spawn("consume", "s", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert reader.stdout.readline() == b"0\n"
    reader.stdout.close()
    assert (reader.wait(), reader.stderr.read()) == (0, b"")


def test_retention_by_age_tells_a_group_what_it_missed(node):
    node.start(streams={"s": {"retention": "1s"}}).produce("s", numbered(0, 10))
    node.consume("s", "--group", "slow")
    node.produce("s", numbered(10, 30))
    until(lambda: node.shell("streams s")[0]["head"] == 30)
    run = node.run("consume", "s", "--group", "slow", "--no-follow")
    assert run.stdout == b""
    assert b"missed 20 events of partition 0, offsets 10 to 29" in run.stderr


def test_the_file_forwarder_starts_a_new_file_after_a_rotation(node, out):
    node.start(pipes={"p": pipe(from_stream("s"), out=to_file(out))}).produce("s", [b"old"])
    node.settled("p/out", 1)
    rotated = out.rename(out.with_suffix(".1"))
    node.produce("s", [b"new"])
    node.settled("p/out", 2)
    assert (lines_of(rotated), lines_of(out)) == ([b"old"], [b"new"])


def test_an_incompressible_event_of_the_largest_size_goes_through(node):
    body = Random(1).randbytes(8 << 20).replace(b"\n", b" ").replace(b"\r", b" ")
    node.start().produce("s", [b"first", body, b"last"])
    assert node.consume("s") == [b"first", body, b"last"]


def test_a_follower_keeps_a_position_for_each_node(node, tmp_path, out):
    other = Node(tmp_path / "other").start()
    try:
        other.produce("s", [b"b1"])
        node.start().produce("s", [b"a1"])
        with out.open("wb") as stdout:
            command = [WEIR, "consume", "s", "--node", f"{node.address},{other.address}"]
            node.children.append(subprocess.Popen(command, stdout=stdout))
        until(lambda: lines_of(out) == [b"a1"])
        node.kill()
        until(lambda: lines_of(out) == [b"a1", b"b1"])
        node.start().produce("s", [b"a2"])
    finally:
        other.close()
    until(lambda: b"a2" in lines_of(out))
    assert lines_of(out) == [b"a1", b"b1", b"a2"]


def test_a_configured_stream_without_events_is_empty_and_an_unknown_one_is_an_error(node):
    assert node.start(streams={"quiet": {}}).consume("quiet") == []
    run = node.run("consume", "typo", "--no-follow", check=False)
    assert run.returncode == 1 and b"there is no stream 'typo'" in run.stderr
