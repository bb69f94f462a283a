"""Merged streams under full quotas, changing configs and nodes that leave."""

import shutil

from harness import (
    Sink,
    free_port,
    from_stream,
    lines_of,
    noisy,
    numbered,
    pipe,
    to_file,
    to_tcp,
    until,
)
from sites import tail
from tokens import add_admin_token

EAST = {"merge": {"at": "east"}}
MIRRORED = EAST | {"mirror": {"at": ["west"]}}


def fill(node, stream="logs", *flags):
    """Produces until it is refused. Returns what was acknowledged, and the refusal."""
    sent = []
    for first in range(0, 10_000, 100):
        lines = noisy(first, first + 100)
        run = node.produce(stream, lines, "--timeout", "1s", *flags, check=False)
        if run.returncode:
            return sent, run.stderr.decode()
        sent += lines
    raise AssertionError("it was never refused")


def cursors(node):
    return {row["name"] for row in node.own("cursors list")}


def reconfigure(sites, **config):
    sites.broker.configure(**config)
    sites.broker.shell("reload")


def test_a_collector_holds_its_events_for_a_merger_that_it_has_never_met(sites):
    streams = {"logs": {"max_size": "64KiB", "merge": {"at": "east", "max_size": "1GiB"}}}
    (collector,) = sites.start("collector-east", streams=streams)
    sent, refusal = fill(collector)
    assert "_merge/merger" in refusal
    sites.add("merger-east")
    until(lambda: tail(sites["merger-east"], "merged") >= len(sent))
    # The run that was refused may have got its first lines in.
    merged = collector.consume("logs")
    assert merged == (sent + noisy(len(sent), len(sent) + 100))[: max(len(sent), len(merged))]

    reconfigure(sites, streams={"logs": {"max_size": "64KiB"}})
    until(lambda: not cursors(collector))


def test_a_replicated_spool_keeps_the_second_copy_until_it_is_merged(sites):
    streams = {"logs": EAST | {"acks": "replicated", "spool": {"max_size": "64KiB"}}}
    merger, collector, producer = sites.start(
        "merger-east", "collector-east", "producer-east", streams=streams
    )
    merger.stop()
    sent, refusal = fill(producer)
    assert "_spool/second-copy" in refusal
    collector.kill()
    shutil.rmtree(collector.data)
    sites.mesh.start()
    producer.produce("logs", later := noisy(20_000, 20_500))
    until(lambda: merger.consume("logs")[-1:] == later[-1:])
    # What was refused may have arrived too.
    merged = merger.consume("logs")
    assert (merged[: len(sent)], merged[-len(later) :]) == (sent, later)


def test_a_promotion_keeps_what_a_sender_is_owed(sites):
    port = free_port()
    streams = {"logs": MIRRORED | {"retention": "1s"}, "clock": {"retention": "2s"}}
    reader = pipe(from_stream("logs"), out=to_tcp(port)) | {"place": {"role": "collector"}}
    merger, mirror, collector = sites.start(
        "merger-east", "mirror-west", "collector-east", streams=streams, pipes={"p": reader}
    )
    sites.mirrored()
    until(lambda: "p/out" in cursors(merger))
    collector.produce("logs", numbered(0, 100))
    until(lambda: tail(mirror, "mirror") == 100)
    collector.produce("clock", [b"once this has expired, so would they have"])
    until(lambda: collector.consume("clock") == [])
    mirror.shell("promote logs --to west")
    until(lambda: tail(mirror, "merged") == 100)
    with Sink(port) as sink:
        until(lambda: len(sink.lines) >= 100)
        assert collector.settled("p/out", 100)["delivered"] == 100
    until(lambda: merger.consume("logs", "--tier", "mirror") == [])


