"""The file fetcher, on files as they are found on real machines."""

import gzip
import json
import os
import shutil
import subprocess

import pytest
from harness import noisy, pipe, text_of, until, weir
from tailing import Tail


@pytest.fixture
def tail(node, tmp_path):
    return Tail(node, tmp_path / "logs")


@pytest.fixture(params=["paused", "down"])
def unseen(request, node):
    """Runs an action while the fetcher cannot look."""

    def run(action):
        node.kill() if request.param == "down" else node.shell("pause /pipes/p/fetcher")
        action()
        node.start() if request.param == "down" else node.shell("resume /pipes/p/fetcher")

    return run


def compress(path, ending=".gz"):
    """As the kubelet does: the copy gets a new time."""
    data = path.read_bytes()
    zstd = ["zstd", "-c"]
    packed = gzip.compress(data) if ending == ".gz" else subprocess.check_output(zstd, input=data)
    path.with_name(path.name + ending).write_bytes(packed)
    path.unlink()


def test_a_link_whose_target_the_kubelet_rotates(tail, node, unseen, tmp_path):
    pod = Tail(node, tmp_path / "pod")
    tail.append([b"from before"], pod.folder / "app.log.20260101-000000")
    pod.append([b"one"])
    tail.log.symlink_to(pod.log)
    tail.start("*.log")
    tail.expect([b"one"])

    def rotate():
        pod.append([b"two"])
        for day, line in [(2, b"three"), (3, b"four"), (4, b"five")]:
            compress(pod.folder / f"app.log.2026010{day - 1}-000000")
            pod.log.rename(pod.folder / f"app.log.2026010{day}-000000")
            pod.append([line])

    unseen(rotate)
    tail.expect([b"two", b"three", b"four", b"five"])
    assert {event["attributes"]["file"] for event in node.events("p")} == {str(tail.log)}


def test_a_file_that_was_made_and_rotated_unseen(tail, unseen):
    tail.append([b"begun"], tail.folder / "other.log")
    tail.start("*.log")
    tail.expect([b"begun"])

    def live_and_rotate():
        tail.append([b"one"])
        tail.rotate("rename")
        tail.append([b"two"])

    unseen(live_and_rotate)
    tail.expect([b"one", b"two"])


@pytest.mark.parametrize("ending", [".gz", ".zst"])
@pytest.mark.parametrize("how", ["rename", "copytruncate"])
def test_a_generation_that_was_compressed_before_it_was_read(tail, unseen, how, ending):
    lines = noisy(0, 8000)
    tail.append(lines[:3000])
    tail.start("app.log*")
    tail.expect(lines[:3000])

    def rotate():
        tail.append(lines[3000:])
        tail.rotate(how)
        compress(tail.folder / "app.log.1", ending)
        tail.append([b"new"])

    unseen(rotate)
    tail.expect([*lines[3000:], b"new"])
    unseen(lambda: None)
    tail.expect_no_more()


def test_generations_in_logrotates_olddir(tail, unseen):
    (old := tail.folder / "old").mkdir()
    tail.append([b"one"])
    tail.start()
    tail.expect([b"one"])

    def rotate():
        tail.append([b"two"])
        tail.log.rename(old / "app.log-20260101")
        tail.append([b"three"], old / "app.log-20260102")
        tail.append([b"four"])

    unseen(rotate)
    tail.expect([b"two", b"three", b"four"])


@pytest.mark.parametrize("packed", [False, True])
def test_an_olddir_elsewhere_is_searched_once_it_has_been_seen(tail, node, tmp_path, packed):
    (old := tmp_path / "old").mkdir()

    def rotate(day):
        generation = tail.log.rename(old / f"app.log-2026010{day}")
        if packed:
            compress(generation)
        tail.append([b"day %d" % day])

    tail.append([b"one"])
    tail.start()
    tail.expect([b"one"])
    node.shell("pause /pipes/p/fetcher")
    rotate(1)
    node.shell("resume /pipes/p/fetcher")
    tail.expect([b"day 1"])
    node.stop()
    tail.append([b"late"])
    for day in [2, 3, 4]:
        rotate(day)
    node.start()
    tail.expect([b"late", b"day 2", b"day 3", b"day 4"])
    assert not node.status()["notes"]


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


