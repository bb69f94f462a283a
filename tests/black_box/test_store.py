"""`weir store` on a stopped node's directory, and `backup` of a running one's."""

import json
import shutil

import pytest
from harness import (
    Node,
    free_port,
    from_stream,
    lines_of,
    noisy,
    numbered,
    pipe,
    to_file,
    to_tcp,
    until,
    weir,
    without_repeats,
)
from sites import Application
from test_disk import cut_half, delete, flip_bit

LINES = noisy(0, 1000, size=400)


def store(action, node, *words):
    return weir("store", action, node.data, *words, check=False)


def report(action, node):
    run = store(action, node, "--json")
    return run.returncode, json.loads(run.stdout)


def contents(folder):
    return {
        file: file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and file.name != "BALLAST"
    }


@pytest.fixture
def killed(node):
    node.start(pipes={"p": pipe(from_stream("s"), out=to_tcp(free_port()))})
    for first in range(0, 1000, 50):
        node.produce("s", LINES[first : first + 50])
    node.kill()
    return node


def test_a_sound_store_is_verified_and_dumped_without_a_change(killed):
    before = contents(killed.data)
    code, found = report("verify", killed)
    assert (code, found["status"], found["events"], found["lost"]) == (0, "sound", 1000, 0)
    assert b"p/out at 0" in store("dump", killed).stdout
    assert store("dump", killed, "s").stdout.splitlines() == LINES
    last = json.loads(store("dump", killed, "s", "--from", 999, "--json").stdout)
    assert (last["offset"], last["body"].encode()) == (999, LINES[-1])
    assert contents(killed.data) == before


@pytest.mark.parametrize("harm", [cut_half, flip_bit, delete])
@pytest.mark.parametrize("pattern", ["*.log", "*.sst"])
def test_verify_names_what_is_lost_and_repair_keeps_the_rest(killed, out, pattern, harm):
    if pattern == "*.sst":
        killed.start().kill()  # Recovery writes the WAL out as tables.
    harm(max((killed.data / "store").glob(pattern), key=lambda file: file.stat().st_size))
    before = contents(killed.data)
    code, found = report("verify", killed)
    assert (code, found["status"]) == (1, "damaged")
    (log,) = [log for log in found["logs"] if log["name"] == "s"]
    lost = {n for loss in log["losses"] for n in range(loss["first"], loss["end"])}
    rest = [line for n, line in enumerate(LINES) if n not in lost]
    assert lost and found["lost"] == len(lost)
    assert f"partition 0, offsets {min(lost)} to ".encode() in store("verify", killed).stdout
    dumped = store("dump", killed, "s")
    assert (dumped.returncode, dumped.stdout.splitlines()) == (1, rest)
    assert b"lost to damage" in dumped.stderr
    assert contents(killed.data) == before

    code, repaired = report("repair", killed)
    assert (code, repaired["status"], repaired["lost"]) == (0, "repaired", len(lost))
    code, found = report("verify", killed)
    assert (code, found["status"], found["lost"]) == (0, "sound", len(lost))
    killed.start(pipes={"p": pipe(from_stream("s"), out=to_file(out))})
    assert killed.settled("p/out", 1000)["damaged"] == len(lost)
    assert lines_of(out) == rest


def test_a_manifest_that_a_killed_start_had_begun_is_no_damage(node):
    node.start().produce("s", [b"kept"])
    node.kill()
    (node.data / "store" / "MANIFEST-000999").touch()
    node.start()
    assert "repairing" not in node.log()
    assert node.consume("s") == [b"kept"]


@pytest.mark.parametrize("pattern", ["*.log", "MANIFEST-*"])
def test_a_flipped_bit_after_a_kill_costs_one_batch_at_most(node, pattern):
    lines = noisy(0, 40_000)
    node.start().shell("topics add jobs")
    node.produce("s", lines)
    # The last commit is lost whole, like a torn write, and half of the lines can share one.
    node.produce("later", [b"a commit of its own"])
    topics, members = node.shell("topics list"), until(node.members)
    node.kill()
    flip_bit(max((node.data / "store").glob(pattern), key=lambda file: file.stat().st_size))
    run = node.start().run("consume", "s", "--no-follow", check=False)
    (log,) = [row for row in node.own("streams") if row["name"] == "s"]
    left = run.stdout.splitlines()
    gap = next((n for n, line in enumerate(left) if line != lines[n]), len(left))
    assert left == lines[:gap] + lines[gap + log["lost"] :]
    assert log["lost"] <= (0 if "MANIFEST" in pattern else 256 * 1024 // 100)
    assert run.returncode == (1 if log["lost"] else 0)
    assert [row["name"] for row in node.shell("topics list")] == [row["name"] for row in topics]
    assert until(node.members).keys() == members.keys()


def test_a_reader_that_is_told_of_damage_exits_with_1(killed):
    cut_half(max((killed.data / "store").glob("*.log")))
    run = killed.start().run("consume", "s", "--no-follow", check=False)
    assert run.returncode == 1 and b"lost to damage" in run.stderr
    assert run.stdout.splitlines() == LINES[: run.stdout.count(b"\n")]


def test_wrong_use_of_the_tools_names_the_cause(node, tmp_path):
    node.start().produce("clicks", [b"one"])
    for action in ["verify", "repair", "dump"]:
        run = store(action, node)
        assert run.returncode != 0 and b"in use" in run.stderr
        run = weir("store", action, tmp_path / "nowhere", check=False)
        assert run.returncode != 0 and b"nowhere" in run.stderr
        assert not (tmp_path / "nowhere").exists()
    assert "must start with /" in node.refusal("backup here")
    assert "exists" in node.refusal(f"backup {tmp_path}")
    node.stop()
    assert b"'clicks'" in store("dump", node, "cliks").stderr
    assert b"no partition 7" in store("dump", node, "clicks", "--partition", 7).stderr


def test_a_backup_under_load_restores_events_and_cursors(node, tmp_path, out):
    node.start(pipes={"p": pipe(from_stream("logs"), out=to_file(out))})
    application = Application(node)
    until(lambda: node.stored("logs") > 20_000)
    node.shell("pause p/out")
    until(lambda: node.ledger("p/out")["held"] > 5000)
    before = node.ledger("p/out")
    assert node.shell(f"backup {tmp_path}/backup")["bytes"] > 0
    sent = application.stop()
    node.kill()
    node.start().produce("logs", [b"only the original has this"])
    epoch = node.events("logs", "--from", len(sent))[0]["epoch"]
    node.stop()
    shutil.rmtree(node.data)
    out.unlink()

    shutil.copytree(tmp_path / "backup", node.data)
    assert report("verify", node)[1]["status"] == "sound"
    restored = node.start().consume("logs")
    assert len(restored) >= before["received"] and restored == sent[: len(restored)]
    node.settled("p/out", len(restored))
    delivered = without_repeats(lines_of(out))
    assert before["delivered"] <= len(restored) - len(delivered) < len(restored) - 5000
    assert delivered == restored[-len(delivered) :]
    node.produce("logs", [b"after"])
    assert node.events("logs", "--from", len(restored))[0]["epoch"] > epoch


def test_a_backup_restores_the_control_plane_on_another_machine(node, tmp_path):
    node.start().produce("s", numbered(0, 10))
    node.shell("tenants add acme clicks")
    other = Node(tmp_path / "other")
    node.shell(f"backup {other.data}")
    node.stop()
    try:
        assert other.start().consume("s") == numbered(0, 10)
        assert "acme" in [tenant["name"] for tenant in other.shell("tenants list")]
    finally:
        other.close()
