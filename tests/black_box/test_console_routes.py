"""What the console asks of a node, and who may ask it."""

import http.client
import json
import re
import urllib.parse

from harness import ROOT, free_port, from_stream, noisy, numbered, pipe, to_file, to_tcp, until
from sites import Application

ADMIN = "admin-0123456789abcdef"
VIEWS = re.findall(r'"(api/mesh/[\w-]+)"', (ROOT / "nodes/console/types.d.ts").read_text())
PRIVATE = [
    "/metrics",
    "/topology",
    "/tenant",
    "/api/session",
    "/api/logs",
    "/api/tail/s",
    "/api/mesh/nodes",
]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def answer(node, path, **headers):
    status, body = node.get(path, **headers)
    assert status == 200, body
    return json.loads(body)


def bodies(tail):
    return [event["body"].encode() for event in tail["events"]]


def test_views_are_the_shells_answers_and_none_changes_anything(node):
    node.start(pipes={"p": pipe(from_stream("s"), out=to_tcp(free_port()))}).produce("s", [b"x"])
    assert answer(node, "/api/mesh/streams/s?node=test") == node.shell("streams s")
    assert answer(node, "/api/mesh/inspect/%2Fpipes%2Fp")["path"] == "/pipes/p"
    assert len(VIEWS) > 10
    for view in set(VIEWS) - {"api/mesh/audit", "api/mesh/inspect"}:
        answer(node, f"/{view}")
    for path, status, cause in [
        ("crash/p", 404, "unknown view"),
        ("nodes/forget", 400, "unexpected 'forget'"),
        ("deadletters/purge", 404, "no pipe or sender 'purge'"),
        ("audit", 400, "STREAM is missing"),
        ("pipes?colour=red", 400, "unknown option"),
    ]:
        refusal = node.get(f"/api/mesh/{path}")
        assert refusal[0] == status and cause in json.loads(refusal[1])["error"]
    connection = http.client.HTTPConnection("127.0.0.1", node.http_port)
    connection.request("POST", "/api/mesh/nodes")
    assert connection.getresponse().status == 405


