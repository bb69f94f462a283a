"""Consumer groups share a merged stream, and outlive its primary."""

import asyncio
import signal
import subprocess
import threading
from datetime import UTC, datetime

import pytest
from harness import numbered, until, without_repeats
from rpc import refusal, talk
from sites import Application, grows, tail


class Member:
    def __init__(self, node, *flags, stream="logs", reads=True):
        self.lines = []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = node.spawn("consume", stream, "--group", "g", *flags, **pipes)
        self.reader = threading.Thread(target=self._read, daemon=True)
        if reads:
            self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line.rstrip())

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self.process.stderr.read()
        self.reader.join()
        return self.lines


def lag(node, tier="merged"):
    rows = [row for row in node.own("groups list") if row["tier"] == tier]
    return rows[0]["lag"] if rows else None


def members_at(node):
    return list(node.shell("inspect /cluster/groups")["details"].values())


@pytest.fixture
def chain(sites):
    nodes = sites.start("merger-east", "mirror-west", "collector-east")
    sites.mirrored()
    return nodes


def test_a_group_fails_over_with_no_gap_and_no_repeat_of_what_it_committed(chain):
    merger, mirror, collector = chain
    collector.produce("logs", numbered(0, 50_000))
    until(lambda: tail(mirror, "mirror") == 50_000)
    assert collector.consume("logs", "--group", "g", "--limit", 20_001) == numbered(0, 20_001)
    merger.kill()
    assert collector.consume("logs", "--group", "g", "--limit", 9999) == numbered(20_001, 30_000)

    # The primary learns of what was committed without it.
    merger.start()
    until(lambda: lag(merger) == 20_000)
    assert collector.consume("logs", "--group", "g") == numbered(30_000, 50_000)
    mirror.kill()
    hops = [hop for row in merger.shell("audit logs") for hop in row["hops"]]
    assert sum(hop["events"] for hop in hops if hop["label"] == "group g") == 50_000


def test_a_running_member_carries_on_through_a_promotion(chain):
    merger, mirror, collector = chain
    member, application = Member(collector), Application(collector, pause=0.02)
    until(lambda: len(member.lines) > 5000 and lag(mirror, "mirror") is not None)
    merger.kill()
    collector.shell("promote logs --to west")
    grows(mirror, "merged")
    sent = application.stop()
    until(lambda: tail(mirror, "merged") == len(sent) and lag(mirror) == 0)
    assert without_repeats(member.stop()) == sent


def test_a_mirror_that_is_down_is_counted_and_stalls_no_commit(chain):
    merger, mirror, collector = chain
    collector.produce("logs", numbered(0, 100))
    collector.consume("logs", "--group", "g", "--limit", 10)
    assert "weir_group_unmirrored_commits_total 0" in merger.get("/metrics")[1]
    mirror.kill()
    assert collector.consume("logs", "--group", "g") == numbered(10, 100)
    assert "weir_group_unmirrored_commits_total 0" not in merger.get("/metrics")[1]
    mirror.start()
    until(lambda: lag(mirror, "mirror") == 0)


def test_a_commit_that_two_mirrors_miss_is_counted_once(sites):
    streams = {"logs": {"merge": {"at": "east"}, "mirror": {"at": ["west", "south"]}}}
    merger, collector, *mirrors = sites.start(
        "merger-east", "collector-east", "mirror-west", "mirror-south", streams=streams
    )
    collector.produce("logs", [b"only"])
    for mirror in mirrors:
        until(lambda mirror=mirror: tail(mirror, "mirror") == 1)
        mirror.kill()
    assert merger.consume("logs", "--group", "g") == [b"only"]
    assert "weir_group_unmirrored_commits_total 1\n" in merger.get("/metrics")[1]


def test_three_members_get_fair_shares_of_one_log(chain):
    merger, _, collector = chain
    members = [Member(node, "--batch", 500) for node in chain]
    until(lambda: members_at(merger) == ["3 members"])
    application = Application(collector, pause=0.02, most=60_000)
    until(lambda: application.load.count == 60_000)
    sent = application.stop()
    until(lambda: sum(len(member.lines) for member in members) >= len(sent))
    shares = [member.stop() for member in members]
    assert sorted(line for share in shares for line in share) == sorted(sent)
    assert min(map(len, shares)) > len(sent) / 6
    assert lag(merger) == 0


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_member_lost_in_the_middle_of_a_lease_leaves_no_gap(chain, fate):
    merger, _, collector = chain
    sent = numbered(0, 200_000)
    collector.produce("logs", sent)
    until(lambda: tail(merger, "merged") == len(sent))
    # Its lease is more than a pipe holds, so it cannot finish it.
    victim = Member(collector, "--lease", "1s", "--batch", 50_000, reads=False)
    assert victim.process.stdout.readline() == b"0\n"
    victim.process.send_signal(fate)
    others = [Member(collector), Member(merger)]
    until(lambda: lag(merger) == 0)
    assert sorted(line for member in others for line in member.stop()) == sorted(sent)


def test_a_stale_members_commit_is_refused(node):
    node.start().produce("s", numbered(0, 10))

    async def conversation(service):
        async def join(number, lease):
            member = {"high": 0, "low": number}
            options = {"stream": "s", "group": "g", "follow": True}
            joined = await service.subscribe(**options, member=member, leaseMs=lease)
            return joined.subscription

        async def take(subscription):
            while not (taken := await subscription.next(1 << 20, 1000)).entries:
                await asyncio.sleep(0)
            return {**getattr(taken, "from").to_dict(), "offset": taken.end}

        slow, quick = await join(1, 100), await join(2, 60_000)
        first, again = await take(slow), await take(quick)
        assert first == again
        return refusal(await slow.commit([first])), refusal(await quick.commit([again]))

    stale, current = talk(node, conversation)
    assert "the lease had ended" in stale["message"] and current is None
    assert stale["cause"] == "leaseLost" and not stale["retryable"]
    assert lag(node, "local") == 0


def test_groups_show_their_lag_and_are_reset_everywhere(chain):
    merger, mirror, collector = chain
    collector.produce("logs", numbered(0, 100))
    until(lambda: tail(mirror, "mirror") == 100)
    collector.consume("logs", "--group", "g", "--limit", 40)
    rows = collector.shell("groups list logs")
    assert [(row["tier"], row["lag"]) for row in rows] == [("merged", 60), ("mirror", 60)]
    assert all(row["lag_seconds"] > 0 for row in rows)
    assert "one node's log" in collector.refusal("groups reset logs g 10 --tier local")
    assert collector.shell("groups reset logs g 10") == {"moved": 30}
    until(lambda: lag(mirror, "mirror") == 90)
    merger.kill()
    assert mirror.consume("logs", "--group", "g") == numbered(10, 100)


def test_a_consumer_chooses_its_start_and_its_stop_in_any_tier(chain):
    _, mirror, collector = chain
    times = []
    for first in range(0, 30, 10):
        collector.produce("logs", numbered(first, first + 10))
        until(lambda first=first: tail(mirror, "mirror") == first + 10)
        times.append(datetime.now(UTC).isoformat())
    for tier in ["local", "merged", "mirror"]:
        between = ["--tier", tier, "--from", times[0], "--until", times[1]]
        assert mirror.run("consume", "logs", *between).stdout.split() == numbered(10, 20)
        assert mirror.consume("logs", "--tier", tier, "--from", 25, "--batch", 2) == numbered(
            25, 30
        )
        assert mirror.consume("logs", "--tier", tier, "--from", "-10m") == numbered(0, 30)
        assert mirror.consume("logs", "--tier", tier, "--from", "latest") == []
