"""Does what a page of the manual says, in one shell, as its reader would.

A `yaml` block is saved as weir.yaml. A `sh` block is run, unless it builds. A `text` block is
what the commands before it print, with … for anything. Those are run again until they do, since a
busy machine can be slower than the page allows for.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

from harness import until

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
shell = subprocess.Popen(
    ["bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
)
shell.stdin.write("trap 'failed=1' ERR\n")


def run(commands):
    """Whether all succeeded, and what they printed."""
    shell.stdin.write(f"failed=0; {{ {commands} }} </dev/null >printed; echo $failed\n")
    return shell.stdout.readline() == "0\n", Path("printed").read_text(errors="replace")


def prints(commands, expected):
    succeeded, printed = run(commands)
    print(printed, end="")
    lines = [
        r"\s+".join(re.escape(word).replace("…", ".*") for word in line.split())
        for line in expected.splitlines()
    ]
    return (succeeded and re.search(r"(?s:.*)".join(lines), printed)) or time.sleep(0.2)


blocks = re.findall(r"^```(\w+)\n(.*?)^```", Path(sys.argv[1]).read_text(), re.S | re.M)
checked = 0
for (kind, text), (next_kind, expected) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
    if kind == "yaml":
        Path("weir.yaml").write_text(text)
    elif kind == "sh" and next_kind == "text":
        until(lambda text=text, expected=expected: prints(text, expected))
        checked += 1
    elif kind == "sh" and "./dev" not in text:
        assert run(text)[0], text
assert checked > 0
