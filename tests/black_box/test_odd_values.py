"""JSON with odd values or of great size, sent to a running node."""

import json

import pytest
from harness import pipe
from otlp import JSON


def start(node, ports, kind, /, **config):
    gatherer = {"type": kind, "server": "web", **config.pop("gatherer", {})}
    servers = {"web": {"type": "http", "listen": f"127.0.0.1:{ports.http}"}}
    node.start(servers=servers, pipes={"p": pipe(gatherer)}, **config)


def test_an_odd_value_costs_no_other_line_of_a_post(node, ports):
    start(node, ports, "http", gatherer={"parser": "json"})
    lines = [b'{"n":1,"a":NaN}', b'{"n":2,"a":"\\ud83d\xe9"}', b'{"n":3,"a":%d}' % 10**30]
    for body in [b"\n".join(lines), b"[%s]" % b",".join(lines)]:
        assert ports.post("/", body, JSON).status == 200
    assert [event["attributes"]["n"] for event in node.events("p")] == [1, 2, 3] * 2


def test_otlp_keeps_every_record_and_warns_of_a_value_that_it_leaves_out(node, ports):
    start(node, ports, "otlp")
    records = [{"body": {"stringValue": "cut \ud83d"}}, {"body": "b", "severityNumber": "LOUD"}]
    body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    answer = ports.post("/v1/logs", body, JSON)
    assert answer.status == 200
    assert "severityNumber" in json.loads(answer.body)["partialSuccess"]["errorMessage"]
    assert [event["body"] for event in node.events("p")] == ["cut \ufffd", "b"]


@pytest.mark.parametrize(
    ("kind", "gatherer", "path", "shape", "mib"),
    [
        ("http", {}, "/", b"[%s]", 16),
        ("http", {"parser": "json"}, "/", b'{"zeros":[%s]}', 7),
        ("otlp", {}, "/v1/logs", b'{"zeros":[%s]}', 16),
        ("skywalking", {}, "/v3/logs", b'[{"service":"s","zeros":[%s]}]', 16),
    ],
)
def test_reading_json_takes_memory_near_its_size(node, ports, kind, gatherer, path, shape, mib):
    start(node, ports, kind, gatherer=gatherer, node={"memory": "256MiB"})
    before = node.memory_mib("VmHWM")
    assert ports.post(path, shape % (b"0," * (mib * 2**19 - 100) + b"0"), JSON).status == 200
    print(f"{kind}: {node.memory_mib('VmHWM') - before:.0f} MiB for {mib}")
    node.check_peak_memory(before + 90)
