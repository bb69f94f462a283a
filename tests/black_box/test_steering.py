"""Rollouts, drains, outside instances and the autoscaler."""

import http.server
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import pytest
from harness import (
    WEIR,
    Load,
    Sink,
    Subscription,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    noisy,
    numbered,
    pipe,
    send_tcp,
    to_file,
    to_tcp,
    until,
)


def written(path, **config):
    path.write_text("---\n" + json.dumps(config))
    return path


def configs(node):
    return {name: row["config"] for name, row in node.members().items()}


def test_a_rollout_reaches_the_nodes_without_a_config_of_their_own(mesh, tmp_path):
    broker, east, west = mesh.add("broker"), mesh.add("e"), mesh.add("w", site="west")
    own = mesh.add("own", streams={"mine": {}})
    mesh.start()
    seen = Subscription(broker, "instance-notifier")
    before = configs(broker)
    secret = "credential-0123456789"
    tokens = {"app": {"token": secret, "rights": "publish"}}
    reader = pipe(from_stream("s"), out=to_file(tmp_path / "${WEIR_NAME}.txt"))
    config = written(tmp_path / "new.yaml", rpc={"open": True}, tokens=tokens, pipes={"r": reader})

    planned = {row["member"]: row for row in east.shell(f"rollout {config} --dry-run")}
    assert planned["w"]["outcome"] == "valid" and "added pipe r" in planned["w"]["detail"]
    assert configs(broker) == before
    assert [row["member"] for row in east.shell(f"rollout {config} --site west")] == ["w"]
    assert [row["node"] for row in broker.shell("pipes")] == ["w"]
    outcomes = {row["member"]: row["outcome"] for row in east.shell(f"rollout {config}")}
    assert outcomes == {"broker": "applied", "e": "applied", "w": "applied", "own": "skipped"}
    after = configs(broker)
    assert after["broker"] == after["e"] == after["w"] != after["own"] == before["own"]

    until(lambda: len(seen.of("artifactWithdrawn")) == 4)
    trials = [artifact["member"] for artifact in seen.of("artifactUpdated")]
    assert trials == ["w", "", "e", "w", "broker", ""]
    stored = b"".join(f.read_bytes() for f in (broker.data / "store").iterdir() if f.is_file())
    assert secret.encode() not in stored + json.dumps(seen.events).encode()
    assert all(secret not in node.log() for node in mesh.nodes)
    assert (west.data / "config.yaml").stat().st_mode & 0o077 == 0
    assert own.own("pipes") == []


def test_a_merge_that_the_broker_has_skipped_is_a_problem(mesh, tmp_path):
    broker, merger = mesh.add("broker", "broker", streams={"s": {}}), mesh.add("m", "merger")
    mesh.start()
    merged = {"streams": {"s": {"merge": {"at": "east"}}}}
    broker.shell(f"rollout {written(tmp_path / 'new.yaml', **merged)}")
    until(lambda: "stream s: is not merged; the broker decides that" in merger.problems())
    broker.configure(**merged)
    broker.shell("reload")
    until(lambda: not merger.problems())


@pytest.mark.parametrize("fault", ["typo", "port"])
def test_a_bad_rollout_leaves_every_node_on_the_old_config(mesh, tmp_path, fault):
    broker = mesh.add("broker")
    ports = {name: free_port() for name in ["a", "b", "c"]}
    for name in ports:
        mesh.add(name)
    mesh.start()

    def listening(prefix):
        return {
            prefix + name: pipe(from_tcp(port)) | {"place": {"name": name}}
            for name, port in ports.items()
        }

    broker.shell(f"rollout {written(tmp_path / 'old.yaml', pipes=listening('old_'))}")
    before = configs(broker)
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        bad = listening("new_")
        if fault == "typo":
            bad["new_c"]["sendres"] = {}
        else:
            bad["new_c"]["gatherer"] = from_tcp(taken.getsockname()[1])
        refusal = broker.refusal(f"rollout {written(tmp_path / 'bad.yaml', pipes=bad)}")
    if fault == "typo":
        assert "nothing was changed" in refusal and "did you mean 'senders'" in refusal
    else:
        assert "c: pipe" in refusal or "c: cannot listen" in refusal
        assert "rolled back" in refusal and "added pipe new_a" in mesh.nodes[1].log()
    assert configs(broker) == before
    assert sorted(row["name"] for row in broker.shell("pipes")) == ["old_a", "old_b", "old_c"]
    send_tcp(ports["a"], b"still served\n")
    until(lambda: mesh.nodes[1].stored("old_a") == 1)
    until(lambda: broker.status()["status"] == "healthy")


