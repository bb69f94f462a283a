"""Streams cross sites: collected, merged, mirrored and audited."""

import os
import re
import shutil
import subprocess
import time
from collections import Counter

import pytest
from harness import CORPUS, ROOT, WEIR, free_port, noisy, numbered, until
from rpc import publish_batches
from sites import Application, grows, tail

MERGED = {"merge": {"at": "east"}, "mirror": {"at": ["west"]}}


def real_lines():
    """The corpus if it is there, else lines that will do."""
    texts = [file.read_bytes() for file in sorted(CORPUS.glob("*.log"))]
    lines = [line.rstrip(b"\r") for text in texts for line in text.split(b"\n")[:5000]]
    return lines or noisy(0, 5000)


def audited(node, stream="logs"):
    """Each hop's total, and the minutes' states."""
    rows = node.shell(f"audit {stream}")
    totals = Counter()
    for row in rows:
        totals.update({hop["label"]: hop["events"] for hop in row["hops"]})
    return dict(totals), {(row["state"], row["hop"]) for row in rows}


def test_three_sites_hold_every_event_once_through_kills_and_cuts(sites):
    collectors = ["collector-east-1", "collector-east-2", "collector-west", "collector-south"]
    producers = ["producer-east", "producer-west", "producer-south"]
    merger, mirror, *_ = sites.start("merger-east", "mirror-west", *collectors, *producers)
    sites.mirrored()
    texts = real_lines()
    applications = [Application(sites[name], texts=texts, pause=0.1) for name in producers]

    for name in [*producers, *collectors, merger.name, mirror.name]:
        grows(mirror, "mirror")
        sites[name].kill()
        sites[name].start()
    for link in [
        ("producer-south", "collector-south"),
        ("collector-west", merger.name),
        (merger.name, mirror.name),
    ]:
        grows(mirror, "mirror")
        sites.cut(*link)
        until(lambda link=link: link[0] in sites[link[1]].problems() + sites[link[0]].problems())
        # The others go on.
        grows(merger, "merged")
        sites.mend()

    sent = {name: each.stop() for name, each in zip(producers, applications, strict=True)}
    total = sum(map(len, sent.values()))
    until(lambda: tail(mirror, "mirror") >= total)
    merged = merger.consume("logs", "--tier", "merged")
    assert sorted(merged) == sorted(line for lines in sent.values() for line in lines)
    assert mirror.consume("logs", "--tier", "mirror") == merged
    # These two sites have one collector each, and so never failed over.
    for name in producers[1:]:
        assert [line for line in merged if line.startswith(name.encode())] == sent[name]

    totals, states = audited(sites.broker)
    assert totals.pop("collector") >= total
    assert totals == dict.fromkeys(["producer", "merger", "mirror mirror-west"], total)
    assert {hop for _, hop in states} == {None}
    # The example's pipe needs a consumer at west.
    until(lambda: [it["subject"] for it in sites.broker.status()["problems"]] == ["pipe archive"])


def test_a_batch_that_a_failover_left_on_two_collectors_is_merged_once(sites):
    merger, producer, *collectors = sites.start(
        "merger-east", "producer-east", "collector-east-1", "collector-east-2"
    )
    producer.produce("logs", numbered(0, 100))
    until(lambda: tail(merger, "merged") == 100)
    first, second = sorted(collectors, key=lambda node: -tail(node, "local"))
    assert tail(second, "local") == 0
    until(lambda: all(row["lag"] == 0 for row in producer.own("cursors list")))

    # It stores the batch, but neither its answer nor the batch gets out until later.
    sites.cuts += [(first.name, producer.name), (first.name, merger.name)]
    producer.produce("logs", numbered(100, 200))
    until(lambda: tail(merger, "merged") == 200)
    assert (tail(first, "local"), tail(second, "local")) == (200, 100)
    sites.mend()
    first.produce("logs", [b"last"])
    until(lambda: tail(merger, "merged") > 200)
    assert merger.consume("logs") == [*numbered(0, 200), b"last"]
    assert len(merger.consume("logs", "--tier", "local")) == 301