@pytest.mark.parametrize("moved", [True, False])
def test_a_folder_moved_by_copying_goes_on_and_a_look_alike_is_new(tail, node, unseen, moved):
    (first := tail.folder / "d").mkdir()
    second = tail.folder / "e"
    tail.append([b"one"], first / "a.log")
    tail.start("**/*.log")
    tail.expect([b"one"])

    def move():
        if moved:
            shutil.copytree(first, second)
        else:
            second.mkdir()
            tail.append([b"one"], second / "a.log")
        shutil.rmtree(first)
        tail.append([b"two"], second / "a.log")

    unseen(move)
    tail.expect([b"two"] if moved else [b"one", b"two"])
    assert node.events("p")[-1]["attributes"]["file"] == str(second / "a.log")


@pytest.mark.parametrize("backup", [False, True])
def test_a_file_that_is_replaced_by_a_longer_copy(tail, unseen, backup):
    tail.append([b"one"])
    tail.start("app.log*")
    tail.expect([b"one"])

    def replace():
        (draft := tail.folder / ".app.log.x").write_bytes(text_of([b"one", b"two"]))
        if backup:
            tail.log.rename(tail.folder / "app.log~")
        draft.rename(tail.log)

    unseen(replace)
    tail.expect([b"two"])
    tail.expect_no_more()


def test_two_stars_match_any_depth(tail, node):
    for name in ["a.log", "x/b.log", "x/y/z/c.out", "x/d.txt"]:
        (tail.folder / name).parent.mkdir(parents=True, exist_ok=True)
        tail.append([name.encode()], tail.folder / name)
    (tail.folder / "x/loop").symlink_to(tail.folder)
    tail.start("**/*.{log,out}")
    until(lambda: node.stored("p") >= 3)
    assert sorted(node.consume("p")) == [b"a.log", b"x/b.log", b"x/y/z/c.out"]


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


@pytest.mark.parametrize("days_ahead", [0, 1])
def test_a_last_line_is_flushed_whatever_the_files_size_and_time(tail, days_ahead):
    tail.append(b"first\n" + b"x" * 4090)
    os.utime(tail.log, (0, tail.log.stat().st_mtime + days_ahead * 86400))
    tail.start(flush_after="20ms")
    tail.expect([b"first", b"x" * 4090])


@pytest.mark.parametrize(
    ("encoding", "lines"),
    [
        ("ISO-8859-1", ["Größe geändert", "façade"]),
        ("Shift_JIS", ["表を更新 C:\\logs", "ソート完了"]),
        ("UTF-16LE", ["上限に到達", "done"]),
        ("GB18030", ["完成", "😀"]),
    ],
)
def test_encoding_names_a_character_set(tail, node, encoding, lines):
    data = "".join(line + "\r\n" for line in lines).encode(encoding)
    tail.append(data[:-3])
    tail.start(encoding=encoding)
    tail.expect([lines[0].encode()])
    node.kill()
    tail.append(data[-3:])
    node.start()
    tail.expect([lines[1].encode()])


def test_an_unknown_encoding_is_refused(node):
    node.configure(pipes={"p": pipe({"type": "file", "paths": ["/x"], "encoding": "klingon"})})
    assert b"'klingon' is no character set" in weir("check", node.config, check=False).stderr


def test_lines_that_end_in_cr_alone(tail, node):
    tail.append(b"tare\rgross\r")
    tail.start()
    tail.expect([b"tare", b"gross"])
    node.kill()
    tail.append(b"net\r")
    node.start()
    tail.expect([b"net"])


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
