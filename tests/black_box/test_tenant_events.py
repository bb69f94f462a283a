"""What becomes of the events that tenants send to a pipe's server."""

import json
import socket
import time

import pytest
from harness import from_stream, lines_of, noisy, numbered, pipe, text_of, until
from otlp import PROTOBUF, TRACES, spans
from protocols import HttpRecorder, to
from test_security import SECRETS, TOKENS, holding
from tokens import add_tenant, bearer
from trees import TO_APM, ask

OPERATOR = {"Authorization": f"Bearer {SECRETS['admin']}"}


@pytest.fixture(autouse=True)
def as_admin(monkeypatch):
    monkeypatch.setenv("WEIR_TOKEN", SECRETS["admin"])


def send_span(ports, name, headers, **fields):
    request = spans(name, **fields)
    (span,) = request.resource_spans[0].scope_spans[0].spans
    span.start_time_unix_nano = span.end_time_unix_nano = time.time_ns()
    assert ports.post(TRACES.path, request.SerializeToString(), PROTOBUF, headers).status == 200


def counted(node, tenant):
    rows = ask(node, "transactions", "--tenant", tenant)
    return {row["name"]: row["count"] for row in rows}


def delivered(node, sender):
    return {row["sender"]: row["delivered"] for row in node.shell(f"ledger {sender}")}


def notes(node):
    return " ".join(f"{note['subject']}: {note['message']}" for note in node.status()["notes"])


def test_apm_gets_each_tenants_events_and_no_other_forwarder_does(node, ports, out):
    both = {"forwarders": ["apm", {"type": "file", "path": str(out)}]}
    node.start(
        tokens=TOKENS, servers=ports.servers(), pipes={"p": pipe(ports.gatherer("otlp"), s=both)}
    )
    for name in ["acme", "zeta"]:
        send_span(ports, name, bearer(add_tenant(node, name, "p")))
    send_span(ports, "own", OPERATOR)
    expected = {"s": 1, "s@acme": 1, "s@zeta": 1}
    until(lambda: delivered(node, "p/s") == expected, 20)
    node.kill()
    node.start()
    send_span(ports, "later", bearer(node.home / "acme.token"))
    until(lambda: delivered(node, "p/s") == expected | {"s@acme": 2})
    assert [counted(node, name) for name in ["acme", "zeta", "default"]] == [
        {"acme": 1, "later": 1},
        {"zeta": 1},
        {"own": 1},
    ]
    assert set(lines_of(out)) == {b"own"}
    assert "no sender" not in notes(node) and not node.problems()


def test_a_tenants_own_pipe_to_apm_is_not_doubled(node, ports):
    pipes = {
        "p": pipe(ports.gatherer("otlp"), s=TO_APM),
        "own": pipe(from_stream("acme/p"), s=TO_APM),
    }
    node.start(tokens=TOKENS, servers=ports.servers(), pipes=pipes)
    for name in ["acme", "zeta"]:
        send_span(ports, name, bearer(add_tenant(node, name, "p")))
    until(lambda: delivered(node, "p/s") == {"s": 0, "s@zeta": 1}, 20)
    node.settled("own/s", 1)
    assert counted(node, "acme") == {"acme": 1}


