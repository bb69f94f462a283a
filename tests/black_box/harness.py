"""Real nodes, clients and destinations, all on loopback."""

import contextlib
import itertools
import json
import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import termios
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[2]
WEIR = Path(os.environ.get("WEIR", ROOT / "build/weir"))

# Under a sanitizer, a process's memory and its reads are mostly the sanitizer's.
SANITIZED = "WEIR_SANITIZED" in os.environ

# Between a load's writes. A sanitized node is slower, and the load must not reach its bound first.
PAUSE = 0.025 if SANITIZED else 0.005

CORPUS = Path(os.environ.get("WEIR_CORPUS", ROOT.parent / "shared/corpus/logs"))

# No node may use the keys or the cluster of whoever runs the tests, or ask this machine's cloud.
for _name in [name for name in os.environ if name.startswith(("AWS_", "KUBERNETES_"))]:
    del os.environ[_name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

ALL_ROLES = "producer,collector,merger,mirror,consumer,analyzer,broker"

# Each worker has its own range, below the ports that the kernel hands out.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports = itertools.cycle(range(20000 + _worker % 6 * 2000, 22000 + _worker % 6 * 2000))


def _is_free(port):
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def free_port(count=1):
    """The first of `count` free ports in a row."""
    for _ in range(2000):
        ports = list(itertools.islice(_ports, count))
        if ports[-1] - ports[0] == count - 1 and all(map(_is_free, ports)):
            return ports[0]
    raise RuntimeError("no free port")


def until(condition, timeout=60):
    """Returns the condition's first true value."""
    begun = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - begun
        assert waited < timeout, f"still false after {timeout} s"
        # Most conditions start a program, which takes the processor from what they wait for.
        time.sleep(min(0.005 + waited / 5, 0.25))
    return value


def numbered(first, end, prefix=""):
    return [f"{prefix}{n}".encode() for n in range(first, end)]


def noisy(first, end, size=100):
    """Numbered lines that compress only by half."""
    random = Random(first)
    return [f"{n} {random.randbytes(size // 2).hex()}".encode() for n in range(first, end)]


def text_of(lines):
    return b"".join(line + b"\n" for line in lines)


def lines_of(path):
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def without_repeats(lines):
    return list(dict.fromkeys(lines))


def weir(*words, stdin=b"", check=True, **options):
    run = subprocess.run([WEIR, *map(str, words)], input=stdin, capture_output=True, **options)
    assert not check or run.returncode == 0, run.stderr
    return run


def to_file(path, **sender):
    return {"forwarders": [{"type": "file", "path": str(path)}], **sender}


def to_tcp(port, **sender):
    quick = {"type": "retry", "initial_backoff": "10ms", "max_backoff": "100ms"}
    forwarder = {"type": "tcp", "address": f"127.0.0.1:{port}"}
    return {"forwarders": [forwarder], "fallbacker": quick, **sender}


def from_tcp(port, **gatherer):
    return {"type": "tcp", "listen": f"127.0.0.1:{port}", **gatherer}


def from_stream(name, **gatherer):
    return {"type": "stream", "name": name, **gatherer}


def pipe(gatherer, queue=None, **senders):
    return {"gatherer": gatherer, "senders": senders, **({"queue": queue} if queue else {})}


def send_tcp(port, data):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(data)


class Node:
    def __init__(self, home, name="test", flags=(), managed=False):
        """A `managed` node gets no --config."""
        self.name, self.flags, self.managed = name, list(flags), managed
        home.mkdir(exist_ok=True)
        self.home, self.data, self.config = home, home / "data", home / "weir.yaml"
        self.port = free_port(3)
        self.http_host, self.http_port = "127.0.0.1", self.port + 2
        self.address = f"127.0.0.1:{self.port}"
        self.process = None
        self.children, self.launcher = [], []
        self.configure()

    def configure(self, **config):
        self.config.write_text(json.dumps(config, indent=2))

    def arguments(self):
        config = [] if self.managed else ["--config", self.config]
        places = ["--data", self.data, "--listen", self.address]
        return ["node", "--name", self.name, *config, *places, *self.flags]

    def start(self, stdout=subprocess.DEVNULL, **config):
        if config:
            self.configure(**config)
        with (self.home / "log").open("ab") as log:
            command = [*self.launcher, WEIR, *self.arguments()]
            self.process = subprocess.Popen(command, stdout=stdout, stderr=log, cwd=self.home)
        until(lambda: self.process.poll() is not None or self.get("/live")[0] == 200)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log()
        return self.log().splitlines()[-1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        for process in filter(None, [*self.children, self.process]):
            process.kill()
            process.wait()

    def log(self):
        return (self.home / "log").read_text()

    def get(self, path, **headers):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(
            f"http://{self.http_host}:{self.http_port}{path}", headers=headers
        )
        try:
            with opener.open(request, timeout=300 if SANITIZED else 60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def run(self, *words, **options):
        return weir(*words, "--node", self.address, **options)

    def spawn(self, *words, nodes=None, **options):
        command = [WEIR, words[0], "--node", nodes or self.address, *map(str, words[1:])]
        self.children.append(subprocess.Popen(command, **options))
        return self.children[-1]

    def shell(self, command):
        return json.loads(self.run("shell", "--json", "-c", command).stdout)

    def refusal(self, command):
        run = self.run("shell", "-c", command, check=False)
        assert run.returncode in (1, 2)
        return run.stderr.decode()

    def status(self):
        return json.loads(self.run("status", "--json", check=False).stdout)

    def members(self):
        return {row["name"]: row for row in self.shell("nodes")}

    def sees(self, **states):
        """Waits until the members are in these states; None is absent."""

        def agrees():
            members = self.members()
            return all(members.get(name, {}).get("state") == states[name] for name in states)

        until(agrees)

    def problems(self):
        return " ".join(f"{p['subject']}: {p['message']}" for p in self.status()["problems"])

    def produce(self, stream, lines, *flags, check=True):
        """Where its batches end is a matter of timing."""
        return self.run("produce", stream, *flags, stdin=text_of(lines), check=check)

    def consume(self, stream, *flags):
        return self.run("consume", stream, "--no-follow", *flags).stdout.split(b"\n")[:-1]

    def events(self, stream, *flags):
        return [json.loads(line) for line in self.consume(stream, "--json", *flags)]

    def stored(self, stream):
        return sum(row["tail"] for row in self.own("streams") if row["name"] == stream)

    def own(self, command):
        return self.shell(f"{command} --node {self.name}")

    def ledger(self, sender):
        (row,) = self.shell(f"ledger {sender}")
        fates = ["delivered", "filtered", "dropped", "dead_lettered", "expired", "damaged", "held"]
        assert row["received"] + row["derived"] + row["replayed"] == sum(row[f] for f in fates)
        return row

    def settled(self, sender, received):
        """The sender's ledger, once it has dealt with this many events."""
        until(
            lambda: (row := self.ledger(sender))["received"] >= received and row["held"] == 0, 120
        )
        return self.ledger(sender)

    def memory_mib(self, figure="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{figure}:")[1].split()[0]) / 1024

    def check_peak_memory(self, most_mib):
        peak = self.memory_mib("VmHWM")
        assert SANITIZED or peak < most_mib, f"its peak was {peak} MiB"

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def threads(self):
        """How many of each name."""
        names = Counter()
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                names[(task / "comm").read_text().strip()] += 1
        return names

    def disk_mib(self):
        sizes = subprocess.run(["du", "-sk", self.data / "store"], capture_output=True).stdout
        return int(sizes.split()[0]) / 1024


class Mesh:
    """Nodes that join the first one added, which has the broker's role."""

    def __init__(self, home):
        self.home, self.nodes = home, []

    def add(self, name, roles=None, *flags, site="east", **config):
        """Without a config, the node takes the broker's."""
        # Without any role, the first would take APM's usual ports.
        roles = roles or (None if self.nodes else ALL_ROLES)
        joins = ["--join", self.nodes[0].address] if self.nodes and "--join" not in flags else []
        flags = [*(["--role", roles] if roles else []), "--site", site, *joins, *map(str, flags)]
        self.nodes.append(Node(self.home / name, name, flags, managed=not config))
        self.nodes[-1].configure(**config)
        return self.nodes[-1]

    def start(self, *nodes):
        """Returns once each of them sees all of them active."""
        nodes = nodes or self.nodes
        for node in nodes:
            if not node.process or node.process.poll() is not None:
                node.start()
        for node in nodes:
            node.sees(**{other.name: "active" for other in nodes})

    def close(self):
        for node in self.nodes:
            node.close()
            if (node.home / "log").exists():
                print(f"--- {node.name}\n{node.log()[-3000:]}")
            shutil.rmtree(node.data, ignore_errors=True)


class Subscription:
    """The shell's `subscribe`, running in the background."""

    def __init__(self, node, patterns):
        self.events = []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = node.spawn("shell", "--json", "-c", f"subscribe {patterns}", **pipes)
        assert b"subscribed" in self.process.stderr.readline()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))

    def of(self, kind):
        return [event["event"] for event in self.events if event["type"] == kind]

    def types_about(self, name):
        about = [event["type"] for event in self.events if event["event"].get("name") == name]
        return [kind for kind in about if kind != "memberUpdated"]


