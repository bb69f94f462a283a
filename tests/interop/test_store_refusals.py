"""What ClickHouse and Cassandra refuse stalls nothing; and Cassandra over TLS."""

import os
import subprocess

import pytest
from databases import Cassandra, Chdb, ClickHouse
from harness import from_stream, pipe, until
from protocols import certificates, to
from trees import PIPES, ask, call, feed, tree


@pytest.fixture(scope="module")
def current(tmp_path_factory, serve):
    return Chdb(tmp_path_factory.mktemp("chdb"), serve)


def insert(node, server, table, lines):
    sender = to("clickhouse", table=table, columns={"v": "body"}, **server.options())
    node.start(pipes={"p": pipe(from_stream("in"), db=sender)}).produce("in", lines)


def assert_one_bad_row_is_found(node, server, table, good, bad):
    insert(node, server, table, [good, good, bad, good, good])
    ledger = node.settled("p/db", 5)
    assert (ledger["delivered"], ledger["dead_lettered"]) == (4, 1)
    assert int(server.run(f"SELECT count() FROM {table} FORMAT TSV")) == 4
    (letter,) = node.shell("deadletters show p/db")
    assert letter["body"] == bad.decode()
    return letter["reason"]


@pytest.mark.parametrize(
    ("code", "columns", "good", "bad"),
    [
        (467, "v Bool", b"true", b"perhaps"),
        (117, "v JSON", b"{}", b"[1]"),
        (130, "v Array(Int32)", b"[1]", b"one"),
        (395, "v Int32, w UInt8 MATERIALIZED throwIf(v < 0)", b"1", b"-1"),
        (427, "v String, w UInt8 MATERIALIZED match('a', v)", b"a", b"("),
    ],
)
def test_a_row_that_clickhouse_cannot_take_is_a_dead_letter(
    node, current, code, columns, good, bad
):
    current.run(f"CREATE TABLE t{code} ({columns}) ENGINE = Memory")
    assert f"Code: {code}" in assert_one_bad_row_is_found(node, current, f"t{code}", good, bad)


def test_an_old_clickhouse_calls_an_unknown_enum_its_own_fault(node, serve, tmp_path):
    server = ClickHouse(tmp_path, serve)
    server.run("CREATE TABLE levels (v Enum8('info' = 1)) ENGINE = Memory")
    assert "Code: 49" in assert_one_bad_row_is_found(node, server, "levels", b"info", b"loud")


def test_an_insert_into_too_many_partitions_is_halved(node, current):
    current.run("CREATE TABLE wide (v Int32) ENGINE = MergeTree PARTITION BY v ORDER BY v")
    insert(node, current, "wide", [b"%d" % n for n in range(150)])
    assert node.settled("p/db", 150)["delivered"] == 150
    assert current.run("SELECT count(), uniqExact(v) FROM wide FORMAT TSV") == "150\t150\n"


def test_merges_that_are_behind_are_waited_for(node, current):
    current.run(
        "CREATE TABLE busy (v Int32) ENGINE = MergeTree ORDER BY v"
        " SETTINGS parts_to_throw_insert = 1"
    )
    current.run("INSERT INTO busy SELECT 0")
    insert(node, current, "busy", [b"1", b"2"])
    until(lambda: "Code: 252" in node.problems())
    current.run("ALTER TABLE busy RESET SETTING parts_to_throw_insert")
    assert node.settled("p/db", 2)["delivered"] == 2


class StrictCassandra(Cassandra):
    """It takes mutations up to 1MiB, and offers TLS to clients that have a certificate."""

    def own_settings(self):
        self.tls = tls = certificates(self.home / "tls")
        keys, trusted = self.home / "keys.p12", self.home / "trusted.p12"
        export = ["openssl", "pkcs12", "-export", "-passout", "pass:secret", "-out", keys]
        subprocess.run([*export, "-in", tls["cert"], "-inkey", tls["key"]], check=True)
        trust = ["keytool", "-importcert", "-noprompt", "-storepass", "secret"]
        subprocess.run([*trust, "-file", tls["ca"], "-keystore", trusted], check=True)
        encryption = {"enabled": True, "optional": True, "require_client_auth": True}
        encryption |= {"keystore": str(keys), "keystore_password": "secret"}
        encryption |= {"truststore": str(trusted), "truststore_password": "secret"}
        return {"commitlog_segment_size": "2MiB", "client_encryption_options": encryption}


@pytest.fixture(scope="module")
def cassandra(tmp_path_factory, serve):
    return StrictCassandra(tmp_path_factory.mktemp("cassandra"), serve)


def test_a_tree_that_is_too_large_for_cassandra_is_left_out(node, cassandra):
    large = tree(call("URL", "/", data=os.urandom(1_500_000).hex()), id="large")
    node.start(pipes=PIPES, apm={"cassandra": cassandra.options() | {"keyspace": "sizes"}})
    feed(node, [tree(call("URL", "/"), id="before"), large, tree(call("URL", "/"), id="after")])
    until(lambda: "oversized mutation" in node.log())
    assert ask(node, "trace", "before") and ask(node, "trace", "after")
    exporter = node.shell("inspect /apm/cassandra")
    assert (exporter["events_out"], exporter["discarded"]) == (2, 1)


def test_cassandra_over_mutual_tls(node, cassandra, tmp_path):
    def store(tls):
        return {"cassandra": cassandra.options() | {"keyspace": "secured", "tls": tls}}

    node.start(pipes=PIPES, apm=store(certificates(tmp_path / "other")))
    feed(node, [tree(call("URL", "/", data=os.urandom(200_000).hex()), id="t")])
    until(lambda: "its certificate is not trusted" in node.problems())
    node.configure(pipes=PIPES, apm=store(cassandra.tls))
    node.shell("reload")
    assert ask(node, "trace", "t")
    assert cassandra.run("SELECT trace_id FROM secured.trees") == [(b"t",)]
