"""Each fault lasts as long as its `with` block, and shows that it has taken effect."""

import contextlib
import errno
import itertools
import json
import os
import signal
from pathlib import Path

from harness import until
from hosts import DISK_BYTES

_table_numbers = itertools.count()


@contextlib.contextmanager
def killed(host):
    host.kill()
    assert host.process.returncode == -signal.SIGKILL, f"{host.name} had ended by itself"
    yield
    host.start()


@contextlib.contextmanager
def frozen(host):
    host.process.send_signal(signal.SIGSTOP)
    until(lambda: "State:\tT" in Path(f"/proc/{host.process.pid}/status").read_text())
    yield
    host.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def deaf(host, others):
    """The host hears nothing from the others, and they are not told."""
    table = f"cut{next(_table_numbers)}"
    rule = f"ip saddr {{ {', '.join(other.ip for other in others)} }} counter drop"
    chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
    host.nft("-f", "-", stdin=f"table ip {table} {{\n{chain}\n}}\n")

    def dropped():
        listed = json.loads(host.nft("-j", "list", "table", "ip", table))["nftables"]
        return listed[-1]["rule"]["expr"][1]["counter"]["packets"]

    yield dropped
    host.nft("delete", "table", "ip", table)


@contextlib.contextmanager
def partitioned(near, far, one_way):
    """The far side has the broker, or the near side has, so some traffic is sure to cross."""
    sides = [(near, far)] if one_way else [(near, far), (far, near)]
    with contextlib.ExitStack() as cuts:
        counters = [cuts.enter_context(deaf(host, others)) for own, others in sides for host in own]
        until(lambda: any(dropped() for dropped in counters))
        yield


@contextlib.contextmanager
def filled(host):
    filler = host.data / "filler"

    def is_refusing():
        # The node frees room by itself, which is taken too.
        with filler.open("ab", buffering=0) as file:
            try:
                for _ in range(DISK_BYTES >> 20):
                    file.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC
        return host.get("/ready")[0] == 503

    until(is_refusing)
    yield
    filler.unlink()


def truncate(file, random):
    os.truncate(file, random.randrange(file.stat().st_size))


def flip_bit(file, random):
    content = bytearray(file.read_bytes())
    content[random.randrange(len(content))] ^= 1 << random.randrange(8)
    file.write_bytes(content)


def delete(file, _):
    file.unlink()


def harm_a_file(host, harm, random):
    """Larger files are likelier, as on a real disk."""
    patterns = ["*.sst", "*.log", "MANIFEST-*"]
    files = sorted(file for pattern in patterns for file in (host.data / "store").glob(pattern))
    (file,) = random.choices(files, [file.stat().st_size ** 0.5 for file in files])
    harm(file, random)
    return file.name
