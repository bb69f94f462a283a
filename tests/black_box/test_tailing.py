"""The file fetcher, through what log rotation and writers do to files."""

import gzip
import os
import shutil

import pytest
from harness import lines_of, noisy, numbered, pipe, text_of, to_file, until
from tailing import Tail


@pytest.fixture
def tail(node, tmp_path):
    return Tail(node, tmp_path / "logs")


def test_new_content_on_the_same_inode(tail, node):
    tail.append([b"old-1"])
    tail.start()
    tail.expect([b"old-1"])
    node.stop()
    with tail.log.open("r+b") as file:
        file.write(b"new-1\nnew-2\n")
    node.start()
    tail.expect([b"new-1", b"new-2"])


def test_a_replacement_with_the_same_head_is_read_whole(tail, node):
    header = noisy(0, 30)
    tail.append([*header, b"old"])
    tail.start()
    tail.expect([*header, b"old"])
    node.kill()
    tail.log.write_bytes(text_of([*header, b"new", b"newer"]))
    node.start()
    tail.expect([*header, b"new", b"newer"])


def test_look_alike_files_are_each_read(tail, node):
    lines = noisy(0, 30)
    tail.append(lines)
    tail.start("*.log")
    tail.expect(lines)
    tail.append(lines, tail.folder / "twin.log")
    tail.expect(lines)
    node.kill()
    tail.append([b"only here"], tail.folder / "twin.log")
    node.start()
    tail.expect([b"only here"])
    assert node.events("p")[-1]["attributes"] == {"file": str(tail.folder / "twin.log")}


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
@pytest.mark.parametrize("how", ["rename", "copytruncate"])
@pytest.mark.parametrize("meanwhile", ["paused", "down"])
@pytest.mark.parametrize("rotations", [1, 2])
def test_rotation_loses_and_repeats_nothing(tail, node, pattern, how, meanwhile, rotations):
    tail.append(numbered(0, 5))
    tail.start(pattern)
    tail.expect(numbered(0, 5))
    if meanwhile == "down":
        node.kill()
    else:
        node.shell("pause /pipes/p/fetcher")
    tail.append(numbered(5, 10))
    for generation in range(rotations):
        tail.rotate(how)
        tail.append(numbered(10 + 20 * generation, 30 + 20 * generation))
    if meanwhile == "down":
        node.start()
    else:
        node.shell("resume /pipes/p/fetcher")
    tail.expect(numbered(5, 10 + 20 * rotations))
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


def test_a_writer_that_stays_with_the_renamed_file_is_still_read(tail):
    with tail.log.open("ab", buffering=0) as writer:
        writer.write(b"before\n")
        tail.start()
        tail.expect([b"before"])
        tail.rotate("rename")
        tail.append([b"new file"])
        tail.expect([b"new file"])
        (tail.folder / "app.log.1").unlink()
        writer.write(b"late\n")
        tail.expect([b"late"])


@pytest.mark.parametrize("sparse", [True, False])
def test_the_hole_after_a_truncation_is_skipped(tail, node, sparse):
    tail.append(numbered(0, 10))
    tail.start()
    tail.expect(numbered(0, 10))
    with tail.log.open("wb") as file:
        file.seek(8 << 20) if sparse else file.write(bytes(8 << 20))
        file.write(b"z\n")
    tail.expect([b"z"])


def test_half_written_and_long_lines_are_one_record(tail, node):
    tail.append(b'whole\n{"n":')
    tail.start()
    tail.expect([b"whole"])
    node.stop()
    node.start()
    long_lines = [b"x" * 16_385, b"y" * 3_000_000]
    tail.append(b"1}\n" + text_of(long_lines))
    tail.expect([b'{"n":1}', *long_lines])
    assert all("weir.cut" not in event["attributes"] for event in node.events("p"))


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


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings_give_the_same_lines(tail, node, encoding, mark, newline):
    lines = ["first", "", "grüße 😀 \u010a\u0a00", "last"]
    data = (mark + "".join(line + newline for line in lines)).encode(encoding)
    tail.append(data[:-5])
    tail.start()
    tail.expect([line.encode() for line in lines[:3]])
    node.kill()
    tail.append(data[-5:])
    node.start()
    tail.expect([b"last"])


def test_invalid_bytes_pass_unchanged(tail):
    lines = [b"caf\xe9", b"\xc3\x28 \xf0\x9f", b"nul\x00inside"]
    tail.append(lines)
    tail.start()
    tail.expect(lines)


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


def test_a_late_line_in_a_long_quiet_file_is_read_once(tail):
    tail.append([b"old"])
    os.utime(tail.log, (0, tail.log.stat().st_mtime - 3600))
    tail.start()
    tail.expect([b"old"])
    tail.rotate("rename")
    tail.append([b"new"])
    tail.expect([b"new"])
    tail.append([b"late"], tail.folder / "app.log.1")
    tail.expect([b"late"])
    tail.rotate("rename")
    tail.expect_no_more()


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


@pytest.mark.parametrize("read_before", [0, 5])
def test_a_look_between_the_copy_and_the_truncation_repeats_nothing(tail, node, read_before):
    tail.append(numbered(0, read_before))
    tail.start()
    until(lambda: node.shell("inspect /pipes/p/fetcher")["details"]["files"] == "1")
    until(lambda: node.stored("p") == read_before)
    node.stop()
    tail.append(numbered(read_before, 10))
    shutil.copy(tail.log, tail.folder / "app.log.1")
    node.start()
    tail.expect(numbered(0, 10))
    os.truncate(tail.log, 0)
    tail.expect_no_more()


def test_generations_that_follow_a_time_with_no_file_are_read(tail, node):
    tail.append([b"one"])
    tail.start()
    tail.expect([b"one"])
    tail.log.rename(tail.folder / "app.log-1")
    tail.append([b"two"], tail.folder / "app.log-1")
    tail.expect([b"two"])
    node.stop()
    tail.append([b"three"], tail.folder / "app.log-2")
    node.start()
    tail.expect([b"three"])
    tail.expect_no_more()
