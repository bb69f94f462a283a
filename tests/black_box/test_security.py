"""Tokens and TLS on the RPC and HTTP ports."""

import http.client
import os
import re
import ssl
import subprocess
import time

import pytest
from harness import Load, from_stream, noisy, pipe, text_of, until, weir

SECRETS = {name: f"{name}-0123456789abcdef" for name in ["publish", "consume", "admin"]}
TOKENS = {name: {"token": secret, "rights": [name]} for name, secret in SECRETS.items()}


def holding(token):
    return {"env": os.environ | {"WEIR_TOKEN": SECRETS.get(token, token)}}


def refusal(node, token, *words):
    run = node.run(*words, stdin=b"x\n", check=False, **holding(token))
    assert run.returncode == 1
    return run.stderr.decode()


def issue(folder, *words):
    weir("certs", folder, "node", *words)
    return {"cert": f"{folder}/node.pem", "key": f"{folder}/node.key", "ca": f"{folder}/ca.pem"}


def served(files):
    return {"tls": {"cert": files["cert"], "key": files["key"]}}


def get(node, path, token=None, ca=None):
    if ca:
        context = ssl.create_default_context(cafile=ca)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        connection = http.client.HTTPSConnection("127.0.0.1", node.http_port, context=context)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", node.http_port)
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_each_token_has_only_its_rights(node, tmp_path):
    node.start(tokens=TOKENS)
    node.run("produce", "s", stdin=b"kept\n", **holding("publish"))
    (tmp_path / "token").write_text(SECRETS["consume"] + "\r\n")
    assert node.consume("s", "--token-file", tmp_path / "token") == [b"kept"]
    assert node.run("consume", "s", "--no-follow", **holding("admin")).stdout == b"kept\n"

    for words in [("produce", "s"), ("consume", "s"), ("status",)]:
        assert "needs a token" in refusal(node, "", *words)
        assert "the token is wrong" in refusal(node, "guess", *words)
    assert "'consume' lacks the right 'publish'" in refusal(node, "consume", "produce", "s")
    assert "'publish' lacks the right 'consume'" in refusal(node, "publish", "consume", "s")
    assert "lacks the right 'admin'" in refusal(node, "publish", "shell", "-c", "tap /")

    tokens = [None, "guess", SECRETS["publish"], SECRETS["admin"]]
    assert [get(node, "/metrics", token)[0] for token in tokens] == [401, 401, 403, 200]
    assert [get(node, path)[0] for path in ["/live", "/ready"]] == [200, 200]


