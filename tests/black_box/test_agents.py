"""The gatherers that stand in for other tools' servers."""

import base64
import contextlib
import gzip
import hashlib
import http.client
import json
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
from agents import JSON, OVER_HTTP, SECONDS, TRACE, Forward, record, start_http, start_listener
from harness import Sink, free_port, noisy, send_tcp, to_tcp, until, weir
from promql import numbers
from protocols import certificates
from searches import rows, texts
from spans import get
from trees import stamp

each_protocol = pytest.mark.parametrize("kind", OVER_HTTP)
TOKEN = "the-secret-of-an-agent"


def found(node, count, sender="p/apm"):
    node.settled(sender, count)
    return rows(node, "* | sort by (_msg)")


def has_usual_fields(row):
    wanted = {"_time": stamp(SECONDS * 10**9), "service": "shop", "host": "h1", "level": "warn"}
    return row.items() >= (wanted | {"trace_id": TRACE}).items()


@each_protocol
def test_a_log_is_found_by_its_usual_fields_with_no_parser(node, ports, kind):
    start_http(node, ports)
    path, body = OVER_HTTP[kind]("café", "two\nlines")
    zipped = {"Content-Encoding": "gzip"}
    assert ports.post(path, gzip.compress(body.encode()), JSON, zipped).status in (200, 204)
    logs = found(node, 2, f"{kind}/apm")
    assert texts(logs) == ["café", "two\nlines"] and all(map(has_usual_fields, logs)), logs


def test_each_protocol_sends_its_token_and_is_refused_in_its_own_way(node, ports, tmp_path):
    tls = certificates(tmp_path / "certs")
    del (own := dict(tls))["ca"]
    start_http(node, ports, {"tls": own}, tokens={"a": {"token": TOKEN, "rights": "publish"}})

    def post(kind, authorization=None):
        headers = {"Authorization": authorization} if authorization else {}
        return ports.post(*OVER_HTTP[kind]("x"), JSON, headers, tls={"ca": tls["ca"]})

    pair = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert post("elasticsearch", f"Basic {pair}").status == 200
    assert post("elasticsearch", f"ApiKey {pair}").status == 200
    assert post("loki", f"Bearer {TOKEN}").status == 204
    assert json.loads(post("splunk_hec", f"Splunk {TOKEN}").body) == {"text": "Success", "code": 0}
    refused = post("elasticsearch")
    assert refused.status == 401 and "Basic" in str(refused.headers.get_all("WWW-Authenticate"))
    assert json.loads(refused.body)["error"]["type"] == "security_exception"
    assert json.loads(post("splunk_hec").body)["code"] == 2
    assert json.loads(post("splunk_hec", "Splunk wrong").body)["code"] == 4
    assert post("loki", "Bearer wrong").status == 403


@each_protocol
def test_a_request_without_room_is_held_until_there_is_some(node, ports, kind):
    destination = free_port()
    start_http(node, ports, queue={"max_size": "64KiB"}, senders={"out": to_tcp(destination)})
    lines = noisy(0, 4000)
    parts = [[line.decode() for line in lines[at : at + 500]] for at in range(0, 4000, 500)]
    with ThreadPoolExecutor(1) as client:
        sent = client.map(lambda part: ports.post(*OVER_HTTP[kind](*part), JSON).status, parts)
        until(lambda: "holds a request" in node.log())
        with Sink(destination) as sink:
            assert set(sent) <= {200, 204}
            until(lambda: len(sink.lines) >= len(lines))
    assert sink.lines == lines


def test_a_request_is_held_while_the_node_starts_and_its_server_restarts(node, ports):
    start_http(node, ports)
    statuses, done = [], threading.Event()

    def post():
        while not done.is_set():
            with contextlib.suppress(OSError, http.client.HTTPException):
                statuses.append(ports.post(*OVER_HTTP["elasticsearch"]("x"), JSON).status)

    with ThreadPoolExecutor(1) as client:
        client.submit(post)
        try:
            for _ in range(3):
                node.kill()
                node.start()
                node.shell(f"crash /servers/http:127.0.0.1:{ports.http}")
                before = len(statuses)
                until(lambda before=before: len(statuses) > before + 5)
        finally:
            done.set()
    assert set(statuses) == {200}


