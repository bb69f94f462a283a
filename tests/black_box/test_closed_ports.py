"""Which tokens close a node's ports, and what it then asks of peers, scrapers and certificates."""

import contextlib
import json
import socket
import ssl
import struct

import pytest
from harness import free_port, from_tcp, noisy, pipe, text_of, until, weir
from protocols import certificates, client_context
from test_mutual_tls import certified
from test_security import SECRETS, TOKENS, holding
from tokens import add_tenant, bearer

AS_ADMIN = holding("admin")


def token_file(folder, name):
    (folder / name).write_text(SECRETS[name])
    return ["--token-file", folder / name]


def needs_token(node):
    return b"needs a token" in node.run("status", check=False, **holding("")).stderr


def members(node):
    rows = json.loads(node.run("shell", "--json", "-c", "nodes", **AS_ADMIN).stdout)
    return {row["name"] for row in rows if row["state"] == "active"}


@pytest.mark.parametrize("token", [None, "publish"])
def test_a_node_without_an_admin_token_is_no_peer(mesh, tmp_path, token):
    broker = mesh.add("broker", tokens=TOKENS).start()
    until(lambda: members(broker))
    broker.run("produce", "guarded", stdin=b"secret\n", **AS_ADMIN)
    flags = token_file(tmp_path, token) if token else []
    stranger = mesh.add("stranger", "collector", *flags, node={}).start()

    def run(*words):
        return stranger.run(*words, *flags, check=False)

    until(lambda: b"--token-file" in run("status").stdout or "stranger" in members(broker))
    assert members(broker) == {"broker"}
    assert b"secret" not in run("consume", "guarded", "--no-follow", "--timeout", "1s").stdout
    assert run("shell", "-c", "tenants add mine").returncode != 0
    assert "refused a link from 127.0.0.1" in broker.log()


def test_a_peer_that_shows_no_proof_is_not_served(node):
    node.start(tokens=TOKENS)

    def framed(message):
        return struct.pack("<I", len(message)) + message

    with socket.create_connection(("127.0.0.1", node.port + 1), 60) as link:
        link.sendall(framed(b"weir link\n" + framed(b"\x01\x01\x04peer\x00\x00\x050.1.0")))
        while link.recv(4096):
            pass
    until(lambda: "refused a link" in node.log(), 5)
    assert "'0.1.0' can show only a certificate" in node.log()


@pytest.mark.parametrize("proof", ["flag", "config", "certificate"])
def test_an_admin_token_or_a_certificate_makes_a_peer(mesh, tmp_path, monkeypatch, proof):
    def certificate(name):
        return certified(tmp_path / "certs", name) if proof == "certificate" else []

    broker = mesh.add("broker", None, *certificate("broker"), tokens=TOKENS).start()
    flags = token_file(tmp_path, "admin") if proof == "flag" else certificate("friend")
    config = {"tokens": TOKENS} if proof == "config" else {}
    friend = mesh.add("friend", "collector", *flags, **config).start()
    until(lambda: members(broker) == {"broker", "friend"})
    monkeypatch.setenv("WEIR_TOKEN", SECRETS["admin"])
    friend.produce("s", [b"x"])
    until(lambda: broker.consume("s") == [b"x"])
    assert needs_token(friend)


def test_a_member_without_tokens_is_no_way_around_another_ones(mesh):
    broker, member = mesh.add("broker", node={}), mesh.add("member", "collector", node={})
    mesh.start()
    broker.configure(tokens=TOKENS)
    broker.shell("reload")
    until(lambda: needs_token(member), 10)
    member.stop()
    broker.stop()
    assert needs_token(member.start())
    broker.start()
    until(lambda: needs_token(member) and members(broker) == {"broker", "member"})
    broker.configure(node={})
    broker.run("shell", "-c", "reload", **AS_ADMIN)
    until(lambda: not needs_token(member))


def test_the_first_token_closes_the_ports_and_keeps_the_operator_and_the_members(
    mesh, ports, tmp_path, monkeypatch
):
    posts = pipe({"type": "http", "listen": f"127.0.0.1:{ports.http}"})
    broker = mesh.add("broker", pipes={"p": posts | {"place": {"name": "broker"}}})
    member, absent = mesh.add("member", "collector"), mesh.add("absent")
    mesh.start()
    absent.stop()
    broker.shell("tenants add acme p")
    ops, acme = tmp_path / "ops", tmp_path / "acme"
    assert "tokens add default" in broker.refusal(f"tokens add acme app {acme}")
    assert not needs_token(broker) and not acme.exists()

    first = f"tokens add default ops {ops} --rights admin"
    broker.run("shell", "-c", first, "-c", f"tokens add acme app {acme}")
    until(lambda: needs_token(broker) and needs_token(member))
    assert broker.get("/api/tail/acme%2Fp")[0] == ports.post("/", b"x").status == 401
    assert ports.post("/", b"x", headers=bearer(acme)).status == 200

    monkeypatch.setenv("WEIR_TOKEN", ops.read_text().strip())
    assert member.consume("acme/p") == [b"x"]
    absent.start()
    until(lambda: needs_token(absent))
    mesh.start()
    assert "last admin token" in broker.refusal("tokens revoke default ops")


