"""An event that comes back at another offset is neither counted nor delivered again."""

import json

import pytest
from harness import from_stream, lines_of, numbered, pipe, to_file, until
from sites import tail
from trees import TO_APM, through

MERGED = {"logs": {"merge": {"at": "east"}}}
MIRRORED = {"logs": MERGED["logs"] | {"mirror": {"at": ["west"]}}}


def reading(out, role, **gatherer):
    both = pipe(from_stream("logs", **gatherer), out=to_file(out), reports=TO_APM)
    return {"p": both | {"place": {"role": role}}}


def counted(node):
    run = node.run("apm", "services", "--json", check=False)
    return sum(row["logs"] for row in json.loads(run.stdout or "[]"))


def has_each_once(node, out, count):
    until(lambda: len(set(lines_of(out))) >= count and counted(node) >= count)
    until(lambda: all(row["held"] == 0 for row in node.shell("ledger p")))
    assert counted(node) == count
    assert sorted(lines_of(out)) == sorted(numbered(0, count))


def reconfigure(sites, **config):
    sites.broker.configure(**config)
    sites.broker.shell("reload")
    until(lambda: len({row["config"] for row in sites.broker.shell("nodes")}) == 1)


def leave_the_mirror_behind(sites, out):
    """The pipe has had 2,000 events, and the mirror 1,000."""
    sites.mirrored()
    sites["collector-east"].produce("logs", numbered(0, 1000))
    until(lambda: tail(sites["mirror-west"], "mirror") == 1000)
    sites["mirror-west"].shell("pause /cluster/mirror")
    sites["collector-east"].produce("logs", numbered(1000, 2000))
    has_each_once(sites.broker, out, 2000)


@pytest.mark.parametrize("gatherer", [{}, {"filters": [{"type": "drop", "when": 'body == "x"'}]}])
def test_a_promotion_repeats_nothing_also_after_a_restart_of_the_reader(sites, out, gatherer):
    merger, mirror, collector, analyzer = sites.start(
        *["merger-east", "mirror-west", "collector-east", "analyzer-east"],
        streams=MIRRORED,
        pipes=reading(out, "analyzer", **gatherer),
    )
    leave_the_mirror_behind(sites, out)
    merger.kill()
    analyzer.stop()
    analyzer.start()
    mirror.shell("promote logs --to west")
    collector.produce("logs", numbered(2000, 2001))
    until(lambda: tail(mirror, "merged") == 2001)
    has_each_once(sites.broker, out, 2001)


def test_a_promotion_repeats_nothing_that_was_delivered_without_receipts(sites, out):
    """As after an upgrade from a release that kept none."""

    def on(role):
        return {"p": pipe(from_stream("logs"), out=to_file(out)) | {"place": {"role": role}}}

    merger, mirror, collector, consumer = sites.start(
        *["merger-east", "mirror-west", "collector-east", "consumer-east"],
        streams=MIRRORED,
        pipes=on("consumer"),
    )
    sites.mirrored()
    mirror.shell("pause /cluster/mirror")
    collector.produce("logs", numbered(0, 1000))
    through(sites.broker, "p/out", 1000)
    consumer.kill()
    sites.broker.sees(**{consumer.name: "suspended"})
    sites.broker.shell(f"nodes forget {consumer.name}")
    reconfigure(sites, streams=MIRRORED, pipes=on("collector"))
    collector.produce("logs", numbered(1000, 1001))
    until(lambda: b"1000" in lines_of(out))
    merger.kill()
    mirror.shell("promote logs --to west")
    collector.produce("logs", numbered(1001, 1002))
    until(lambda: b"1001" in lines_of(out))
    assert lines_of(out) == numbered(0, 1002)


def test_a_pipe_that_moves_with_the_primary_repeats_nothing(sites, out):
    _, mirror, collector = sites.start(
        *["merger-east", "mirror-west", "collector-east"],
        streams=MIRRORED,
        pipes=reading(out, ["merger", "mirror"]),
    )
    leave_the_mirror_behind(sites, out)
    mirror.shell("promote logs --to west")
    until(lambda: tail(mirror, "merged") == 2000)
    collector.produce("logs", numbered(2000, 2001))
    has_each_once(sites.broker, out, 2001)