def test_a_rollout_that_the_brokers_crash_cuts_short_is_taken_back(mesh, tmp_path):
    broker, first, second = mesh.add("broker"), mesh.add("a"), mesh.add("b")
    mesh.start()
    second.shell("pause /cluster/config_follower")
    config = written(tmp_path / "new.yaml", pipes={"r": pipe(from_stream("s"))})
    first.spawn("shell", "-c", f"rollout {config}", stderr=subprocess.DEVNULL)
    until(lambda: first.own("pipes"))
    broker.kill()
    mesh.start()
    second.shell("resume /cluster/config_follower")
    until(lambda: set(configs(broker).values()) == {None})
    assert broker.shell("pipes") == []


def test_a_drained_collector_hands_over_its_logs_and_no_reader_notices(mesh, out):
    reader = pipe(from_stream("s"), out=to_file(out)) | {"place": {"role": "broker"}}
    broker, producer = mesh.add("broker", "broker", pipes={"r": reader}), mesh.add("p")
    collectors = [mesh.add(f"c{n}", "collector") for n in range(2)]
    mesh.start()
    history = noisy(0, 100_000)
    producer.produce("s", history)
    until(lambda: len(lines_of(out)) == len(history))
    assert broker.consume("s", "--group", "g") == history
    (leaver,) = [node for node in collectors if node.stored("s")]
    seen = Subscription(broker, "topology")
    with (out.parent / "followed").open("wb") as followed:
        broker.spawn("consume", "s", stdout=followed)
    client = producer.spawn("produce", "s", stdin=subprocess.PIPE, bufsize=0)
    load = Load(client.stdin.write, "live ")
    until(lambda: len(lines_of(out)) > len(history))

    producer.shell(f"drain {leaver.name}")
    assert leaver.process.wait(60) == 0
    live = load.stop()
    client.stdin.close()
    assert client.wait(60) == 0
    everything = sorted(history + live)
    for path in (out, out.parent / "followed"):
        until(lambda path=path: len(lines_of(path)) >= len(everything))
        assert sorted(lines_of(path)) == everything
    assert sorted(broker.consume("s")) == everything
    assert sorted(broker.consume("s", "--group", "g")) == sorted(live)
    assert seen.types_about(leaver.name) == [
        "memberMaintenanceMode",
        "memberReadyToShutdown",
        "memberTerminated",
    ]
    mesh.start()
    assert sorted(broker.consume("s")) == everything


def test_a_drained_node_that_is_back_before_its_order_has_ended_stays(mesh):
    broker, leaver = mesh.add("broker", "broker"), mesh.add("c", "collector")
    mesh.start()
    leaver.shell("pause /cluster/drain_coordinator")
    orders = Subscription(broker, "instance-notifier")
    broker.spawn("shell", "-c", "drain c", stderr=subprocess.DEVNULL)
    until(lambda: orders.of("cleanupMember"))
    broker.shell("pause /broker/manager")
    leaver.run("shell", "-c", "resume /cluster/drain_coordinator", check=False)
    assert leaver.process.wait(60) == 0
    mesh.start()
    until(lambda: orders.of("cleanupEnded"))


