"""The file fetcher, on files as they are found on real machines."""

import gzip
import json
import os
import shutil

import pytest
from harness import text_of, until, weir
from tailing import Tail


@pytest.fixture
def tail(node, tmp_path):
    return Tail(node, tmp_path / "logs")


@pytest.mark.parametrize("how", [shutil.move, shutil.copy])
def test_a_rotation_to_an_unknown_folder_is_noted_in_the_status(tail, node, tmp_path, how):
    tail.append([b"one"])
    tail.start()
    tail.expect([b"one"])
    node.stop()
    tail.append([b"two"])
    how(tail.log, tmp_path / "app.log.1")
    tail.log.write_bytes(b"three\n")
    node.start()
    tail.expect([b"three"])
    until(lambda: f"lines may be lost: {tail.log}" in str(node.status()["notes"]))
    assert not node.problems()


def open_logs(tail):
    links = f"/proc/{tail.node.process.pid}/fd"
    return sum(
        os.path.realpath(f"{links}/{n}").startswith(str(tail.folder)) for n in os.listdir(links)
    )


def test_20000_files_in_one_directory_are_read_and_keep_their_headers(tail, node):
    lines = [b"%d,done" % number for number in range(20_000)]
    for line in lines:
        tail.append([b"job,state", line], tail.folder / f"job-{line[:-5].decode()}.log")
    tail.start("*.log", max_files=100, parser="csv")
    until(lambda: node.stored("p") >= len(lines), 300)
    assert sorted(node.consume("p")) == sorted(lines) and open_logs(tail) <= 102
    tail.seen = len(lines)
    tail.append([b"0,late"], tail.folder / "job-0.log")
    tail.expect([b"0,late"])
    assert node.events("p")[-1]["attributes"]["state"] == "late"
    shutil.rmtree(tail.folder)


def test_more_busy_files_than_max_files(tail, node):
    tail.start("*.log", max_files=4)
    for turn in range(5):
        for number in range(20):
            tail.append([b"%d %d" % (number, turn)], tail.folder / f"{number}.log")
        until(lambda turn=turn: node.stored("p") >= 20 * (turn + 1))
        assert open_logs(tail) <= 6
    assert len(set(node.consume("p"))) == node.stored("p") == 100 and not node.problems()


def test_a_pattern_that_matches_only_directories_shows_in_the_status(tail, node):
    (tail.folder / "billing").mkdir()
    tail.start("*")
    until(lambda: "billing is a directory" in node.problems())
    tail.expect_no_more()
    until(lambda: not node.problems())


def test_a_named_pipe_shows_in_the_status(tail, node):
    os.mkfifo(tail.log)
    tail.start()
    until(lambda: f"{tail.log} is no regular file" in node.problems())


def test_files_that_cannot_be_read_show_in_the_status(tail, node):
    (loop := tail.folder / "loop.log").symlink_to("loop.log")
    tail.append([b"one"])
    tail.start("*.log")
    tail.expect([b"one"])
    until(lambda: f"cannot examine {loop}" in node.problems())
    loop.unlink()
    until(lambda: not node.problems())
    node.stop()
    tail.log.unlink()
    whole = gzip.compress(text_of([b"one", b"two"]))
    (packed := tail.folder / "app.log.1.gz").write_bytes(whole[:12])
    node.start()
    until(lambda: f"cannot inflate {packed}" in node.problems())
    packed.write_bytes(whole)
    tail.expect([b"two"])
    until(lambda: not node.problems())


def test_encoding_names_a_character_set(tail, node):
    encoding, lines = "Shift_JIS", ["表を更新 C:\\logs", "ソート完了"]
    data = "".join(line + "\r\n" for line in lines).encode(encoding)
    tail.append(data[:-3])
    tail.start(encoding=encoding)
    tail.expect([lines[0].encode()])
    node.kill()
    tail.append(data[-3:])
    node.start()
    tail.expect([lines[1].encode()])


def test_a_csv_header_belongs_to_its_file(tail, node):
    tail.append([b"item,count", b"bolt,3"])
    tail.start(parser="csv")
    tail.expect([b"bolt,3"])
    tail.rotate("rename")
    tail.append([b"count,item", b"5,nut"])
    tail.expect([b"5,nut"])
    node.kill()
    tail.append([b"late,7"], tail.folder / "app.log.1")
    node.start()
    tail.expect([b"late,7"])
    assert [event["attributes"] for event in node.events("p")] == [
        {"file": str(tail.log), "item": item, "count": count}
        for item, count in [("bolt", 3), ("nut", 5), ("late", 7)]
    ]


def test_a_truncated_csv_file_keeps_its_header(tail, node):
    tail.append([b"user,act", b"ann,in"])
    tail.start(parser="csv")
    tail.expect([b"ann,in"])
    tail.rotate("copytruncate")
    tail.append([b"bob,out", b"cy,in"])
    tail.expect([b"bob,out", b"cy,in"])
    assert [event["attributes"].get("user") for event in node.events("p")] == ["ann", "bob", "cy"]


def test_a_quoted_csv_field_keeps_its_line_ends(tail, node):
    tail.append(b'id,note\r\n1,"a\r\n\r\nb\nc"\r\n2,plain\r\n')
    tail.start(parser="csv")
    until(lambda: node.stored("p") == 2)
    tried = weir("test", node.config, "--pipe", "p", "--input", tail.log).stdout.splitlines()
    for events in [node.events("p"), list(map(json.loads, tried))]:
        assert [event["attributes"]["note"] for event in events] == ["a\r\n\r\nb\nc", "plain"]
        assert events[1]["body"] == "2,plain"
