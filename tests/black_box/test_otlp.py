"""OTLP in and out, checked with OpenTelemetry's own classes."""

import base64
import contextlib
import gzip
import json
import queue
import socket
import subprocess
import zlib

import h2.connection
import h2.events
import otlp
import pytest
from harness import from_stream, noisy, pipe, to_file, until
from otlp import JSON, LOGS, METRICS, PROTOBUF, SIGNALS, TIME, TRACES, records, spans
from protocols import GrpcRecorder, HttpRecorder, failure_of, grpc, to

UNKNOWN_FIELD = b"\xfa\x7f\x03new"


def zstd(data, *flags):
    return subprocess.run(["zstd", "-c", *flags], input=data, capture_output=True).stdout


def start(node, ports, gatherer=(), server=(), queue=None, **senders):
    main = pipe(ports.gatherer("otlp", **dict(gatherer)), queue, **senders)
    node.start(servers=ports.servers(**dict(server)), pipes={"p": main})


def export(ports, request, **options):
    return ports.call(TRACES.method, request.SerializeToString(), **options)


def recorded(recorder, signal=TRACES):
    return records(*map(signal.request.FromString, recorder.messages(signal.method)))


@pytest.mark.parametrize("name", SIGNALS)
def test_every_field_passes_from_each_encoding_to_each_other(node, ports, name):
    signal = SIGNALS[name]
    request = otlp.with_every_field(signal)
    binary, text = request.SerializeToString(), json.dumps(otlp.to_json(request)).encode()
    with GrpcRecorder() as by_grpc, HttpRecorder() as by_http, HttpRecorder() as by_json:
        senders = {
            "grpc": to("otlp", addresses=[by_grpc.address], compression="gzip"),
            "http": to("otlp", url=by_http.url, compression="zstd"),
            "json": to("otlp", url=by_json.url + "/", encoding="json", compression="gzip"),
        }
        start(node, ports, **senders)
        assert ports.call(signal.method, binary) == [b""]
        assert ports.post(signal.path, binary, PROTOBUF)[:2] == (200, b"")
        assert ports.post(signal.path, text, JSON + "; charset=utf-8")[:2] == (200, b"{}")
        wanted = records(request) * 3
        for sender in senders:
            assert node.settled(f"p/{sender}", len(wanted))["delivered"] == len(wanted)

        assert recorded(by_grpc, signal) == wanted
        assert {post.path for post in by_http.posts + by_json.posts} == {signal.path}
        bodies = [zstd(post.body, "-d") for post in by_http.posts]
        assert records(*map(signal.request.FromString, bodies)) == wanted
        texts = [gzip.decompress(post.body) for post in by_json.posts]
        assert records(*(otlp.from_json(signal, text) for text in texts)) == wanted


def test_unknown_fields_survive_at_every_level_and_filters_change_only_what_they_name(node, ports):
    request = spans("kept", "changed", "healthz")
    resource = request.resource_spans[0]
    scope = resource.scope_spans[0]
    for message in [resource, resource.resource, scope, *scope.spans]:
        message.MergeFromString(UNKNOWN_FIELD)
    scope.spans[1].attributes.add(key="card").value.string_value = "is 1234-5678"
    scope.spans[1].attributes.add(key="tmp").value.int_value = 1
    filters = [
        {
            "type": "drop",
            "when": 'body == "healthz" and attributes.resource.service.name == "shop"',
        },
        {"type": "redact", "patterns": r"\d{4}-\d{4}"},
        {"type": "remove", "attributes": "tmp"},
        {"type": "set", "when": 'body == "changed"', "attributes": {"zone": "east"}},
    ]
    with GrpcRecorder() as upstream:
        start(node, ports, up=to("otlp", addresses=[upstream.address]) | {"filters": filters})
        export(ports, request)
        assert node.settled("p/up", 3)["filtered"] == 1
        del scope.spans[2], scope.spans[1].attributes[1]
        scope.spans[1].attributes[0].value.string_value = "is ***"
        scope.spans[1].attributes.add(key="zone").value.string_value = "east"
        assert recorded(upstream) == records(request)
        assert b"".join(upstream.messages()).count(UNKNOWN_FIELD) == 5


