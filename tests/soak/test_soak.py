"""Steady load and coming and going on a mesh, for WEIR_SOAK_MINUTES."""

import os
import statistics
import subprocess
import time

import pytest
import remote_write
from harness import (
    Load,
    Mesh,
    free_port,
    from_stream,
    from_tcp,
    noisy,
    pipe,
    send_tcp,
    text_of,
    to_file,
    to_tcp,
    until,
)
from searches import count, whole

# What each figure may gain from the second quarter of the run to the last: a share, and an amount.
SLACK = {"memory_mib": (0.05, 3), "disk_mib": (0.1, 8), "descriptors": (0, 4)}


@pytest.fixture
def mesh(tmp_path):
    made = Mesh(tmp_path)
    yield made
    made.close()


def start(mesh, port, write_port):
    kept = {"retention": "1m", "max_size": "64MiB"}
    stored = {"forwarders": ["apm"]}
    config = {
        "apm": {"retention": {"logs": "2m", "metrics": "2m"}},
        "node": {"dedup_horizon": "1m"},
        "streams": {
            "logs": kept | {"spool": kept, "merge": {"at": "east"}, "mirror": {"at": ["west"]}}
        },
        "pipes": {
            "out": pipe(
                from_stream("logs"),
                file=to_file("/dev/null"),
                down=to_tcp(free_port(), when_behind="skip"),
            )
            | {"place": {"role": "mirror"}},
            "lines": pipe(from_tcp(port), {"type": "disk", **kept}, file=to_file("/dev/null"))
            | {"place": {"role": "producer"}},
            "search": pipe(from_stream("logs"), stored=stored) | {"place": {"role": "analyzer"}},
            "samples": pipe(
                from_tcp(write_port, type="remote_write"), {"type": "disk", **kept}, stored=stored
            )
            | {"place": {"role": "analyzer"}},
        },
    }
    hub = mesh.add("hub", "broker,collector,merger", **config)
    edge, mirror = mesh.add("edge", "producer"), mesh.add("mirror", "mirror", site="west")
    analyzer = mesh.add("analyzer", "analyzer")
    mesh.start()
    until(lambda: any(home["mirrors"] for home in edge.shell("homes")))
    return hub, edge, mirror, analyzer


def write_samples(port, rounds):
    """Of a thousand pods, a tenth of which are replaced every minute."""
    now, first = time.time_ns() // 10**6, rounds // 30 * 100
    pods = [{"__name__": "work_total", "pod": f"p{n}"} for n in range(first, first + 1000)]
    assert remote_write.write(port, [(pod, [(now, rounds)]) for pod in pods]).status == 204


def has_samples(node):
    return "value" in whole(
        node, "query", root="/api/v1", query="sum(last_over_time(work_total[30s]))"
    )


def test_memory_disk_and_descriptors_stay_flat(mesh):
    seconds = 60 * float(os.environ["WEIR_SOAK_MINUTES"])
    port, write_port = free_port(), free_port()
    hub, edge, mirror, analyzer = start(mesh, port, write_port)
    client = edge.spawn("produce", "logs", stdin=subprocess.PIPE, bufsize=0)
    load = Load(client.stdin.write, most=10**9, texts=noisy(0, 20_000, size=150), pause=0.03)
    group = mirror.spawn("consume", "logs", "--group", "g", stdout=subprocess.DEVNULL)
    samples = {(node, figure): [] for node in mesh.nodes for figure in SLACK}
    lines, rounds, end = noisy(0, 1000), 0, time.monotonic() + seconds
    while time.monotonic() < end:
        for (node, figure), values in samples.items():
            values.append(getattr(node, figure)())
        edge.produce("logs", lines)
        send_tcp(port, text_of(lines))
        mirror.consume("logs", "--limit", 10)
        assert hub.get("/metrics")[0] == 200
        write_samples(write_port, rounds)
        until(lambda: count(hub, "_time:1m 7") and has_samples(hub))
        rounds += 1
        if rounds % 15 == 0:
            mirror.shell("crash out/file")
            hub.shell("reload")
        time.sleep(2)
    total = load.halt() + rounds * len(lines)
    client.stdin.close()
    assert client.wait(60) == 0 and group.poll() is None
    assert mirror.settled("out/file", total)["delivered"] == total
    assert analyzer.settled("search/stored", total)["delivered"] == total
    print(
        f"\n{total} events in {seconds / 60:g} minutes; medians of the second and the last quarter:"
    )
    growing = []
    for (node, figure), values in samples.items():
        quarter = len(values) // 4
        early, late = map(statistics.median, [values[quarter : 2 * quarter], values[-quarter:]])
        print(f"{node.name:10}{figure:13}{early:8.1f}{late:8.1f}")
        share, amount = SLACK[figure]
        if late > early * (1 + share) + amount:
            growing.append((node.name, figure))
    assert not growing
