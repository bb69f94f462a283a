"""Several analyzers share the input, and any node answers for all."""

import json
import shutil
import signal

import pytest
from harness import Mesh, from_stream, from_tcp, numbered, pipe, to_file, until, weir
from promql import data
from trees import PIPES, TO_APM, ask, assert_exact, publish, traffic

CONFIG = {"pipes": {"p": PIPES["p"] | {"place": {"role": "analyzer"}}}}


def start(mesh, count, **config):
    broker = mesh.add("broker", "broker", **CONFIG, **config)
    collectors = [mesh.add(f"c{n}", "collector") for n in range(4)]
    analyzers = [mesh.add(f"a{n}", "analyzer") for n in range(count)]
    mesh.start()
    until(lambda: len({row["config"] for row in broker.shell("nodes")}) == 1)
    return broker, collectors, analyzers


def spread(collectors, bodies):
    for number, collector in enumerate(collectors):
        publish(collector, bodies[number :: len(collectors)])


def counted(node):
    run = node.run("apm", "services", "--since=3h", "--json", check=False)
    return sum(row["transactions"] for row in json.loads(run.stdout or "[]"))


def share_of(analyzer):
    (row,) = analyzer.own("actors /apm/analyzer")
    return row["events_in"]


def test_one_two_and_four_analyzers_agree_and_share_evenly(tmp_path):
    bodies, facts = traffic(20_000)
    answers = []
    for count in [1, 2, 4]:
        (tmp_path / str(count)).mkdir()
        mesh = Mesh(tmp_path / str(count))
        try:
            broker, collectors, analyzers = start(mesh, count)
            spread(collectors, bodies)
            until(lambda node=broker: counted(node) >= len(facts))
            assert [share_of(one) for one in analyzers] == [len(bodies) // count] * count
            assert_exact(collectors[0], facts, "type,name")
            reports = ["services", "transactions", "problems", "samples"]
            answers.append([ask(analyzers[-1], report, "--since=3h") for report in reports])
            answers[-1] += [ask(broker, "trace", f"t{n}") for n in range(4)]
        finally:
            mesh.close()
    assert answers[0] == answers[1] == answers[2]


def test_a_collector_that_becomes_an_analyzer_counts_nothing_again(mesh):
    bodies, facts = traffic(2000)
    broker, collectors, _ = start(mesh, 1)
    spread(collectors, bodies)
    until(lambda: counted(broker) == len(facts))
    broker.configure(pipes={"p": PIPES["p"] | {"place": {"name": ["a0", "c0"]}}})
    broker.shell("reload")
    until(lambda: collectors[0].run("shell", "-c", "inspect c0:/apm/analyzer", check=False).stdout)
    collectors[0].shell("cursors seek apm p/reports earliest --node c0")
    until(lambda: share_of(collectors[0]) >= len(bodies) // 4)
    assert_exact(broker, facts, "type")


def has_set_aside(analyzer):
    return "yes" in analyzer.run("shell", "-c", "inspect /apm/analyzer").stdout.decode()


def settle(broker):
    until(lambda: all(row["held"] == 0 for row in broker.shell("ledger")))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_missing_analyzers_share_moves_on_and_nothing_is_counted_twice(mesh, fault):
    bodies, facts = traffic(20_000)
    broker, collectors, (stays, dies) = start(mesh, 2)
    spread(collectors, bodies[:8000])
    until(lambda: counted(broker) == 80_000)
    # What it has then read stays in doubt.
    dies.shell("pause /apm/store")
    spread(collectors, bodies[8000:12_000])
    until(lambda: share_of(dies) > 4000)
    dies.shell("resume /apm/store")
    dies.process.send_signal(fault)
    broker.sees(a1="suspended")
    assert ask(broker, "services", "--since=3h", warning="analyzer a1 is missing")
    settle(broker)
    before = counted(stays)
    spread(collectors, bodies[12_000:16_000])
    until(lambda: counted(stays) == before + 40_000)
    if fault == signal.SIGSTOP:
        dies.process.send_signal(signal.SIGCONT)
    newcomer = mesh.add("a2", "analyzer")
    mesh.start()
    spread(collectors, bodies[16_000:])
    until(lambda: counted(stays) >= len(facts))
    settle(broker)
    until(lambda: not has_set_aside(stays))
    assert_exact(newcomer, facts, "type,name")
    until(lambda: broker.problems() == "")


def test_what_a_dead_analyzer_had_read_is_counted_once_it_is_forgotten(mesh):
    bodies, _ = traffic(2000)
    broker, collectors, (stays, dies) = start(mesh, 2)
    spread(collectors, bodies[:1000])
    until(lambda: counted(broker) == 10_000)
    dies.shell("pause /apm/store")
    spread(collectors, bodies[1000:])
    until(lambda: share_of(dies) == 1000)
    dies.kill()
    settle(broker)
    stays.kill()
    mesh.start(stays)
    assert counted(stays) == 10_000 and has_set_aside(stays)
    broker.shell("nodes forget a1")
    until(lambda: counted(stays) == 15_000 and not has_set_aside(stays))


def test_a_share_moves_on_though_its_backlog_has_several_epochs(mesh):
    broker, collectors, (stays, dies) = start(mesh, 2)
    for analyzer in stays, dies:
        analyzer.kill()
    for _ in range(3):
        for collector in collectors:
            collector.produce("apm", numbered(0, 10))
            collector.kill()
            collector.start()
    mesh.start(stays)
    for collector in collectors:
        collector.produce("apm", numbered(0, 10))
    settle(broker)
    mesh.start()
    until(lambda: logs_found(broker) == 160)


def test_a_dead_analyzer_that_parses_keeps_its_share(mesh):
    parsing = pipe(from_stream("apm", parser="logfmt"), reports=TO_APM)
    broker = mesh.add("broker", "broker", pipes={"p": parsing | {"place": {"role": "analyzer"}}})
    collectors = [mesh.add(f"c{n}", "collector") for n in range(2)]
    stays, dies = (mesh.add(f"a{n}", "analyzer") for n in range(2))
    mesh.start()
    dies.kill()
    stays.sees(a1="suspended")
    for collector in collectors:
        collector.produce("apm", numbered(0, 10, "n="))
    until(lambda: share_of(stays) >= 10 and "holds 10 events" in broker.problems())
    mesh.start()
    until(lambda: logs_found(broker) == 20)
    assert share_of(stays) == share_of(dies) == 10


def logs_found(node):
    run = node.run("logs", "* | stats count() n", "--json")
    assert not run.stderr
    return int(json.loads(run.stdout)["n"])


@pytest.mark.parametrize("count", [2, 3])
def test_with_two_copies_any_one_analyzer_can_be_lost(mesh, count):
    bodies, facts = traffic(3000)
    broker, collectors, analyzers = start(mesh, count, apm={"copies": 2})
    for number, victim in enumerate(analyzers, 1):
        spread(collectors, bodies[number - 1 :: count])
        collectors[0].produce("apm", numbered(0, 100))
        victim.kill()
        until(lambda want=100 * number: logs_found(broker) == want)
        broker.sees(**{victim.name: "suspended"})
        assert logs_found(broker) == 100 * number
        mesh.start()
        settle(broker)
    until(lambda: counted(broker) >= len(facts))
    for victim in analyzers[:2]:
        until(lambda: not any(map(has_set_aside, analyzers)))
        victim.kill()
        assert_exact(broker, facts, "type,name")
        run = broker.run("metrics", "round(sum(increase(weir_apm_requests_total[3h])))", "--json")
        assert json.loads(run.stdout)["result"][0]["value"][1] == str(len(facts))
        assert not run.stderr
        mesh.start()
    until(lambda: broker.problems() == "")


def test_a_copy_that_has_lost_its_disk_is_asked_last_and_says_what_it_may_lack(mesh):
    bodies, facts = traffic(1000)
    broker, collectors, (wiped, whole) = start(mesh, 2, apm={"copies": 2})
    spread(collectors, bodies)
    settle(broker)
    wiped.kill()
    shutil.rmtree(wiped.data)
    mesh.start()
    whole.stop()
    mesh.start()
    assert_exact(wiped, facts, "type")
    assert "copy 1 of APM may lack" in str(broker.status()["notes"])
    whole.kill()
    ask(broker, "services", "--since=3h", warning="may lack what came before")


def test_what_was_recorded_during_a_rolling_restart_is_found(mesh):
    rule = {"record": "beat", "expr": "vector(1)"}
    alerts = {"groups": [{"name": "g", "interval": "200ms", "rules": [rule]}]}
    broker, _, analyzers = start(mesh, 2, apm={"copies": 2}, alerts=alerts)

    def beats():
        query = data(broker, "query", query="beat[1h]")["result"]
        return {time for series in query for time, _ in series["values"]}

    seen = set()
    for analyzer in analyzers:
        analyzer.stop()
        before = beats()
        until(lambda before=before: len(beats() - before) > 5)
        seen |= beats()
        mesh.start()
    assert seen <= beats()


def test_a_copy_without_an_analyzer_is_a_problem_and_holds_no_events(mesh):
    broker, collectors, (_, dies) = start(mesh, 2, apm={"copies": 2})
    until(lambda: {row["sender"] for row in broker.shell("ledger")} == {"reports", "reports+2"})
    dies.kill()
    broker.sees(a1="suspended")
    assert broker.shell("nodes forget a1")["history"] == []
    until(lambda: "copy 2 of APM has no analyzer" in broker.problems())
    collectors[0].produce("apm", numbered(0, 100))
    settle(broker)
    mesh.start(mesh.add("a2", "analyzer"))
    until(lambda: share_of(mesh.nodes[-1]) == 100)


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"pipes": {"p": pipe(from_tcp(1), out=TO_APM)}}, "would reach one copy only"),
        ({"pipes": {"p": pipe(PIPES["p"]["gatherer"], a=TO_APM, b=to_file("x"))}}, "each copy"),
        ({"pipes": {"p": pipe(from_stream("s", parser="json"), out=TO_APM)}}, "no parser"),
        ({"apm": {"copies": 2, "clickhouse": {"url": "http://127.0.0.1:1"}}}, "one or the other"),
    ],
)
def test_copies_are_refused_where_they_would_miscount(tmp_path, config, complaint):
    (tmp_path / "weir.yaml").write_text(json.dumps({"apm": {"copies": 2}} | config))
    assert complaint in weir("check", tmp_path / "weir.yaml", check=False).stderr.decode()


def test_a_log_that_begins_while_a_copy_is_down_holds_its_events_for_that_copy(mesh):
    bodies, facts = traffic(2000)
    broker, _, (stays, away) = start(mesh, 2, apm={"copies": 2})
    away.stop()
    newcomer = mesh.add("c4", "collector")
    mesh.start(broker, newcomer)
    publish(newcomer, bodies)
    until(lambda: counted(stays) == len(facts))
    until(lambda: sorted(row["held"] for row in newcomer.own("ledger")) == [0, len(bodies)])
    away.start()
    settle(broker)
    stays.stop()
    until(lambda: counted(away) == len(facts))