def test_secrets_are_hidden_at_any_depth_and_the_rest_keeps_its_shape(node, ports):
    def logs(card, password, number, raw):
        def pairs(**values):
            return [{"key": key, "value": value} for key, value in values.items()]

        inner = pairs(password=password, note={"stringValue": f"paid with {card}"})
        record = {
            "timeUnixNano": str(TIME),
            "traceId": "1234567890123456" * 2,
            "body": {"kvlistValue": {"values": inner}},
            "attributes": pairs(
                cards={"arrayValue": {"values": [number, {"boolValue": True}]}},
                raw={"bytesValue": base64.b64encode(raw).decode()},
            ),
        }
        resource = {"attributes": pairs(password=password)}
        scopes = [{"logRecords": [record]}]
        text = json.dumps({"resourceLogs": [{"resource": resource, "scopeLogs": scopes}]})
        return otlp.from_json(LOGS, text)

    card, hidden = "4111111111111111", {"stringValue": "***"}
    redact = {"type": "redact", "attributes": "password", "patterns": r"\d{13,16}"}
    with GrpcRecorder() as upstream:
        start(node, ports, {"filters": [redact]}, up=to("otlp", addresses=[upstream.address]))
        sent = logs(card, {"intValue": "77"}, {"intValue": card}, b"\xff" + card.encode())
        ports.call(LOGS.method, sent.SerializeToString())
        node.settled("p/up", 1)
        assert recorded(upstream, LOGS) == records(logs("***", hidden, hidden, b"\xff***"))


@pytest.mark.parametrize("parser", ["multiline", "csv", "container"])
def test_a_parser_that_joins_lines_leaves_records_alone(node, ports, parser):
    request = spans("a,b", "  indented", '"open')
    with GrpcRecorder() as upstream:
        start(node, ports, {"parser": parser}, up=to("otlp", addresses=[upstream.address]))
        export(ports, request)
        node.settled("p/up", 3)
        assert recorded(upstream) == records(request)


def test_json_for_another_path_is_refused(node, ports):
    start(node, ports)
    answer = ports.post(LOGS.path, json.dumps(otlp.to_json(spans("a"))), JSON)
    assert answer.status == 400 and TRACES.path.encode() in answer.body
    assert ports.post(LOGS.path, "{}", JSON).status == 200


def test_a_web_page_is_no_success(node, ports):
    page = (200, b"<html>Log in", {"Content-Type": "text/html; charset=utf-8"})
    with HttpRecorder(lambda post: page) as upstream:
        start(node, ports, up=to("otlp", url=upstream.url))
        export(ports, spans("a"))
        until(lambda: "/v1/traces answers with a web page" in node.log())
        assert node.ledger("p/up")["held"] == 1


def test_a_crowd_of_large_requests_is_only_ever_told_to_try_again(node, ports):
    start(node, ports)
    body = spans(*["x" * 3000] * 1000).SerializeToString()
    with contextlib.ExitStack() as stack:
        channels = [stack.enter_context(ports.channel()) for _ in range(20)]
        calls = [c.unary_unary(TRACES.method).future(body, timeout=60) for c in channels * 6]
        codes = [call.code().name for call in calls]
    assert "OK" in codes and set(codes) <= {"OK", "UNAVAILABLE"}
    assert node.stored("p") >= 1000 * codes.count("OK")


def test_a_call_that_sends_nothing_is_ended(node, ports):
    start(node, ports, server={"idle_timeout": "1s"})
    messages = queue.Queue()
    with ports.channel() as channel:
        failure = failure_of(channel.stream_unary(TRACES.method), iter(messages.get, None))
        messages.put(None)
    assert failure.startswith("UNAVAILABLE") and "idle_timeout" in failure


def test_people_see_a_plain_event(node, ports, out):
    start(node, ports, copy=to_file(out))
    export(ports, spans("GET /", kind=2, end_time_unix_nano=TIME + 5, status={"code": 2}))
    (event,) = node.events("p")
    assert (event["kind"], event["body"]) == ("span", "GET /")
    assert event["time"] == "2026-01-01T00:00:00.000000001Z"
    assert event["attributes"] == {
        "resource.service.name": "shop",
        "trace_id": "000102030405060708090a0b0c0d0e0f",
        "span_id": "0000000000000001",
        "span.kind": "server",
        "span.status": "error",
        "span.duration_ns": 5,
    }
    node.settled("p/copy", 1)
    assert out.read_text() == "GET /\n"


