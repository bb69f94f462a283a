"""A stream is written and read through any node, wherever its partitions are held."""

import json
import subprocess
from random import Random

import pytest
from harness import (
    Sink,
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
)
from tokens import add_admin_token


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
