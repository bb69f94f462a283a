"""Tenants, their tokens and quotas, and hosts that send from outside the mesh."""

import json
import os
import subprocess

import pytest
from harness import (
    Load,
    Node,
    Subscription,
    from_stream,
    noisy,
    numbered,
    pipe,
    text_of,
    until,
    weir,
)
from tokens import add_admin_token


@pytest.fixture
def tenants(mesh, tmp_path, monkeypatch):
    """Two nodes, and a function that gives the flags for a tenant's token."""
    broker, other = mesh.add("broker"), mesh.add("other", "collector")
    mesh.start()
    add_admin_token(monkeypatch, broker, other)
    for name, streams in [("acme", "clicks 'app-*'"), ("zeta", "clicks secrets")]:
        other.shell(f"tenants add {name} {streams}")
        other.shell(f"tokens add {name} app {tmp_path / name}")
    return broker, other, lambda name: ["--token-file", tmp_path / name]


def refusal(node, *words, lines=(b"x",)):
    run = node.run(*words, stdin=text_of(lines), check=False)
    assert run.returncode == 1
    return run.stderr.decode()


def test_a_tenant_has_only_its_own_streams(tenants, tmp_path):
    broker, other, token = tenants
    other.produce("clicks", [b"acme's"], *token("acme"))
    other.produce("app-1", [b"matched"], *token("acme"))
    broker.produce("clicks", [b"zeta's"], *token("zeta"))
    broker.produce("clicks", [b"the operator's"])
    assert broker.consume("clicks", *token("acme")) == [b"acme's"]
    assert other.consume("clicks") == [b"the operator's"]
    assert other.consume("zeta/clicks") == [b"zeta's"]

    for verb in ["produce", "consume"]:
        assert "'acme' is not subscribed to stream 'secrets'" in refusal(
            other, verb, "secrets", *token("acme")
        )
        for stream in ["zeta/clicks", "default/clicks"]:
            assert "belongs to another tenant" in refusal(other, verb, stream, *token("acme"))
    assert "belongs to another tenant" in refusal(other, "consume", "_dead/p/s", *token("acme"))
    assert "lacks the right 'admin'" in refusal(other, "status", *token("acme"))
    (tmp_path / "guess").write_text("a-guess-0123456789")
    assert "the token is wrong" in refusal(other, "produce", "clicks", *token("guess"))
    assert "cannot have the right 'admin'" in other.refusal(
        f"tokens add acme root {tmp_path}/root --rights admin"
    )


def test_changes_act_on_open_connections_and_secrets_show_nowhere(tenants, tmp_path):
    broker, other, token = tenants
    seen = Subscription(broker, "*")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    producer = other.spawn("produce", "clicks", *token("acme"), bufsize=0, **pipes)
    consumer = other.spawn("consume", "clicks", *token("zeta"), **pipes)
    producer.stdin.write(b"before\n")
    until(lambda: other.stored("acme/clicks") == 1)
    said = other.run(
        "shell", "-c", "tokens revoke acme app", "-c", "tokens", "-c", "tenants"
    ).stdout
    broker.shell("tenants unsubscribe zeta clicks")
    assert b"has been revoked" in producer.communicate(b"after\n", timeout=60)[1]
    assert b"not subscribed" in consumer.communicate(timeout=60)[1]
    assert other.stored("acme/clicks") == 1

    for command in ["add-domain zeta z.example", "remove-domain zeta z.example"]:
        other.shell(f"tenants {command}")
    for command in ["subscribe zeta more", "remove zeta"]:
        other.shell(f"tenants {command}")
    assert "has been revoked" in refusal(other, "produce", "more", *token("zeta"))
    until(lambda: seen.of("tenantRemoved"))
    assert [event["type"] for event in seen.events if event["topic"] == "tenant"] == [
        "completeTenant",
        "tenantUpdated",
        "tenantUnsubscribed",
        "domainsAdded",
        "domainsRemoved",
        "tenantSubscribed",
        "tenantRemoved",
    ]
    stored = b"".join(f.read_bytes() for f in broker.data.rglob("*") if f.is_file())
    shown = said + stored + (json.dumps(seen.events) + broker.log() + other.log()).encode()
    assert (tmp_path / "acme").read_bytes().strip() not in shown
    assert (tmp_path / "acme").stat().st_mode & 0o077 == 0


