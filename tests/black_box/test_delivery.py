"""An event becomes a dead letter only when its destination blames it, and none stalls a sender."""

import contextlib
import os
import socket
import subprocess
import threading

import h2.config
import h2.connection
import h2.events
import pytest
import sky
from harness import (
    Node,
    free_port,
    from_stream,
    lines_of,
    noisy,
    numbered,
    pipe,
    to_file,
    until,
    without_repeats,
)
from otlp import METRICS, PROTOBUF, TIME, TRACES, records, spans
from protocols import GrpcRecorder, HttpRecorder, grpc, to

JVM = "JVMMetricReportService/collect"


def relay(node, lines, sender):
    node.start(pipes={"p": pipe(from_stream("in"), up=sender)}).produce("in", lines)


def fates(node, count):
    ledger = node.settled("p/up", count)
    return ledger["delivered"], ledger["dead_lettered"]


def gather(node, ports, kind, sender):
    node.start(servers=ports.servers(), pipes={"p": pipe(ports.gatherer(kind), up=sender)})


def destination(reply, fails):
    """An OTLP server that gives this status to the requests that `fails` picks, and its sender."""
    if isinstance(reply, int):
        server = HttpRecorder(lambda post: (reply if fails(post.path, post.body) else 200,))
        return server, to("otlp", url=server.url)

    def answer(call, context):
        if fails(call.method, call.messages[0]):
            context.abort(grpc.StatusCode[reply], "sending queue is full (size 1000)")
        return b""

    server = GrpcRecorder(answer)
    return server, to("otlp", addresses=[server.address])


