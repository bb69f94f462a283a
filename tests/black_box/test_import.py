"""`weir import`."""

import json
import os

import pytest
import sky
from agents import Forward
from harness import free_port, lines_of, until, weir
from promql import api, data
from protocols import GrpcRecorder, HttpRecorder

SATELLITE = """
logger: {level: info}
sharing:
  servers:
    - {plugin_name: grpc-server, address: "${ADDRESS::11800}", accept_limit: {cpu_utilization: 75}}
  clients:
    - plugin_name: grpc-client
      server_addr: ${OAP:localhost:11800}
      authentication: ${OAP_TOKEN:""}
pipes:
  - common_config: {pipe_name: logpipe}
    gatherer:
      server_name: grpc-server
      receiver: {plugin_name: grpc-native-log-receiver}
      queue: {plugin_name: memory-queue, event_buffer_size: 5000, partition: 4}
    processor: {filters: [{plugin_name: own-filter}]}
    sender:
      client_name: grpc-client
      flush_time: 10
      forwarders: [{plugin_name: native-log-grpc-forwarder}]
  - common_config: {pipe_name: other}
    gatherer: {receiver: {plugin_name: own-receiver}}
"""


def test_an_imported_config_does_the_same_job_and_what_it_lacks_is_named(node, ports, monkeypatch):
    (node.home / "old.yaml").write_text(SATELLITE)
    with GrpcRecorder() as oap:
        variables = {"ADDRESS": ports.address, "OAP": oap.address, "OAP_TOKEN": "s3cret"}
        run = weir("import", "satellite", node.home / "old.yaml", env=os.environ | variables)
        for name in [
            "logger.level",
            "cpu_utilization",
            "event_buffer_size",
            "own-filter",
            "own-rec",
        ]:
            assert name in run.stderr.decode()
        assert b"s3cret" not in run.stdout + run.stderr

        node.config.write_bytes(run.stdout)
        monkeypatch.setenv("OAP_TOKEN", "s3cret")
        node.start()
        log = sky.LogData(service="shop")
        ports.call(sky.V3 + sky.LOGS, log.SerializeToString())
        assert node.settled("logpipe/upstream", 1)["delivered"] == 1
        assert sky.recorded(oap, sky.LOGS) == [log]
        assert oap.calls[0].metadata["authentication"] == "s3cret"


def test_keys_are_read_in_any_case(tmp_path):
    text = SATELLITE.replace(
        "      authentication:", "      enable_TLS: true\n      authentication:"
    )
    (tmp_path / "old.yaml").write_text(text)
    run = weir("import", "satellite", tmp_path / "old.yaml")
    assert b"tls:" in run.stdout and b"enable_TLS" not in run.stderr


def test_another_file_is_refused_with_the_cause(tmp_path):
    for text, cause in [
        ("pipes: {a: 1}", b"not a config of Satellite's"),
        ("a: [", b"invalid YAML"),
    ]:
        (tmp_path / "old.yaml").write_text(text)
        run = weir("import", "satellite", tmp_path / "old.yaml", check=False)
        assert (run.returncode, run.stdout) == (2, b"") and cause in run.stderr


FLUENT_BIT = r"""
@SET dir=%(home)s
[SERVICE]
    Flush        1
    Parsers_File parsers.conf
[INPUT]
    Name   tail
    Path   ${dir}/app.log
    Tag    app.*
    Parser app
    DB     /var/lib/offsets.db
[INPUT]
    Name   forward
    Listen 127.0.0.1
    Port   %(port)s
[INPUT]
    Name cpu
[FILTER]
    Name    grep
    Match   *
    Exclude level ^de\w+
[FILTER]
    Name   modify
    Match  app.*
    Add    env "in test"
    Rename ms took
[FILTER]
    Name  lua
    Match *
@INCLUDE out*.conf
"""
FLUENT_BIT_YAML = r"""
env: {dir: "%(home)s"}
service: {flush: 1, parsers_file: parsers.conf}
includes: [outputs.conf]
pipeline:
  inputs:
    - {name: tail, path: "${dir}/app.log", tag: app.*, parser: app, db: /var/lib/offsets.db}
    - {name: forward, listen: 127.0.0.1, port: %(port)s}
    - name: cpu
  filters:
    - {name: grep, match: "*", exclude: level ^de\w+}
    - {name: modify, match: app.*, add: [env in test], rename: ms took}
    - {name: lua, match: "*"}
"""