def test_a_drain_passes_a_stuck_queue_on_or_waits_for_it(mesh):
    port = free_port()
    stuck = pipe(from_stream("in", filters=[{"type": "drop", "when": 'body == "x"'}]))
    stuck |= {"senders": {"out": to_tcp(port)}, "place": {"role": "collector"}}
    broker = mesh.add("broker", "broker", pipes={"p": stuck})
    first, second = mesh.add("a", "collector"), mesh.add("b", "collector")
    mesh.start()
    first.produce("in", numbered(0, 1000))
    assert "cannot be drained" in broker.refusal("drain broker")
    broker.shell("drain a")
    assert first.process.wait(60) == 0

    broker.shell("drain --cluster collector.east")
    until(lambda: "no active node can take stream 'in'" in broker.problems())
    assert second.get("/ready")[0] == 503
    refused = second.produce("in", [b"late"], "--timeout", "200ms", check=False)
    assert b"draining" in refused.stderr
    broker.shell("drain b --cancel")
    broker.sees(b="active")
    second.produce("in", [b"1000"])
    with Sink(port) as sink:
        until(lambda: len(sink.lines) >= 1001)
        assert sorted(sink.lines) == sorted(numbered(0, 1001))


SERVER = """
import os, socket, sys
path = os.environ["WEIR_ARTIFACT"]
text = open(path).read() if os.path.exists(path) else "none"
if "bad" in text:
    sys.exit(3)
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        with listener.accept()[0] as client:
            client.sendall(text.encode())
"""


def instance(node, name, *flags, command):
    names = ["--service", "shop", "--cluster", "web", "--name", name, "--advertise", "127.0.0.1"]
    return node.spawn("instance", *names, *flags, "--", *command)


