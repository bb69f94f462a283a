"""Searches give the same answers from ClickHouse, old and current, as from a node's own store."""

import http.client
import http.server
import json
import shutil
import threading
import time
import uuid

import pytest
from databases import Chdb, ClickHouse
from harness import Node, from_stream, noisy, pipe, until
from logsql_cases import KEYS, Cases
from searches import JSON_LOGS, count, keep, log, rows, select, tail, texts, values
from test_logsql import LOGS, NOW, SEED, in_any_order, lines_in_any_order, lines_in_order
from tokens import add_admin_token, add_tenant, bearer
from trees import HOSTILE, MINUTE, TO_APM, ask, publish, shop

PIPES = JSON_LOGS | {
    "trees": pipe(from_stream("apm"), reports=TO_APM),
    "raw": pipe(from_stream("raw"), reports=TO_APM),
}
PLACED = {"p": JSON_LOGS["p"] | {"place": {"role": "analyzer"}}}
SIGNALS = ["logs", "spans"]
LINES = [json.dumps(one).encode() for one in LOGS]
RAW = [
    *(
        b"odd \xffword\xfe",
        b"odd word\xc3",
        b"odd \xc3\xa9word",
        b"odd wo\0rd word\0",
        b"odd \xed\xa0\x80",
    ),
    *(b"odd a\0b", b"odd a", "odd WORD\u2014x".encode(), "odd 支word付 \u212aİ".encode()),
]
ODD = [
    log(HOSTILE, 0, **{HOSTILE: HOSTILE, "odd": 1}),
    log("odd", 0, service='a",service="b\\', host="h,service=", ms="1e3"),
    log("odd", 0, service="b", host="", ms=0.1, time="1969-12-31T23:59:59.5Z"),
    log("odd", 0, ms="0.10", time="2200-01-01T00:00:00Z"),
    log("\0", 0, ms="\0"),
    log("tailed", 0, service="", host="web-9", file="/var/log/a.log"),
    log("", 0, odd="no message", ms=-0.0),
]
# Many have one time, so that a page ends among them.
MANY = [
    log(
        f"many {n}",
        (n + 1300) // 2200,
        service="many",
        kind=n % 3,
        ns=n * 99_991,
        ms=n / 8,
        rare=n % 2 or "",
    )
    for n in range(4000)
]