@pytest.mark.parametrize("role", ["analyzer", ["merger", "collector"]])
def test_a_change_of_merge_repeats_nothing_and_a_seek_still_does(sites, out, role):
    pipes = reading(out, role)
    merger, first, second, _ = sites.start(
        "merger-east", "collector-east-1", "collector-east-2", "analyzer-east", pipes=pipes
    )
    for step, streams in enumerate([{}, MERGED, {}, MERGED]):
        reconfigure(sites, streams=streams, pipes=pipes)
        until(lambda streams=streams: bool(sites.home(merger)) == bool(streams))
        first.produce("logs", numbered(1000 * step, 1000 * step + 500))
        second.produce("logs", numbered(1000 * step + 500, 1000 * step + 1000))
        has_each_once(sites.broker, out, 1000 * step + 1000)
    assert sum(row["delivered"] for row in merger.own("ledger p/out")) == 4000

    for sender in "out", "reports":
        merger.shell(f"cursors seek logs p/{sender} earliest")
    until(lambda: len(lines_of(out)) >= 8000)
    assert sorted(lines_of(out)) == sorted(2 * numbered(0, 4000))
    until(lambda: sum(row["delivered"] for row in merger.own("ledger p/reports")) == 8000)
    assert counted(sites.broker) == 4000


def test_what_a_sender_has_skipped_does_not_count_as_delivered_in_the_next_log(sites, out):
    merger, collector = sites.start("merger-east", "collector-east", pipes={})
    collector.produce("logs", numbered(0, 1000))
    late = pipe(from_stream("logs"), out=to_file(out) | {"from": "latest"})
    pipes = {"p": late | {"place": {"role": "collector"}}}
    reconfigure(sites, pipes=pipes)
    until(lambda: [row for row in collector.own("cursors list logs") if row["name"] == "p/out"])
    collector.produce("logs", numbered(1000, 1010))
    until(lambda: len(lines_of(out)) == 10)
    reconfigure(sites, streams=MERGED, pipes=pipes)

    def settled():
        rows = merger.own("ledger")
        return (
            rows
            and rows[0]["received"] >= 10
            and rows[0]["held"] == 0
            and tail(merger, "merged") == 1010
        )

    until(settled)
    assert merger.own("ledger")[0]["delivered"] == 10
    assert lines_of(out) == numbered(1000, 1010)


def test_a_cursor_tells_what_was_delivered_where_no_receipts_are_left(sites, out):
    """As after an upgrade from a release that kept none."""

    def on(role):
        return {"p": pipe(from_stream("logs"), out=to_file(out)) | {"place": {"role": role}}}

    _, collector, consumer = sites.start(
        "merger-east", "collector-east", "consumer-east", pipes=on("consumer")
    )
    collector.produce("logs", numbered(0, 1000))
    through(sites.broker, "p/out", 1000)
    consumer.kill()
    collector.produce("logs", numbered(1000, 2000))
    sites.broker.sees(**{consumer.name: "suspended"})
    sites.broker.shell(f"nodes forget {consumer.name}")
    reconfigure(sites, streams=MERGED, pipes=on("merger"))
    until(lambda: b"1999" in lines_of(out))
    assert lines_of(out) == numbered(0, 2000)


def test_a_collector_that_was_down_when_merge_was_added_is_let_go_of(sites, out):
    pipes = {"p": pipe(from_stream("logs"), out=to_file(out)) | {"place": {"role": "merger"}}}
    merger, away, _ = sites.start(
        "merger-east", "collector-east-1", "collector-east-2", pipes=pipes
    )
    away.produce("logs", numbered(0, 1000))
    through(sites.broker, "p/out", 1000)
    away.kill()
    sites.broker.sees(**{away.name: "suspended"})
    sites.broker.configure(streams=MERGED, pipes=pipes)
    sites.broker.shell("reload")
    until(lambda: any(row["tier"] == "merged" for row in merger.own("streams")))
    sites.mesh.start()
    away.produce("logs", numbered(1000, 1001))
    until(lambda: b"1000" in lines_of(out))
    assert lines_of(out) == numbered(0, 1001)
    until(lambda: "p/out" not in {row["name"] for row in away.own("cursors list")})