def test_tokens_work_while_the_broker_is_down_also_after_a_restart(tenants):
    broker, other, token = tenants
    other.shell("tokens revoke zeta app")
    broker.kill()
    other.stop()
    other.start()
    other.produce("clicks", [b"x"], *token("acme"))
    assert "has been revoked" in refusal(other, "produce", "clicks", *token("zeta"))
    assert "needs the broker" in other.refusal("tenants add more")


def test_quotas_on_rate_disk_and_streams(tenants):
    broker, other, token = tenants
    other.shell("tenants update acme --max-streams 2")
    for stream in ["app-1", "app-2", "app-1"]:
        other.produce(stream, [b"x"], *token("acme"))
    assert "quota of 2 streams" in refusal(other, "produce", "app-3", *token("acme"))

    other.shell("tenants update acme --disk 1MiB")
    words = ["produce", "app-1", "--timeout", "500ms", *token("acme")]
    assert "disk quota of 1MiB" in refusal(other, *words, lines=noisy(0, 40_000))
    assert sum(row["bytes"] for row in other.own("streams")) <= 1 << 20
    other.produce("clicks", noisy(0, 40_000), *token("zeta"))

    other.shell("tenants update zeta --rate 1MiB")
    slowed = other.produce("secrets", noisy(0, 30_000), *token("zeta"))
    assert b"over its rate quota of 1MiB/s" in slowed.stderr
    assert broker.consume("zeta/secrets") == noisy(0, 30_000)


def test_a_domain_selects_the_tenant_of_an_http_request(tenants, tmp_path):
    _, other, _ = tenants
    other.shell("tenants add-domain acme Acme.Example")
    assert "belongs to tenant 'acme'" in other.refusal("tenants add-domain zeta acme.example")

    def get(path, host, name=None):
        secret = (tmp_path / name).read_text().strip() if name else os.environ["WEIR_TOKEN"]
        return other.get(path, Host=host, Authorization=f"Bearer {secret}")

    for host, name, tenant in [
        ("acme.example:7402", "acme", "acme"),
        ("ACME.example", None, "acme"),
        ("127.0.0.1", "zeta", "zeta"),
        ("127.0.0.1", None, "default"),
    ]:
        assert json.loads(get("/tenant", host, name)[1])["name"] == tenant
    assert get("/tenant", "acme.example", "zeta")[0] == 403
    assert [get(path, "acme.example", "acme")[0] for path in ["/topology", "/metrics"]] == [403] * 2


def test_an_outside_host_forwards_over_rpc_exactly_once(mesh, tmp_path):
    weir("certs", tmp_path, "inside")
    tls = {"cert": f"{tmp_path}/inside.pem", "key": f"{tmp_path}/inside.key"}
    secret = "publish-only-0123456789"
    tokens = {"edge": {"token": secret, "rights": "publish"}}
    inside = mesh.add("inside", rpc={"open": True, "tls": tls}, tokens=tokens).start()
    trust = ["--ca", tmp_path / "ca.pem"]
    outside = Node(tmp_path / "outside")
    mesh.nodes.append(outside)

    def sending_with(token):
        forwarder = {"type": "weir", "nodes": inside.address, "stream": "in", "token": token}
        sender = {
            "filters": [{"type": "drop", "when": 'body contains "7"'}],
            "forwarders": [forwarder | {"tls": {"ca": f"{tmp_path}/ca.pem"}}],
            "fallbacker": {"type": "retry", "max_backoff": "100ms"},
        }
        return {"p": pipe(from_stream("s"), up=sender)}

    outside.start(pipes=sending_with("wrong-" + secret))
    outside.produce("s", numbered(0, 10, "early "))
    until(lambda: "the token is wrong" in outside.problems())
    outside.configure(pipes=sending_with(secret))
    outside.shell("reload")
    client = outside.spawn("produce", "s", stdin=subprocess.PIPE, bufsize=0)
    load = Load(client.stdin.write)
    for victim in [outside, inside, outside, inside]:
        goal = outside.ledger("p/up")["delivered"] + 2000
        until(lambda goal=goal: outside.ledger("p/up")["delivered"] >= goal)
        victim.kill()
        victim.start()
    sent = numbered(0, 10, "early ") + load.stop()
    client.stdin.close()
    assert client.wait(60) == 0
    outside.settled("p/up", len(sent))
    assert inside.consume("in", *trust) == [line for line in sent if b"7" not in line]
    effective = weir("check", outside.config, "--effective").stdout.decode()
    assert secret not in effective + outside.log() + json.dumps(outside.shell("actors"))
