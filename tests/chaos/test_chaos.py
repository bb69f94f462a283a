"""A mesh over three sites under real faults. WEIR_SEED repeats a run's choice of faults."""

import contextlib
import os
import time
from random import Random

import faults
import pytest
from checker import Checker, stored_events
from harness import from_stream, lines_of, pipe, to_file, until
from hosts import Host, make_switch
from sites import Application, tail

NAMES = ["broker-east", "merger-east", "collector-east", "producer-east", "mirror-west"]
NAMES += ["consumer-west", "collector-south-1", "collector-south-2", "producer-south"]
STREAMS = {"logs": {}, "payments": {"acks": "replicated"}}
ROUTE = {"merge": {"at": "east"}, "mirror": {"at": ["west"]}}


class Run:
    def __init__(self, home, random):
        self.home, self.random, self.checker = home, random, Checker()
        config = {
            "node": {"disk_reserve": "16MiB"},
            "rpc": {"open": True},
            "http": {"open": True},
            "streams": {name: options | ROUTE for name, options in STREAMS.items()},
            "pipes": {
                name: pipe(from_stream(name), out=to_file(home / name))
                | {"place": {"role": "consumer"}}
                for name in STREAMS
            },
        }
        self.hosts = {name: Host(home, name, n, config) for n, name in enumerate(NAMES, 1)}
        self.acknowledged = {stream: [] for stream in STREAMS}
        self.rounds, self.filled = 0, set()

    def await_health(self):
        for host in self.hosts.values():
            assert host.process.poll() is None, f"{host.name} has ended by itself"
            host.sees(**dict.fromkeys(NAMES, "active"))
            until(lambda host=host: host.get("/ready")[0] == 200)
            until(lambda host=host: sum(bool(row["mirrors"]) for row in host.shell("homes")) == 2)

    @contextlib.contextmanager
    def load(self):
        self.rounds += 1
        producers = [host for name, host in self.hosts.items() if name.startswith("producer")]
        applications = [
            (
                stream,
                Application(host, stream, pause=0.2, texts=[f"{stream} {self.rounds}".encode()]),
            )
            for host in producers
            for stream in STREAMS
        ]
        yield
        for stream, application in applications:
            self.acknowledged[stream] += application.stop()

    def strike(self):
        """Every kind of fault, two at a time, for shorter and longer than it takes to notice."""
        kinds = ["kill", "kill", "freeze", "cut", "cut one way", "fill"] * 2
        self.random.shuffle(kinds)
        for pair in zip(kinds[::2], kinds[1::2], strict=True):
            with contextlib.ExitStack() as active:
                victims = self.random.sample(NAMES, 2)
                # A cut comes first, since it waits for traffic that the other may stop.
                for kind, name in sorted(zip(pair, victims, strict=True)):
                    print(kind, name)
                    active.enter_context(self.fault(kind, self.hosts[name]))
                time.sleep(self.random.choice([0.1, 1, 3, 8]))
            time.sleep(self.random.random())

    def fault(self, kind, host):
        self.filled |= {host} if kind == "fill" else set()
        if not kind.startswith("cut"):
            return {"kill": faults.killed, "freeze": faults.frozen, "fill": faults.filled}[kind](
                host
            )
        site = host.name.split("-")[1]
        whole_site = self.random.random() < 0.5
        near = [
            each
            for each in self.hosts.values()
            if each is host or (whole_site and site in each.name)
        ]
        far = [each for each in self.hosts.values() if each not in near]
        return faults.partitioned(near, far, one_way=kind != "cut")

    def damage(self, harm):
        host = self.hosts[self.random.choice(NAMES[1:])]
        with faults.killed(host):
            before = stored_events(host)
            file = faults.harm_a_file(host, harm, self.random)
            print(harm.__name__, file, "of", host.name, end=": ")
            print(self.checker.note_damage(host, before), "events lost")
            if self.random.random() < 0.5:
                assert host.store("repair")[0]["status"] in ("repaired", "sound")
                assert host.store("verify")[0]["status"] == "sound"
        self.await_health()

    def check_copy(self, host, tier, stream, once):
        events = host.readable(stream, tier)
        (head,) = [row["head"] for row in host.own(f"streams {stream}") if row["tier"] == tier]
        assert head == 0 or self.filled & {host, self.hosts["merger-east"]}
        bodies = [event["body"].encode() for event in events]
        self.checker.check(host.name.split("-")[0], self.acknowledged[stream], bodies, once, head)
        return {event["offset"]: (event["epoch"], event["body"]) for event in events}

    def check(self, undamaged):
        self.await_health()
        merger, mirror = self.hosts["merger-east"], self.hosts["mirror-west"]
        for stream, sent in self.acknowledged.items():
            file = self.home / stream
            with contextlib.suppress(AssertionError):
                until(lambda f=file, s=sent: not self.checker.lacking("file", s, lines_of(f)))
            self.checker.check("file", sent, lines_of(file), once=False)
            until(lambda s=stream: tail(merger, "merged", s) == tail(mirror, "mirror", s))
            merged = self.check_copy(merger, "merged", stream, undamaged)
            mirrored = self.check_copy(mirror, "mirror", stream, undamaged)
            assert all(merged[offset] == mirrored[offset] for offset in merged.keys() & mirrored)
            self.hosts["broker-east"].run("shell", "-c", f"ledger {stream}")
        print(sum(map(len, self.acknowledged.values())), "events acknowledged and accounted for")


@pytest.fixture
def run(tmp_path):
    seed = int(os.environ.get("WEIR_SEED", Random().randrange(10**9)))
    print(f"WEIR_SEED={seed}")
    make_switch()
    made = Run(tmp_path, Random(seed))
    yield made
    for host in made.hosts.values():
        host.close()
    print(f"\nThe nodes' logs are in {tmp_path}")


def test_what_was_acknowledged_is_delivered_or_named_as_lost(run):
    for host in run.hosts.values():
        host.start()
    run.await_health()
    with run.load():
        run.strike()
    run.check(undamaged=True)
    with run.load():
        for harm in run.random.sample([faults.truncate, faults.flip_bit, faults.delete], 3):
            run.damage(harm)
    run.check(undamaged=False)
