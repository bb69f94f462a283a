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
    Sink,
    Subscription,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    numbered,
    pipe,
    send_tcp,
    to_file,
    to_tcp,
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


@pytest.mark.parametrize("holder", ["collector", "consumer"])
def test_an_event_produced_at_one_node_is_consumed_at_another(mesh, holder):
    broker, middle, producer = mesh.add("broker", "broker"), mesh.add("m", holder), mesh.add("p")
    mesh.start()
    following = middle.spawn("consume", "clicks", stdout=subprocess.PIPE)
    producer.produce("clicks", numbered(0, 5000))
    assert [following.stdout.readline().rstrip() for _ in range(5000)] == numbered(0, 5000)
    for node in mesh.nodes:
        assert node.consume("clicks") == numbered(0, 5000)
    places = {(row["node"], row["tier"]) for row in broker.shell("streams clicks") if row["tail"]}
    assert places == {("p", "spool"), ("m" if holder == "collector" else "p", "local")}


def test_a_group_reads_every_partition_once_through_any_node(mesh):
    broker = mesh.add("broker", "broker")
    first, second = mesh.add("c1", "collector"), mesh.add("c2", "collector")
    mesh.start()
    first.produce("s", numbered(0, 100, "a"))
    second.produce("s", numbered(0, 100, "b"))
    assert len({event["partition"] for event in broker.events("s")}) == 2
    assert sorted(broker.consume("s", "--group", "g")) == sorted(
        numbered(0, 100, "a") + numbered(0, 100, "b")
    )
    first.produce("s", [b"later"])
    assert second.consume("s", "--group", "g") == [b"later"]

    until(lambda: all("s" in m["streams"] for m in members_of(broker) if m["name"] != "broker"))
    second.kill()
    partial = broker.run("consume", "s", "--no-follow", "--timeout", "1s", check=False)
    assert partial.returncode == 1 and b"node c2 holds a part" in partial.stderr
    assert partial.stdout.split() == [*numbered(0, 100, "a"), b"later"]


def members_of(node):
    services = json.loads(node.get("/topology")[1])["services"]
    clusters = [cluster for service in services for cluster in service["clusters"]]
    return [member for c in clusters for site in c["partitions"] for member in site["members"]]


def test_copies_of_a_pipe_share_a_stream_held_elsewhere(mesh, tmp_path):
    reader = pipe(from_stream("s"), out=to_file(tmp_path / "${WEIR_NAME}.txt"))
    broker = mesh.add("broker", "broker", pipes={"r": reader | {"place": {"role": "consumer"}}})
    collectors = [mesh.add(f"c{n}", "collector") for n in range(3)]
    readers = [mesh.add(f"r{n}", "consumer") for n in range(2)]
    mesh.start()
    assert {row["node"] for row in broker.shell("pipes")} == {"r0", "r1"}

    def delivered():
        return sorted(line for node in readers for line in lines_of(tmp_path / f"{node.name}.txt"))

    def produce_everywhere(first, end):
        for node in collectors:
            node.produce("s", numbered(first, end, node.name))
        return sorted(line for node in collectors for line in numbered(0, end, node.name))

    wanted = produce_everywhere(0, 1000)
    until(lambda: sum(row["delivered"] for row in broker.shell("ledger r")) == 3000)
    assert delivered() == wanted
    assert all(lines_of(tmp_path / f"{node.name}.txt") for node in readers)
    readers[0].kill()
    wanted = produce_everywhere(1000, 2000)
    until(lambda: delivered() == wanted)


def test_a_queue_stays_on_its_node_unless_it_is_listed(mesh, out):
    ports = {"kept": free_port(), "shared": free_port()}
    pipes = {name: pipe(from_tcp(port)) | {"place": {"name": "p"}} for name, port in ports.items()}
    pipes["kept"]["senders"] = {"out": to_file(out)}
    broker = mesh.add("broker", streams={"shared": {}}, pipes=pipes)
    producer = mesh.add("p")
    mesh.start()
    for port in ports.values():
        send_tcp(port, b"over tcp\n")
    until(lambda: broker.stored("shared") == 1)
    broker.produce("kept", [b"through the broker"])
    until(lambda: sorted(lines_of(out)) == [b"over tcp", b"through the broker"])
    assert [row["tier"] for row in producer.own("streams kept")] == ["local"]
    assert len(broker.consume("kept")) == 2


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


def test_senders_spread_over_active_collectors_and_leave_a_dead_one(mesh):
    broker, producer = mesh.add("broker", "broker"), mesh.add("p")
    collectors = [mesh.add(f"c{n}", "collector") for n in range(2)]
    elsewhere = mesh.add("far", "collector", site="west")
    mesh.start()
    streams = [f"s{n}" for n in range(12)]

    def held_by(node):
        return sum(row["tail"] for row in node.own("streams"))

    for stream in streams:
        producer.produce(stream, [b"first"])
    until(lambda: sum(map(held_by, collectors)) == 12)
    before = held_by(collectors[1])
    assert 0 < before < 12 and held_by(elsewhere) == 0
    collectors[0].kill()
    for stream in streams:
        producer.produce(stream, [b"second"])
    until(lambda: held_by(collectors[1]) == before + 12)
    mesh.start()
    assert all(sorted(broker.consume(stream)) == [b"first", b"second"] for stream in streams)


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