def test_the_manuals_three_sites_work_as_written(mesh, tmp_path):
    page = (ROOT / "docs/reference/transport.md").read_text().replace("config/", f"{ROOT}/config/")
    seed = free_port(3)
    page = page.replace("--data broker", "--data broker --listen 127.0.0.1:7400")
    for port in range(7400, 7450, 10):
        page = page.replace(f":{port}", f":{seed if port == 7400 else free_port(3)}")
    starts, use = re.findall("```sh\n(.*?)```", page, re.DOTALL)[:2]
    variables = {"PATH": f"{WEIR.parent}:{os.environ['PATH']}", "WEIR_NODE": f"127.0.0.1:{seed}"}
    place = {"shell": True, "cwd": tmp_path, "env": variables}
    owner = mesh.add("unused")
    owner.children += [subprocess.Popen(f"exec {line}", **place) for line in starts.splitlines()]

    def said(script):
        return subprocess.run(script, capture_output=True, text=True, **place).stdout

    until(
        lambda: said("weir shell -c nodes").count(" active ") == 5
        and " mirror " in said("weir shell -c homes")
    )
    output = said(use)
    assert output.split()[:1000] == [str(number) for number in range(1, 1001)]
    assert "MIRROR mirror" in output


def test_a_merge_takes_only_its_sources(sites):
    streams = {"logs": {"merge": {"at": "east", "from": ["west"]}}}
    merger, west, south = sites.start(
        "merger-east", "collector-west", "collector-south", streams=streams
    )
    south.produce("logs", [b"south"])
    west.produce("logs", [b"west"])
    until(lambda: tail(merger, "merged"))
    assert south.consume("logs") == [b"west"]
    assert {hop for _, hop in audited(south)[1]} == {None}
    refused = west.run("consume", "logs", "--tier", "mirror", check=False)
    assert refused.returncode == 1 and b"has no mirror tier" in refused.stderr


def test_a_groups_position_means_the_same_at_the_mirror(sites):
    small = {"logs": {"merge": {"at": "east", "max_size": "48KiB"}, "mirror": {"at": ["west"]}}}
    merger, collector = sites.start("merger-east", "collector-east", streams=small)
    lines = noisy(0, 1000)
    # A quota purges whole batches.
    publish_batches(collector, "logs", [lines[at : at + 200] for at in range(0, 1000, 200)])
    until(lambda: tail(merger, "merged") == 1000)
    assert merger.events("logs")[0]["offset"] == 200

    sites.add("mirror-west")
    mirror = sites["mirror-west"]
    until(lambda: tail(mirror, "mirror") == 1000)
    sites.mirrored()
    merger.shell("groups reset logs g 200")
    assert merger.consume("logs", "--group", "g", "--limit", 440) == lines[200:640]
    merger.kill()
    events = mirror.events("logs", "--group", "g")
    assert [event["offset"] for event in events] == list(range(640, 1000))
    assert events[0]["body"].encode() == lines[640]


def test_promote_yields_every_event_once_when_the_mergers_disk_is_gone(sites):
    names = ["collector-east", "collector-south", "producer-east", "producer-south"]
    merger, mirror, *_ = sites.start("merger-east", "mirror-west", *names)
    sites.mirrored()
    applications = [Application(sites[name], pause=0.02) for name in names[2:]]
    grows(mirror, "mirror", by=5000)
    # So that the merger has events that its mirror lacks.
    sites.cut(merger.name, mirror.name)
    grows(merger, "merged")
    merger.kill()
    shutil.rmtree(merger.data)
    sites.broker.kill()
    sites.mend()

    asked = sites["producer-south"]
    assert "no mirror at site 'south'" in asked.refusal("promote logs --to south")
    (planned,) = asked.shell("promote logs --to west --dry-run")
    assert planned["outcome"] == "would_promote"
    assert sites.home(mirror)["primary"] == merger.name
    assert [row["outcome"] for row in asked.shell("promote --all --to west")] == ["promoted"] * 2
    grows(mirror, "merged")
    sent = [line for application in applications for line in application.stop()]
    until(lambda: tail(mirror, "merged") >= len(sent))
    events = asked.events("logs")
    assert sorted(event["body"].encode() for event in events) == sorted(sent)
    assert events[0]["epoch"] < events[-1]["epoch"]

    # It outlasts the broker's return, a reload and a restart, and east becomes the mirror.
    sites.broker.start()
    sites.broker.shell("reload")
    mirror.stop()
    sites.mesh.start()
    until(lambda: tail(merger, "mirror") == len(sent))
    assert sites.home(sites.broker)["primary"] == mirror.name
    assert merger.events("logs", "--tier", "mirror") == events