def test_a_mesh_that_has_only_a_tenants_token_is_entered_with_a_token_file(mesh, tmp_path):
    node = mesh.add("broker", rpc={"open": True}).start()
    acme = add_tenant(node, "acme", "s")
    node.produce("s", [b"acme's"], "--token-file", acme)
    node.stop()
    node.start(node={})
    refused = node.run("consume", "acme/s", "--no-follow", check=False)
    assert not refused.stdout and b"--token-file" in refused.stderr
    node.stop()
    admin = token_file(tmp_path, "admin")
    node.flags += admin
    assert node.start().consume("acme/s", *admin) == [b"acme's"]


def test_a_scraper_needs_only_the_right_metrics(mesh, tmp_path, monkeypatch):
    scraper = {"Authorization": "Bearer " + "s" * 20}
    node = mesh.add("n", tokens=TOKENS | {"scraper": {"token": "s" * 20, "rights": "metrics"}})
    node.start()
    paths = ["/metrics", "/topology?format=prometheus", "/api/mesh/status", "/api/tail/s"]
    assert [node.get(path, **scraper)[0] for path in paths] == [200, 200, 403, 403]
    assert b"lacks the right" in node.run("consume", "s", check=False, **holding("s" * 20)).stderr
    monkeypatch.setenv("WEIR_TOKEN", SECRETS["admin"])
    node.shell(f"tokens add default second {tmp_path}/second --rights metrics")
    until(lambda: node.get("/metrics", **bearer(tmp_path / "second"))[0] == 200)
    node.shell("tenants add acme")
    assert "cannot have" in node.refusal(f"tokens add acme m {tmp_path}/m --rights metrics")


def test_a_rate_quota_counts_for_the_node_and_not_for_each_port(mesh, monkeypatch, ports):
    numbers = [free_port() for _ in range(4)]
    pipes = {f"p{n}": pipe({"type": "http", "listen": f"127.0.0.1:{n}"}) for n in numbers}
    node = mesh.add("n", pipes=pipes, tokens=TOKENS).start()
    monkeypatch.setenv("WEIR_TOKEN", SECRETS["admin"])
    acme = add_tenant(node, "acme", "'p*' --rate 1KiB")

    def post(port):
        ports.http = port
        return ports.post("/", b"x" * 1_000_000, headers=bearer(acme)).status

    # The first runs into a quarter of an hour's debt.
    assert [post(port) for port in numbers] == [200, 503, 503, 503]
    late = node.produce("p", [b"x"], "--token-file", acme, "--timeout", "500ms", check=False)
    assert b"over its rate quota" in late.stderr


TLS = {"cert": "c.pem", "key": "c.key", "ca": "ca.pem"}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"rpc": {"tls": TLS}}, "asks for no client certificate"),
        ({"http": {"tls": TLS}}, "asks for no client certificate"),
        (
            {"pipes": {"p": pipe(from_tcp(1, type="syslog", tls=TLS, transport=["tcp", "udp"]))}},
            "UDP cannot ask for a certificate",
        ),
        (
            {
                "pipes": {
                    "plain": pipe(from_tcp(1, type="scribe")),
                    "guarded": pipe(from_tcp(1, type="scribe", tls=TLS)),
                }
            },
            "gives the port 127.0.0.1:1 another 'tls'",
        ),
    ],
)
def test_an_authority_that_would_ask_for_no_certificate_is_an_error(node, config, cause):
    node.configure(**config)
    run = weir("check", node.config, check=False)
    assert run.returncode == 2 and cause in run.stderr.decode()


@pytest.mark.parametrize("shared", [False, True])
def test_lines_over_tls_come_only_with_a_certificate(node, tmp_path, shared):
    tls, stranger = certificates(tmp_path / "own"), certificates(tmp_path / "stranger")
    port, lines = free_port(), noisy(0, 20_000) + noisy(0, 1, size=1_000_000)
    listener = from_tcp(port, tls=tls)
    gatherer = {"type": "tcp", "server": "s"} if shared else listener
    node.start(servers={"s": listener} if shared else {}, pipes={"p": pipe(gatherer)})

    def send(files, data):
        with socket.create_connection(("127.0.0.1", port), 60) as plain:
            if not files:
                return plain.sendall(data)
            with client_context(files).wrap_socket(plain, server_hostname="localhost") as secure:
                return secure.sendall(data)

    for unwelcome in [None, {"ca": tls["ca"]}, stranger | {"ca": tls["ca"]}]:
        with contextlib.suppress(ssl.SSLError, ConnectionError):
            send(unwelcome, b"unwelcome\n")
    send(tls, text_of(lines) + b"last")
    until(lambda: node.stored("p") > len(lines))
    assert node.consume("p") == [*lines, b"last"]
    assert "TLS with 127.0.0.1" in node.log()