def test_a_reload_revokes_a_token_on_open_connections(node):
    node.start(tokens=TOKENS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    producer = node.spawn("produce", "s", bufsize=0, **pipes, **holding("publish"))
    consumer = node.spawn("consume", "s", **pipes, **holding("consume"))
    producer.stdin.write(b"before\n")
    assert consumer.stdout.readline() == b"before\n"
    node.configure(tokens={"admin": TOKENS["admin"]})
    node.run("shell", "-c", "reload", **holding("admin"))
    for client in (producer, consumer):
        assert b"has been revoked" in client.communicate(b"after\n", timeout=60)[1]
        assert client.returncode == 1
    assert node.run("consume", "s", "--no-follow", **holding("admin")).stdout == b"before\n"


def test_tokens_are_printed_nowhere(node):
    node.start(tokens=TOKENS)
    printed = weir("check", node.config, "--effective").stdout.decode()
    printed += refusal(node, "publish", "status") + get(node, "/metrics", SECRETS["admin"])[1]
    node.configure(tokens=TOKENS | {"short": {"token": "hunter2", "rights": "admin"}})
    printed += node.run("shell", "-c", "reload", check=False, **holding("admin")).stderr.decode()
    assert "at least 16 characters" in printed
    assert not [
        secret for secret in [*SECRETS.values(), "hunter2"] if secret in printed + node.log()
    ]


@pytest.mark.parametrize(("flag", "key"), [("--listen", "rpc"), ("--http-listen", "http")])
def test_a_port_beyond_loopback_needs_tokens_or_to_be_open_by_name(node, flag, key):
    arguments = [*node.arguments(), "--http-listen", f"127.0.0.1:{node.http_port}"]
    place = arguments.index(flag) + 1
    arguments[place] = arguments[place].replace("127.0.0.1", "0.0.0.0")
    run = weir(*arguments, check=False)
    assert run.returncode == 2
    assert f"'{key}: {{open: true}}'" in run.stderr.decode()


def test_an_open_port_asks_for_no_token(node):
    node.start(tokens=TOKENS, http={"open": True})
    assert get(node, "/metrics")[0] == 200
    assert "needs a token" in refusal(node, "", "status")


def test_tls_carries_events_and_refuses_strangers(node, tmp_path):
    tls, lines = issue(tmp_path / "ours", "--host", "127.0.0.1"), noisy(0, 100_000)
    other = issue(tmp_path / "theirs")
    node.start(rpc=served(tls)).produce("s", lines, "--ca", tls["ca"])
    assert node.consume("s", "--ca", tls["ca"]) == lines
    assert node.run("status", "--tls", env={"SSL_CERT_FILE": str(tls["ca"])}).returncode == 0
    assert b"certificate" in node.run("status", "--tls", check=False).stderr
    assert os.stat(tls["key"]).st_mode & 0o077 == 0

    assert "its certificate is not trusted" in refusal(
        node, "", "produce", "s", "--ca", other["ca"]
    )
    assert "if it uses TLS, give" in refusal(node, "", "status")
    run = weir("status", "--node", f"localhost:{node.port}", "--ca", tls["ca"], check=False)
    assert b"hostname mismatch" in run.stderr
    until(lambda: "TLS handshake" in node.log())


def test_the_weir_forwarder_can_trust_the_systems_authorities(mesh, node, tmp_path):
    tls = issue(tmp_path / "ours", "--host", "127.0.0.1")
    far = mesh.add("far", None, rpc=served(tls)).start()
    forwarder = {"type": "weir", "nodes": [far.address], "stream": "s", "tls": {}}
    node.start(pipes={"f": pipe(from_stream("s"), out={"forwarders": [forwarder]})})
    node.produce("s", [b"x"])
    until(lambda: "not trusted" in node.problems())
    node.stop()
    node.launcher = ["env", f"SSL_CERT_FILE={tls['ca']}"]
    assert node.start().settled("f/out", 1)["delivered"] == 1
    assert far.consume("s", "--ca", tls["ca"]) == [b"x"]


def test_certificates_rotate_under_load_and_bad_ones_change_nothing(node, tmp_path):
    tls, other = issue(tmp_path / "old", "--days", "3"), issue(tmp_path / "new")
    bundle = tmp_path / "bundle.pem"
    bundle.write_bytes(b"".join((tmp_path / age / "ca.pem").read_bytes() for age in ["old", "new"]))

    def reload(files):
        node.configure(rpc=served(files), http=served(files))
        return node.run("shell", "-c", "reload", "--ca", bundle, check=False).stderr.decode()

    def days_left(ca):
        pattern = r'weir_certificate_expiry_timestamp_seconds\{listener="rpc"\} (\d+)'
        return round(
            (int(re.search(pattern, get(node, "/metrics", ca=ca)[1])[1]) - time.time()) / 86400
        )

    node.start(rpc=served(tls))
    producer = node.spawn("produce", "s", "--ca", bundle, stdin=subprocess.PIPE, bufsize=0)
    load = Load(producer.stdin.write)
    assert reload(tls) == ""
    assert days_left(tls["ca"]) == 3
    assert b"its certificate expires" in node.run("status", "--ca", bundle).stdout

    weir("certs", tmp_path / "old", "node", "--renew-ca")
    assert reload(tls) == ""
    assert days_left(bundle) == 365
    assert "as the key of" in reload(tls | {"key": other["key"]})
    assert "No such file" in reload(tls | {"cert": "missing.pem"})
    assert reload(other) == ""
    assert days_left(other["ca"]) == 365

    lines = load.stop()
    producer.stdin.close()
    assert producer.wait(60) == 0
    assert node.consume("s", "--ca", other["ca"]) == lines


def test_certificates_from_openssl_work_with_an_intermediate(node, tmp_path):
    def make(name, issuer, extension):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-addext", extension]
        subprocess.run([*command, *files, *signer], cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / f"{name}.pem").read_bytes()

    make("root", None, "keyUsage=keyCertSign")
    middle = make("middle", "root", "keyUsage=keyCertSign")
    (tmp_path / "chain.pem").write_bytes(
        make("leaf", "middle", "subjectAltName=DNS:localhost") + middle
    )
    node.start(rpc={"tls": {"cert": f"{tmp_path}/chain.pem", "key": f"{tmp_path}/leaf.key"}})
    connection = ["--node", f"localhost:{node.port}", "--ca", tmp_path / "root.pem"]
    weir("produce", "s", *connection, stdin=text_of([b"x"]))
    assert weir("consume", "s", "--no-follow", *connection).stdout == b"x\n"