def test_a_tail_goes_on_without_gap_or_repeat_and_counts_what_it_skips(mesh):
    first, second = mesh.add("first"), mesh.add("second", "collector")
    mesh.start()
    assert first.get("/api/tail/s")[0] == 404
    first.produce("s", numbered(0, 500))
    tail = answer(second, "/api/tail/s?limit=3")
    assert (bodies(tail), tail["skipped"]) == (numbered(497, 500), 0)
    assert bodies(answer(first, f"/api/tail/s?after={tail['next']}")) == []
    first.produce("s", numbered(500, 502))
    second.produce("s", [b"elsewhere"])
    until(lambda: len(first.consume("s")) == 503)
    tail = answer(first, f"/api/tail/s?after={tail['next']}")
    assert bodies(tail) == [b"500", b"501", b"elsewhere"]
    first.produce("s", noisy(0, 50_000))
    tail = answer(first, f"/api/tail/s?after={tail['next']}")
    assert (bodies(tail), tail["skipped"]) == (noisy(0, 50_000)[-100:], 49_900)
    second.produce("s", ["€".encode() * 1_000_000])
    (event,) = answer(first, f"/api/tail/s?after={tail['next']}")["events"]
    assert (event["size"], event["body"]) == (3_000_000, "€" * (65_536 // 3))
    for query in ["after=zz", "after=ffffffff0f", "limit=0", "limit=1001", "tier=top", "x=1"]:
        assert first.get(f"/api/tail/s?{query}")[0] == 400


def test_one_partition_does_not_fill_a_tail_alone(mesh):
    first, second = mesh.add("first", site="east"), mesh.add("second", "collector", site="west")
    mesh.start()
    for node in first, second:
        node.produce("s", [node.name.encode().ljust(32 * 1024)] * 200)
    names = [body.strip() for body in bodies(answer(first, "/api/tail/s?limit=200"))]
    assert 60 <= names.count(b"first") <= 65 and 60 <= names.count(b"second") <= 65


def test_a_tail_ends_where_an_earlier_one_did_and_looks_back_for_a_text(node):
    def tail(**parameters):
        return answer(node, f"/api/tail/s?{urllib.parse.urlencode(parameters)}")

    failures = ["ÉCHEC 1".encode(), "un échec 2".encode()]
    node.start().produce("s", [*failures, *numbered(0, 500)])
    first = tail(text="Échec")
    assert (bodies(first), first["skipped"]) == (failures, 0)
    assert bodies(tail(text="Échec", limit=1)) == failures[1:]
    node.produce("s", numbered(500, 100_600))
    assert bodies(tail(before=first["next"], limit=2)) == [b"498", b"499"]
    assert bodies(tail(before=first["next"], text="échec")) == failures
    later = tail(text="échec", after=first["next"])
    assert (bodies(later), later["skipped"]) == ([], 100)
    assert bodies(tail(text="échec", after=first["from"], before=later["next"])) == failures
    assert node.get("/api/tail/s?before=zz")[0] == 400


def test_a_tail_counts_what_has_expired_since_its_last_answer(node):
    node.start(streams={"s": {"retention": "1s"}}).produce("s", [b"seen"])
    after = answer(node, "/api/tail/s")["next"]
    node.produce("s", numbered(0, 10))
    until(lambda: node.consume("s") == [])
    for query, skipped in [("", 0), (f"?after={after}", 10)]:
        tail = answer(node, f"/api/tail/s{query}")
        assert (bodies(tail), tail["skipped"]) == ([], skipped)


def test_tokens_and_tenants_are_those_of_rpc(node, tmp_path):
    tokens = {"admin": {"token": ADMIN, "rights": "admin"}}
    (tmp_path / "admin").write_text(ADMIN)
    node.start(tokens=tokens)

    def run(*words, token="admin", **options):
        return node.run(*words, "--token-file", tmp_path / token, **options)

    run("shell", "-c", "tenants add acme s", "-c", f"tokens add acme app {tmp_path}/acme")
    run("shell", "-c", f"tokens add acme writer {tmp_path}/writer --rights publish")
    acme, writer = (bearer((tmp_path / name).read_text().strip()) for name in ["acme", "writer"])
    run("produce", "s", stdin=b"the operator's\n")
    run("produce", "s", stdin=b"acme's\n", token="acme")

    assert [node.get(path)[0] for path in ["/", "/console/main.js", "/console/chart.min.js"]] == [
        200
    ] * 3
    assert {node.get(path)[0] for path in PRIVATE} == {401}
    assert bodies(answer(node, "/api/tail/s", **acme)) == [b"acme's"]
    assert bodies(answer(node, "/api/tail/acme%2Fs", **bearer(ADMIN))) == [b"acme's"]
    for path in ["/api/tail/default%2Fs", "/api/tail/other", *(f"/{view}" for view in VIEWS)]:
        assert node.get(path, **acme)[0] == 403
    assert node.get("/api/tail/s", **writer)[0] == 403
    session = answer(node, "/api/session", **writer)
    assert (session["tenant"], session["admin"], session["consume"]) == ("acme", False, False)
    run("shell", "-c", "tokens revoke acme app")
    assert node.get("/api/tail/s", **acme)[0] == 401


def test_other_origins_and_strangers_names_get_nothing(node):
    node.start(
        http={"hosts": ["Weir.Example.com"]},
        pipes={"p": pipe(from_stream("s"), r={"forwarders": ["apm"]})},
    )
    node.produce("s", [b"x"])
    own = f"127.0.0.1:{node.http_port}"
    for headers in [
        {"Origin": "http://evil.example"},
        {"Origin": f"http://127.0.0.1:{node.port}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": f"evil.example:{node.http_port}"},
        {"Host": "127.0.0.1.evil.example"},
        {"Host": "localhost.evil.example", "Origin": "http://localhost.evil.example"},
        {"Host": "evil."},
    ]:
        assert {node.get(path, **headers)[0] for path in PRIVATE} == {403}, headers
        assert node.get("/ready", **headers)[0] == 200
    assert "http.hosts" in node.get("/metrics", Host="evil.example")[1]
    for headers in [
        {"Origin": f"http://{own}"},
        {"Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost:80"},
        {"Host": "[::1]:80"},
        {"Host": "weir"},
        {"Host": "weir.example.com:443"},
    ]:
        assert {node.get(path, **headers)[0] for path in PRIVATE} == {200}, headers


def test_links_and_pipes_show_the_lag_of_each_hop(sites):
    streams = {"logs": {"merge": {"at": "east"}, "mirror": {"at": ["west"]}}}
    reader = pipe(from_stream("logs"), out=to_tcp(free_port())) | {"place": {"role": "consumer"}}
    names = ["producer-east", "collector-east", "merger-east", "mirror-west", "consumer-east"]
    producer, _, _, mirror, _ = sites.start(*names, streams=streams, pipes={"p": reader})
    sites.mirrored()

    def links():
        return {(row["node"], row["peer"]): row for row in producer.shell("links")}

    application = Application(producer)
    hops = [*zip(names[:3], names[1:4], strict=True), ("merger-east", "consumer-east")]
    until(
        lambda: (found := links()).keys() == set(hops)
        and all(found[hop]["bytes_per_second"] > 2000 for hop in hops[:3])
    )
    until(
        lambda: all(
            row["stored_per_second"] > 0
            for row in producer.shell("activity")
            if row["node"] in names[:4]
        )
    )
    sent = len(application.stop())
    until(lambda: [links()[hop]["lag"] for hop in hops] == [0, 0, 0, sent])
    assert [(row["node"], row["held"]) for row in producer.shell("pipes")] == [
        ("consumer-east", sent)
    ]
    mirror.kill()
    producer.produce("logs", numbered(0, 25))
    until(lambda: links()[hops[2]]["lag"] == 25)
    assert ("broker", "producer-east") in {
        (row["node"], row["peer"]) for row in producer.shell("links --all")
    }


def test_a_mesh_gives_no_advice_that_holds_for_one_node_only(mesh, tmp_path):
    reader = pipe(from_stream("s"), out=to_file(tmp_path / "out")) | {"place": {"role": "consumer"}}
    hub = mesh.add("hub", "broker,collector", pipes={"p": reader})
    consumer = mesh.add("consumer", "consumer")
    mesh.start()
    hub.produce("s", [b"x"])
    for path in ["/api/tail/nope", "/api/mesh/streams/nope"]:
        assert json.loads(consumer.get(path)[1]) == {"error": "there is no stream 'nope'"}
    until(lambda: [row["delivered"] for row in hub.own("ledger")] == [1])
    consumer.kill()
    hub.produce("s", [b"y"])
    until(lambda: "p/out: waits for a node that runs it" in hub.problems())
    assert "cursors delete" not in hub.problems()


def test_a_flag_is_a_parameter_and_every_refusal_is_json(node):
    assert node.start().get("/api/mesh/links?all")[0] == 200
    for headers, status in [({"Authorization": "Bearer guess"}, 401), ({"Origin": "x://y"}, 403)]:
        answer = node.get("/api/mesh/links", **headers)
        assert answer[0] == status and json.loads(answer[1])["error"]