def test_an_old_primary_is_fenced_and_gives_back_what_only_it_has(sites):
    merger, mirror, collector = sites.start("merger-east", "mirror-west", "collector-east")
    sites.mirrored()
    collector.produce("logs", numbered(0, 100))
    until(lambda: tail(mirror, "mirror") == 100)
    mirror.kill()
    collector.produce("logs", numbered(100, 200))
    until(lambda: tail(merger, "merged") == 200)
    merger.kill()
    collector.kill()
    shutil.rmtree(collector.data)
    sites.mesh.start(sites.broker, mirror, collector)
    mirror.shell("promote logs --to west")
    collector.produce("logs", numbered(200, 300))
    until(lambda: tail(mirror, "merged") == 200)

    merger.start()
    until(lambda: tail(mirror, "merged") == tail(merger, "mirror") == 300)
    assert tail(merger, "merged") == 0
    assert "100 events from offset 100 on" in merger.log()
    expected = numbered(0, 100) + numbered(200, 300) + numbered(100, 200)
    assert merger.consume("logs", "--tier", "mirror") == mirror.consume("logs") == expected


def test_the_brokers_topics_are_promoted_too(sites):
    mirror, collector = sites.start("mirror-west", "collector-east")
    sites.broker.shell("tenants add acme")
    until(lambda: "acme" in str(mirror.shell("tenants list")))
    assert "still answers" in collector.refusal("promote --broker --to west")
    sites.broker.kill()
    command = ["shell", "-c", "promote --broker --to west"]
    until(lambda: collector.run(*command, check=False).returncode == 0)
    collector.sees(broker="suspended")
    collector.shell("tenants add other")
    until(lambda: {"acme", "other"} <= {row["name"] for row in collector.shell("tenants list")})


@pytest.mark.parametrize(
    "victim", ["producer-east", "collector-east", "merger-east", "mirror-west"]
)
def test_replicated_acks_survive_the_loss_of_any_one_disk(sites, victim):
    merger, mirror, collector, producer = sites.start(
        "merger-east", "mirror-west", "collector-east", "producer-east"
    )
    sites.mirrored("payments")
    application = Application(producer, "payments", pause=0.02)
    grows(mirror, "mirror", "payments")
    # So that there are events that have come no further than the victim.
    onward = {collector: merger, merger: mirror}.get(sites[victim])
    if onward:
        sites.cut(victim, onward.name)
        grows(sites[victim], "local" if onward is merger else "merged", "payments")
    sites[victim].kill()
    shutil.rmtree(sites[victim].data)
    sites.mend()
    sites.mesh.start()
    grows(mirror, "mirror", "payments")
    sent = application.stop()
    until(
        lambda: min(tail(merger, "merged", "payments"), tail(mirror, "mirror", "payments"))
        >= len(sent)
    )
    merged = merger.consume("payments", "--tier", "merged")
    assert sorted(merged) == sorted(sent)
    assert mirror.consume("payments", "--tier", "mirror") == merged


def test_replicated_acks_refuse_rather_than_degrade(sites, node):
    collector, producer = sites.start("collector-east", "producer-east")
    collector.kill()
    refused = producer.produce("payments", [b"early"], "--timeout", "3s", check=False)
    assert refused.returncode == 1 and b"no second node" in refused.stderr
    collector.start()
    producer.produce("payments", [b"late"])
    assert b"late" in collector.consume("payments", "--tier", "local")

    node.start(streams={"payments": {"acks": "replicated"}})
    refused = node.produce("payments", [b"alone"], "--timeout", "300ms", check=False)
    assert refused.returncode == 1 and b"no second node" in refused.stderr


def test_a_merger_without_a_mirror_is_rebuilt_and_its_reader_starts_over(sites):
    streams = {"logs": {"merge": {"at": "east"}}}
    merger, collector = sites.start("merger-east", "collector-east", streams=streams)
    reader = collector.spawn("consume", "logs", stdout=subprocess.PIPE)
    collector.produce("logs", numbered(0, 10))
    assert [reader.stdout.readline().rstrip() for _ in range(10)] == numbered(0, 10)
    merger.kill()
    shutil.rmtree(merger.data)
    collector.produce("logs", numbered(10, 15))
    merger.start()
    assert [reader.stdout.readline().rstrip() for _ in range(15)] == numbered(0, 15)