def test_a_drain_keeps_a_log_on_its_side_of_the_merge(sites):
    streams = {"logs": {"merge": {"at": "east", "from": ["west"]}}}
    merger, west, south = sites.start(
        "merger-east", "collector-west", "collector-south", streams=streams
    )
    until(lambda: sites.home(west))
    merger.stop()
    west.produce("logs", [b"west"])
    south.produce("logs", [b"south"])
    sites.broker.shell("drain collector-west")
    until(lambda: "wait to be merged" in west.problems())
    merger.start()
    until(lambda: "no active node can take" in west.problems())
    sites.broker.shell("drain collector-west --cancel")
    sites.mesh.start()
    sites.broker.shell("drain collector-south")
    assert south.process.wait(60) == 0
    west.produce("logs", [b"later"])
    until(lambda: tail(merger, "merged") >= 2)
    assert merger.consume("logs") == [b"west", b"later"]


def test_spools_send_again_what_a_drain_has_left_only_on_the_primarys_disk(mesh):
    broker = mesh.add("broker", "broker", streams={"logs": EAST})
    old, producer = mesh.add("old", "collector"), mesh.add("producer", "producer")
    mesh.start()
    producer.produce("logs", numbered(0, 100))
    until(lambda: tail(old, "local") == 100)
    both = mesh.add("both", "merger,collector")
    mesh.start()
    until(lambda: tail(both, "merged") == 100)
    until(lambda: {row["held"] for row in producer.own("ledger")} == {0})
    broker.shell("drain old")
    assert old.process.wait(60) == 0
    both.kill()
    shutil.rmtree(both.data)
    both.start()
    until(lambda: tail(both, "merged") >= 100)
    assert both.consume("logs") == numbered(0, 100)


def test_a_tenants_full_quota_does_not_stop_its_merge(mesh, tmp_path, monkeypatch):
    broker = mesh.add("broker", "broker", streams={"logs": EAST})
    both = mesh.add("both", "merger,collector")
    mesh.start()
    add_admin_token(monkeypatch, broker, both)
    broker.shell("tenants add acme logs --disk 64KiB")
    broker.shell(f"tokens add acme app {tmp_path}/token")
    token = ["--token-file", tmp_path / "token"]
    # The quota has room for it once, and not twice.
    large = noisy(0, 1, size=100_000)
    until(lambda: both.produce("logs", large, *token, check=False).returncode == 0)
    until(lambda: tail(both, "merged", "acme/logs") == 1)
    assert sum(row["bytes"] for row in both.own("streams") if row["name"] == "acme/logs") > 64 << 10


def test_a_pipe_lets_go_of_the_local_tier_when_its_stream_is_merged(sites, out):
    pipes = {"p": pipe(from_stream("logs"), out=to_file(out)) | {"place": {"role": "merger"}}}
    _, collector = sites.start("merger-east", "collector-east", pipes=pipes)
    collector.produce("logs", [b"before"])
    until(lambda: lines_of(out) == [b"before"])
    reconfigure(sites, streams={"logs": EAST}, pipes=pipes)
    until(lambda: cursors(collector) == {"_merge/merger"})
    collector.produce("logs", [b"after"])
    until(lambda: lines_of(out)[-1] == b"after")


def test_status_names_a_site_that_has_no_node(sites):
    streams = {"logs": {"merge": {"at": "east", "from": ["suoth"]}, "mirror": {"at": ["wset"]}}}
    sites.start("merger-east", streams=streams)
    until(lambda: "'suoth'" in sites.broker.problems() and "'wset'" in sites.broker.problems())


def test_a_forgotten_merger_without_a_mirror_is_replaced(sites):
    old, collector = sites.start("merger-east", "collector-east", streams={"logs": EAST})
    collector.produce("logs", numbered(0, 10))
    until(lambda: tail(old, "merged") == 10)
    old.kill()
    sites.broker.sees(**{old.name: "suspended"})
    sites.broker.shell(f"nodes forget {old.name}")
    until(lambda: "no active node with the role merger" in sites.broker.problems())
    new = sites.nodes["spare"] = sites.mesh.add("spare", "merger").start()
    until(lambda: tail(new, "merged") == 10)
    old.start()
    until(lambda: "takes spare for the primary" in old.problems())