def test_json_peers_that_disagree_are_all_understood(node, ports):
    by_the_book = {"traceId": "000102030405060708090A0B0C0D0E0F", "spanId": "0000000000000001"}
    by_the_book |= {"status": {"code": 2}, "startTimeUnixNano": str(TIME)}
    otherwise = {"trace_id": "AAECAwQFBgcICQoLDA0ODw==", "span_id": "AAAAAAAAAAE=", "later": [1]}
    otherwise |= {"status": {"code": "STATUS_CODE_ERROR"}, "start_time_unix_nano": TIME}
    body = {"resourceSpans": [{"scopeSpans": [{"spans": [by_the_book, otherwise]}]}]}
    with HttpRecorder() as upstream:
        start(node, ports, up=to("otlp", url=upstream.url, encoding="json"))
        assert ports.post(TRACES.path, json.dumps(body), JSON).status == 200
        node.settled("p/up", 2)
        written = json.loads(upstream.posts[0].body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert written == [by_the_book | {"traceId": by_the_book["traceId"].lower()}] * 2

    for text, cause in [("{", "JSON"), ('{"resourceSpans": 1}', "resourceSpans")]:
        refused = ports.post(TRACES.path, text, JSON)
        assert refused.status == 400 and cause in json.loads(refused.body)["message"]


def test_a_bad_span_is_rejected_alone(node, ports):
    start(node, ports)
    request = spans("a", "b", "c")
    request.resource_spans[0].scope_spans[0].spans[1].trace_id = b"abc"
    body = gzip.compress(json.dumps(otlp.to_json(request)).encode())
    answer = ports.post(TRACES.path, body, JSON, {"Content-Encoding": "gzip"})
    assert answer.status == 200
    assert json.loads(answer.body)["partialSuccess"]["rejectedSpans"] == "1"
    partial = TRACES.response.FromString(export(ports, request)[0]).partial_success
    assert partial.rejected_spans == 1 and "trace id must be 16 bytes" in partial.error_message
    assert node.consume("p") == [b"a", b"c"] * 2
    assert "INVALID_ARGUMENT: it is not the protobuf" in failure_of(
        ports.call, LOGS.method, b"\n\5"
    )


def export_zstd(ports, message):
    """Go's clients can send this, and Python's cannot. Returns the gRPC status."""
    connection = h2.connection.H2Connection()
    connection.initiate_connection()
    headers = {":method": "POST", ":scheme": "http", ":authority": "x", ":path": TRACES.method}
    headers |= {"content-type": "application/grpc", "te": "trailers", "grpc-encoding": "zstd"}
    connection.send_headers(1, headers.items())
    connection.send_data(1, b"\1" + len(message).to_bytes(4) + message, end_stream=True)
    with socket.create_connection(("127.0.0.1", ports.grpc)) as peer:
        while True:
            peer.sendall(connection.data_to_send())
            data = peer.recv(65536)
            assert data
            for event in connection.receive_data(data):
                if status := dict(getattr(event, "headers", [])).get(b"grpc-status"):
                    return int(status)


def test_compressed_requests_are_inflated_under_the_size_limit(node, ports):
    start(node, ports, server={"max_size": "64KiB"})
    small, large = (spans(name).SerializeToString() for name in ["x" * 1000, "x" * 100_000])
    for name, compress in [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd)]:
        headers = {"Content-Encoding": name}
        bodies = [compress(small), compress(large), compress(small)[:-5]]
        statuses = [ports.post(TRACES.path, body, PROTOBUF, headers).status for body in bodies]
        assert statuses == [200, 413, 400], name
    assert ports.post(TRACES.path, large, PROTOBUF).status == 413
    assert ports.post(TRACES.path, small, PROTOBUF, {"Content-Encoding": "br"}).status == 415
    assert ports.post(TRACES.path, small, "text/plain").status == 415

    for compression in grpc.Compression:
        assert ports.call(TRACES.method, small, compression=compression) == [b""]
        refusal = failure_of(ports.call, TRACES.method, large, compression=compression)
        assert refusal.startswith("RESOURCE_EXHAUSTED"), compression
    assert [export_zstd(ports, zstd(message)) for message in (small, large)] == [0, 8]
    assert node.stored("p") == 7


