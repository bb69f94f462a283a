"""Fails on an include that runs the wrong way, or that takes a library out of its place."""

import re
import sys
from pathlib import Path

MAY_INCLUDE = {
    "messages": {"messages"},
    "config": {"messages", "config"},
    "persistence": {"messages", "persistence"},
    "actors": {"messages", "config", "persistence", "actors"},
    "nodes": {"messages", "config", "persistence", "actors", "nodes"},
    "sim": {"messages", "config", "persistence", "actors", "nodes", "sim"},
    "tests": {"messages", "config", "persistence", "actors", "nodes", "sim", "tests"},
}

# An include that starts with a key is allowed only in files that start with one of its values.
CONFINED = {
    "caf/": ("actors/runtime/caf_",),
    "rocksdb/": ("persistence/rocks/", "tests/persistence/"),
    "kj/": ("messages/", "nodes/client/", "nodes/rpc/"),
    "capnp/": ("messages/", "nodes/client/", "nodes/rpc/", "sim/fuzz/rpc_"),
    "yaml-cpp/": ("config/",),
    "boost/": ("actors/edge/port.cpp", "actors/edge/http_server.cpp"),
    "grpc": ("actors/edge/grpc_",),
    "librdkafka/": ("actors/kafka/",),
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def objection(file: str, quote: str, included: str) -> str | None:
    folder = file.split("/")[0]
    if quote == '"' and included.split("/")[0] not in MAY_INCLUDE[folder]:
        return f"{folder}/ may include only from: {', '.join(sorted(MAY_INCLUDE[folder]))}"
    if quote == '"' and file.startswith("nodes/client/"):
        ours = included.startswith(("messages/", "nodes/client/"))
        return None if ours else "the client library may include only messages/ and itself"
    for library, places in CONFINED.items():
        if included.startswith(library) and not file.startswith(places):
            return f"{library} belongs in: {', '.join(places)}"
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
