"""Parsers and filters in a running node, and `weir test`."""

import json
import re
import socket

import pytest
from harness import (
    ROOT,
    Load,
    Sink,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    numbered,
    pipe,
    send_tcp,
    to_file,
    to_tcp,
    until,
    weir,
)

ODD = 'body matches "[13579]$"'


def tailing(path, **gatherer):
    return {"type": "file", "paths": [str(path)], "poll_interval": "5ms", **gatherer}


def test_a_record_and_a_header_that_a_kill_interrupts_are_whole(node):
    source = node.home / "in.csv"
    source.write_bytes('\ufeffid;text\r\n1;one\r\n2;"two\r\n'.encode("utf-16-le"))
    parser = {"type": "csv", "body": "text", "flush_after": "1h"}
    node.start(pipes={"p": pipe(tailing(source, parser=parser))})
    until(lambda: node.stored("p") == 1)
    node.kill()
    with source.open("ab") as file:
        file.write('lines"\r\n3;three\r\n'.encode("utf-16-le"))
    node.start()
    until(lambda: node.stored("p") >= 3)
    found = [(event["attributes"]["id"], event["body"]) for event in node.events("p")]
    assert found == [(1, "one"), (2, "two\r\nlines"), (3, "three")]


@pytest.mark.parametrize("way", ["file", "tcp", "stream"])
def test_crashes_neither_split_nor_repeat_a_joined_or_routed_record(node, way):
    source, port = node.home / "in.log", free_port()
    source.touch()
    steps = {
        "parser": {"type": "multiline", "continues": "[^0]$", "flush_after": "1h"},
        "filters": [{"type": "route", "stream": "copy", "copy": True}, "dedupe"],
    }
    gatherer = {"file": tailing(source), "tcp": from_tcp(port), "stream": from_stream("in")}[way]
    node.start(pipes={"p": pipe(gatherer | steps)})
    with source.open("ab", 0) as file, socket.socket() as connection:
        if way == "tcp":
            connection.connect(("127.0.0.1", port))
        write = {
            "file": file.write,
            "tcp": connection.sendall,
            "stream": lambda text: node.run("produce", "in", stdin=text),
        }[way]
        load = Load(write)
        entrance = "receiver" if way == "tcp" else "fetcher"
        for actor in ["/pipes/p/assembler", f"/pipes/p/{entrance}", "/pipes/p/queue", "/store"] * 2:
            goal = load.count // 10
            until(lambda goal=goal: node.stored("p") > goal)
            node.shell(f"crash {actor}")
        sent = load.stop()
        write(b"0\n")
        sent.append(b"0")
        until(lambda: node.stored("p") >= len(sent) // 10)
    # A stop gives up the record that is still waiting.
    node.stop()
    node.start()
    for stream in ["p", "copy"]:
        assert node.consume(stream) == sent
        assert node.stored(stream) == len(sent) // 10 + 1


def test_a_files_last_stack_trace_goes_out_by_itself(node):
    source = node.home / "in.log"
    source.write_text("failed\n  at a\n  at b\n")
    node.start(pipes={"p": pipe(tailing(source, parser="multiline"))})
    until(lambda: node.stored("p"))
    assert [event["body"] for event in node.events("p")] == ["failed\n  at a\n  at b"]


def test_a_route_takes_events_out_of_the_pipe_and_into_the_mesh(mesh, out):
    port = free_port()
    gatherer = from_tcp(port, filters=[{"type": "route", "stream": "odd", "when": ODD}])
    broker = mesh.add("broker", "broker,collector")
    producer = mesh.add("p", None, pipes={"p": pipe(gatherer, out=to_file(out))})
    mesh.start()
    send_tcp(port, b"0\n1\n2\n3\n")
    until(lambda: broker.stored("odd") == 2)
    producer.settled("p/out", 2)
    assert (broker.consume("odd"), lines_of(out)) == ([b"1", b"3"], [b"0", b"2"])


def test_derived_events_are_accounted_for_and_local_ones_stay(node, out):
    port = free_port()
    filters = [
        {"type": "metric", "name": "odd", "when": ODD},
        {"type": "metric", "name": "seen", "local": True},
    ]
    both = to_tcp(port, filters=filters)
    both["forwarders"] += to_file(out)["forwarders"]
    senders = {"both": both, "far": to_tcp(port, filters=filters[1:])}
    with Sink(port) as sink:
        node.start(pipes={"p": pipe(from_stream("s"), **senders)})
        node.produce("s", numbered(0, 10))
        ledger, far = node.settled("p/both", 10), node.settled("p/far", 10)
        until(lambda: len(sink.lines) == 25)
    assert (ledger["derived"], ledger["delivered"]) == (15, 25)
    assert (far["derived"], far["delivered"], far["dropped"]) == (10, 10, 10)
    assert (lines_of(out).count(b"seen 1"), lines_of(out).count(b"odd 1")) == (10, 5)
    assert b"seen 1" not in sink.lines


def test_derived_events_reach_another_weir_once(mesh, node):
    far = mesh.add("far").start()
    forwarder = {"type": "weir", "nodes": [far.address], "stream": "s"}
    sender = {"filters": [{"type": "metric", "name": "n"}], "forwarders": [forwarder]}
    node.start(pipes={"p": pipe(from_stream("s"), out=sender)})
    for first in range(0, 30, 10):
        node.produce("s", numbered(first, first + 10))
    node.settled("p/out", 30)
    assert far.consume("s")[::2] == numbered(0, 30) and far.stored("s") == 60


def test_weir_test_says_what_differs(node, out):
    route = {"type": "route", "stream": "odd", "when": ODD}
    sender = to_file(out, filters=[{"type": "set", "attributes": {"seen": True}}])
    pipes = {"p": pipe(from_stream("s", parser="logfmt", filters=[route]), out=sender)}
    good = [{"attributes": {"n": 2, "seen": True}}, {"stream": "odd", "without": ["seen"]}]
    tests = {
        "good": {"pipe": "p", "sender": "out", "input": ["n=1", "n=2"], "expect": good},
        "bad": {"pipe": "p", "input": ["n=2", "words", "n=4"], "expect": [{"body": "n=3"}, {}]},
    }
    node.configure(pipes=pipes, tests=tests)
    run = weir("test", node.config, check=False)
    assert run.returncode == 1
    for part in [
        "ok     good\nFAILED bad\n  event 1: its body is 'n=2', not 'n=3'",
        "event 2: it has the attribute 'weir.unparsed'",
        "event 3: it is not expected",
        "1 of 2 passed",
    ]:
        assert part in run.stdout.decode()
    shown = weir("test", node.config, "--pipe", "p", "--input", "-", stdin=b"n=2\r\n")
    assert json.loads(shown.stdout)["attributes"] == {"n": 2}
    assert not out.exists() and not node.data.exists()


def test_the_manuals_example_passes_its_own_test(node):
    page = (ROOT / "docs/reference/parsing.md").read_text()
    node.config.write_text(re.findall("```yaml\n(.*?)```", page, re.DOTALL)[0])
    assert b"1 of 1 passed" in weir("test", node.config).stdout