@pytest.mark.parametrize(
    "reply", [400, 408, 500, "UNKNOWN", "INTERNAL", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"]
)
def test_a_destination_that_fails_everything_costs_nothing(node, reply):
    tries, down = [], True
    server, sender = destination(reply, lambda *_: tries.append(1) or down)
    with server:
        relay(node, numbered(0, 200), sender)
        until(lambda: len(tries) > 40 or node.ledger("p/up")["dead_lettered"])
        down = False
        assert fates(node, 200) == (200, 0)


@pytest.mark.parametrize("reply", [400, 500, "UNKNOWN", "CANCELLED", "INVALID_ARGUMENT"])
def test_an_event_that_keeps_failing_while_others_pass_is_a_dead_letter(node, reply):
    server, sender = destination(reply, lambda _, body: b"poison" in body)
    with server:
        relay(node, [*numbered(0, 37), b"poison", *numbered(38, 100)], sender)
        assert fates(node, 100) == (99, 1)
    assert [letter["body"] for letter in node.shell("deadletters show p/up")] == ["poison"]


@pytest.mark.parametrize("status", [400, 500])
def test_the_http_forwarder_tells_a_wrong_key_from_a_bad_event(node, status):
    lines = [*numbered(0, 20), b"poison", *numbered(21, 50)]
    with HttpRecorder(lambda post: (status, b"no such key")) as sink:
        relay(node, lines, to("http", url=sink.url))
        until(lambda: len(sink.posts) > 40)
        assert node.ledger("p/up")["held"] == 50
        sink.answer = lambda post: (status if b"poison" in post.body else 200,)
        assert fates(node, 50) == (49, 1)
        assert sorted(sink.lines()) == sorted(set(lines) - {b"poison"})


@pytest.mark.parametrize("reply", [404, "UNIMPLEMENTED"])
@pytest.mark.parametrize("count", [5, 12_000], ids=["few", "more_than_a_lane_holds"])
def test_a_destination_without_logs_gets_later_spans(node, ports, reply, count):
    takes_logs = False
    server, sender = destination(reply, lambda path, _: "logs" in path and not takes_logs)
    with server:
        gather(node, ports, "otlp", sender)
        node.produce("p", noisy(0, count, 1000))
        ports.call(TRACES.method, spans(*["a"] * 2000).SerializeToString())
        assert fates(node, count + 2000) == (2000, count)
        takes_logs = True
        node.shell("deadletters replay p/up")
        until(lambda: node.ledger("p/up")["delivered"] == count + 2000)


class RawGrpcServer:
    """Speaks HTTP/2 itself. `respond(connection, stream)` ends each request its own way."""

    def __init__(self, respond):
        self.respond, self.requests, self.silent, self.clients = respond, 0, set(), []
        self.listener = socket.create_server(("127.0.0.1", free_port()))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self.clients.append(self.listener.accept()[0])
                threading.Thread(target=self._serve, args=self.clients[-1:], daemon=True).start()

    def _serve(self, client):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        with client, contextlib.suppress(OSError):
            while data := client.recv(65536):
                if client in self.silent:
                    continue
                for event in connection.receive_data(data):
                    if isinstance(event, h2.events.DataReceived):
                        connection.acknowledge_received_data(len(event.data), event.stream_id)
                    elif isinstance(event, h2.events.StreamEnded):
                        self.requests += 1
                        self.respond(connection, event.stream_id)
                client.sendall(connection.data_to_send())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def without_trailers(connection, stream, end=True):
    connection.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
    connection.send_data(stream, bytes(5), end_stream=end)


def succeed(connection, stream):
    without_trailers(connection, stream, end=False)
    connection.send_headers(stream, [("grpc-status", "0")], end_stream=True)


def reset(connection, stream):
    connection.reset_stream(stream, error_code=2)


@pytest.mark.parametrize("fault", [reset, without_trailers])
def test_a_fault_of_the_transport_costs_nothing(node, fault):
    with RawGrpcServer(fault) as server:
        relay(node, numbered(0, 200), to("otlp", addresses=[server.address]))
        until(lambda: server.requests > 40 or node.ledger("p/up")["dead_lettered"])
        server.respond = succeed
        assert fates(node, 200) == (200, 0)


@pytest.mark.parametrize("timeout", ["500ms", "1h"], ids=["by_its_deadline", "by_a_ping"])
def test_a_connection_that_leads_nowhere_is_dialled_again(node, timeout):
    with RawGrpcServer(succeed) as server:
        relay(node, [b"a"], to("otlp", addresses=[server.address], timeout=timeout))
        node.settled("p/up", 1)
        server.silent = set(server.clients)
        node.produce("in", [b"b"])
        assert fates(node, 2) == (2, 0)


def test_a_lookup_that_hangs_holds_up_no_call(node):
    # The C library opens this file for each lookup of a name, and a pipe without a writer blocks.
    hosts = node.home / "hosts"
    hosts.touch()
    mount = 'mount --bind "$0" /etc/hosts && exec "$@"'
    node.launcher = ["unshare", "-m", "sh", "-c", mount, hosts]
    if subprocess.run([*node.launcher, "true"]).returncode != 0:
        pytest.skip("a hosts file of the node's own needs root")
    hosts.unlink()
    os.mkfifo(hosts)
    with GrpcRecorder() as server:
        addresses = [f"localhost:{free_port()}", server.address]
        relay(node, [b"a"], to("otlp", addresses=addresses))
        assert fates(node, 1) == (1, 0)


def test_a_weir_without_room_for_the_stream_costs_nothing(node, tmp_path):
    far = Node(tmp_path / "far").start(node={"max_streams": 1})
    node.children.append(far.process)
    far.produce("other", [b"x"])
    relay(node, numbered(0, 50), to("weir", nodes=[far.address], stream="s"))
    until(lambda: node.shell("inspect /pipes/p/senders/up/forwarder")["events_in"] > 150)
    assert node.ledger("p/up")["held"] == 50 and "node.max_streams" in node.log()
    far.stop()
    node.children.append(far.start(node={"max_event_size": "64KiB"}).process)
    node.produce("in", [b"x" * 100_000])
    assert fates(node, 51) == (50, 1)
    assert sorted(far.consume("s")) == sorted(numbered(0, 50))


def test_a_torn_line_is_not_kept_because_its_note_cannot_be_read(node, out):
    relay(node, [b"one"], to_file(out))
    node.settled("p/up", 1)
    node.kill()
    out.write_bytes(b"one\nhalf of tw")
    (note,) = (node.data / "outputs").iterdir()
    saved = note.rename(node.home / "note")
    note.mkdir()
    node.start().produce("in", [b"two"])
    until(lambda: note.name in node.problems())
    node.stop()
    note.rmdir()
    saved.rename(note)
    node.start()
    node.settled("p/up", 2)
    assert without_repeats(lines_of(out)) == [b"one", b"two"]


def test_oap_gets_each_services_logs_in_a_stream_of_their_own(node, ports):
    with GrpcRecorder() as oap:
        gather(node, ports, "skywalking", to("skywalking", addresses=[oap.address]))
        logs = [sky.LogData(service=f"s{n % 3}").SerializeToString() for n in range(900)]
        ports.call(sky.V3 + sky.LOGS, *logs)
        node.settled("p/up", 900)
    # OAP gives every log of a stream the first one's service.
    seen = [sky.LogData.FromString(c.messages[0]).service for c in oap.calls for _ in c.messages]
    assert [seen.count(f"s{n}") for n in range(3)] == [300] * 3


def test_the_calls_that_oap_took_are_not_repeated_when_another_fails(node, ports):
    def answer(call, context):
        if failures and len(taken) > 2:
            context.abort(grpc.StatusCode.UNAVAILABLE, failures.pop())
        taken.extend(call.messages)
        return b""

    failures, taken = ["busy"] * 3, []
    with GrpcRecorder(answer) as oap:
        gather(node, ports, "skywalking", to("skywalking", addresses=[oap.address]))
        node.shell("pause /pipes/p/senders")
        logs = [sky.LogData(service=f"s{n}").SerializeToString() for n in range(40)]
        ports.call(sky.V3 + sky.LOGS, *logs)
        reports = [sky.CLASSES[JVM](service=f"s{n}").SerializeToString() for n in range(40)]
        for report in reports:
            ports.call(sky.V3 + JVM, report)
        node.shell("resume /pipes/p/senders")
        assert fates(node, 80) == (80, 0)
    assert sorted(taken) == sorted(logs + reports) and not failures


def export_of(*counts):
    """With a resource's entry for each count, which has two series of that value."""
    request = METRICS.request()
    for number, count in enumerate(counts):
        resource = request.resource_metrics.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "shop"
        gauge = resource.scope_metrics.add().metrics.add(name="connections").gauge
        for state in ["idle", "busy"]:
            point = gauge.data_points.add(time_unix_nano=TIME + number, as_int=count)
            point.attributes.add(key="state").value.string_value = state
    return request.SerializeToString()


@pytest.mark.parametrize("forwarder", ["skywalking", "otlp", "otlp over http"])
def test_a_resources_exports_stay_apart(node, ports, forwarder):
    with GrpcRecorder() as by_grpc, HttpRecorder() as by_http:
        where = {"url": by_http.url} if "http" in forwarder else {"addresses": [by_grpc.address]}
        gather(node, ports, "otlp", to(forwarder.split()[0], **where))
        node.shell("pause /pipes/p/senders")
        for counts in [[1], [2], [3, 4, 5]]:
            assert ports.post(METRICS.path, export_of(*counts), PROTOBUF).status == 200
        node.shell("resume /pipes/p/senders")
        node.settled("p/up", 10)
    bodies = by_grpc.messages() + [post.body for post in by_http.posts]
    entries = [e for body in bodies for e in METRICS.request.FromString(body).resource_metrics]
    # OAP's rules add up the points of one entry.
    sums = [sum(record[-1].as_int for record in records(entry)) for entry in entries]
    assert sorted(sums) == [2, 4, 6, 8, 10]