def served(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        return connection.recv(100)


def test_an_instance_reports_takes_artifacts_and_obeys_cleanup(mesh, tmp_path):
    broker, other = mesh.add("broker"), mesh.add("other")
    mesh.start()
    seen = Subscription(broker, "topology instance-status health-stats")
    port = free_port()
    flags = ["--port", f"http={port}", "--artifact", tmp_path / "artifact"]
    running = instance(other, "web1", *flags, command=[sys.executable, "-c", SERVER, port])
    broker.sees(web1="active")
    (group,) = json.loads(broker.get("/topology?format=prometheus&service=shop")[1])
    assert group["targets"] == [f"127.0.0.1:{port}"]
    assert group["labels"]["__meta_weir_cluster"] == "web"
    until(lambda: [s for s in seen.of("memberHealth") if s["member"] == "web1"])

    (tmp_path / "next").write_text("version 2")
    assert broker.shell(f"rollout {tmp_path}/next --cluster web")[0]["outcome"] == "applied"
    assert served(port) == b"version 2"
    (tmp_path / "next").write_text("bad")
    assert "exited with 3" in broker.refusal(f"rollout {tmp_path}/next --cluster web")
    broker.sees(web1="active")
    assert served(port) == b"version 2"

    broker.shell("drain --cluster web")
    assert running.wait(60) == 0
    with pytest.raises(ConnectionRefusedError):
        served(port)
    until(lambda: seen.of("serviceRemoved") == [{"name": "shop"}])
    assert seen.of("clusterCreated") == seen.of("clusterRemoved") == [{"name": "web"}]
    reported = [kind for kind in seen.types_about("web1") if kind.startswith("instance")]
    assert reported[0] == "instanceStarted" and reported[-1] == "instanceReadyToShutdown"


def test_an_instance_that_fails_or_cannot_run_says_so(node):
    node.start()
    assert instance(node, "web1", command=["sh", "-c", "sleep 1; exit 7"]).wait(60) == 7
    node.sees(web1="suspended")
    assert instance(node, "web2", command=["true"]).wait(60) == 0
    assert instance(node, "web3", command=["/nonexistent"]).wait(60) == 1
    assert instance(node, "test", command=["true"]).wait(60) == 1
    assert "web2" not in node.members()


SCALE = """#!/bin/sh
echo "$WEIR_ACTION $WEIR_MEMBER" >> actions
[ "$WEIR_ACTION" = start ] || exit 0
"$1" node --name "$WEIR_MEMBER" --role collector --site east --join "$WEIR_JOIN" \\
  --data "$WEIR_MEMBER" --listen "127.0.0.1:$2" > started.log 2>&1 &
echo $! > pid
"""


@pytest.fixture
def scaled(mesh):
    """A broker that may start a second collector, and the first."""
    script = mesh.home / "scale"
    script.write_text(SCALE)
    script.chmod(0o755)
    policy = {"max": 2, "load_percent": 0, "in_flight": 1, "cool_down": "1s"}
    policy["command"] = [str(script), str(WEIR), str(free_port(3))]
    scaling = {"clusters": {"collector.east": policy}}
    broker = mesh.add("broker", "broker", health={"window": "2s"}, autoscaler=scaling)
    first = mesh.add("first", "collector")
    mesh.start(first, broker)
    yield broker, first
    if (broker.home / "pid").exists() and "stopped" not in (
        broker.home / "started.log"
    ).read_text():
        os.kill(int((broker.home / "pid").read_text()), signal.SIGKILL)


def started_by(broker):
    actions = until(lambda: lines_of(broker.home / "actions"))
    verb, name = actions[0].decode().split()
    assert verb == "start"
    broker.sees(**{name: "active"})
    return name


def test_load_makes_the_autoscaler_start_a_node_and_later_drain_it(scaled):
    broker, first = scaled
    stop = threading.Event()

    def flood(client):
        block = b"".join(line + b"\n" for line in noisy(0, 5000))
        while not stop.is_set():
            client.stdin.write(block)
        client.stdin.close()

    broker.configure(**json.loads(broker.config.read_text()), streams={"s": {"max_size": "32MiB"}})
    broker.shell("reload")
    clients = [first.spawn("produce", "s", stdin=subprocess.PIPE) for _ in range(4)]
    for client in clients:
        threading.Thread(target=flood, args=(client,), daemon=True).start()
    try:
        name = started_by(broker)
        address = broker.members()[name]["address"]
        subprocess.run([WEIR, "produce", "t", "--node", address], input=b"kept\n", check=True)
    finally:
        stop.set()

    until(lambda: lines_of(broker.home / "actions")[-1] == f"remove {name}".encode())
    until(lambda: "stopped" in (broker.home / "started.log").read_text())
    assert first.consume("t") == [b"kept"]
    decisions = first.shell("autoscaler")
    assert [row["decision"] for row in decisions[:3]] == [
        f"{verb} {name}" for verb in ["start", "drain", "remove"]
    ]
    assert "in_flight is" in decisions[0]["reason"] and "in a minute" in decisions[0]["reason"]


def test_the_autoscaler_replaces_a_faulty_node_and_keeps_its_data(scaled):
    broker, first = scaled
    first.kill()
    started_by(broker)
    assert broker.shell("autoscaler")[0]["reason"] == "first is faulty"
    assert broker.members()["first"]["state"] == "suspended"


def test_the_autoscalers_last_line_is_of_the_present_while_it_cools_down(mesh):
    scaling = {"clusters": {"collector.east": {"max": 2, "dry_run": True, "cool_down": "1h"}}}
    broker = mesh.add("broker", "broker", autoscaler=scaling)
    first = mesh.add("first", "collector")
    mesh.start(first, broker)
    first.kill()
    until(lambda: broker.shell("autoscaler")[0]["decision"] == "would start a member")
    until(lambda: broker.shell("autoscaler")[-1]["reason"] == "first is faulty; this is a dry run")
    mesh.start()
    assert "faulty" not in broker.shell("autoscaler")[-1]["reason"]


def test_the_autoscaler_posts_to_a_webhook_or_only_explains(node):
    posts = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if posts[-1]["cluster"] == "web" else 500)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", free_port()), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = {
            "max": 1,
            "service": "shop",
            "webhook": f"http://127.0.0.1:{server.server_port}/k3y",
        }
        clusters = {"web": hook | {"start_timeout": "1s"}, "broken": hook}
        node.start(autoscaler={"clusters": clusters | {"dry": hook | {"dry_run": True}}})
        until(
            lambda: [p["action"] for p in posts if p["cluster"] == "web"][:2] == ["start", "remove"]
        )
        server.shutdown()
    assert posts[0]["join"] == node.address
    assert "dry" not in {post["cluster"] for post in posts}
    decisions = {
        (row["cluster"], row["decision"].split()[0]): row for row in node.shell("autoscaler")
    }
    assert decisions["dry", "would"]["reason"] == "it has 0 members, and min is 1"
    assert decisions["broken", "failed"]["reason"] == "the webhook answered 500"
    assert "has not joined in 1s" in decisions["web", "remove"]["reason"]
    assert "k3y" not in node.log()
