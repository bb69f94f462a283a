"""What must hold of an archive wherever it is kept. A subclass supplies the fixture `place`, which
has the plugins' `options` and reaches the same files without Weir."""

import base64
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from harness import Load, from_stream, numbered, pipe, until
from rpc import refusal, talk

TOOLS = {"zst": "zstd", "gz": "gzip"}
AWKWARD = [b"two\nlines", b"\x00\xff\xfe binary", b"", "naïve €".encode(), b'"quoted" \\']


def minute(offset=0):
    return (datetime.now(UTC) + timedelta(minutes=offset)).strftime("s/%Y/%m/%d/%H/%M")


def following(path):
    return (datetime.strptime(path, "s/%Y/%m/%d/%H/%M") + timedelta(minutes=1)).strftime(
        "s/%Y/%m/%d/%H/%M"
    )


def walk(place, depth, path="s"):
    if depth == 0:
        return [path]
    names = sorted(name for name in place.list(path) if not name.startswith("_"))
    return [found for name in names for found in walk(place, depth - 1, f"{path}/{name}")]


def archived(place):
    bodies = []
    for file in walk(place, 6):
        tool = [TOOLS[file.rsplit(".", 1)[1]], "-dc"]
        text = subprocess.run(tool, input=place.read(file), capture_output=True, check=True).stdout
        for event in map(json.loads, text.split(b"\n")[:-1]):
            exact = event.get("body_base64")
            bodies.append(base64.b64decode(exact) if exact else event["body"].encode())
    return bodies


def archiving(place, **options):
    forwarder = {"type": "archive", "stream": "s", **place.options, **options}
    quick = {"type": "retry", "initial_backoff": "10ms", "max_backoff": "100ms"}
    sender = {"forwarders": [forwarder], "batch": {"max_wait": "50ms"}, "fallbacker": quick}
    return {"a": pipe(from_stream("s"), out=sender)}


def replaying(place, **options):
    return {"back": {"gatherer": {"type": "archive", "stream": "s", **place.options, **options}}}


def publish(node, bodies):
    async def conversation(service):
        publisher = (await service.publisher("s")).publisher
        return refusal(await publisher.publish(events=[{"body": body} for body in bodies]))

    assert talk(node, conversation) is None


def without_place(events):
    return [{k: v for k, v in e.items() if k not in ("offset", "epoch")} for e in events]


class ArchiveContract:
    @pytest.mark.parametrize("compression", ["zstd", "gzip"])
    def test_standard_tools_and_the_fetcher_read_back_every_byte(self, node, place, compression):
        node.start(pipes=archiving(place, compression=compression))
        publish(node, AWKWARD)
        node.produce("s", numbered(0, 20_000))
        node.settled("a/out", 20_005)
        assert archived(place) == AWKWARD + numbered(0, 20_000)

        node.stop()
        place.make_directory(following(walk(place, 5)[-1]))
        node.start(pipes=replaying(place))
        until(lambda: node.stored("back") >= 20_005)
        node.kill()
        node.start()
        until(lambda: "waiting" in node.shell("inspect /pipes/back/fetcher")["details"]["state"])
        assert without_place(node.events("back")) == without_place(node.events("s"))

    def test_minutes_have_no_holes_and_old_ones_are_purged(self, node, place):
        old = ["s/2020/01/01/00/00", minute(-200), minute(-75)]
        for path in old:
            place.make_directory(path)
            place.write(f"{path}/1-x.jsonl.gz", b"old")
        place.write("s/_README", b"not Weir's")
        now = minute()
        node.start(pipes=archiving(place, retention="2h"))
        until(lambda: (found := walk(place, 5))[0] == old[-1] and now in found)
        found = walk(place, 5)
        assert found[1:] == [following(path) for path in found[:-1]]
        assert "_README" in place.list("s") and "2020" not in place.list("s")

    def test_a_crash_repeats_no_file(self, node, place):
        node.start(pipes=archiving(place))
        client = node.spawn("produce", "s", stdin=subprocess.PIPE, bufsize=0)
        load = Load(client.stdin.write, pause=0.05)
        for _ in range(6):
            # Just as a file has appeared, and so often before the cursor has moved.
            files = len(walk(place, 6))
            until(lambda files=files: len(walk(place, 6)) > files)
            node.kill()
            node.start()
        sent = load.stop()
        client.stdin.close()
        assert client.wait(60) == 0
        node.settled("a/out", len(sent))
        assert archived(place) == sent
