"""Requests overlap where order does not matter, and a failure repeats no other request."""

import os
import subprocess
import threading

import pytest
from harness import from_stream, noisy, pipe, until
from otlp import LOGS, METRICS, PROTOBUF, TIME, records
from protocols import GrpcRecorder, HttpRecorder, grpc, to

SMALL = {"batch": {"max_size": "1KiB"}}


class Destination:
    """Counts the requests in hand, and lets `treat(body)` hold one, or refuse it with False."""

    def __init__(self, way, treat, **options):
        self.treat, self.taken, self.in_hand, self.most = treat, [], 0, 0
        self.changed = threading.Condition()
        if way == "otlp over grpc":
            self.server = GrpcRecorder(self._call)
            where = {"addresses": [self.server.address]}
        else:
            self.server = HttpRecorder(lambda post: (200 if self._take(post.body) else 503,))
            where = {"url": self.server.url}
        self.sender = to(way.split()[0], **where, **options) | SMALL

    def _call(self, call, context):
        if not self._take(call.messages[0]):
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")
        return b""

    def _take(self, body):
        with self.changed:
            self.in_hand += 1
            self.most = max(self.most, self.in_hand)
            self.changed.notify_all()
            if taken := self.treat(self, body):
                self.taken.append(body)
            self.in_hand -= 1
        return taken

    def await_company(self, count):
        """Holds a request until so many have been in hand at once, or for a moment."""
        self.changed.wait_for(lambda: self.most >= count, 0.05)
        return True


def relay(node, sender, lines):
    node.start(pipes={"p": pipe(from_stream("in"), up=sender)}).produce("in", lines)
    return node.settled("p/up", len(lines))


@pytest.mark.parametrize(
    ("way", "options"),
    [
        ("otlp over grpc", {}),
        ("otlp over http", {}),
        ("clickhouse", {}),
        ("http", {"in_flight": 4}),
    ],
)
def test_several_requests_are_in_flight(node, way, options):
    sink = Destination(way, lambda sink, _: sink.await_company(4), **options)
    with sink.server:
        assert relay(node, sink.sender, noisy(0, 200, 1000))["delivered"] == 200
    assert 4 <= sink.most <= options.get("in_flight", 64)
    assert len(sink.taken) == len(set(sink.taken)) == 200


def test_the_http_forwarder_keeps_its_order_by_default(node):
    sink, lines = Destination("http", lambda sink, _: sink.await_company(2)), noisy(0, 20, 1000)
    with sink.server:
        relay(node, sink.sender, lines)
    assert (sink.most, b"".join(sink.taken).splitlines()) == (1, lines)


@pytest.mark.parametrize("way", ["otlp over grpc", "otlp over http"])
def test_metrics_keep_their_order_by_default(node, ports, way):
    sink = Destination(way, lambda sink, _: sink.await_company(2))
    request = METRICS.request()
    gauge = request.resource_metrics.add().scope_metrics.add().metrics.add(name="load").gauge
    for number in range(20):
        point = gauge.data_points.add(time_unix_nano=TIME + number, as_int=number)
        point.attributes.add(key="padding").value.string_value = "x" * 1000
    with sink.server:
        node.start(
            servers=ports.servers(), pipes={"p": pipe(ports.gatherer("otlp"), up=sink.sender)}
        )
        assert ports.post(METRICS.path, request.SerializeToString(), PROTOBUF).status == 200
        node.settled("p/up", 20)
    points = [record[-1] for record in records(*map(METRICS.request.FromString, sink.taken))]
    assert (sink.most, [point.as_int for point in points]) == (1, list(range(20)))


@pytest.mark.parametrize("way", ["otlp over grpc", "otlp over http"])
def test_a_refusal_repeats_none_of_the_requests_beside_it(node, way):
    refused, released = [], []

    def treat(sink, body):
        if sink.in_hand == 2 and not refused:
            refused.append(body)
            return False
        sink.await_company(2)
        while refused and not released:
            sink.changed.wait(0.01)
        return True

    sink, lines = Destination(way, treat), noisy(0, 100, 1000)
    with sink.server:
        node.start(pipes={"p": pipe(from_stream("in"), up=sink.sender)}).produce("in", lines)
        try:
            # The node hears of the refusal while the request before it is unanswered.
            until(lambda: "fallbacker" in node.problems() and sink.in_hand > 0)
            assert node.ledger("p/up")["delivered"] <= len(sink.taken)
        finally:
            released.append(True)
        assert node.settled("p/up", 100)["delivered"] == 100
    logs = records(*map(LOGS.request.FromString, sink.taken))
    assert sorted(log[-1].body.string_value.encode() for log in logs) == sorted(lines)


def test_more_destinations_take_no_more_threads(node):
    def threads_with(count):
        senders = {}
        for n in range(count):
            senders[f"http{n}"] = to("http", url=f"{by_http.url}/{n}")
            senders[f"grpc{n}"] = to("otlp", addresses=[by_grpc.address], headers={"n": str(n)})
            senders[f"weir{n}"] = to("weir", nodes=[node.address] * (n + 1), stream="copy")
            senders[f"archive{n}"] = to("archive", root=str(node.home / "archive"), stream=f"s{n}")
            senders[f"archive{n}"]["batch"] = {"max_wait": "10ms"}
        node.start(pipes={"p": pipe(from_stream("in"), **senders)})
        if count == 1:
            node.produce("in", [b"x"])
        for name in senders:
            node.settled(f"p/{name}", 1)
        return lambda: len(os.listdir(f"/proc/{node.process.pid}/task"))

    with HttpRecorder() as by_http, GrpcRecorder() as by_grpc:
        few = threads_with(1)()
        node.stop()
        threads = threads_with(25)
        until(lambda: threads() < few + 15)


def test_a_lookup_that_hangs_holds_up_no_other_destination(node):
    # The C library opens this file for each lookup of a name, and a pipe without a writer blocks.
    os.mkfifo(node.home / "hosts")
    (node.home / "nsswitch.conf").write_text("hosts: files\n")
    mount = 'for f in hosts nsswitch.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'
    node.launcher = ["unshare", "-m", "sh", "-c", mount, node.home]
    if subprocess.run([*node.launcher, "true"]).returncode != 0:
        pytest.skip("a hosts file of the node's own needs root")
    with HttpRecorder() as sink:
        hung = to("http", url="http://destination.invalid/", timeout="100ms")
        node.start(pipes={"p": pipe(from_stream("in"), hung=hung, up=to("http", url=sink.url))})
        node.produce("in", [b"a"])
        until(lambda: node.shell("inspect /pipes/p/senders/hung/fallbacker")["errors"] > 10)
        node.produce("in", [b"b"])
        assert node.settled("p/up", 2)["delivered"] == 2
