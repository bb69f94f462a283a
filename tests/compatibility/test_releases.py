"""What each release stored and offered, this version opens and serves."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import ROOT, Mesh, Sink, free_port, lines_of, numbered, until, weir
from sites import tail
from stored_mesh import (
    BULK,
    ORDERS,
    TENANT_TOKEN,
    answer_to,
    assemble,
    fields_of,
    post,
    publish_orders,
)
from surface import surface
from test_project import build_against_installed_client

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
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
    mesh = Mesh(tmp_path)
    assemble(mesh, release / "mesh.yaml")
    yield mesh
    mesh.close()


def sink_at(variable):
    return Sink(int(os.environ[variable].split(":")[1]))


def part_like(old, new, passing):
    """`new`, less the fields that have been added since `old`, and with its passing values."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {
            key: value if key in passing else part_like(value, new[key], passing)
            for key, value in old.items()
            if key in new
        }
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [part_like(*pair, passing) for pair in zip(old, new, strict=True)]
    return new


def test_stored_data_gives_the_same_answers(release, stored):
    for node in stored.nodes:
        weir("store", "verify", node.data)
    stored.start()
    east, answers = stored.nodes[0], json.loads((release / "answers.json").read_text())
    for question, old in answers["exact"]:
        passing = () if question[0] in ("consume", "apm") else PASSING
        assert old and part_like(old, answer_to(east, question), passing) == old, question
    assert east.consume("bulk") == BULK
    east.produce("logs", [b"for the audit, whose counts last a week"])
    for question, old in answers["shapes"]:
        assert set(old) <= fields_of(answer_to(east, question)), question


def test_work_goes_on_where_it_stood(stored, tmp_path):
    stored.start()
    east, west = stored.nodes
    until(lambda: east.get("/ready")[0] == west.get("/ready")[0] == 200)
    publish_orders(east)
    assert east.stored("orders") == len(ORDERS)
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
    reader = stored.add("reader", "consumer", pipes={"back": {"gatherer": archive}}).start()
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
    stored.start()
    east = stored.nodes[0]
    env = {"PYTHONPATH": str(ROOT / "nodes/client/python"), "WEIR_NODE": east.address}
    subprocess.run(command, env=env, check=True)
    assert east.consume(language) == [b"plain", b"full", b"tried"]
    report = ["apm", "transactions", "--service", language]
    until(lambda: sorted(row["failures"] for row in answer_to(east, report)) == [0, 1])
