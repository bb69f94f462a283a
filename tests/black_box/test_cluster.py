"""Nodes find each other, fail, come back and are replaced."""

import json
import shutil
import signal
import socket
import struct
import subprocess
from random import Random

import pytest
from harness import (
    Load,
    Node,
    Subscription,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    pipe,
    send_tcp,
    to_file,
    until,
    weir,
    without_repeats,
)
from tokens import add_admin_token

from weir import __version__


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_five_nodes_started_in_any_order_converge(mesh, seed):
    broker = mesh.add("broker", "broker")
    collector = mesh.add("collector", "collector")
    mesh.add("consumer", "consumer", site="west")
    # It knows only a node that is not the broker, and an address where nothing listens.
    producer = mesh.add("producer", None, "--join", f"127.0.0.1:{free_port(3)},{collector.address}")
    mesh.add("merger", "merger,mirror", "--cluster-listen", f"127.0.0.1:{free_port()}")
    mesh.start(*Random(seed).sample(mesh.nodes, 5))

    members = producer.members()
    assert members["producer"]["roles"] == ["producer"]
    assert members["merger"]["cluster"] == "merger-mirror.east"
    assert members["consumer"]["site"] == "west"
    assert {row["version"] for row in members.values()} == {__version__}
    until(lambda: all(row["load_percent"] is not None for row in broker.members().values()))
    until(lambda: producer.status()["status"] == "healthy")
    assert producer.status()["nodes"] == 5


def test_a_seed_with_its_cluster_port_elsewhere_and_an_advertised_address(mesh):
    broker = mesh.add("broker", None, "--cluster-listen", f"127.0.0.1:{free_port()}")
    mesh.add("other", None, "--advertise", "localhost")
    mesh.start()
    assert broker.members()["other"]["address"].startswith("localhost:")


def test_a_seed_that_never_answers_delays_no_other(mesh):
    broker = mesh.add("broker")
    port = free_port(2)
    with socket.create_server(("127.0.0.1", port)), socket.create_server(("127.0.0.1", port + 1)):
        other = mesh.add("other", None, "--join", f"127.0.0.1:{port},{broker.address}")
        mesh.start()
        details = other.shell("inspect /cluster/broker_locator")["details"]
    assert details["broker"].startswith("broker at ")


def test_the_shell_reaches_every_node(mesh, out):
    port = free_port()
    placed = pipe(from_tcp(port), out=to_file(out)) | {"place": {"name": "far"}}
    near, far = mesh.add("near", pipes={"p": placed}), mesh.add("far")
    mesh.start()
    assert {row["node"] for row in near.shell("actors")} == {"near", "far"}
    assert {row["node"] for row in near.shell("actors far:/pipes")} == {"far"}
    assert near.shell("inspect /pipes/p/queue")["node"] == "far"
    assert near.shell("crash far:/cluster/shipper")["restarts"] == 1
    assert near.shell("inspect /cluster/shipper")["restarts"] == 0
    assert "did you mean 'far'" in near.refusal("inspect /store --node fra")

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    tap = near.spawn("shell", "-c", "tap p --limit 1", **pipes)
    assert b"tapping" in tap.stderr.readline()
    send_tcp(port, b"seen from afar\n")
    assert tap.communicate(timeout=60)[0] == b"seen from afar\n"

    near.shell("pause p/out")
    assert {problem["node"] for problem in near.status()["problems"]} == {"far"}
    assert near.run("status", check=False).returncode == 1
    assert near.own("status")["status"] == "healthy"
    far.shell("resume p/out")
    for path in ["links", "membership", "broker_locator"]:
        near.run("shell", "-c", f"crash far:/cluster/{path}", check=False)
    until(lambda: near.status()["status"] == "healthy")


def test_a_frozen_node_is_declared_faulty_and_rejoins(mesh):
    broker, frozen, other = mesh.add("broker"), mesh.add("frozen"), mesh.add("other")
    mesh.start()
    seen = Subscription(other, "topology health-stats/memberFault")
    incarnation = broker.members()["frozen"]["incarnation"]
    frozen.process.send_signal(signal.SIGSTOP)
    other.sees(frozen="suspended")
    assert "it is suspended" in other.problems()
    assert b"without frozen" in other.run("shell", "-c", "actors").stderr
    frozen.process.send_signal(signal.SIGCONT)
    mesh.start()
    until(lambda: "memberActivated" in seen.types_about("frozen"))
    lifecycle = [kind for kind in seen.types_about("frozen") if kind != "memberFault"]
    assert lifecycle == ["memberSuspended", "memberStarted", "memberActivated"]
    assert {fault["name"] for fault in seen.of("memberFault")} == {"frozen"}
    assert broker.members()["frozen"]["incarnation"] == incarnation


