"""OTLP's data points in the `raw` format."""

import json

import pytest
from harness import pipe, to_file
from otlp import JSON, METRICS

COUNTED = {"count": "6", "sum": 2.5}
CASES = {
    "sum": ({"asInt": "7"}, ["m{L} 7"]),
    "gauge": ({"flags": 1}, ["m{L} NaN"]),
    "histogram": (
        COUNTED | {"explicitBounds": [0.1, 1], "bucketCounts": ["1", "2", "3"], "max": 2},
        ['m_bucket{L,le="0.1"} 1', 'm_bucket{L,le="1"} 3', 'm_bucket{L,le="+Inf"} 6', "m_max{L} 2"],
    ),
    "exponentialHistogram": (
        COUNTED
        | {"scale": -1, "zeroCount": "1", "negative": {"bucketCounts": ["0", "2"]}}
        | {"positive": {"offset": -1, "bucketCounts": ["1", "2"]}},
        [
            f'm_bucket{{L,le="{bound}"}} {count}'
            for bound, count in [(-4, 2), (-1, 2), (0, 3), (0.25, 3), (1, 4), (4, 6), ("+Inf", 6)]
        ],
    ),
    "summary": (
        COUNTED | {"quantileValues": [{"value": 0.25}, {"quantile": 0.5, "value": 1}]},
        ['m{L,quantile="0"} 0.25', 'm{L,quantile="0.5"} 1'],
    ),
}


def pairs(attributes):
    return [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]


def written(node, ports, out, name, kind, point):
    point = point | {"timeUnixNano": "1767225600250000000"}
    point["attributes"] = pairs({"path": '/"a"\n', "metric.own": "x"})
    scope = {"scope": {"name": "lib"}, "metrics": [{"name": name, kind: {"dataPoints": [point]}}]}
    whole = {"resource": {"attributes": pairs({"service.name": "shop"})}, "scopeMetrics": [scope]}
    node.start(servers=ports.servers(), pipes={"p": pipe(ports.gatherer("otlp"), out=to_file(out))})
    assert ports.post(METRICS.path, json.dumps({"resourceMetrics": [whole]}), JSON).status == 200
    node.settled("p/out", 1)
    labels = r'"resource.service.name"="shop","scope.name"="lib",path="/\"a\"\n","metric.own"="x"'
    return out.read_text().replace(labels, "L").splitlines()


@pytest.mark.parametrize("kind", CASES)
def test_a_point_keeps_its_buckets_its_time_and_all_labels(node, ports, out, kind):
    point, lines = CASES[kind]
    lines = lines + (["m_sum{L} 2.5", "m_count{L} 6"] if "count" in point else [])
    assert written(node, ports, out, "m", kind, point) == [f"{s} 1767225600250" for s in lines]


def test_a_name_that_prometheus_would_not_read_goes_in_quotes(node, ports, out):
    lines = written(node, ports, out, "a.b\nc", "gauge", {"asDouble": 1.5})
    assert lines == [r'{"a.b\nc",L} 1.5 1767225600250']
