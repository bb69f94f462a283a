"""APM with its reports in ClickHouse, old and current, and its trees in Cassandra."""

import json
import uuid

import pytest
from databases import Cassandra, Chdb, ClickHouse
from harness import Node, until
from releases import RELEASES, part_like
from stored_outside import NAME, search, settings
from trees import (
    MINUTE,
    PIPES,
    START,
    StoreContract,
    ask,
    assert_exact,
    call,
    feed,
    publish,
    shop,
    traffic,
    tree,
)


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory, serve):
    return ClickHouse(tmp_path_factory.mktemp("clickhouse"), serve)


@pytest.fixture(scope="module")
def cassandra(tmp_path_factory, serve):
    return Cassandra(tmp_path_factory.mktemp("cassandra"), serve)


@pytest.fixture(scope="module")
def chdb(tmp_path_factory, serve):
    return Chdb(tmp_path_factory.mktemp("chdb"), serve)


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex}"


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_what_a_release_stored_gives_the_same_answers(node, clickhouse, cassandra, release):
    stored = json.loads((release / "outside.json").read_text())
    for statement in [f"DROP DATABASE IF EXISTS {NAME}", *stored["clickhouse"]]:
        clickhouse.run(statement)
    for statement in [f"DROP KEYSPACE IF EXISTS {NAME}", *stored["cassandra"]]:
        cassandra.run(statement)
    node.start(pipes=PIPES, apm=settings(clickhouse, cassandra))
    for question, old in stored["answers"]:
        assert old and part_like(old, ask(node, *question)) == old, question
    for words, old in stored.get("searches", []):
        assert old and part_like(old, search(node, words)) == old, words


class OutsideContract(StoreContract):
    def test_the_answers_are_the_embedded_stores_and_outlast_the_node(self, node, store, tmp_path):
        bodies = [*shop(), *traffic(2000)[0]]
        reports = ["transactions", "events", "problems", "samples", "heartbeats", "dependencies"]
        questions = [[report, *by] for report in reports for by in [[], ["--by=host,minute"]]]
        questions += [["services"], ["business"]]
        questions = [[*words, "--since=3h"] for words in questions]
        questions += [["trace", "part"]] * ("cassandra" in store)
        feed(node.start(pipes=PIPES), bodies)
        expected = [ask(node, *words) for words in questions]
        node.stop()
        node.start(pipes=PIPES, apm=store)
        assert all(expected) and [ask(node, *words) for words in questions] == expected
        node.kill()
        heir = Node(tmp_path / "heir").start(pipes=PIPES, apm=store)
        node.children.append(heir.process)
        assert [ask(heir, *words) for words in questions] == expected

    def test_expired_weeks_go_except_the_last_of_an_analyzer(self, node, store, name, server):
        feed(node.start(pipes=PIPES, apm=store), shop())
        assert ask(node, "services")
        week = START // (7 * 1440 * MINUTE)
        for old in [week - 3, week - 6]:
            server.run(f"INSERT INTO {name}.series (node, minutes, week) SELECT 'ab', 1, {old}")
        server.run(f"INSERT INTO {name}.analyzers SELECT 'ab', {(week - 3) * 7 * 86400}")
        node.stop()
        assert ask(node.start(), "services")
        assert server.rows(f"SELECT week FROM {name}.series WHERE node = 'ab'") == [[week - 3]]


class TestOnClickHouseAndCassandra(OutsideContract):
    @pytest.fixture
    def server(self, clickhouse):
        return clickhouse

    @pytest.fixture
    def store(self, clickhouse, cassandra, name):
        return {
            "clickhouse": clickhouse.options() | {"database": name},
            "cassandra": cassandra.options() | {"keyspace": name},
        }

    def test_servers_killed_mid_run_cost_nothing(self, node, store, clickhouse, cassandra, name):
        bodies, facts = traffic(2000)
        feed(node.start(pipes=PIPES, apm=store | {"retention": {"trees": "2h"}}), bodies[:1000])
        assert ask(node, "trace", "t0") and ask(node, "services")
        clickhouse.kill()
        cassandra.kill()
        feed(node, bodies[1000:])
        for words, who in [(["services"], b"ClickHouse"), (["trace", "t0"], b"Cassandra")]:
            run = node.run("apm", *words, check=False)
            assert run.returncode == 1 and who in run.stderr
            until(lambda who=who: who.decode() in node.problems())
        clickhouse.start()
        cassandra.start()
        assert_exact(node, facts, "host,type,name,status,minute")
        assert ask(node, "trace", "t1999")
        rows = cassandra.run(f"SELECT trace_id, TTL(tree) FROM {name}.trees")
        assert sorted(trace for trace, _ in rows) == sorted(b"t%d" % n for n in range(2000))
        assert all(6600 < ttl <= 7200 for _, ttl in rows)
        until(lambda: node.problems() == "")

    def test_analyzers_send_their_latest_for_a_query_and_a_stop(self, mesh, store):
        slow = {kind: options | {"flush_after": "1h"} for kind, options in store.items()}
        first, second = mesh.add("first", pipes=PIPES, apm=slow), mesh.add("b", "collector")
        mesh.start()
        until(lambda: len({row["config"] for row in first.shell("nodes")}) == 1)
        for count in [1, 2]:
            publish(second, [tree(call("URL", "/"), id=f"t{count}")])
            until(lambda n=count: sum(row["delivered"] for row in first.shell("ledger")) == n)
            warning = "analyzer b is missing" if count == 2 and second.stop() else ""
            assert ask(first, "transactions", warning=warning)[0]["count"] == count
            assert ask(first, "trace", f"t{count}", warning=warning)

    def test_a_wrong_password_is_named_and_loses_nothing(self, node, store):
        wrong = {kind: options | {"password": "not-this"} for kind, options in store.items()}
        feed(node.start(pipes=PIPES, apm=wrong), shop())
        for cause in ["Wrong password", "password are incorrect"]:
            until(lambda cause=cause: cause in node.problems())
        assert "not-this" not in node.log()
        node.configure(pipes=PIPES, apm=store)
        node.shell("reload")
        assert len(ask(node, "trace", "part")) == 7 and len(ask(node, "business")) == 2


class TestOnTheCurrentClickHouse(OutsideContract):
    @pytest.fixture
    def server(self, chdb):
        return chdb

    @pytest.fixture
    def store(self, chdb, name):
        return {"clickhouse": chdb.options() | {"database": name}}