def test_what_was_answered_survives_a_kill_in_front_of_a_slow_batch(node, ports):
    with GrpcRecorder() as upstream:
        sender = to("otlp", addresses=[upstream.address])
        start(node, ports, up=sender | {"batch": {"max_wait": "30s"}})
        request = spans(*"abcde")
        assert ports.post(TRACES.path, request.SerializeToString(), PROTOBUF).status == 200
        node.kill()
        assert upstream.calls == []
        start(node, ports, up=sender)
        node.settled("p/up", 5)
        assert recorded(upstream) == records(request)


def test_a_full_queue_gets_the_retryable_answer(node, ports):
    def fail(call, context):
        context.abort(grpc.StatusCode.UNAVAILABLE, "down")

    with GrpcRecorder(fail) as upstream:
        start(node, ports, queue={"max_size": "1MiB"}, up=to("otlp", addresses=[upstream.address]))
        body = spans(*noisy(0, 1000, 500)).SerializeToString()
        answers = [ports.post(TRACES.path, body, PROTOBUF) for _ in range(10)]
        assert {answer.status for answer in answers} == {200, 503}
        assert int(answers[-1].headers["Retry-After"]) > 0
        assert failure_of(ports.call, TRACES.method, body).startswith("UNAVAILABLE")
        upstream.answer = lambda call, context: b""
        taken = 1000 * sum(answer.status == 200 for answer in answers)
        # The request that filled the queue may have been stored in part.
        assert taken <= node.settled("p/up", taken)["delivered"] < taken + 1000
        until(lambda: ports.post(TRACES.path, body, PROTOBUF).status == 200)


def test_a_partial_success_is_counted_and_not_sent_again(node, ports):
    partial = TRACES.response(partial_success={"rejected_spans": 1, "error_message": "too old"})
    reply = partial.SerializeToString()
    with (
        GrpcRecorder(lambda call, context: reply) as by_grpc,
        HttpRecorder(lambda post: (200, reply, {"Content-Type": PROTOBUF})) as by_http,
    ):
        senders = {"a": to("otlp", addresses=[by_grpc.address]), "b": to("otlp", url=by_http.url)}
        start(node, ports, **senders)
        export(ports, spans(*"abc"))
        for sender in senders:
            ledger = node.settled(f"p/{sender}", 3)
            assert (ledger["delivered"], ledger["dropped"]) == (2, 1)
        assert len(by_grpc.calls) == len(by_http.posts) == 1
    assert "too old" in node.log()


@pytest.mark.parametrize(
    "code",
    [
        *["UNAVAILABLE", "ABORTED", "UNAUTHENTICATED", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"],
        *[429, 503, 403, 500],
    ],
)
def test_what_blames_no_event_is_tried_again(node, ports, code):
    def by_grpc(call, context):
        return b"" if len(upstream.calls) > 2 else context.abort(grpc.StatusCode[code], "no")

    if isinstance(code, str):
        upstream = GrpcRecorder(by_grpc)
        sender = to("otlp", addresses=[upstream.address])
    else:
        upstream = HttpRecorder(lambda post: (200 if len(upstream.posts) > 2 else code,))
        sender = to("otlp", url=upstream.url)
    with upstream:
        start(node, ports, up=sender)
        export(ports, spans(*"abc"))
        assert node.settled("p/up", 3)["delivered"] == 3


def test_plain_logs_and_derived_metrics_are_converted(node):
    count = {"type": "metric", "name": "lines", "labels": ["level"]}
    with GrpcRecorder() as upstream:
        sender = to("otlp", addresses=[upstream.address], headers={"X-Key": "k"})
        gatherer = from_stream("in", parser="logfmt", filters=[count])
        node.start(pipes={"p": pipe(gatherer, up=sender)})
        node.produce("in", [b"level=warn n=5 severity=Warning"])
        node.settled("p/up", 2)
        assert {call.metadata["x-key"] for call in upstream.calls} == {"k"}
        ((*_, log),) = recorded(upstream, LOGS)
        ((*_, metric, _, point),) = recorded(upstream, METRICS)
    assert log.body.string_value.startswith("level=warn n=5") and log.time_unix_nano > TIME
    assert (log.severity_text, log.severity_number) == ("Warning", 13)
    assert otlp.to_json(log)["attributes"] == [
        {"key": "level", "value": {"stringValue": "warn"}},
        {"key": "n", "value": {"intValue": "5"}},
    ]
    assert (metric.name, point.as_int + point.as_double) == ("lines", 1)
    assert [(a.key, a.value.string_value) for a in point.attributes] == [("level", "warn")]
