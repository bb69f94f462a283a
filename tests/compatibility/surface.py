"""The names that users depend on, one fact a line. A later release has all these lines."""

import re
import subprocess

from harness import ROOT, weir
from test_terminal import commands

SCHEMAS = ["apm", "batch", "bus", "event", "weir"]


def command_line():
    for path, text in commands():
        yield f"command weir {' '.join(path)}".strip()
        for flag in re.findall(r"^  (?:-\w,)?(--[a-z-]+)", text, re.M):
            if flag != "--help":
                yield f"flag {' '.join(['weir', *path, flag])}"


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
    text = node.get("/metrics")[1]
    yield from (f"metric {name} {kind}" for name, kind in re.findall(r"# TYPE (\w+) (\w+)", text))
    for name, labels in re.findall(r"^(\w+){(.*)}", text, re.M):
        yield from (f"label {name} {label}" for label in re.findall(r'(\w+)="', labels))


def surface(node):
    return {*command_line(), *shell(node), *config(), *schemas(), *metrics(node)}