def test_a_record_without_a_message_loses_what_is_removed_and_one_with_two_shows_the_first(node):
    removal = [{"type": "remove", "attributes": ["ssn"]}]
    with Forward(start_listener(node, "fluent", filters=removal)) as agent:
        agent.send("app", SECONDS, {"msg": "second", "message": "first"})
        agent.ask("app", SECONDS, {"event": "login", "ssn": "123-45"}, {"chunk": "1"})
    assert texts(found(node, 2)) == ["first", '{"fluent.tag":"app","event":"login"}']


@each_protocol
def test_what_is_malformed_or_too_large_is_refused_whole(node, ports, kind):
    start_http(node, ports, {"max_size": "4KiB"})
    path, body = OVER_HTTP[kind]("x" * 5000)
    assert ports.post(path, "<html>\n{}\n", JSON).status == 400
    zipped = {"Content-Encoding": "gzip"}
    assert ports.post(path, gzip.compress(body.encode()), JSON, zipped).status == 413
    assert node.stored(kind) == 0


def test_bulk_answers_each_item_and_keeps_a_document_that_is_no_json(node, ports):
    start_http(node, ports)
    body = '{"index":{"_index":"web-2026.01.31"}}\n{"n":1}\n{"delete":{}}\n{"create":{}}\n{oops\n'
    answer = json.loads(ports.post("/old/_bulk", body, JSON).body)
    statuses = [(verb, it["status"]) for item in answer["items"] for verb, it in item.items()]
    assert answer["errors"] and statuses == [("index", 201), ("delete", 400), ("create", 201)]
    whole, broken = found(node, 2, "elasticsearch/apm")
    assert (whole["n"], whole["service"], whole["host"]) == ("1", "web", "127.0.0.1")
    assert broken["_msg"] == "{oops" and broken["weir.unparsed"]


def test_beats_and_logstash_find_what_they_ask_for_first(node, ports):
    start_http(node, ports)

    def ask(method, path, body=None):
        answer = ports.post(path, body, JSON, method=method)
        assert answer.headers["X-Elastic-Product"] == "Elasticsearch"
        return answer.status, json.loads(answer.body or "null")

    assert ask("GET", "/")[1]["version"]["build_flavor"] == "default"
    assert ask("GET", "/_license")[1]["license"]["status"] == "active"
    assert ask("HEAD", "/_index_template/filebeat") == (200, None)
    assert ask("PUT", "/_ilm/policy/filebeat", "{}") == (200, {"acknowledged": True})
    assert ask("POST", "/logs/_search", "{}")[0] == 400
    assert node.stored("elasticsearch") == 0


def test_splunks_raw_lines_metrics_and_acks(node, ports):
    start_http(node, ports)
    channel = {"X-Splunk-Request-Channel": "c"}
    raw = ports.post("/services/collector/raw?source=cron", "a\r\n\nb", headers=channel)
    ack = json.loads(raw.body)["ackId"]
    asked = ports.post("/services/collector/ack", json.dumps({"acks": [ack]}), JSON, channel)
    assert json.loads(asked.body) == {"acks": {str(ack): True}}
    point = json.dumps({"source": "df", "fields": {"metric_name:disk.free": 7, "disk": "a"}})
    partly = json.loads(ports.post("/services/collector", point + "{}", JSON).body)
    assert (partly["code"], partly["invalid-event-number"]) == (6, 1)
    logs = found(node, 3, "splunk_hec/apm")
    assert [(row["_msg"], row["service"]) for row in logs] == [("a", "cron"), ("b", "cron")]
    assert numbers(node, 'disk_free{disk="a",source="df"}') == [7]


def test_zipkins_shared_span_goes_below_its_clients(node, ports):
    start_http(node, ports)

    def span(service, kind, **more):
        head = {"traceId": TRACE, "id": "1", "name": "get", "timestamp": SECONDS * 10**6}
        return (
            head | {"duration": 9, "kind": kind, "localEndpoint": {"serviceName": service}} | more
        )

    spans = [span("web", "CLIENT"), span("db", "SERVER", shared=True, tags={"error": "locked"})]
    assert ports.post("/api/v2/spans", json.dumps(spans), JSON).status == 202
    node.settled("zipkin/apm", 2)
    (trace,) = get(node, f"/jaeger/api/traces/{TRACE}")["data"]
    client, server = sorted(trace["spans"], key=lambda one: len(one["references"]))
    assert server["references"][0]["spanID"] == client["spanID"] != server["spanID"]
    assert {"key": "error", "type": "bool", "value": True} in server["tags"]


