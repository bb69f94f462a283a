"""A drained analyzer's reports, logs and traces go to another."""

import subprocess

from harness import from_stream, noisy, pipe, until
from trees import TO_APM, ask, assert_exact, publish, shop, through, traffic

PIPES = {"p": pipe(from_stream("apm"), reports=TO_APM) | {"place": {"role": "analyzer"}}}
QUESTIONS = [
    *[[report, "--since=3h"] for report in ["services", "problems", "samples", "heartbeats"]],
    ["transactions", "--by=type,ten_minutes", "--since=3h"],
    ["business", "--user=ada"],
    ["logs", "--text=1 ", "--limit=1000"],
    ["trace", "trace-1"],
    ["trace", "t7"],
]


def start(mesh, bodies, logs=()):
    broker = mesh.add("broker", "broker", pipes=PIPES)
    collector, analyzer = mesh.add("c", "collector"), mesh.add("old", "analyzer")
    mesh.start()
    publish(collector, bodies)
    collector.produce("apm", logs)
    through(broker, "p/reports", len(bodies) + len(logs))
    return broker, collector, analyzer


def add_analyzer(mesh):
    heir = mesh.add("new", "analyzer")
    mesh.start(heir)
    until(lambda: heir.run("shell", "-c", "inspect new:/apm/analyzer", check=False).stdout)
    return heir


def test_the_history_is_handed_over_once_through_crashes_of_both_sides(mesh):
    broker, _, old = start(mesh, traffic(1000)[0] + shop(), noisy(0, 500, size=100_000))
    before = [ask(broker, *words) for words in QUESTIONS]
    assert all(before)
    new = add_analyzer(mesh)
    broker.shell("drain old")
    # The first of several pieces is there.
    size = ["du", "-sb", new.data / "apm"]
    until(lambda: int(subprocess.run(size, capture_output=True).stdout.split()[0]) > 4 << 20)
    new.kill()
    old.kill()
    new.start()
    old.start()
    assert old.process.wait(120) == 0
    broker.sees(old=None)
    assert [ask(broker, *words) for words in QUESTIONS] == before


def test_the_last_analyzer_waits_for_another(mesh):
    bodies, facts = traffic(1000)
    broker, collector, old = start(mesh, bodies[:500])
    broker.shell("drain old")
    until(
        lambda: "no other analyzer can take its reports" in broker.problems()
        or old.process.poll() is not None
    )
    assert old.process.poll() is None
    publish(collector, bodies[500:])
    add_analyzer(mesh)
    assert old.process.wait(60) == 0
    broker.sees(old=None)
    through(broker, "p/reports", 1000)
    assert_exact(broker, facts, "type,minute")


def test_the_history_follows_pipes_that_are_placed_elsewhere(mesh):
    bodies, facts = traffic(1000)
    broker, collector, _ = start(mesh, bodies[:500])
    broker.configure(pipes={"p": PIPES["p"] | {"place": {"role": "collector"}}})
    broker.shell("reload")
    until(lambda: len({row["config"] for row in broker.shell("nodes")}) == 1)
    publish(collector, bodies[500:])
    through(broker, "p/reports", 1000)

    def is_whole():
        run = broker.run("apm", "trace", "t499", check=False)
        return run.returncode == 0 and not run.stderr

    until(is_whole, 30)
    broker.shell("drain old")
    broker.sees(old=None)
    assert_exact(broker, facts, "type,minute")
