"""Links under mutual TLS, on loopback and across network namespaces."""

import os
import re
import subprocess

import pytest
from harness import ROOT, WEIR, Load, numbered, text_of, until, weir


def certified(folder, name, ca=None):
    weir("certs", folder, name)
    files = [folder / f"{name}.pem", folder / f"{name}.key", ca or folder / "ca.pem"]
    return [word for pair in zip(["--cert", "--key", "--ca"], files, strict=True) for word in pair]


def test_only_the_meshs_authority_makes_a_peer(mesh, tmp_path):
    ours, theirs, both = tmp_path / "ours", tmp_path / "theirs", tmp_path / "both.pem"
    broker = mesh.add("broker", None, *certified(ours, "broker"))
    friend = mesh.add("friend", None, *certified(ours, "friend"))
    mesh.start()
    strangers = {
        "its certificate is not trusted": mesh.add("wary", None, *certified(theirs, "wary")),
        "it refused this node's certificate": mesh.add(
            "eager", None, *certified(theirs, "eager", both)
        ),
        "this node needs a certificate": mesh.add("plain"),
    }
    both.write_text((ours / "ca.pem").read_text() + (theirs / "ca.pem").read_text())
    for cause, stranger in strangers.items():
        stranger.start()
        until(lambda cause=cause, stranger=stranger: cause in stranger.problems())
        stranger.stop()
    assert "refused a link from 127.0.0.1" in broker.log()
    assert sorted(friend.members()) == ["broker", "friend"]
    assert 'timestamp_seconds{listener="cluster"}' in friend.get("/metrics")[1]
    astray = mesh.add("astray", None, *certified(theirs, "astray", ours / "ca.pem"))
    assert b"is not vouched for" in weir(*astray.arguments(), check=False).stderr


def test_the_authority_is_changed_under_load_and_nothing_is_lost(mesh, tmp_path):
    old, new, live = tmp_path / "old", tmp_path / "new", tmp_path / "live"
    flags = {name: certified(live, name) for name in ["broker", "p"]}
    broker, producer = (mesh.add(name, None, *flags[name]) for name in flags)
    live.rename(old)
    live.mkdir()
    for name in flags:
        certified(new, name)

    def install(issuer, *trusted):
        (live / "ca.pem").write_text("".join((folder / "ca.pem").read_text() for folder in trusted))
        for name in flags:
            for ending in ["pem", "key"]:
                (live / f"{name}.{ending}").write_text((issuer / f"{name}.{ending}").read_text())

    install(old, old)
    mesh.start()
    client = producer.spawn("produce", "s", stdin=subprocess.PIPE, bufsize=0)
    load = Load(client.stdin.write)
    for step in [(old, old, new), (new, old, new), (new, new)]:
        install(*step)
        for node in mesh.nodes:
            assert "cluster certificate" in node.shell("reload")["changes"]
            # New links show that the new files work.
            producer.shell("crash /cluster/links")
            goal = load.count + 1000
            until(lambda goal=goal: broker.stored("s") >= goal)
    sent = load.stop()
    client.stdin.close()
    assert client.wait(60) == 0
    until(lambda: broker.stored("s") >= len(sent))
    assert producer.consume("s") == sent


def test_a_cluster_port_beyond_loopback_needs_mutual_tls(node):
    run = weir(*node.arguments(), "--cluster-listen", f"192.0.2.1:{node.port + 1}", check=False)
    assert run.returncode == 2 and b"needs mutual TLS" in run.stderr


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


@pytest.fixture
def hosts():
    """Namespaces at 10.0.0.1 to 10.0.0.3, on a bridge in a fourth. Gives a function that runs a
    shell script in one of them."""
    names = [f"weir-{os.getpid()}-{number}" for number in range(4)]
    try:
        ip("netns", "add", names[0])
        ip("-n", names[0], "link", "add", "switch", "up", "type", "bridge")
    except (OSError, subprocess.CalledProcessError) as error:
        subprocess.run(f"ip netns delete {names[0]}", shell=True, capture_output=True)
        pytest.skip(f"network namespaces need root and iproute2: {error}")
    processes = []

    def run(number, script, background=False, **options):
        command = ["ip", "netns", "exec", names[number], "bash", "-ec", script]
        if not background:
            return subprocess.run(command, capture_output=True, **options)
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    try:
        for number, name in list(enumerate(names))[1:]:
            ip("netns", "add", name)
            far_end = ["peer", "name", "eth0", "netns", name]
            ip("-n", names[0], "link", "add", f"port{number}", "type", "veth", *far_end)
            ip("-n", names[0], "link", "set", f"port{number}", "master", "switch", "up")
            ip("-n", name, "address", "add", f"10.0.0.{number}/24", "dev", "eth0")
            for device in ["lo", "eth0"]:
                ip("-n", name, "link", "set", device, "up")
        yield run
    finally:
        for process in processes:
            process.kill()
            process.wait()
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def test_the_deployment_page_works_as_written_across_namespaces(hosts, tmp_path):
    page = (ROOT / "docs/guide/deployment.md").read_text()
    prepare, *starts, use = re.findall("```sh\n(.*?)```", page, re.DOTALL)[:5]
    (tmp_path / "mesh.yaml").write_text(re.findall("```yaml\n(.*?)```", page, re.DOTALL)[0])
    place = {"cwd": tmp_path, "env": {"PATH": f"{WEIR.parent}:{os.environ['PATH']}"}}
    assert hosts(1, prepare, **place).returncode == 0
    for number, start in reversed(list(enumerate(starts, 1))):
        hosts(number, f"exec {start}", background=True, **place)
    client = use.split("\n\n")[0] + "\n"

    def said(command, **options):
        return hosts(1, client + command, **place, **options).stdout.decode()

    until(lambda: said("weir shell -c nodes").count(" active ") == 3)
    run = hosts(1, use, **place)
    assert run.returncode == 0, run.stderr
    until(lambda: said("weir consume clicks --no-follow") == "hello\n")

    # A cable is pulled: the producer spools, and is found faulty. Then it is put back.
    hosts(0, "ip link set port3 down")
    spooled = hosts(
        3,
        client + "weir produce clicks --node 10.0.0.3:7400",
        input=text_of(numbered(0, 9999)),
        **place,
    )
    assert spooled.returncode == 0, spooled.stderr
    until(lambda: "suspended" in said("weir shell -c nodes"))
    hosts(0, "ip link set port3 up")
    until(
        lambda: said("weir consume clicks --from 1 --no-follow").encode()
        == text_of(numbered(0, 9999))
    )
    until(lambda: "is healthy" in said("weir status"))