def imported(node, tool, file):
    """Makes it the node's config, and returns the notes."""
    run = weir("import", tool, node.home / file)
    node.config.write_bytes(run.stdout)
    return run.stderr.decode()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.conf", FLUENT_BIT),
        ("a.conf", "\ufeff" + FLUENT_BIT.replace("    ", "\t").replace("\n", "\r\n")),
        ("a.yaml", FLUENT_BIT_YAML),
    ],
    ids=["classic", "from windows", "yaml"],
)
def test_fluent_bits_tags_parsers_and_filters_mean_the_same(node, out, file, text):
    port = free_port()
    (node.home / file).write_text(text % {"home": node.home, "port": port})
    (node.home / "parsers.conf").write_text(
        "[PARSER]\n Name app\n Format regex\n Regex ^(?<at>\\S+) (?<level>\\w+) (?<ms>\\d+)$\n"
        " Time_Key at\n Time_Format %d.%m.%Y-%H:%M:%S.%L\n"
    )
    (node.home / "outputs.conf").write_text(
        f"[OUTPUT]\n Name file\n Match app.*\n Path {out.parent}\n File {out.name}\n"
        "[OUTPUT]\n Name es\n Match never\n Logstash_Format On\n HTTP_User a\n HTTP_Passwd b\n"
        "[OUTPUT]\n Name loki\n Match never\n Labels job=a, $kubernetes['pod_name']\n"
    )
    (node.home / "app.log").write_text(
        "31.1.2026-12:00:00.5 debug 1\n31.1.2026-12:00:00.5 info 2\n"
    )
    notes = imported(node, "fluent-bit", file)
    assert all(name in notes for name in ["'cpu'", "'lua'", "inputs[0].db", "flush"]), notes
    node.start()
    until(lambda: lines_of(out))
    with Forward(port) as agent:
        for tag in ["other", "app.web"]:
            agent.ask(tag, 1, {"log": tag, "ms": 3, "env": "own"}, {"chunk": "1"})
    until(lambda: len(lines_of(out)) > 1)
    tailed, sent = map(json.loads, lines_of(out))
    assert tailed["time"] == "2026-01-31T12:00:00.500Z"
    assert tailed["attributes"].items() >= {"level": "info", "took": 2, "env": "in test"}.items()
    assert (sent["body"], sent["attributes"]["took"], sent["attributes"]["env"]) == (
        "app.web",
        3,
        "own",
    )


@pytest.mark.parametrize(
    ("rules", "line", "wanted"),
    [
        (
            "Parser json|[FILTER]|Name record_modifier|Match *|Remove_key PASSWORD|Remove_key card",
            '{"msg":"x","password":"hunter2","card":{"no":1}}',
            ("", {"msg": "x"}),
        ),
        (
            "Parser json|[FILTER]|Name grep|Match *|Exclude message debug|Regex msg /^IMP/i",
            '{"msg":"important","debug":false}',
            ('{"msg":"important","debug":false}', {"msg": "important", "debug": False}),
        ),
        (
            "[FILTER]|Name modify|Match *|Set a one|Rename a b|Set a two|Rename log text",
            "x",
            ("x", {"b": "one", "a": "two", "text": "x"}),
        ),
    ],
)
def test_fluent_bits_rules_give_the_same_record(node, rules, line, wanted):
    (node.home / "a.conf").write_text(f"[INPUT]|Name tail|Path /a|{rules}".replace("|", "\n"))
    (node.home / "lines").write_text(line)
    imported(node, "fluent-bit", "a.conf")
    run = weir("test", node.config, "--pipe", "file", "--input", node.home / "lines")
    event = json.loads(run.stdout)
    assert (event["body"], event["attributes"]) == wanted


def test_only_a_star_is_special_in_a_match_and_a_host_may_be_ipv6(node):
    (node.home / "a.conf").write_text(
        "[INPUT]|Name forward|[OUTPUT]|Name http|Host ::1|Match c++(1)?.*".replace("|", "\n")
    )
    imported(node, "fluent-bit", "a.conf")
    assert "url: http://[::1]:80/" in node.config.read_text()
    tags = ["c++(1)?.app", "cc1.app", "c++(1)x.app"]
    (node.home / "lines").write_text("".join(f'{{"fluent.tag":"{tag}"}}\n' for tag in tags))
    own = "type: tcp\n      parser: json"
    node.config.write_text(node.config.read_text().replace("type: fluent", own))
    lines = ["--input", node.home / "lines"]
    run = weir("test", node.config, "--pipe", "fluent", "--sender", "http", *lines)
    assert json.loads(run.stdout)["attributes"] == {"fluent.tag": tags[0]}


