"""The archive in a directory. tests/interop runs the same against HDFS and S3."""

import contextlib
import gzip
import json
import os

import pytest
from archives import ArchiveContract, archived, archiving, replaying
from harness import from_stream, numbered, pipe, until, weir
from rpc import talk
from sites import tail


class Directory:
    def __init__(self, root):
        self.root, self.options = root, {"root": str(root)}

    def list(self, path):
        # A purge may take it at any moment.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(self.root / path)
        return []

    def read(self, path):
        return (self.root / path).read_bytes()

    def write(self, path, data):
        (self.root / path).write_bytes(data)

    def make_directory(self, path):
        (self.root / path).mkdir(parents=True, exist_ok=True)


@pytest.fixture
def place(tmp_path):
    return Directory(tmp_path / "an archive")


class TestInADirectory(ArchiveContract):
    pass


def test_the_fetcher_replays_a_range_and_keeps_what_it_cannot_parse(node, place):
    for number in range(5):
        event = {"time": "2026-01-01T00:00:00Z", "kind": "log", "body": str(number)}
        place.make_directory(path := f"s/2026/01/01/10/0{number}")
        place.write(f"{path}/a.jsonl.gz", gzip.compress(json.dumps(event).encode() + b"\r\nodd"))
        place.write(f"{path}/_SUCCESS", b"")
    node.start(
        pipes=replaying(
            place, **{"from": "2026-01-01T11:01:30+01:00", "until": "2026-01-01T10:03:00Z"}
        )
    )
    until(lambda: node.shell("inspect /pipes/back/fetcher")["details"]["state"] == "finished")
    until(lambda: node.stored("back") == 4)
    events = node.events("back")
    assert [event["body"] for event in events] == ["1", "odd", "2", "odd"]
    assert "not JSON" in events[1]["attributes"]["weir.unparsed"]


def test_an_archive_that_cannot_be_written_is_named_and_loses_nothing(node, place):
    place.root.write_text("a file is in the way")
    node.start(pipes=archiving(place) | replaying(place))
    node.produce("s", numbered(0, 100))
    until(lambda: "a/senders/out/fallbacker" in node.problems())
    assert str(place.root) in node.problems()
    place.root.unlink()
    node.settled("a/out", 100)
    assert archived(place) == numbered(0, 100)
    until(lambda: not node.problems())


def test_a_copy_of_the_pipe_takes_over_without_a_repeat(sites, place):
    pipes = {"a": archiving(place)["a"] | {"place": {"role": "consumer"}}}
    merger, collector, *consumers = sites.start(
        "merger-east",
        "collector-east",
        "consumer-east-1",
        "consumer-east-2",
        streams={"s": {"merge": {"at": "east"}}},
        pipes=pipes,
    )
    for turn, consumer in enumerate(consumers, 1):
        collector.produce("s", numbered(turn * 1000 - 1000, turn * 1000))
        until(lambda turn=turn: len(archived(place)) >= turn * 1000)
        consumer.kill()
        collector.produce("s", [])
        sites.broker.sees(**{consumer.name: "suspended"})
        consumer.start()
    collector.produce("s", numbered(2000, 3000))
    until(lambda: tail(merger, "merged", "s") == 3000 and len(archived(place)) >= 3000)
    assert archived(place) == numbered(0, 3000)


def test_an_archives_sender_makes_large_batches_and_hides_its_secret(node, place):
    pipes = archiving(place, root="s3://b", access_key="id", secret_key="hunter2")
    del pipes["a"]["senders"]["out"]["batch"]
    node.configure(pipes=pipes)
    effective = weir("check", node.config, "--effective").stdout.decode()
    assert "max_size: 16MiB" in effective and "max_wait: 10s" in effective
    assert "hunter2" not in effective


def test_forwarders_of_different_kinds_share_an_archive(node, place):
    forwarders = [
        {"type": "archive", "stream": "s", "kinds": [kind], **place.options}
        for kind in ["log", "record"]
    ]
    sender = {"forwarders": forwarders, "batch": {"max_wait": "10ms"}}
    node.start(pipes={"a": pipe(from_stream("s"), out=sender)})
    events = [{"body": b"%d" % n, "kind": ["log", "record"][n % 2]} for n in range(100)]

    async def conversation(service):
        await (await service.publisher("s")).publisher.publish(events=events)

    talk(node, conversation)
    node.settled("a/out", 100)
    assert sorted(map(int, archived(place))) == list(range(100))
