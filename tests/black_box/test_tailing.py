"""The file fetcher, through what log rotation and writers do to files."""

import gzip
import os

import pytest
from harness import lines_of, noisy, numbered, pipe, text_of, to_file, until
from tailing import Tail


@pytest.fixture
def tail(node, tmp_path):
    return Tail(node, tmp_path / "logs")


@pytest.mark.parametrize("how", ["rename", "copytruncate"])
@pytest.mark.parametrize("meanwhile", ["paused", "down"])
def test_rotation_loses_and_repeats_nothing(tail, node, how, meanwhile):
    tail.append(numbered(0, 5))
    tail.start()
    tail.expect(numbered(0, 5))
    if meanwhile == "down":
        node.kill()
    else:
        node.shell("pause /pipes/p/fetcher")
    tail.append(numbered(5, 10))
    for generation in range(2):
        tail.rotate(how)
        tail.append(numbered(10 + 20 * generation, 30 + 20 * generation))
    if meanwhile == "down":
        node.start()
    else:
        node.shell("resume /pipes/p/fetcher")
    tail.expect(numbered(5, 50))
    node.kill()
    node.start()
    tail.expect_no_more()


@pytest.mark.parametrize("how", ["rename", "copytruncate"])
def test_rotation_while_reading_skips_older_generations(tail, how):
    tail.append([b"from before"], tail.folder / "app.log.1")
    tail.log.touch()
    tail.start()
    for first in range(0, 5000, 1000):
        tail.append(numbered(first, first + 1000))
        tail.rotate(how)
        tail.expect(numbered(first, first + 1000))
    tail.expect_no_more()


def test_forced_flushes_and_cuts_are_flagged(tail, node):
    tail.append(b"whole\nno newline")
    tail.start(flush_after="20ms")
    tail.expect([b"whole", b"no newline"])
    (tail.folder / "next").write_bytes(b"z" * (9 << 20) + b"\nlast\n")
    tail.append(b"\r\n")
    (tail.folder / "next").rename(tail.log)
    tail.expect([b"z" * (8 << 20), b"z" * (1 << 20), b"last"])
    flags = [event["attributes"].get("weir.cut", False) for event in node.events("p")]
    assert flags == [False, True, True, True, False]


def test_archives_exclusions_and_own_output_are_left_alone(tail, node):
    output = tail.folder / "out.log"
    (tail.folder / "old.gz").write_bytes(gzip.compress(text_of(noisy(0, 100))))
    tail.append([b"excluded"], tail.folder / "debug.log")
    os.mkfifo(tail.folder / "fifo")
    gatherer = {
        "type": "file",
        "paths": [f"{tail.folder}/*"],
        "exclude": ["debug.*"],
        "poll_interval": "5ms",
    }
    node.start(pipes={"p": pipe(gatherer, out=to_file(output))})
    for line in numbered(0, 3):
        tail.append([line])
        tail.expect([line])
        node.settled("p/out", tail.seen)
    assert lines_of(output) == numbered(0, 3)


def test_an_output_that_a_reload_adds_is_not_tailed(tail, node):
    gatherer = {"type": "file", "paths": [f"{tail.folder}/*.log"], "poll_interval": "5ms"}
    tail.append([b"one"])
    node.start(pipes={"p": pipe(gatherer)})
    node.configure(pipes={"p": pipe(gatherer, out=to_file(tail.folder / "copy.log"))})
    node.shell("reload")
    node.settled("p/out", 1)
    tail.expect([b"one"])
    tail.expect_no_more()


@pytest.mark.parametrize("change", [{"exclude": ["secret.log"]}, {"pattern": "app.log"}])
def test_a_file_that_is_no_longer_wanted_waits_where_it_was(tail, node, change):
    secret = tail.folder / "secret.log"
    tail.append([b"one"], secret)
    tail.start("*.log")
    tail.expect([b"one"])
    node.stop()
    tail.append([b"two"], secret)
    tail.start(**{"pattern": "*.log"} | change)
    tail.expect_no_more()
    node.stop()
    tail.start("*.log")
    tail.expect([b"two"])


def test_a_directory_that_is_away_at_the_start_is_reported_and_not_read_twice(tail, node):
    tail.append([b"one"])
    tail.start()
    tail.expect([b"one"])
    node.stop()
    away = tail.folder.rename(tail.folder.with_name("away"))
    node.start()
    until(lambda: "app.log is gone" in node.log() and "no file matches" in node.log())
    away.rename(tail.folder)
    tail.expect_no_more()