def test_forward_takes_all_its_modes_and_acknowledges_chunks(node):
    def entry(text):
        return [msgpack.ExtType(0, struct.pack(">II", SECONDS, 0)), record(text)]

    with Forward(start_listener(node, "fluent")) as agent:
        agent.send("app", SECONDS, record("a"))
        assert agent.ask("app", [entry("b"), entry("c")], {"chunk": "1"}) == {"ack": "1"}
        assert agent.ask("app", msgpack.packb(entry("d")), {"chunk": "2"}) == {"ack": "2"}
        members = b"".join(gzip.compress(msgpack.packb(entry(text))) for text in "ef")
        assert agent.ask("app", members, {"chunk": "3", "compressed": "gzip"}) == {"ack": "3"}
    logs = found(node, 6)
    assert texts(logs) == list("abcdef") and all(map(has_usual_fields, logs)), logs
    assert {row["fluent.tag"] for row in logs} == {"app"}


@pytest.mark.parametrize("key", ["right", "wrong", None])
def test_forward_takes_only_clients_that_have_the_shared_key(node, key):
    with Forward(start_listener(node, "fluent", shared_key="right")) as agent:
        _, greeting = next(agent.answers)
        if key:
            digest = hashlib.sha512(f"saltbox{greeting['nonce']}{key}".encode()).hexdigest()
            assert agent.ask("PING", "box", "salt", digest, "", "")[:2] == ["PONG", key == "right"]
        try:
            answer = agent.ask("app", 1, record("x"), {"chunk": "1"})
        except ConnectionError:
            answer = None
    assert (answer == {"ack": "1"}, node.stored("p")) == (key == "right", key == "right")


def test_forward_takes_tls_and_hangs_up_on_a_chunk_that_inflates_too_far(node, tmp_path):
    tls = certificates(tmp_path / "certs")
    with Forward(start_listener(node, "fluent", tls=tls, max_size="4KiB"), tls) as agent:
        assert agent.ask("app", SECONDS, record("x"), {"chunk": "1"}) == {"ack": "1"}
        large = gzip.compress(msgpack.packb([SECONDS, record("x" * 5000)]))
        with contextlib.suppress(OSError):
            assert agent.ask("app", large, {"chunk": "2", "compressed": "gzip"}) is None
    until(lambda: "max_size" in node.log())
    assert node.stored("p") == 1


def test_forward_stores_the_messages_before_one_that_grows_too_much(node):
    entries = gzip.compress(b"".join(msgpack.packb([n + 1, {}]) for n in range(500)))
    messages = [("app", SECONDS, record("x")), ("t" * 3000, entries, {"compressed": "gzip"})]
    port = start_listener(node, "fluent", max_size="4KiB")
    send_tcp(port, b"".join(map(msgpack.packb, messages)))
    until(lambda: "too large together" in node.log())
    assert texts(found(node, 1)) == ["x"]


def test_two_protocols_cannot_share_a_udp_port(node):
    port = {"listen": f"127.0.0.1:{free_port()}", "transport": "udp"}
    node.configure(
        pipes={kind: {"gatherer": {"type": kind, **port}} for kind in ["syslog", "statsd"]}
    )
    assert b"in use" in weir(*node.arguments(), check=False, timeout=60).stderr


def test_statsd_adds_up_and_keeps_what_it_cannot_read(node):
    port = start_listener(node, "statsd")
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.sendto(b"hits:1|c|#page:a\nhits:2|c|@0.5|#page:a\nqueue:10|g", ("127.0.0.1", port))
    node.settled("p/apm", 3)
    send_tcp(
        port,
        b"queue:-1|g\nqueue:-2|g\nwait:20:40|ms|#role:a,role:b\n"
        b"users:a|s\nusers:b|s\nusers:a|s\nbad\n",
    )
    (bad,) = found(node, 11)
    assert bad["_msg"] == "bad" and "NAME:VALUE" in bad["weir.unparsed"]
    wanted = {'hits{page="a"}': 5, "queue": 7, "wait_sum": 60, "wait_count": 2, "users": 2}
    wanted |= {'wait{role="a,b"}': 40}
    until(lambda: all(numbers(node, query) == [value] for query, value in wanted.items()))
