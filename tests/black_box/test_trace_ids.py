"""Ids as Zipkin's and Jaeger's clients make them."""

import json
import time

from harness import pipe
from otlp import JSON
from trees import TO_APM, ask, columns

SHORT = "7c3e91d04b6f2a58"
PADDED = SHORT.zfill(32)


def send(node, ports, path, body, count):
    node.start(servers=ports.servers(), pipes={"p": pipe(ports.gatherer("otlp"), reports=TO_APM)})
    assert ports.post(path, json.dumps(body), JSON).status == 200
    node.settled("p/reports", count)


def send_spans(node, ports, *spans):
    now = time.time_ns()
    made = [
        {"traceId": PADDED, "spanId": f"{own:016}", "parentSpanId": f"{parent:016}", "name": name}
        | {"kind": kind, "startTimeUnixNano": now + place, "endTimeUnixNano": now + 1000}
        for place, (name, kind, own, parent) in enumerate(spans)
    ]
    body = {"resourceSpans": [{"scopeSpans": [{"spans": made}]}]}
    send(node, ports, "/v1/traces", body, len(spans))


def test_a_client_and_its_server_may_share_an_id(node, ports):
    spans = [("root", 2, 1, 0), ("client", 3, 2, 1), ("server", 2, 2, 1), ("query", 3, 3, 2)]
    send_spans(node, ports, *spans)
    assert columns(ask(node, "trace", PADDED), "depth", "name") == [
        (depth, span[0]) for depth, span in enumerate(spans)
    ]
    assert b"missing" not in node.run("apm", "trace", PADDED).stdout


def test_a_64_bit_id_finds_its_trace(node, ports):
    send_spans(node, ports, ("root", 2, 1, 0))
    for trace in [SHORT, SHORT.upper()]:
        assert columns(ask(node, "trace", trace), "name", "trace_id") == [("root", PADDED)]


def test_logs_are_found_by_a_64_bit_id_with_or_without_its_zeros(node, ports):
    short = {
        "body": {"stringValue": "short"},
        "attributes": [{"key": "traceId", "value": {"stringValue": SHORT}}],
    }
    records = [
        short,
        {"body": {"stringValue": "padded"}, "traceId": PADDED},
        {"body": {"stringValue": "none"}},
    ]
    send(node, ports, "/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}, 3)
    for trace in [SHORT, PADDED]:
        assert sorted(row["text"] for row in ask(node, "logs", "--trace", trace)) == [
            "padded",
            "short",
        ]
