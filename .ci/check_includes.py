"""Fails on an include that runs the wrong way, or that takes a library out of its place."""

import re
import sys
from pathlib import Path

# Lowest first: a room may include itself and those before it. Rooms that share a line, like the
# kinds of plugin, may not include each other.
LAYERS = """
    messages/base
    messages/model
    messages/schemas
    messages/codecs
    messages/metrics
    messages/logsql messages/promql
    messages/search messages/templates
    messages/protocols
    config persistence/kv
    config persistence/streams
    config persistence/state
    config persistence/reports
    config persistence/search
    config persistence/metrics
    config persistence/analyzer
    actors/runtime
    actors/io
    actors/store
    actors/transform
    actors/ingest
    actors/pipe
    actors/plugins/common
    actors/plugins/receivers actors/plugins/fetchers actors/plugins/parsers \
        actors/plugins/filters actors/plugins/forwarders
    actors/cluster
    actors/control actors/sampling
    actors/replication
    actors/apm
    nodes/client
    nodes/query
    nodes/alerts
    nodes/rpc
    nodes/http
    nodes/admin
    nodes/assembly
    nodes/cli
    sim
    tests
"""
LINES = [line.split() for line in LAYERS.strip().splitlines()]
ROOMS = {room for line in LINES for room in line}

# An include that starts with a key is allowed only in files that start with one of its values.
CONFINED = {
    "caf/": ("actors/runtime/caf_", "sim/simulator/stepped_runtime.cpp"),
    "rocksdb/": ("persistence/kv/rocks/", "tests/unit/persistence/kv/"),
    "kj/": ("messages/schemas/", "messages/codecs/", "nodes/client/", "nodes/rpc/"),
    "capnp/": (
        "messages/schemas/",
        "messages/codecs/",
        "nodes/client/",
        "nodes/rpc/",
        "sim/fuzz/rpc_",
    ),
    "yaml-cpp/": ("config/",),
    "boost/": ("actors/io/http/",),
    "curl/": ("actors/io/",),
    "grpc": ("actors/io/grpc/",),
    "systemd/": ("actors/plugins/fetchers/journald.cpp",),
    "librdkafka/": ("actors/io/kafka/", "sim/bench/kafka_benchmark.cpp"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def room_of(path: str) -> str | None:
    return next((room for room in ROOMS if path.startswith(room + "/")), None)


def is_below(lower: str, upper: str) -> bool:
    last = max(number for number, line in enumerate(LINES) if lower in line)
    return last < min(number for number, line in enumerate(LINES) if upper in line)


def objection(file: str, quote: str, included: str) -> str | None:
    if quote == "<":
        for library, places in CONFINED.items():
            if included.startswith(library) and not file.startswith(places):
                return f"{library} belongs in: {', '.join(places)}"
        return None
    here, there = room_of(file), room_of(included)
    if here is None or there is None:
        return f"{included if here else file} is in no room that {Path(__file__).name} lists"
    if here != there and not is_below(there, here):
        return f"{there}/ is not below {here}/"
    if here == "nodes/client" and not there.startswith(("messages/", here)):
        return "the client library may include only messages/ and itself"
    return None


def main(files: list[str]) -> int:
    failures = 0
    for file in files:
        for number, line in enumerate(Path(file).read_text().splitlines(), 1):
            found = INCLUDE.match(line)
            if found and (reason := objection(file, found[1], found[2])):
                print(f"{file}:{number}: includes {found[2]}, but {reason}")
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