class Terminal:
    """A program with a terminal for whichever standard streams it is not given."""

    def __init__(self, command, rows=40, columns=160, env=None, **streams):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.ours, (rows, columns))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs) | streams
        env = (
            {k: v for k, v in os.environ.items() if k != "NO_COLOR"}
            | {"TERM": "xterm"}
            | (env or {})
        )
        self.process = subprocess.Popen(list(map(str, command)), env=env, **streams)
        self.shown = b""

    def _read(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.shown += os.read(self.ours, 1 << 16)
        return self.shown

    def shows(self, text):
        """Waits for the text, and returns all up to its end, which is then forgotten."""
        until(lambda: text.encode() in self._read())
        before, found, self.shown = self.shown.partition(text.encode())
        return (before + found).decode()

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def end(self):
        """Its exit code, and what else it has shown."""
        until(lambda: self._read() is not None and self.process.poll() is not None)
        return self.process.returncode, self._read().decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.ours)
        os.close(self.theirs)


class Sink:
    """A TCP destination. With `reads=False` it accepts and then never reads."""

    def __init__(self, port, reads=True, reset_after=None):
        self.lines, self.connections = [], []
        self.reads, self.reset_after = reads, reset_after
        self.listener = socket.create_server(("127.0.0.1", port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.connections.append(connection)
                if self.reads:
                    self._read(connection)

    def _read(self, connection):
        rest, reads = b"", 0
        with connection, contextlib.suppress(OSError):
            while data := connection.recv(1 << 16):
                *whole, rest = (rest + data).split(b"\n")
                self.lines += whole
                reads += 1
                # It fails with data unread, as a crash would.
                if self.reset_after and reads >= self.reset_after and self._has_more(connection):
                    return

    @staticmethod
    def _has_more(connection):
        with contextlib.suppress(BlockingIOError):
            return bool(connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
        return False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        for open_socket in [self.listener, *self.connections]:
            open_socket.close()


class Load:
    """Writes numbered lines until it is stopped, or has reached its bound."""

    def __init__(self, write, prefix="", most=1_500_000, texts=(), pause=PAUSE):
        """With `texts`, each line has the next of them after its number."""
        self.count, self.prefix, self.texts, self.pause = 0, prefix, texts, pause
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(write, most), daemon=True)
        self._thread.start()

    def _lines(self, first, end):
        lines = numbered(first, end, self.prefix)
        if not self.texts:
            return lines
        return [
            line + b" " + self.texts[n % len(self.texts)] for n, line in enumerate(lines, first)
        ]

    def _run(self, write, most):
        while self.count < most and not self._stopping.wait(self.pause):
            write(text_of(self._lines(self.count, self.count + 200)))
            self.count += 200

    def halt(self):
        self._stopping.set()
        self._thread.join()
        return self.count

    def stop(self):
        return self._lines(0, self.halt())