def test_a_frozen_broker_is_noticed_and_blames_nobody(mesh):
    broker, other = mesh.add("broker"), mesh.add("other")
    mesh.start()
    seen = Subscription(other, "topology")
    broker.process.send_signal(signal.SIGSTOP)
    until(lambda: "weir_broker_up 0" in other.get("/metrics")[1])
    until(lambda: "no answer in 4s" in other.log())
    broker.process.send_signal(signal.SIGCONT)
    until(lambda: "\nweir_broker_up 1" in other.get("/metrics")[1])
    other.shell("maintenance other")
    until(lambda: seen.types_about("other"))
    assert seen.types_about("other") == ["memberMaintenanceMode"]


def test_data_flows_while_the_broker_is_killed_under_load(mesh, out):
    reader = pipe(from_stream("s"), out=to_file(out)) | {"place": {"role": "consumer"}}
    broker = mesh.add("broker", "broker", pipes={"r": reader})
    collector, producer = mesh.add("c", "collector"), mesh.add("p")
    consumer = mesh.add("r", "consumer")
    mesh.start()
    client = producer.spawn("produce", "s", stdin=subprocess.PIPE, bufsize=0)
    load = Load(client.stdin.write)

    def flows():
        goal = load.count + 5000
        until(lambda: len(lines_of(out)) >= goal)

    flows()
    broker.kill()
    flows()
    # They start on the last config and topology that they knew.
    for node in (collector, consumer):
        node.stop()
        node.start()
        flows()
    broker.start()
    flows()
    sent = load.stop()
    client.stdin.close()
    assert client.wait(60) == 0
    until(lambda: lines_of(out)[-1] == sent[-1])
    assert without_repeats(lines_of(out)) == sent
    assert consumer.consume("s") == sent
    mesh.start()


def test_maintenance_allows_a_restart_that_moves_nothing(mesh):
    broker, producer, canary = mesh.add("broker", "broker"), mesh.add("p"), mesh.add("canary")
    collectors = [mesh.add(f"c{n}", "collector") for n in range(2)]
    mesh.start()
    producer.produce("s", [b"before"])
    (holder,) = until(lambda: [node for node in collectors if node.stored("s")])
    seen = Subscription(broker, "topology")
    broker.shell(f"maintenance {holder.name}")
    producer.sees(**{holder.name: "maintenance"})
    holder.stop()
    producer.produce("s", [b"meanwhile"])
    # By the time that a node stopped after it is found faulty, it would have been too.
    canary.kill()
    broker.sees(canary="suspended")
    holder.start()
    until(lambda: holder.stored("s") == 2)
    until(lambda: "memberActivated" in seen.types_about(holder.name))
    assert seen.types_about(holder.name)[:2] == ["memberMaintenanceMode", "memberStarted"]


def test_a_forgotten_node_stays_out_and_a_name_is_taken_once(mesh):
    broker, gone = mesh.add("broker"), mesh.add("gone")
    mesh.start()
    twin = mesh.add("twin")
    twin.name = "gone"
    twin.start()
    until(lambda: "give each its own --name" in twin.problems())
    assert broker.shell("inspect gone:/store")["node"] == "gone"
    twin.stop()

    assert "'drain gone'" in broker.refusal("nodes forget gone")
    gone.kill()
    broker.sees(gone="suspended")
    broker.shell("nodes forget gone")
    gone.start()
    until(lambda: "removed with 'nodes forget'" in gone.problems())
    assert list(broker.members()) == ["broker"]


@pytest.mark.parametrize("first", ["broker", "rival"])
def test_a_second_broker_is_refused(mesh, first):
    broker, member = mesh.add("broker"), mesh.add("member")
    rival = mesh.add("rival", "broker", "--join", member.address)
    if first == "broker":
        mesh.start(broker, member)
    else:
        rival.flags[-1] = broker.address
    refused = subprocess.Popen(
        [weir("--version").args[0], *rival.arguments()], stderr=subprocess.PIPE, text=True
    )
    rival.children.append(refused)
    if first == "rival":
        until(lambda: rival.get("/live")[0] == 200)
        rival.sees(rival="active")
        broker.start()
    assert "refused as a second broker" in refused.communicate(timeout=60)[1]
    assert refused.returncode == 1
    mesh.start(broker, member)
    assert sorted(member.members()) == ["broker", "member"]


