"""One node of a mesh evaluates a group, and another takes over."""

import signal

import pytest
from alerting import (
    FROM_FILES,
    HOT,
    METRICS,
    active,
    api,
    changes,
    evaluated,
    give_rules,
    heat,
    states,
    values,
)
from harness import Subscription, from_stream, lines_of, pipe, to_file, until
from trees import TO_APM


def on_analyzers(out):
    pipes = METRICS | {"hook": pipe(from_stream("_alerts"), out=to_file(out))}
    return {name: one | {"place": {"role": "analyzer"}} for name, one in pipes.items()}


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_an_heir_goes_on_and_hands_back_without_a_word_too_many(mesh, out, fault):
    hub = mesh.add("hub", "broker,analyzer", alerts=FROM_FILES, pipes=on_analyzers(out))
    first, second = mesh.add("first", "collector"), mesh.add("second", "collector")
    for node in [first, second]:
        give_rules(node, HOT, HOT | {"alert": "Slow", "expr": "heat > 90", "for": "1h"})
    mesh.start()
    evaluated(hub, by="first")
    heat(hub, attic=95)
    pending = until(lambda: active(hub, "Slow"))
    until(lambda: lines_of(out) and "second" in str(first.shell("inspect /alerts/ruler")))
    evaluated(second, by="first")

    first.process.send_signal(fault)
    evaluated(hub, by="second")
    assert active(second, "Slow") == pending
    assert "node first is missing" in api(hub, "alerts")["warnings"][0]
    heat(hub, cellar=60)
    until(lambda: len(lines_of(out)) == 2)

    first.process.send_signal(signal.SIGCONT) if fault == signal.SIGSTOP else first.start()
    evaluated(hub, by="first")
    assert active(hub, "Slow") == pending
    heat(hub, attic=0)
    until(lambda: len(lines_of(out)) >= 3)
    assert changes(lines_of(out)) == ["attic firing", "cellar firing", "attic resolved"]


def test_a_rule_that_misses_an_analyzer_resolves_and_records_nothing(mesh, out):
    rules = [HOT, {"record": "heat:sum", "expr": "sum(heat)"}]
    alerts = {"groups": [{"name": "g", "interval": "200ms", "rules": rules}]}
    stays = mesh.add("a0", "broker,analyzer,collector", alerts=alerts, pipes=on_analyzers(out))
    dies = mesh.add("a1", "analyzer,collector")
    mesh.start()
    heat(stays, cellar=10)
    heat(dies, attic=70)
    until(lambda: values(stays, "heat:sum", "room") == {None: 80} and lines_of(out))

    dies.kill()
    for rule in evaluated(stays)["rules"]:
        assert (rule["health"], rule["partial"]) == ("err", True)
        assert "analyzer a1 is missing" in rule["lastError"]
    assert states(stays) == {"attic": "firing"}
    assert values(stays, "heat:sum", "room") == {None: 80}

    dies.start()
    until(lambda: evaluated(dies)["rules"][0]["health"] == "ok")
    assert changes(lines_of(out)) == ["attic firing"]
    heat(dies, attic=20)
    until(lambda: changes(lines_of(out)) == ["attic firing", "attic resolved"])


def test_different_files_are_noted_and_a_group_ends_only_with_its_last_file(mesh, out):
    first = mesh.add("a", "broker,analyzer", alerts=FROM_FILES, pipes=on_analyzers(out))
    second = mesh.add("b", "collector")
    give_rules(first, HOT)
    give_rules(second, HOT | {"expr": "heat > 5"})
    mesh.start()
    heat(first, attic=70, cellar=10)
    until(lambda: "b has other rules or Alertmanagers for group 'g'" in str(first.status()))
    until(lambda: states(second) == {"attic": "firing"})
    (first.home / "my.rules").unlink()
    first.shell("reload")
    until(lambda: "my.rules" not in str(first.shell("inspect /alerts/ruler")))
    assert changes(lines_of(out)) == ["attic firing", "cellar firing"]


def test_the_mesh_stores_its_metrics_once_and_misses_even_its_only_analyzer(mesh, out):
    alerts = {"own": {"interval": "500ms"}}
    hub = mesh.add("hub", "broker,analyzer", alerts=alerts, pipes=on_analyzers(out))
    edge, gone = mesh.add("edge", "producer"), mesh.add("gone", "producer")
    mesh.start()
    until(lambda: values(edge, 'up{job="weir"}', "instance") == {"hub": 1, "edge": 1, "gone": 1})
    gone.kill()
    until(lambda: values(edge, "up == 0", "instance") == {"gone": 0})
    until(lambda: set(values(edge, "weir_node_info", "instance")) == {"hub", "edge"})
    assert values(edge, "count_over_time(up[2s]) > 5", "instance") == {}
    until(lambda: states(edge, "WeirNodeDown", "instance") == {"gone": "pending"})
    gone.start()
    until(lambda: not active(edge, "WeirNodeDown", "instance"))

    hub.kill()
    until(lambda: states(gone, "WeirNodeDown", "instance") == {"hub": "pending"})


def test_no_alert_resolves_while_a_sites_events_cannot_arrive(mesh):
    rule = {"alert": "Hot", "expr": "_time:2s | stats count() n | filter n:>0"}
    groups = [{"name": "g", "type": "vlogs", "interval": "200ms", "rules": [rule]}]
    pipes = {"p": pipe(from_stream("logs"), store=TO_APM) | {"place": {"role": "analyzer"}}}
    hub = mesh.add("hub", "broker,analyzer", alerts={"groups": groups}, pipes=pipes)
    far = mesh.add("far", "collector", site="west")
    mesh.start()
    seen = Subscription(hub, "topology")
    far.produce("logs", [b"a log"])
    # Until the broker has heard that it has the stream, nobody misses it.
    until(
        lambda: any(
            "logs" in one["streams"] for one in seen.of("memberUpdated") if one["name"] == "far"
        )
    )
    until(lambda: hub.run("logs", "*").stdout)
    far.kill()
    hub.sees(far="suspended")
    (state,) = evaluated(hub)["rules"]
    assert state["partial"] and "at site west" in state["lastError"]
    mesh.start()
    assert not evaluated(hub)["rules"][0]["partial"]
