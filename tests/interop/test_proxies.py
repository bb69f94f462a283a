"""OTLP through Debian's nginx, and to grpc-java on the JDK's own TLS."""

import socket

import pytest
from fetched import CACHE, DEBIAN, HERE
from harness import free_port, from_stream, noisy, numbered, pipe, until
from otlp import LOGS, records
from protocols import GrpcRecorder, HttpRecorder, certificates, to

NGINX_CONFIG = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log access.log; {temporary} server {{ {server} }} }}"""


def listens(port):
    return lambda: socket.create_connection(("127.0.0.1", port)).close()


@pytest.fixture
def nginx(serve, tmp_path):
    """Returns a function that counts the answers with a status."""

    def start(port, server):
        kinds = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"]
        temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        config = tmp_path / "nginx.conf"
        config.write_text(NGINX_CONFIG.format(temporary=temporary, server=server))
        serve([DEBIAN / "sbin/nginx", "-p", tmp_path, "-c", config], listens(port))
        return lambda status: (tmp_path / "access.log").read_text().count(f'" {status} ')

    return start


def grpc_java(serve, *files):
    port = free_port()
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", CACHE / "grpc/*"]
    serve([*command, HERE / "grpc/Recorder.java", port, *files], listens(port))
    return port


def pipes(sender):
    return {"p": pipe(from_stream("in"), up=sender)}


def fates(node, count):
    ledger = node.settled("p/up", count)
    return ledger["delivered"], ledger["dead_lettered"]


def test_what_is_over_nginxs_default_size_is_halved(node, nginx):
    port, lines = free_port(), noisy(0, 60_000, 10)
    with GrpcRecorder() as upstream:
        server = f"listen 127.0.0.1:{port} http2; location / {{ grpc_pass {upstream.address}; }}"
        answers = nginx(port, server)
        node.start(pipes=pipes(to("otlp", addresses=[f"127.0.0.1:{port}"])))
        node.shell("pause /pipes/p/senders")
        node.produce("in", [*lines, b"x" * 2_000_000])
        node.shell("resume /pipes/p/senders")
        assert fates(node, 60_001) == (60_000, 1)
    # The recorder also keeps what nginx cut off, which has no message.
    logs = records(*map(LOGS.request.FromString, upstream.messages()))
    assert {log[-1].body.string_value.encode() for log in logs} == set(lines)
    assert answers(413) > 1


def test_no_call_is_left_open_when_nginx_refuses_it_half_way(node, nginx):
    port = free_port()
    with GrpcRecorder() as upstream:
        nginx(
            port, f"listen 127.0.0.1:{port} http2; location / {{ grpc_pass {upstream.address}; }}"
        )
        node.start(pipes=pipes(to("otlp", addresses=[f"127.0.0.1:{port}"])))
        node.produce("in", [b"x" * 2_000_000] * 60)
        assert fates(node, 60) == (0, 60)


def test_a_proxys_500_costs_nothing(node, nginx, tmp_path):
    port, down = free_port(), tmp_path / "down"
    down.touch()
    with GrpcRecorder() as upstream:
        location = f"if (-f {down}) {{ return 500; }} grpc_pass {upstream.address};"
        answers = nginx(port, f"listen 127.0.0.1:{port} http2; location / {{ {location} }}")
        node.start(pipes=pipes(to("otlp", addresses=[f"127.0.0.1:{port}"])))
        node.produce("in", numbered(0, 200))
        until(lambda: answers(500) > 40 or node.ledger("p/up")["dead_lettered"])
        down.unlink()
        assert fates(node, 200) == (200, 0)


@pytest.mark.parametrize("forwarder", ["otlp", "http"])
def test_a_missing_client_certificate_costs_nothing(node, nginx, tmp_path, forwarder):
    port, tls = free_port(), certificates(tmp_path / "tls")
    url = f"https://localhost:{port}"
    with HttpRecorder() as upstream:
        answers = nginx(
            port,
            f"""listen 127.0.0.1:{port} ssl; ssl_verify_client on;
            ssl_certificate {tls["cert"]}; ssl_certificate_key {tls["key"]};
            ssl_client_certificate {tls["ca"]}; location / {{ proxy_pass {upstream.url}; }}""",
        )
        node.start(pipes=pipes(to(forwarder, url=url, tls={"ca": tls["ca"]})))
        node.produce("in", numbered(0, 200))
        until(lambda: answers(400) > 40)
        assert node.ledger("p/up")["held"] == 200
        assert "No required SSL certificate" in node.problems()
        node.configure(pipes=pipes(to(forwarder, url=url, tls=tls)))
        node.shell("reload")
        assert fates(node, 200) == (200, 0)


def test_what_is_too_large_for_grpc_java_is_halved(node, serve):
    sender = to("otlp", addresses=[f"127.0.0.1:{grpc_java(serve)}"])
    node.start(pipes=pipes(sender | {"batch": {"max_size": "6MiB"}}))
    node.shell("pause /pipes/p/senders")
    # The large ones fill a lane, so nothing can be sent ahead of them.
    node.produce("in", [*noisy(0, 1000, 6000), *[b"x" * 7_000_000] * 3, b"last"])
    node.shell("resume /pipes/p/senders")
    assert fates(node, 1004) == (1001, 3)


def test_the_jdk_accepts_the_servers_name(node, serve, tmp_path):
    tls = certificates(tmp_path / "tls")
    port = grpc_java(serve, tls["cert"], tls["key"])
    node.start(pipes=pipes(to("otlp", addresses=[f"localhost:{port}"], tls={"ca": tls["ca"]})))
    node.produce("in", numbered(0, 10))
    assert fates(node, 10) == (10, 0)