@pytest.mark.parametrize("role", ["mirror", "collector"])
def test_a_batch_crosses_to_a_site_once_however_many_read_it(sites, role):
    merger, collector, other, consumer = sites.start(
        "merger-east", "collector-east", f"{role}-west", "consumer-west", streams={"logs": MERGED}
    )
    if role == "mirror":
        sites.mirrored()
    followers = [
        node.spawn("consume", "logs", stdout=subprocess.PIPE) for node in (other, consumer)
    ]
    lines = noisy(0, 100_000)
    collector.produce("logs", lines)
    for follower in followers:
        assert [follower.stdout.readline().rstrip() for _ in lines] == lines
    for flags in [], ["--group", "g"], ["--group", "h"]:
        assert other.consume("logs", *flags) == lines
    (stored,) = [row["bytes"] for row in merger.own("streams logs") if row["tail"]]
    westward = sum(
        count for (sender, to), count in sites.carried.items() if "east" in sender and "west" in to
    )
    assert stored <= westward < stored * 1.1


def test_each_tier_purges_by_its_own_retention_but_never_what_the_next_is_owed(sites):
    streams = {"logs": MERGED | {"retention": "1s", "merge": {"at": "east", "retention": "1s"}}}
    streams["logs"]["mirror"] = {"at": ["west"], "retention": "1h"}
    merger, mirror, collector = sites.start(
        "merger-east", "mirror-west", "collector-east", streams=streams
    )
    sites.mirrored()
    collector.produce("logs", numbered(0, 100))
    until(lambda: tail(mirror, "mirror") == 100)
    until(lambda: merger.consume("logs", "--tier", "merged") == [])
    mirror.stop()
    sites.broker.sees(**{mirror.name: "suspended"})
    collector.produce("logs", numbered(100, 200))
    until(lambda: collector.consume("logs", "--tier", "local") == [])
    until(lambda: merger.consume("logs", "--tier", "merged") == numbered(100, 200))
    assert ("in_flight", "mirror mirror-west") in audited(merger)[1]

    mirror.start()
    until(lambda: merger.consume("logs", "--tier", "merged") == [])
    assert mirror.consume("logs") == numbered(0, 200)
    behind = merger.run("consume", "logs", "--tier", "merged", "--from", 50, "--no-follow")
    assert b"missed 150 events of partition 0, offsets 50 to 199" in behind.stderr


def test_the_audit_names_the_hop_that_is_short(sites):
    streams = {"logs": {"merge": {"at": "east"}}}
    merger, collector, producer = sites.start(
        "merger-east", "collector-east", "producer-east", streams=streams
    )
    producer.produce("logs", numbered(0, 100))
    until(lambda: tail(merger, "merged") == 100)
    merger.consume("logs", "--group", "g", "--limit", 30)
    totals, states = audited(producer)
    assert totals == {"producer": 100, "collector": 100, "merger": 100, "group g": 30}
    assert ("in_flight", "group g") in states
    *_, merged, group = producer.shell("audit logs")[0]["hops"]
    assert merged["p99_seconds"] > 0 and (group["role"], group["name"]) == ("group", "g")
    merger.consume("logs", "--group", "g")

    # The only copy of these is given up.
    collector.stop()
    producer.produce("logs", numbered(100, 150))
    for cursor in ["_spool/shipper", "_spool/second-copy"]:
        producer.own(f"cursors seek logs {cursor} latest")
    sites.mesh.start()
    audit = producer.run("shell", "-c", "audit logs", check=False)
    assert audit.returncode == 1 and b" short " in audit.stdout


def test_a_capped_link_makes_no_spike_after_an_outage(sites):
    links = [{"from": "south", "to": "east", "bandwidth": "400KB"}]
    merger, collector = sites.start(
        "merger-east", "collector-south", streams={"logs": {"merge": {"at": "east"}}}, links=links
    )
    merger.stop()
    lines = noisy(0, 30_000)
    collector.produce("logs", lines)
    (stored,) = [row["bytes"] for row in collector.own("streams logs")]
    began = time.monotonic()
    merger.start()
    until(lambda: tail(merger, "merged") == len(lines))
    # A lower bound, which no slow machine can break. The first reads are free.
    assert time.monotonic() - began > stored / 400_000 - 1
