"""Writes a release's data, answers and surface into its folder, which has its `mesh.yaml`."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import otlp
import remote_write
from harness import Mesh, numbered, text_of, until
from rpc import talk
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
from trees import business, call, event, heartbeat, publish, tree

WEB = "127.0.0.1:19410"
LONG_AGO = 1_700_000_000 * 10**9
SINCE = ["--since", "2020-01-01"]
REPORTS = "services transactions events problems samples heartbeats dependencies business logs"
STREAMS = ["orders", "lines", "spans", "apm", "inherited", "acme/clicks", "_dead/orders/lost"]
COMMANDS = ["streams", "cursors", "groups", "ledger", "pipes", "homes", "topics", "tenants"]
QUESTIONS = [
    *(["consume", stream, "--no-follow"] for stream in STREAMS),
    *(["consume", "logs", "--no-follow", "--tier", it] for it in ["local", "merged", "mirror"]),
    *(["shell", "-c", command] for command in COMMANDS),
    ["shell", "-c", "tokens list"],
    ["shell", "-c", "deadletters show orders/lost"],
    ["shell", "-c", "subscribe deploys --limit 1"],
    *(["apm", report, *SINCE] for report in REPORTS.split()),
    ["apm", "trace", "checkout"],
    ["logs", "*", *SINCE, "--limit", "5"],
    ["logs", "order:=7", *SINCE],
    ["logs", "* | stats by (service) count() rows, sum(order) orders | sort by (service)", *SINCE],
    ["traces", "*", *SINCE],
    *(["metrics", f"{name}[100y]"] for name in ["old", "new"]),
    "/api/transactions?since=2020-01-01&by=type,day",
    "/api/mesh/ledger",
]
# Only their fields count, since the values are those of the moment.
SHAPES = [
    *(["shell", "-c", command] for command in ["nodes", "status", "activity", "actors"]),
    ["alerts"],
    ["shell", "-c", "promote logs --to west --dry-run"],
    *(f"/api/mesh/{view}" for view in ["audit/logs", "autoscaler", "deadletters", "links?all"]),
    *["/topology", "/tenant", "/api/session", "/api/tail/orders"],
]


async def publish_every_type(remote):
    values = [{"text": "é".encode()}, {"integer": -1}, {"number": 0.5}, {"flag": True}]
    attributes = [{"name": next(iter(value)), **value} for value in values]
    events = [
        {"body": body, "kind": kind, "attributes": attributes}
        for body, kind in [(b"two\nlines", "log"), (b"\0\xff", "record"), (b"", "metric")]
    ]
    await (await remote.publisher("logs")).publisher.publish(events=events)


def settle(node, sender, count):
    def is_settled():
        rows = node.own(f"ledger {sender}")
        return [(row["received"], row["held"]) for row in rows] == [(count, 0)]

    until(is_settled)


def drain_a_collector(mesh, heir):
    leaver = mesh.add("leaver", "collector", "--token-file", mesh.home / "ops.token")
    mesh.start()
    publish_orders(leaver, "inherited")
    assert leaver.stored("inherited") == len(ORDERS)
    heir.shell("drain leaver")
    assert leaver.process.wait(60) == 0
    mesh.nodes.remove(leaver)


def fill_streams(east, west):
    (east.home / "tailed.log").write_bytes(text_of(TAILED))
    until(lambda: east.stored("tailed") == len(TAILED))
    west.produce("logs", numbered(0, 20))
    talk(west, publish_every_type)
    until(lambda: tail(west, "mirror") == 23)
    west.consume("logs", "--group", "readers", "--limit", 5)
    for line in BULK:
        east.produce("bulk", [line])
    publish_orders(east)
    post(WEB, "/lines", b"level=debug msg=noise\nlevel=error msg=failed password=secret\n")
    for sender in "lost", "archive":
        settle(east, f"orders/{sender}", len(ORDERS))


def fill_control_plane(east):
    token = east.home / "token"
    token.write_text(TENANT_TOKEN)
    east.shell("tenants add acme clicks --rate 10MiB --disk 1GiB --max-streams 5")
    east.shell(f"tokens add acme web {token}")
    east.shell("tenants add-domain acme acme.example")
    east.produce("clicks", [b"a tenant's"], "--token-file", token)
    east.shell("topics add deploys")
    east.shell("publish deploys v1 --key shop")


def fill_reports(east):
    query = call("SQL", "insert", 200, peer="db:5432", status="deadlock", success=False)
    order = business("placed", "ada", "order-1", coupon="SPRING")
    checkout = call("URL", "POST /checkout", 700, query, event("Cache", "miss"), order)
    publish(
        east,
        [tree(checkout, at=LONG_AGO, id="checkout"), tree(heartbeat(cpu=0.5), at=LONG_AGO)],
        token=ADMIN_TOKEN,
    )
    spans = otlp.spans("it")
    spans.resource_spans[0].scope_spans[0].spans[0].start_time_unix_nano = LONG_AGO
    post(WEB, "/v1/traces", spans.SerializeToString(), "application/x-protobuf")
    for sender, count in [("trees/reports", 2), ("spans/reports", 1), ("lines/reports", 1)]:
        settle(east, sender, count)


def fill_search(east):
    """Enough for a part, and a rest that is only in bundles."""
    for first in range(0, 6000, 1000):
        rows = [
            {"service": "till", "message": "paid " * 40, "order": first + n} for n in range(1000)
        ]
        post(WEB, "/searched", "\n".join(map(json.dumps, rows)).encode())
        settle(east, "searched/reports", first + len(rows))


def write_samples(east, name, total):
    samples = [(time.time_ns() // 10**6 - 1000 + n, n / 10) for n in range(100)]
    series = [({"__name__": name, "job": "till"}, samples)]
    assert remote_write.write(int(WEB.split(":")[1]), series, token=ADMIN_TOKEN).status == 204
    settle(east, "samples/reports", total)


def fill_parts(east):
    """A short retention ends the parts of samples and spans. One series stays in the head."""
    config = east.config.read_text()
    east.config.write_text(re.sub("(metrics|trees): never", r"\1: 1m", config))
    east.shell("reload")
    write_samples(east, "old", 100)
    # The store looks for parts that are due every five seconds.
    time.sleep(8)
    east.config.write_text(config)
    east.shell("reload")
    write_samples(east, "new", 200)


def record(folder, mesh):
    east, west = assemble(mesh, folder / "mesh.yaml")
    # The stored topology has these ports, so they are none that a test is ever given.
    for node, port in (east, 19400), (west, 19403):
        node.port, node.http_port, node.address = port, port + 2, f"127.0.0.1:{port}"
    west.flags[west.flags.index("--join") + 1] = east.address
    mesh.start()
    drain_a_collector(mesh, east)
    fill_streams(east, west)
    # What came before a start is in tables, and what comes after only in the write-ahead log.
    east.stop()
    mesh.start()
    fill_control_plane(east)
    fill_reports(east)
    fill_search(east)
    fill_parts(east)
    exact = [[question, answer_to(east, question)] for question in QUESTIONS]
    shapes = [[question, sorted(fields_of(answer_to(east, question)))] for question in SHAPES]
    lines = [",\n".join(map(json.dumps, pairs)) for pairs in (exact, shapes)]
    audit = json.dumps([int(time.time()), answer_to(east, AUDIT)])
    text = '{{"exact": [\n{}\n], "shapes": [\n{}\n], "audit":\n{}\n}}\n'.format(*lines, audit)
    (folder / "answers.json").write_text(text)
    (folder / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface(east))))
    east.kill()
    west.stop()
    kept = ["east/data", "east/archive", "west/data"]
    pack = ["tar", "--zstd", "--owner=0", "--group=0", "-cf", folder / "data.tar.zst"]
    subprocess.run([*pack, "-C", mesh.home, *kept], check=True)


if __name__ == "__main__":
    os.environ["WEIR_TOKEN"] = ADMIN_TOKEN
    with tempfile.TemporaryDirectory() as home:
        nodes = Mesh(Path(home))
        try:
            record(Path(sys.argv[1]).resolve(), nodes)
        finally:
            nodes.close()
