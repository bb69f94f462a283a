"""The names that users depend on, one fact a line. A later release has all these lines."""

import json
import re
import subprocess

from harness import ROOT, from_stream, pipe, weir
from stored_mesh import AS_ADMIN
from test_terminal import commands

from weir import __all__ as python_exports

SCHEMAS = ["apm", "batch", "bus", "event", "weir"]
OWN = re.compile(r"schema (Node.clusterPort|Admin.complete|Artifact.sealed|Artifact.brokersOwn) ")


def command_line():
    for path, text in commands():
        yield f"command weir {' '.join(path)}".strip()
        for names, meaning in re.findall(r"^  (-[\w,-]+)(.*(?:\n {3}.*)*)", text, re.M):
            flags = [f"flag {' '.join(['weir', *path, it])}" for it in names.split(",")]
            yield from flags
            # One that takes a sentence to tell may be told in other words.
            for default in re.findall(r"\(default: ([^\s)]+)(?:, else ([^\s)]+))?\)", meaning):
                yield f"{flags[-1]} = {', else '.join(filter(None, default))}"


def shell(node):
    for row in node.shell("help"):
        yield f"shell {row['command']}"
        yield from (f"shell {row['command']} {it}" for it in re.findall(r"--[a-z-]+", row["usage"]))


def config():
    """Each key with its type and default, or with each of its choices."""
    place = ""
    for line in weir("plugins").stdout.decode().splitlines():
        if plugin := re.fullmatch(r"### `(\w+)` (\w+)", line):
            place = f"{plugin[2]} {plugin[1]}"
            yield place
        elif row := re.match(r"\| `(\S+)` \| (.*?) \| (.*?) \|", line):
            key = f"{place or 'key'} {row[1]}"
            yield from (f"{key}: {it}" for it in re.findall(r"`(.*?)`", row[2]) or [row[2]])
            if row[3] != "required":
                yield f"{key} = {row[3].strip('`') or 'nothing'}"


def batch_defaults():
    """Those of the forwarders that have their own."""
    for options in [
        {"type": "apm"},
        {"type": "archive", "root": "a", "stream": "s"},
        {"type": "clickhouse", "url": "http://127.0.0.1"},
    ]:
        text = json.dumps({"pipes": {"p": pipe(from_stream("s"), out={"forwarders": [options]})}})
        effective = weir("check", "/dev/stdin", "--effective", stdin=text.encode()).stdout.decode()
        (batch,) = re.findall(r"batch:\W+max_size: (\w+)\W+max_wait: (\w+)", effective)
        yield f"forwarder {options['type']} batch = {', '.join(batch)}"


def schemas():
    """As the compiler prints them, with ids, ordinals, types and places, and without comments."""
    for name in SCHEMAS:
        command = ["capnp", "compile", "-ocapnp", ROOT / f"messages/schemas/{name}.capnp"]
        scopes = []
        for line in subprocess.check_output(command, text=True).splitlines()[1:]:
            code, _, layout = (part.strip() for part in line.partition("#"))
            if code.endswith("{"):
                scopes.append(code.split()[1] if "@" in code else code.split()[0])
                # A struct may grow, so its size is left out.
                yield from [f"schema {'.'.join(scopes)} {code.split()[2]}"] if "@" in code else []
            elif code == "}":
                scopes.pop()
            elif method := re.fullmatch(r"(\w+ @\d+) \((.*)\) -> \((.*)\);", code):
                for side, members in ("takes", method[2]), ("gives", method[3]):
                    for index, member in enumerate(filter(None, members.split(", "))):
                        yield f"schema {'.'.join(scopes)}.{method[1]} {side} {index} {member}"
            elif scopes:
                yield f"schema {'.'.join(scopes)}.{code} {layout}".strip()


def metrics(node):
    text = node.get("/metrics", **AS_ADMIN)[1]
    yield from (f"metric {name} {kind}" for name, kind in re.findall(r"# TYPE (\w+) (\w+)", text))
    for name, labels in re.findall(r"^(\w+){(.*)}", text, re.M):
        yield from (f"label {name} {label}" for label in re.findall(r'(\w+)="', labels))


def surface(node):
    exported = (f"python {name}" for name in python_exports)
    lines = {*command_line(), *shell(node), *config(), *batch_defaults(), *metrics(node), *exported}
    return lines | {line for line in schemas() if not OWN.match(line)}