def test_a_sender_gets_them_marked_once_it_asks_and_status_notes_them_until_then(node, ports):
    def config(sink, **sender):
        up = to("otlp", url=sink.url, compression="none") | sender
        pipes = {"p": pipe(ports.gatherer("otlp"), up=up)}
        return {"tokens": TOKENS, "servers": ports.servers(), "pipes": pipes}

    def arrived(sink):
        return {
            span.name: [(it.key, it.value.string_value) for it in span.attributes]
            for post in sink.posts
            for resource in TRACES.request.FromString(post.body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        }

    with HttpRecorder(lambda post: (200, b"", {"Content-Type": PROTOBUF})) as sink:
        node.start(**config(sink))
        claim = {"key": "weir.tenant", "value": {"string_value": "zeta"}}
        send_span(ports, "acme's", bearer(add_tenant(node, "acme", "p")), attributes=[claim] * 2)
        send_span(ports, "own", OPERATOR)
        node.settled("p/up", 1)
        assert "stream acme/p: has 1 events that no sender of pipe p takes" in notes(node)
        assert arrived(sink) == {"own": []}

        node.configure(**config(sink, tenants="all"))
        node.shell("reload")
        until(lambda: delivered(node, "p/up") == {"up": 1, "up@acme": 1})
        assert arrived(sink) == {"own": [], "acme's": [("weir.tenant", "acme")]}
        assert "no sender" not in notes(node)


def test_they_are_read_where_a_spool_has_taken_them_and_have_their_own_dead_letters(mesh, ports):
    with HttpRecorder(lambda post: (400,) if b"bad" in post.body else (200,)) as sink:
        up = to("http", url=sink.url, format="json") | {"tenants": "all"}
        posts = pipe({"type": "http", "listen": f"127.0.0.1:{ports.http}"}, up=up)
        broker = mesh.add("broker", tokens=TOKENS, pipes={"p": posts | {"place": {"name": "edge"}}})
        (mesh.home / "ops").write_text(SECRETS["admin"])
        edge = mesh.add("edge", None, "--token-file", mesh.home / "ops")
        mesh.start()
        acme = bearer(add_tenant(edge, "acme", "p"))
        assert ports.post("/", b"one\nbad\ntwo\n", headers=acme).status == 200
        until(lambda: broker.shell("deadletters list p/up"))
        assert broker.stored("acme/p") == 3
        assert broker.consume("_dead/p/up@acme") == [b"bad"]
        refused = broker.run("consume", "_dead/p/up@acme", check=False, **holding("consume"))
        assert b"holds a tenant's events" in refused.stderr
        sink.answer = lambda post: (200,)
        broker.shell("deadletters replay p/up")
        until(lambda: len(sink.lines()) == 3)
    events = [json.loads(line) for line in sink.lines()]
    assert [event["body"] for event in events] == ["one", "two", "bad"]
    assert {event["attributes"]["weir.tenant"] for event in events} == {"acme"}


@pytest.mark.parametrize(
    "remembering", [{"type": "dedupe"}, {"type": "throttle", "limit": 3000, "window": "1h"}]
)
def test_a_refused_request_is_not_filtered_when_it_is_sent_again(node, ports, remembering):
    gatherer = {"type": "http", "listen": f"127.0.0.1:{ports.http}", "filters": [remembering]}
    node.start(tokens=TOKENS, pipes={"p": pipe(gatherer)})
    acme = bearer(add_tenant(node, "acme", "p --disk 100KiB"))
    lines = noisy(0, 3000)

    def post(part):
        return ports.post("/", text_of(part), headers=acme).status

    assert post(lines[:1000]) == 200
    assert [post(lines[1000:2000]) for _ in range(3)] == [503] * 3
    node.shell("tenants update acme --disk 0")
    until(lambda: post(lines[1000:2000]) == 200)
    assert post(lines[2000:]) == 200
    # What was stored is still remembered.
    assert post(lines[:1000]) == 200
    assert node.consume("acme/p") == lines


def test_the_operators_full_queue_keeps_no_tenant_out(node, ports):
    gatherer = {"type": "http", "listen": f"127.0.0.1:{ports.http}", "filters": ["dedupe"]}
    with HttpRecorder(lambda post: (503,)) as down:
        full = pipe(gatherer, {"max_size": "1KiB"}, up=to("http", url=down.url))
        node.start(tokens=TOKENS, pipes={"p": full})
        acme = bearer(add_tenant(node, "acme", "p"))
        assert ports.post("/", text_of(noisy(0, 100)), headers=OPERATOR).status == 200
        with socket.create_connection(("127.0.0.1", ports.http)) as waiting:
            head = f"POST / HTTP/1.1\r\nAuthorization: {OPERATOR['Authorization']}\r\n"
            waiting.sendall(f"{head}Content-Length: 1\r\n\r\nx".encode())
            until(lambda: "/pipes/p/assembler" in node.problems())
            assert ports.post("/", text_of(numbered(0, 5)), headers=acme).status == 200
    assert node.consume("acme/p") == numbered(0, 5)