def test_a_node_that_joins_later_is_read_from_its_start_by_a_sender_from_latest(mesh, out):
    reader = pipe(from_stream("s"), out=to_file(out, **{"from": "latest"}))
    mesh.add("broker", "broker", pipes={"r": reader | {"place": {"name": "r"}}})
    first, consumer = mesh.add("c1", "collector"), mesh.add("r", "consumer")
    mesh.start()
    until(lambda: first.own("cursors list"))
    consumer.stop()
    second = mesh.add("c2", "collector")
    mesh.start(second)
    first.produce("s", [b"a"])
    second.produce("s", [b"b"])
    consumer.start()
    until(lambda: sorted(lines_of(out)) == [b"a", b"b"])


def test_an_open_publisher_follows_its_stream_into_a_new_pipe(mesh, out):
    mesh.add("broker", "broker")
    collector, producer = mesh.add("c", "collector"), mesh.add("p", None, streams={})
    mesh.start()
    client = producer.spawn("produce", "app", stdin=subprocess.PIPE, bufsize=0)
    client.stdin.write(b"one\n")
    until(lambda: collector.stored("app") == 1)
    producer.configure(pipes={"app": pipe(from_tcp(free_port()), out=to_file(out))})
    producer.shell("reload")
    client.communicate(b"two\n")
    assert client.returncode == 0
    until(lambda: b"two" in lines_of(out))


def test_a_queue_that_is_no_longer_listed_keeps_its_senders_places(mesh, out):
    port, late_port = free_port(), free_port()
    pipes = {"q": pipe(from_tcp(port), out=to_file(out), late=to_tcp(late_port))}
    mesh.add("broker", "broker")
    producer = mesh.add("p", None, streams={"q": {}}, pipes=pipes)
    mesh.start()
    send_tcp(port, b"a\nb\n")
    producer.settled("q/out", 2)
    producer.configure(pipes=pipes)
    producer.shell("reload")
    send_tcp(port, b"c\n")
    with Sink(late_port) as sink:
        until(lambda: len(sink.lines) >= 3 and len(lines_of(out)) >= 3)
        assert sink.lines == lines_of(out) == [b"a", b"b", b"c"]
    # One log has all three, so their order is not luck.
    tails = {row["partition"]: row["tail"] for row in producer.own("streams q")}
    assert tails[1] == 3


def test_a_start_offset_that_only_one_partition_has_reached(mesh):
    broker = mesh.add("broker", "broker")
    first, second = mesh.add("c1", "collector"), mesh.add("c2", "collector")
    mesh.start()
    first.produce("s", numbered(0, 10, "a"))
    second.produce("s", numbered(0, 3, "b"))
    assert broker.consume("s", "--from", 8) == [b"a8", b"a9"]
    broker.shell("drain c1")
    assert first.process.wait(60) == 0
    assert broker.consume("s", "--from", 8) == [b"a8", b"a9"]


def test_a_tenants_stream_quota_stops_neither_a_spool_nor_a_drain(mesh, tmp_path, monkeypatch):
    broker, producer = mesh.add("broker", "broker"), mesh.add("p")
    first = mesh.add("c1", "collector")
    mesh.start()
    admin = add_admin_token(monkeypatch, *mesh.nodes)
    broker.shell("tenants add acme 'a*' --max-streams 1")
    broker.shell(f"tokens add acme app {tmp_path}/token")
    token = ["--token-file", tmp_path / "token"]

    def produce(node, stream):
        until(lambda: node.produce(stream, [b"x"], *token, check=False).returncode == 0)

    produce(first, "a1")
    produce(producer, "a2")
    until(lambda: first.stored("acme/a2") == 1)
    second = mesh.add("c2", "collector", "--token-file", admin)
    mesh.start()
    produce(second, "a3")
    broker.shell("drain c1")
    assert first.process.wait(60) == 0
    assert [second.consume(f"a{n}", *token) for n in (1, 2, 3)] == [[b"x"]] * 3


def test_an_event_too_large_for_another_mesh_costs_only_itself(mesh, node):
    far = mesh.add("far", None, node={"max_event_size": "64KiB"}).start()
    sender = {"forwarders": [{"type": "weir", "nodes": [far.address], "stream": "s"}]}
    node.start(pipes={"f": pipe(from_stream("s"), out=sender)})
    node.produce("s", [Random(1).randbytes(1_500_000).hex().encode(), b"after"])
    assert node.settled("f/out", 2)["dead_lettered"] == 1
    assert far.consume("s") == [b"after"]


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