def test_a_pipe_goes_on_where_it_was_at_the_mirror_that_replaces_its_own(sites, out):
    reader = pipe(from_stream("logs", tier="mirror"), out=to_file(out))
    merger, mirror, collector, _ = sites.start(
        "merger-east",
        "mirror-west",
        "collector-east",
        "consumer-west",
        streams={"logs": MIRRORED},
        pipes={"p": reader | {"place": {"role": "consumer"}}},
    )
    collector.produce("logs", numbered(0, 100))
    until(
        lambda: any(
            row["name"] == "p/out" and row["lag"] == 0 for row in merger.own("cursors list")
        )
    )
    until(lambda: len(lines_of(out)) == 100)
    sites.add("mirror-west-2")
    # Paused, so that it is still there to be asked.
    mirror.shell("pause /cluster/drain_coordinator")
    sites.broker.shell("drain mirror-west")
    dry_run = ["shell", "-c", "promote logs --to west --dry-run"]
    until(lambda: mirror.run(*dry_run, check=False).returncode != 0)
    assert "mirror-west is being drained" in merger.refusal("promote logs --to west")
    # It may exit before it has answered.
    mirror.run("shell", "-c", "resume /cluster/drain_coordinator", check=False)
    assert mirror.process.wait(60) == 0
    collector.produce("logs", numbered(100, 200))
    until(lambda: b"199" in lines_of(out))
    assert lines_of(out) == numbered(0, 200)
    assert sites.broker.settled("p/out", 200)["received"] == 200


def test_a_group_gets_from_its_mirror_what_the_primary_has_purged_and_can_be_deleted(sites):
    streams = {"logs": MIRRORED | {"merge": {"at": "east", "retention": "1s"}}}
    merger, mirror, collector = sites.start(
        "merger-east", "mirror-west", "collector-east", streams=streams
    )
    sites.mirrored()
    until(lambda: merger.run("shell", "-c", "groups reset logs g 0", check=False).returncode == 0)
    collector.produce("logs", numbered(0, 3000))
    until(lambda: tail(mirror, "mirror") == 3000)
    until(lambda: merger.consume("logs", "--tier", "merged") == [])
    assert mirror.consume("logs", "--group", "g") == numbered(0, 3000)

    merger.shell("groups reset logs h latest")
    until(lambda: "h" in cursors(mirror))
    merger.shell("cursors delete logs g")
    # Once this has been copied, so would the other have been.
    merger.shell("groups reset logs i latest")
    until(lambda: "i" in cursors(mirror))
    assert {row["name"] for row in merger.shell("groups")} == {"h", "i"}


def test_a_node_that_has_left_takes_nothing_until_it_is_back(mesh):
    broker, collector = mesh.add("broker", "broker"), mesh.add("c", "collector")
    producer = mesh.add("p")
    mesh.start()
    producer.stop()
    broker.shell("drain c")
    assert collector.process.wait(60) == 0
    broker.kill()
    collector.start()
    producer.start().produce("s", [b"x"])
    until(lambda: "it is not a member of the mesh now" in producer.log())
    assert collector.stored("s") == 0
    mesh.start()
    until(lambda: producer.consume("s") == [b"x"])


def test_a_pipe_on_the_mergers_follows_the_primary(sites, out):
    placed = pipe(from_stream("logs"), out=to_file(out)) | {"place": {"role": "merger"}}
    route = {"logs": {"merge": {"at": "east"}, "mirror": {"at": ["west"]}}}
    collector, merger, mirror = sites.start(
        "collector-east", "merger-east", "mirror-west", streams=route, pipes={"p": placed}
    )
    sites.mirrored()
    for first, heir in [(0, "west"), (100, "east")]:
        collector.produce("logs", numbered(first, first + 100))
        until(lambda end=first + 100: len(lines_of(out)) >= end)
        until(lambda: all(row["held"] == 0 for row in collector.shell("ledger")))
        collector.shell(f"promote logs --to {heir}")
    merger.kill()
    sites.broker.sees(**{merger.name: "suspended"})
    collector.shell("promote logs --to west")
    mirror.stop()
    mirror.start()
    collector.produce("logs", numbered(200, 300))
    until(lambda: len(lines_of(out)) >= 300)
    assert lines_of(out) == numbered(0, 300)
