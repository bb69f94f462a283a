"""The audit says `short` only where events are missing."""

import json

from harness import numbered, until
from rpc import PRODUCER, events, talk
from sites import tail
from test_transport import audited


def publish_as_one_producer(node, first, end):
    async def conversation(remote):
        publisher = (await remote.publisher("logs", PRODUCER)).publisher
        await publisher.publish(firstSequence=first, events=events(first, end))

    talk(node, conversation)


def lacks_nothing(node):
    """While the minute is open, the audit names no hop unless that lacks events."""
    run = node.run("shell", "--json", "-c", "audit logs", check=False)
    return run.returncode == 0 and {row["hop"] for row in json.loads(run.stdout)} == {None}


def test_a_client_that_fails_over_leaves_no_hop_short(sites):
    _, mirror, first, second = sites.start(
        "merger-east", "mirror-west", "collector-east-1", "collector-east-2"
    )
    sites.mirrored()
    publish_as_one_producer(first, 0, 100)
    publish_as_one_producer(second, 60, 150)
    until(lambda: tail(mirror, "mirror") == 150)
    until(lambda: lacks_nothing(first))
    assert audited(first)[0]["merger"] == 150

    mirror.shell("promote logs --to west")
    until(lambda: sites.home(first).get("primary") == mirror.name)
    until(lambda: lacks_nothing(first))


def test_a_merge_is_not_owed_what_expired_before_it(sites):
    streams = {"logs": {"retention": "1s"}}
    merger, collector = sites.start("merger-east", "collector-east", streams=streams)
    collector.produce("logs", numbered(0, 100))
    until(lambda: collector.consume("logs") == [])
    sites.broker.configure(streams={"logs": {"merge": {"at": "east"}}})
    sites.broker.shell("reload")
    collector.produce("logs", numbered(100, 130))
    until(lambda: tail(merger, "merged") == 30)
    until(lambda: lacks_nothing(collector))


def test_a_group_that_begins_at_latest_counts_only_what_it_reads(node):
    node.start().produce("logs", numbered(0, 1000))
    assert node.consume("logs", "--group", "g", "--from", "latest") == []
    node.produce("logs", numbered(1000, 1010))
    assert node.consume("logs", "--group", "g") == numbered(1000, 1010)
    assert audited(node)[0]["group g (local)"] == 10
    assert lacks_nothing(node)

    node.produce("logs", numbered(1010, 1030))
    assert node.consume("logs", "--group", "g", "--from", 1025) == numbered(1025, 1030)
    audit = node.run("shell", "-c", "audit logs", check=False)
    assert audit.returncode == 1 and b" short " in audit.stdout
