"""What each release stored and offered, this version opens and serves."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import ROOT, SANITIZED, Mesh, Sink, free_port, lines_of, numbered, text_of, until, weir
from releases import RELEASES, part_like
from sites import tail
from stored_mesh import (
    ADMIN_TOKEN,
    AUDIT,
    BULK,
    ORDERS,
    TAILED,
    TENANT_TOKEN,
    answer_to,
    assemble,
    fields_of,
    post,
    publish_orders,
)
from surface import surface
from test_project import build_against_installed_client

# In the shell's answers these change with the time, or with a start.
PASSING = {
    "epoch",
    "in_use",
    "lag_seconds",
    "oldest_held_seconds",
    "state",
    "problem",
    "delivered_per_second",
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """The release's mesh on its data, not yet started."""
    subprocess.run(["tar", "--zstd", "-xf", release / "data.tar.zst", "-C", tmp_path], check=True)
    # Or the archive's writer would make a directory for every minute since the release.
    minute = time.strftime("east/archive/orders/%Y/%m/%d/%H/%M", time.gmtime())
    (tmp_path / minute).mkdir(parents=True, exist_ok=True)
    for name in "WEB", "OWED", "LOST":
        monkeypatch.setenv(name, f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("WEIR_TOKEN", ADMIN_TOKEN)
    mesh = Mesh(tmp_path)
    assemble(mesh, release / "mesh.yaml")
    yield mesh
    mesh.close()


def sink_at(variable):
    return Sink(int(os.environ[variable].split(":")[1]))


def test_stored_data_gives_the_same_answers(release, stored):
    for node in stored.nodes:
        weir("store", "verify", node.data)
    stored.start()
    east, answers = stored.nodes[0], json.loads((release / "answers.json").read_text())
    for question, old in answers["exact"]:
        passing = PASSING if question[0] in ("shell", "/") else ()
        assert old and part_like(old, answer_to(east, question), passing) == old, question
    assert east.consume("bulk") == BULK
    east.produce("logs", [b"for the audit, whose counts last a week"])
    for question, old in answers["shapes"]:
        assert set(old) <= fields_of(answer_to(east, question)), question


@pytest.mark.skipif(SANITIZED, reason="a sanitizer and libfaketime both replace the clock")
def test_stored_audit_counts_are_read_within_their_week(release, stored):
    recorded_at, old = json.loads((release / "answers.json").read_text())["audit"]
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    shift = f"FAKETIME={recorded_at + 600 - int(time.time()):+}"
    for node in stored.nodes:
        node.launcher = ["env", f"LD_PRELOAD={library}", shift, "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    stored.start()
    hops = [row["hops"] for row in old]
    new = [row["hops"] for row in answer_to(stored.nodes[0], AUDIT)]
    assert hops and part_like(hops, new) == hops


@pytest.mark.parametrize("release", RELEASES[:1], ids=lambda folder: folder.name)
def test_a_node_knows_its_mesh_from_the_migrated_state_alone(stored, tmp_path):
    west = stored.nodes[1]
    (tmp_path / "token").write_text(TENANT_TOKEN)

    def has_state_table():
        return any(b"s\0\0\0\1mesh" in file.read_bytes() for file in west.data.glob("store/0*"))

    assert not has_state_table()
    # The broker is down, so only the node's own copy can know the token.
    for _ in range(2):
        west.start()
        west.produce("clicks", [b"new"], "--token-file", tmp_path / "token")
        west.kill()
    assert (west.data / "FORMAT").read_text() == "weir data format 2\n"
    assert has_state_table() and "rebuilt from its mark" not in west.log()
    weir("store", "verify", west.data)


def test_a_tailed_file_goes_on_from_its_offset(stored):
    east = stored.nodes[0]
    # Its inode is gone, so it is found by its content, as after a copy and a truncation.
    (east.home / "tailed.log.1").write_bytes(text_of([*TAILED, b"unread"]))
    (east.home / "tailed.log").write_bytes(b"new\n")
    stored.start()
    until(lambda: east.stored("tailed") >= len(TAILED) + 2)
    assert east.consume("tailed") == [*TAILED, b"unread", b"new"]


def test_work_goes_on_where_it_stood(stored, tmp_path):
    stored.start()
    east, west = stored.nodes
    until(lambda: east.get("/ready")[0] == west.get("/ready")[0] == 200)
    for stream in "orders", "inherited":
        publish_orders(east, stream)
        assert east.stored(stream) == len(ORDERS)
    with sink_at("OWED") as owed, sink_at("LOST") as lost:
        east.shell("deadletters replay orders/lost")
        until(lambda: owed.lines == lost.lines == ORDERS)
    west.produce("logs", [b"new"])
    until(lambda: tail(west, "mirror") == 24)
    rest = west.consume("logs", "--group", "readers")
    assert (rest[:15], rest[-1]) == (numbered(5, 20), b"new")
    (tmp_path / "token").write_text(TENANT_TOKEN)
    assert west.consume("clicks", "--token-file", tmp_path / "token") == [b"a tenant's"]
    post(os.environ["WEB"], "/lines", b"level=debug msg=noise\nlevel=info msg=served\n")
    until(lambda: lines_of(east.home / "lines.log") == [b"info: served"])

    archive = {"type": "archive", "root": str(east.home / "archive"), "stream": "orders"}
    admin = ["--token-file", tmp_path / "ops.token"]
    reader = stored.add("reader", "consumer", *admin, pipes={"back": {"gatherer": archive}}).start()
    until(lambda: reader.stored("back") == len(ORDERS), 120)
    assert reader.consume("back") == ORDERS


def test_no_public_name_has_gone(release, stored):
    stored.start()
    assert (
        set((release / "surface.txt").read_text().splitlines()) - surface(stored.nodes[0]) == set()
    )


@pytest.mark.parametrize("language", ["cpp", "python"])
def test_client_programs_run(release, stored, tmp_path, language):
    command = [sys.executable, release / "client.py"]
    if language == "cpp":
        source = (release / "client.cpp").read_text()
        command = [build_against_installed_client(source, tmp_path / "client", standard=20)]
    east = stored.nodes[0]
    # They show no token.
    east.config.write_text(east.config.read_text() + "rpc: {open: true}\n")
    stored.start()
    env = {"PYTHONPATH": str(ROOT / "nodes/client/python"), "WEIR_NODE": east.address}
    subprocess.run(command, env=env, check=True)
    assert east.consume(language) == [b"plain", b"full", b"tried"]
    report = ["apm", "transactions", "--service", language]
    until(lambda: sorted(row["failures"] for row in answer_to(east, report)) == [0, 1])
