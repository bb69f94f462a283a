"""A release's APM data in ClickHouse and Cassandra. Run as a program, it writes `outside.json`."""

import json
import sys
import tempfile
from pathlib import Path

from databases import Cassandra, ClickHouse
from fetched import servers
from harness import Node
from trees import PIPES, ask, feed, shop

NAME = "stored"
KEPT = ["minutes", "ten_minutes", "hours", "days", "trees", "logs", "business"]
REPORTS = "services transactions events problems samples heartbeats dependencies business"
QUESTIONS = [*([report, "--since=2020-01-01"] for report in REPORTS.split()), ["trace", "part"]]
SEARCHES = [[command, "*", "--since=2020-01-01", "--json"] for command in ["logs", "traces"]]


def search(node, words):
    printed = node.run(*words).stdout
    return [*map(json.loads, printed.splitlines())] if words[0] == "logs" else json.loads(printed)


def settings(clickhouse, cassandra):
    return {
        "clickhouse": clickhouse.options() | {"database": NAME},
        "cassandra": cassandra.options() | {"keyspace": NAME},
        "retention": dict.fromkeys(KEPT, "never"),
    }


def clickhouse_statements(server):
    yield f"CREATE DATABASE {NAME}"
    for (table,) in server.rows(f"SHOW TABLES FROM {NAME}"):
        yield server.rows(f"SHOW CREATE TABLE {NAME}.{table}")[0][0]
        for row in server.run(f"SELECT * FROM {NAME}.{table} FORMAT JSONEachRow").splitlines():
            yield f"INSERT INTO {NAME}.{table} FORMAT JSONEachRow {row}"


def cassandra_statements(server):
    for _, kind, name, definition in server.run(f"DESCRIBE KEYSPACE {NAME}"):
        # What follows a table's columns is the server's own defaults.
        yield definition.partition(") WITH")[0] + ")" if kind == "table" else definition
        for (row,) in server.run(f"SELECT JSON * FROM {NAME}.{name}") if kind == "table" else []:
            yield f"INSERT INTO {NAME}.{name} JSON '{row}'"


def record(home, serve):
    for name in "clickhouse", "cassandra":
        (home / name).mkdir()
    clickhouse = ClickHouse(home / "clickhouse", serve)
    cassandra = Cassandra(home / "cassandra", serve)
    node = Node(home / "node")
    try:
        feed(node.start(pipes=PIPES, apm=settings(clickhouse, cassandra)), shop())
        node.produce("apm", [b"a log"])
        node.settled("p/reports", len(shop()) + 1)
        searches = [[words, search(node, words)] for words in SEARCHES]
        answers = [[question, ask(node, *question)] for question in QUESTIONS]
        node.stop()
    finally:
        node.close()
    return {
        "clickhouse": [*clickhouse_statements(clickhouse)],
        "cassandra": [*cassandra_statements(cassandra)],
        "answers": answers,
        "searches": searches,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, servers(Path(home)) as serve:
        parts = [
            f'"{name}": [\n' + ",\n".join(map(json.dumps, lines)) + "\n]"
            for name, lines in record(Path(home), serve).items()
        ]
    (Path(sys.argv[1]) / "outside.json").write_text("{" + ", ".join(parts) + "}\n")