@pytest.mark.parametrize("excluded", ["*_kube-system_*.log", "we?_[!r-t]ube-*.log"])
def test_fluent_bits_selection_of_pods_holds(node, excluded):
    (node.home / "a.conf").write_text(
        "[INPUT]|Name tail|Path /var/log/containers/*.log|Tag kube.*|multiline.parser docker, cri"
        f"|Exclude_Path /var/log/containers/{excluded}"
        "|[FILTER]|Name kubernetes|Match kube.*|Merge_Log On"
        "|[FILTER]|Name grep|Match *|Exclude $kubernetes['namespace_name'] ^test"
        "|[FILTER]|Name grep|Match *_pay_*|Exclude log x".replace("|", "\n")
    )
    assert "filters[2] is left out for the tag 'kube.*'" in imported(node, "fluent-bit", "a.conf")
    for namespace in ["kube-system", "test", "shop"]:
        (folder := node.home / f"pods/{namespace}_web_1/main").mkdir(parents=True)
        line = '2026-01-31T12:00:00Z stdout F {"k8s.namespace.name":"other"}\n'
        (folder / "0.log").write_text(line)
    own = f"type: kubernetes\n      directory: {node.home}/pods"
    node.config.write_text(node.config.read_text().replace("type: kubernetes", own))
    node.start()
    until(
        lambda: sum(row["filtered"] for row in node.own("streams")) == 2
        and node.events("kubernetes")
    )
    assert [one["attributes"]["k8s.namespace.name"] for one in node.events("kubernetes")] == [
        "shop"
    ]


PROMETHEUS = """
global: {scrape_interval: 1s, external_labels: {site: east}}
rule_files: [rules.yml]
alerting:
  alertmanagers: [{static_configs: [{targets: ["%(other)s"]}]}]
remote_write: [{url: "http://%(other)s/write", queue_config: {capacity: 5}}]
scrape_configs:
  - job_name: shop/web
    metrics_path: /probe
    params: {module: [a b]}
    basic_auth: {username: u, password: p}
    sample_limit: 100
    static_configs: [{targets: ["%(target)s"], labels: {team: pay}}]
    relabel_configs:
      - source_labels: [team, job]
        regex: (?P<a>.*);(.*)
        target_label: to
        replacement: ${a}:${2}
  - job_name: cloud
    ec2_sd_configs: [{region: eu-west-1}]
"""


def test_prometheuss_jobs_rules_and_remote_writes_go_on(node):
    (node.home / "rules.yml").write_text("groups: [{name: g, rules: [{record: r, expr: orders}]}]")
    with HttpRecorder(lambda post: (200, b"orders 7\n")) as target, HttpRecorder() as other:
        places = {"target": target.address, "other": other.address}
        (node.home / "prometheus.yml").write_text(PROMETHEUS % places)
        notes = imported(node, "prometheus", "prometheus.yml")
        assert all(name in notes for name in ["'cloud'", "sample_limit", "capacity"]), notes
        node.start()
        (series,) = until(lambda: data(node, "query", query="orders")["result"])
        wanted = {"job": "shop/web", "team": "pay", "to": "pay:shop/web"}
        assert series["metric"].items() >= wanted.items()
        scrape = target.posts[0]
        assert (scrape.path, scrape.headers["Authorization"]) == (
            "/probe?module=a%20b",
            "Basic dTpw",
        )
        until(lambda: any(b"east" in post.body for post in other.posts if post.path == "/write"))
        until(lambda: "warnings" not in api(node, "rules", method="GET").body)
        assert "g" in [group["name"] for group in data(node, "rules", method="GET")["groups"]]


@pytest.mark.parametrize(
    ("tool", "text", "cause"),
    [
        ("fluent-bit", "@INCLUDE a.conf", "include each other"),
        ("fluent-bit", "pipeline: {}", "must end in .yaml"),
        ("prometheus", "scrape_configs: &a [*a]", "contain itself"),
        ("prometheus", "pipes: []", "not a config of Prometheus's"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(tmp_path, tool, text, cause):
    (tmp_path / "a.conf").write_text(text)
    run = weir("import", tool, tmp_path / "a.conf", check=False)
    assert run.returncode == 2 and cause in run.stderr.decode()