def test_a_refused_node_says_why_although_a_destination_is_stuck(mesh):
    port = free_port()
    stuck = {"p": pipe(from_tcp(port), out=to_file("/dev/stdout"))}
    broker = mesh.add("broker")
    rival = mesh.add("rival", "broker", pipes=stuck, node={"drain_timeout": "1s"})
    rival.start(stdout=subprocess.PIPE)
    with rival.process.stdout as unread:
        send_tcp(port, (b"x" * 999 + b"\n") * 1000)
        assert unread.read(1) == b"x"
        broker.start()
        assert rival.process.wait(60) == 1
    assert "leaving behind" in rival.log()
    assert "refused as a second broker" in rival.log()


@pytest.mark.parametrize("place", ["same", "other"])
def test_a_broker_whose_disk_is_gone_is_replaced(mesh, tmp_path, out, place, monkeypatch):
    broker, collector = mesh.add("broker", "broker"), mesh.add("c", "collector")
    stale, absent = mesh.add("stale"), mesh.add("absent")
    mesh.start()
    config = tmp_path / "rolled.yaml"
    reader = pipe(from_stream("acme/s"), out=to_file(out)) | {"place": {"role": "collector"}}
    config.write_text(json.dumps({"pipes": {"r": reader}}))
    tokens = {name: tmp_path / name for name in ["kept.token", "revoked.token"]}
    admin = ["--token-file", add_admin_token(monkeypatch, *mesh.nodes)]
    broker.shell("tenants add acme s")
    for name, path in tokens.items():
        broker.shell(f"tokens add acme {name} {path}")
    broker.shell(f"rollout {config}")
    broker.shell("topics add deploys")
    for node in (stale, absent):
        node.stop()
    broker.shell("tokens revoke acme revoked.token")
    until(lambda: len(collector.shell("tokens list acme")) == 1)

    broker.kill()
    if place == "same":
        shutil.rmtree(broker.data)
        heir = broker
        heir.flags += admin
    else:
        heir = mesh.add("heir", "broker", "--join", collector.address, *admin)
    mesh.start(heir, collector)
    mesh.start(heir, collector, stale)
    heir.sees(absent="suspended")
    assert [row["name"] for row in stale.shell("tokens list acme")] == ["kept.token"]
    assert "deploys" in [row["name"] for row in heir.shell("topics")]
    fresh = mesh.add("fresh", None, "--join", heir.address, *admin)
    mesh.start(heir, fresh)
    assert fresh.members()["fresh"]["config"] == heir.members()["c"]["config"]
    fresh.produce("s", [b"after"], "--token-file", tokens["kept.token"])
    until(lambda: lines_of(out) == [b"after"])
    if place == "other":
        returned = weir(*broker.arguments(), check=False, timeout=60)
        assert b"the mesh's active broker is 'heir'" in returned.stderr


def hello(oldest, newest):
    body = bytes([oldest, newest]) + b"\x04peer\x00\x00\x059.0.0"
    message = b"weir link\n" + struct.pack("<I", len(body)) + body
    return struct.pack("<I", len(message)) + message


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        (hello(7, 8), "release '9.0.0', with link versions 7 to 8"),
        (b"GET / HTTP/1.1\r\n\r\n", "does not speak as a Weir node"),
        (b"\xff" * 64, "does not speak as a Weir node"),
        (hello(1, 2) + b"\x03\x00\x00\x00abc", "malformed"),
    ],
    ids=["version", "http", "oversized", "garbage"],
)
def test_a_link_that_cannot_be_understood_is_closed_with_the_cause(node, said, cause):
    node.start()
    with socket.create_connection(("127.0.0.1", node.port + 1), timeout=60) as link:
        link.sendall(said)
        while link.recv(1 << 16):
            pass
    until(lambda: cause in node.log())
    assert node.status()["status"] == "healthy"


def test_a_new_broker_takes_the_topology_from_a_member_that_it_first_refused(mesh, tmp_path):
    broker, member, absent = mesh.add("broker"), mesh.add("member"), mesh.add("absent")
    mesh.start()
    member.stop()
    broker.kill()
    absent.kill()
    shutil.rmtree(broker.data)
    namesake = Node(tmp_path / "namesake", "member", ["--join", broker.address], managed=True)
    mesh.nodes.append(namesake)
    mesh.start(broker, namesake)
    member.start()
    until(lambda: "give each its own --name" in member.log())
    assert "absent" not in broker.members()
    namesake.kill()
    until(lambda: "absent" in broker.members())