class Front(http.server.ThreadingHTTPServer):
    """Stands before a server, and counts the bytes of its answers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            connection = http.client.HTTPConnection("127.0.0.1", self.server.port)
            connection.request("POST", self.path, body, dict(self.headers))
            response = connection.getresponse()
            answer = response.read()
            self.server.answered += len(answer)
            if self.server.passes(self.path.encode() + body):
                self.send_response_only(response.status)
                self.send_header("Content-Length", len(answer))
                self.end_headers()
                self.wfile.write(answer)

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.port, self.answered, self.passes = server.port, 0, lambda request: True
        self.name = f"t{uuid.uuid4().hex}"
        url = f"http://127.0.0.1:{self.server_port}"
        self.apm = {"clickhouse": server.options() | {"url": url, "database": self.name}}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="module", params=[ClickHouse, Chdb], ids=["old", "current"])
def server(request, tmp_path_factory, serve):
    made = request.param(tmp_path_factory.mktemp("server"), serve)
    yield made
    made.kill()


@pytest.fixture
def front(server):
    with Front(server) as made:
        yield made


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("plain"))
    try:
        keep(node.start(pipes=PIPES), LINES + ODD + MANY)
        node.produce("raw", RAW)
        node.settled("raw/reports", len(RAW))
        publish(node, shop())
        node.settled("trees/reports", len(shop()))
        yield node
    finally:
        node.close()


@pytest.fixture(scope="module")
def shared(server, plain, tmp_path_factory):
    """A node that has nothing itself. A copy of `plain` got ClickHouse later, and is gone."""
    copy, node = (Node(tmp_path_factory.mktemp(name)) for name in ["copy", "shared"])
    with Front(server) as front:
        try:
            plain.stop()
            shutil.copytree(plain.data, copy.data)
            plain.start()
            copy.start(pipes=PIPES, apm=front.apm)
            until(lambda: all(count(copy, signal=it) == count(plain, signal=it) for it in SIGNALS))
            copy.kill()
            node.front = front
            yield node.start(pipes=PIPES, apm=front.apm)
        finally:
            copy.close()
            node.close()


def compare(plain, shared, route, questions):
    differences, filled = [], 0
    for parameters, read in questions:
        answers = [select(node, route, time=NOW, **parameters) for node in [plain, shared]]
        assert answers[0].status == 200, (parameters, answers[0].body)
        wanted, found = (read(it.body) if it.status == 200 else [it.body] for it in answers)
        filled += bool(wanted)
        if found != wanted or answers[1].headers["Weir-Warning"]:
            only = [[x for x in a if x not in b][:2] for a, b in [(wanted, found), (found, wanted)]]
            differences.append(f"{parameters}\n  own store: {only[0]}\n  ClickHouse: {only[1]}")
    assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:12])
    assert filled > len(questions) / 3


def unordered(queries, **more):
    return [({"query": query} | more, lines_in_any_order) for query in queries]


@pytest.fixture
def cases(request):
    return Cases(f"{SEED} {request.node.name}", NOW)


GENERATED = {"extra_filters": "id:*"}


def test_filters_pass_the_same_rows(plain, shared, cases):
    # A filter is trusted further when the rows are only counted.
    ends = ["uniq (id)", "uniq (id)", "fields id"]
    queries = [f"{cases.filter()} | {cases.choice(ends)}" for _ in range(120)]
    compare(plain, shared, "query", unordered(queries, **GENERATED))


def test_figures_are_the_same(plain, shared, cases):
    queries = [f"{cases.wide_filter()} | {cases.stats()}" for _ in range(80)]
    compare(plain, shared, "query", unordered(queries, **GENERATED))


def test_pipes_give_the_same_rows(plain, shared, cases):
    queries = [cases.pipes() for _ in range(50)] + [(cases.context(), True) for _ in range(3)]
    reader = {True: lines_in_order, False: lines_in_any_order}
    questions = [({"query": query} | GENERATED, reader[ordered]) for query, ordered in queries]
    compare(plain, shared, "query", questions)


def test_hits_and_fields_are_the_same(plain, shared, cases):
    def questions(part, more):
        def read(body):
            return in_any_order(json.loads(body)[part])

        return [({"query": cases.wide_filter()} | cases.period() | more(), read) for _ in range(8)]

    def steps():
        return {"step": cases.one("1h", "7h"), "offset": cases.one("0s", "-30m"), "field": "level"}

    compare(plain, shared, "hits", questions("hits", lambda: steps() | GENERATED))
    compare(plain, shared, "field_names", questions("values", dict))
    compare(
        plain, shared, "field_values", questions("values", lambda: {"field": cases.choice(KEYS)})
    )


def test_odd_bytes_and_hostile_text_mean_the_same(plain, shared):
    hostile = json.dumps(HOSTILE, ensure_ascii=False)
    filters = [
        *("word", "wor*", "-word", "i(WORD)", "i(ki)", r'"\xffword"', r'*"\xc3"*', r'"wo\x00rd"'),
        *(r'="odd a\x00"*', r'_msg:>"odd a"', r'in("odd a\x00b")', '~"d .word"', r'~"\\x61\\x00"'),
        *(
            '~"(?i)ki"',
            r'~"\\pL付"',
            '~"^odd a$"',
            r'~"\\Qodd a"',
            "*:1969",
            '*:"59.5Z"',
            "_*:2200*",
        ),
        *('""', "ms:*", r'="\x00"*', r'="odd a"*', r'="odd a\x00"', '=""'),
        *(hostile, f"{hostile}:={hostile}", f"i({hostile})", f"{{{hostile}={hostile}}}"),
        *('{host="web-9"}', '{file="/var/log/a.log"}', '{file!="/var/log/a.log"}'),
        *('{service="b"}', '{host=""}', '{host="h,service="}', "ms:>=0.1", "ms:>0.1", "ms:<=0"),
        *(" or ".join(f"w{n}" for n in range(900)) + " or word", "-(a " * 40 + "word" + ")" * 40),
    ]
    queries = [f"({it}) | uniq (_msg, _stream, ms) with hits" for it in filters]
    queries += ["*", f"* | stats by ({hostile}, _time:1s) sum(ms), min(ms), max(ms), min(_time)"]
    compare(plain, shared, "query", unordered(queries, extra_filters='-id:* {service!="many"}'))


def test_spans_and_the_apm_commands_are_the_same(plain, shared):
    queries = [
        "*",
        "duration:>5ms | stats by (service, type) count(), avg(duration), max(duration)",
    ]
    compare(plain, shared, "query", unordered(queries, signal="spans"))
    for words in [["--level=error"], ["--text=ÉCHEC"], ["--service=pay", "--host=web-1"]]:
        words = ["logs", *words, "--since=3d", "--limit=1000"]
        assert ask(shared, *words) == ask(plain, *words) != []
    assert shared.get("/api/traces?query=*")[1] == plain.get("/api/traces?query=*")[1] != "[]"


def test_pages_leave_out_no_row_and_repeat_none(plain, shared):
    for order in ["", " desc"]:
        query = f"many | sort by (_time{order}) limit 3900 | fields _msg"
        assert rows(shared, query) == rows(plain, query)


@pytest.mark.parametrize(
    ("route", "parameters", "most_kib"),
    [
        ("query", {"query": "many 3999"}, 1),
        ("query", {"query": 'i(MANY) ~"y 39.9$" ns:>1000 ms:range[1, 499] -kind:in(1) *:many'}, 3),
        ("query", {"query": "many | stats by (kind, _time:1m) count(rare), count() if (7*)"}, 4),
        ("query", {"query": "many | stats sum(ns), avg(ms), min(ms), max(ns), max(_time)"}, 2),
        ("query", {"query": "many | stats by (kind) count_uniq(rare), quantile(0.5, rare)"}, 1),
        ("query", {"query": "many | top 2 (kind)"}, 1),
        ("query", {"query": "many | uniq (kind, rare)"}, 1),
        ("hits", {"query": "many", "step": "1m", "field": "kind"}, 1),
        ("field_names", {"query": "many"}, 1),
        ("field_values", {"query": "many", "field": "kind"}, 1),
        ("query", {"query": "many", "limit": 5}, 200),
        ("query", {"query": "many | sort by (_time) limit 5"}, 200),
    ],
)
def test_clickhouse_does_the_work(plain, shared, route, parameters, most_kib):
    """All 4,000 rows take over 500KiB, and even one field of each takes 200KiB."""
    before = shared.front.answered
    found, wanted = (select(node, route, **parameters).body for node in [shared, plain])
    assert sorted(found.split("\n")) == sorted(wanted.split("\n")) != [""]
    assert 0 < shared.front.answered - before < most_kib * 1024


def test_an_insert_that_is_repeated_counts_once(node, front):
    node.start(pipes=JSON_LOGS, apm=front.apm)
    inserts = []

    def passes(request):
        """It loses the first answer, and the node dies before it has the second."""
        if b"INSERT" not in request or b"log_rows" not in request:
            return True
        inserts.append(request)
        if len(inserts) == 2:
            node.kill()
        return len(inserts) > 2

    keep(node, [log("same")] * 500)
    front.passes = passes
    until(lambda: node.process.poll() is not None or not node.run("logs", check=False))
    assert rows(node.start(), "* | stats count() n") == [{"n": "500"}] and len(inserts) >= 3
    assert len(rows(node, "same")) == 500


def test_a_part_that_another_analyzer_sends_again_counts_once(mesh, front):
    def configure(**config):
        broker.configure(pipes=PLACED, **config)
        broker.shell("reload")
        until(lambda: len({row["config"] for row in broker.shell("nodes")}) == 1)

    def is_insert(request):
        return b"INSERT" in request and b"log_rows" in request

    front.passes = lambda request: not is_insert(request)
    broker = mesh.add("broker", "broker,collector", pipes=PLACED, apm=front.apm)
    first = mesh.add("first", "analyzer")
    mesh.start()
    broker.produce("in", [log("same")] * 50)
    until(lambda: count(broker) == 50)
    refusal = select(broker, "query", query="*", allow_partial_response=0)
    assert refusal.status == 503 and "may leave out the latest" in refusal.body
    configure()
    mesh.start(mesh.add("heir", "analyzer"))
    broker.shell("drain first")
    assert first.process.wait(120) == 0
    requests = []
    front.passes = lambda request: not requests.append(request)
    configure(apm=front.apm)
    until(lambda: count(broker) == 50 and any(map(is_insert, requests)))
    assert len(rows(broker, "*")) == 50


def test_logs_wait_while_clickhouse_is_down_and_tails_go_on(node, server):
    options = server.options() | {"database": f"t{uuid.uuid4().hex}", "flush_after": "1h"}
    keep(node.start(pipes=JSON_LOGS, apm={"clickhouse": options}), [log("before")])
    assert count(node) == 1
    server.kill()
    try:
        live = tail(node)
        keep(node, [log("meanwhile")]) and live.reaches("meanwhile")
        refusal = select(node, "query", query="*")
        assert refusal.status == 503 and "ClickHouse" in refusal.body
        assert "ClickHouse" in node.problems()
    finally:
        server.start()
    assert texts(rows(node, "* | sort by (_time)")) == ["before", "meanwhile"]


def test_one_analyzer_answers_for_one_that_is_lost(mesh, front):
    apm = {"clickhouse": front.apm["clickhouse"] | {"flush_after": "1h"}}
    broker = mesh.add("broker", "broker", pipes=PLACED, apm=apm)
    collectors = [mesh.add(f"c{n}", "collector") for n in range(2)]
    analyzers = [mesh.add(f"a{n}", "analyzer") for n in range(2)]
    mesh.start()
    until(lambda: len({row["config"] for row in broker.shell("nodes")}) == 1)
    # These get the same times and sequence numbers on both.
    for collector in collectors:
        collector.produce("in", [log("same")] * 50)
    until(lambda: count(broker) == 100)
    assert all(
        len(rows(node, "*")) == len(ask(node, "logs")) == 100 for node in [broker, analyzers[1]]
    )
    analyzers[0].kill()
    answer = select(broker, "query", query="* | stats count() n")
    assert answer.body == '{"n":"100"}\n' and "a0 is missing" in answer.headers["Weir-Warning"]
    broker.sees(a0="suspended")
    broker.shell("nodes forget a0")
    assert len(rows(broker, "*")) == 100


def test_an_analyzer_that_does_not_use_clickhouse_is_named(mesh, front):
    broker = mesh.add("broker", "broker,collector,analyzer", pipes=PLACED, apm=front.apm)
    mesh.add("apart", "analyzer", pipes=PLACED)
    mesh.start()

    def warning():
        return select(broker, "query", query="*").headers["Weir-Warning"] or ""

    until(lambda: "analyzer apart does not use ClickHouse" in warning())


def test_what_has_expired_is_not_found_and_its_days_go(node, server, front):
    apm = front.apm | {"retention": {"logs": "2d", "trees": "never"}}
    assert count(node.start(pipes=JSON_LOGS, apm=apm)) == 0
    node.stop()
    ages = {"kept": 2 * 1440 - 60, "expired": 2 * 1440 + 1, "dropped": 4 * 1440}
    for table in ["log_rows", "span_rows"]:
        for number, (text, minutes) in enumerate(ages.items()):
            written = time.time_ns() - minutes * MINUTE
            server.run(
                f"INSERT INTO {front.name}.{table} (tenant, seq, written_ns, day, message) "
                f"SELECT 'default', {number}, {written}, {written // (1440 * MINUTE)}, '{text}'"
            )
    assert texts(rows(node.start(), "*")) == ["kept"] and count(node, signal="spans") == 3
    assert ["dropped"] not in server.rows(f"SELECT message FROM {front.name}.log_rows")


def test_budgets_hold(node, front):
    node.start(pipes=JSON_LOGS, apm=front.apm | {"search": {"max_memory": "1MiB"}})
    keep(node, [log(line.decode()) for line in noisy(0, 2000, size=1000)])
    until(lambda: count(node) == 2000)
    for query in ["*", "* | stats count_uniq(_msg)"]:
        answer = select(node, "query", query=query)
        assert answer.status == 400 and "over 1MiB of memory" in answer.body, query
    # Neither their rows nor their groups fit one answer.
    assert rows(node, "* | stats count(_msg) n, sum(_msg) s")[0]["n"] == "2000"
    assert len(rows(node, "*", limit=10)) == 10
    released = threading.Event()
    front.passes = lambda request: b"FINAL" not in request or not released.wait(60)
    answer = select(node, "query", query="*", timeout="300ms")
    released.set()
    assert answer.status == 400 and "takes over 300ms" in answer.body


def test_a_tenant_finds_only_its_own(node, front, monkeypatch):
    sources = {name: from_stream(f"{name}/in", parser="json") for name in ["acme", "zeta"]}
    node.start(pipes={name: pipe(it, s=TO_APM) for name, it in sources.items()}, apm=front.apm)
    admin = bearer(add_admin_token(monkeypatch, node))
    files = {name: add_tenant(node, name, "in") for name in sources}
    for name, file in files.items():
        node.produce("in", [log(f"of {name}", **{f"key_{name}": 1})], "--token-file", file)
        node.settled(f"{name}/s", 1)
    acme = bearer(files["acme"])
    assert texts(rows(node, "zeta or *", headers=acme)) == ["of acme"]
    assert values(node, "field_names", filter="key", headers=acme) == {"key_acme": 1}
    assert rows(node, "*", headers=admin) == []
