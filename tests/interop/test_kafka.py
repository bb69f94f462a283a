"""A real broker in KRaft mode, written and read with kafka-python."""

import contextlib
import json
import socket
import subprocess

import otlp
import pytest
import sky
from fetched import CACHE
from harness import Load, free_port, from_stream, noisy, numbered, pipe, text_of, until
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from protocols import certificates, to
from trees import TO_APM, assert_exact, publish, traffic

LATEST = {"from": "latest"}
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", CACHE / "kafka/*"]


class Broker:
    def __init__(self, home, serve):
        self.serve, self.port, self.config = serve, free_port(3), home / "server.properties"
        self.address, self.secure, controller = (f"127.0.0.1:{self.port + n}" for n in range(3))
        self.tls = certificates(home / "certs")
        with (home / "both.pem").open("wb") as both:
            subprocess.run(["cat", self.tls["key"], self.tls["cert"]], stdout=both, check=True)
        login = (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_app="s3cret";'
        )
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": home / "data",
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure},C://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,C:PLAINTEXT",
            "controller.listener.names": "C",
            "controller.quorum.voters": f"1@{controller}",
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": home / "both.pem",
        }
        self.config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        storage = ["kafka.tools.StorageTool", "format", "-t", "A" * 21 + "Q", "-c", self.config]
        subprocess.run([*JAVA, *storage], check=True)
        self.start()

    def start(self):
        def probe():
            socket.create_connection(("127.0.0.1", self.port)).close()
            KafkaConsumer(bootstrap_servers=self.address).close()

        self.process = self.serve([*JAVA, "kafka.Kafka", self.config], probe)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def create(self, topic, settings):
        wanted = {"num_partitions": 1, "replication_factor": 1, "configs": settings}
        with contextlib.closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            admin.create_topics({topic: wanted})

    def write(self, topic, values, **options):
        producer = KafkaProducer(bootstrap_servers=self.address, acks="all")
        sent = [producer.send(topic, value, **options) for value in values]
        producer.close()
        assert all(each.succeeded() for each in sent)

    def read(self, topic):
        consumer, partition = (
            KafkaConsumer(bootstrap_servers=self.address),
            TopicPartition(topic, 0),
        )
        consumer.assign([partition])
        consumer.seek(partition, 0)
        end, records = consumer.end_offsets([partition])[partition], []
        while len(records) < end:
            records += consumer.poll(1000).get(partition, [])
        consumer.close()
        return records

    def committed(self, group, topic):
        options = {"group_id": group, "enable_auto_commit": False}
        consumer = KafkaConsumer(bootstrap_servers=self.address, **options)
        offset = consumer.committed(TopicPartition(topic, 0))
        consumer.close()
        return offset or 0


@pytest.fixture(scope="module")
def broker(tmp_path_factory, serve):
    return Broker(tmp_path_factory.mktemp("kafka"), serve)


def reading(broker, *topics, **options):
    return {"type": "kafka", "brokers": [broker.address], "topics": topics, **options}


def test_a_broker_killed_mid_run_costs_no_event_and_repeats_none(node, broker):
    sender = to("kafka", brokers=[broker.address], topic="run")
    node.start(
        pipes={"p": pipe(from_stream("in"), kafka=sender), "back": pipe(reading(broker, "run"))}
    )
    producer = node.spawn("produce", "in", stdin=subprocess.PIPE, bufsize=0)
    load = Load(producer.stdin.write, most=100_000, pause=0.05)
    until(lambda: node.stored("back") > 0, 120)
    broker.kill()
    before = node.stored("in")
    until(lambda: node.stored("in") > before + 1000)
    lines = load.stop()
    producer.stdin.close()
    assert producer.wait(60) == 0 and node.ledger("p/kafka")["held"] > 0
    broker.start()
    assert node.settled("p/kafka", len(lines))["delivered"] == len(lines)
    assert [record.value for record in broker.read("run")] == lines
    until(lambda: list(dict.fromkeys(node.consume("back"))) == lines, 120)


def test_trees_travel_through_kafka_into_reports(node, broker):
    bodies, facts = traffic(2000)
    out = pipe(from_stream("apm"), kafka=to("kafka", brokers=[broker.address], topic="trees"))
    back = pipe(reading(broker, "trees", format="tree"), reports=TO_APM)
    publish(node.start(pipes={"out": out, "back": back}), bodies)
    node.settled("back/reports", len(bodies))
    assert [record.value for record in broker.read("trees")] == bodies
    assert_exact(node, facts, "type,name")


def test_offsets_are_committed_only_for_what_is_stored(node, broker):
    broker.write("held", numbered(0, 10), key=b"k", headers=[("h", b"v")], timestamp_ms=10**12)
    node.start(pipes={"p": pipe(reading(broker, "held", group="g"))})
    until(lambda: broker.committed("g", "held") == 10)
    first = node.events("p")[0]
    assert (first["body"], first["time"][:19]) == ("0", "2001-09-09T01:46:40")
    place = {"kafka.topic": "held", "kafka.partition": 0, "kafka.offset": 0}
    assert first["attributes"] == place | {"kafka.key": "k", "kafka.headers.h": "v"}

    node.shell("pause /pipes/p/queue")
    broker.write("held", numbered(10, 20))
    until(lambda: node.shell("actors /pipes/p/fetcher")[0]["events_in"] == 20)
    assert broker.committed("g", "held") == 10
    node.kill()
    node.start()
    until(lambda: broker.committed("g", "held") == 20)
    assert node.consume("p") == numbered(0, 20)


def test_sasl_over_tls(node, broker):
    def sender(password):
        secure = {"tls": {"ca": broker.tls["ca"]}, "sasl": {"user": "app", "password": password}}
        return to(
            "kafka", brokers=[broker.secure], topic="safe", format="json", key="body", **secure
        )

    node.start(pipes={"p": pipe(from_stream("in"), right=sender("s3cret"), wrong=sender("guess"))})
    node.run("produce", "in", stdin=text_of([b"hello"]))
    node.settled("p/right", 1)
    (record,) = broker.read("safe")
    assert (record.key, json.loads(record.value)["body"]) == (b"hello", "hello")
    until(lambda: "Invalid username or password" in node.problems())
    assert node.ledger("p/wrong")["held"] == 1 and "s3cret" not in node.log()


def test_skywalkings_records_have_oaps_topics_and_keys(node, ports, broker):
    own = {"service": "shop", "serviceInstance": "shop-1"}
    sent = [
        (sky.SEGMENTS, own | {"traceSegmentId": "seg"}, "segments", "seg"),
        (sky.LOGS, own, "logs", "shop"),
        (sky.METERS, {"meterData": [own]}, "meters", "shop-1"),
        ("JVMMetricReportService/collect", own, "metrics", "shop-1"),
        ("ManagementService/reportInstanceProperties", own, "managements", "register-shop-1"),
        ("ProfileTask/collectSnapshot", {"taskId": "task"}, "profilings", "task"),
    ]
    sender = to(
        "kafka", brokers=[broker.address], format="skywalking", kinds=["log", "tree", "record"]
    )
    main = pipe(ports.gatherer("skywalking"), kafka=sender)
    node.start(servers=ports.servers(), pipes={"p": main})
    for count, (method, fields, topic, key) in enumerate(sent, 1):
        message = sky.CLASSES[method](**fields)
        ports.call(sky.V3 + method, message.SerializeToString())
        node.settled("p/kafka", count)
        (record,) = broker.read(f"skywalking-{topic}")
        assert (record.key.decode(), type(message).FromString(record.value)) == (key, message)


def test_otlp_through_a_topic_and_a_record_that_is_not(node, ports, broker):
    broker.write("spans", [b"\n\5"])
    sender = to("kafka", brokers=[broker.address], topic="spans", format="otlp_traces")
    pipes = {"p": pipe(ports.gatherer("otlp") | {"kinds": ["span"]}, kafka=sender)}
    pipes["back"] = pipe(reading(broker, "spans", format="otlp_traces"))
    node.start(servers=ports.servers(), pipes=pipes)
    request = otlp.spans("a", "b")
    ports.call(otlp.TRACES.method, request.SerializeToString())
    until(lambda: node.stored("back") == 3)
    odd, *events = node.events("back")
    assert odd["body"] == "\n\5" and "weir.unparsed" in odd["attributes"]
    assert [e["attributes"] for e in events] == [e["attributes"] for e in node.events("p")]
    values = [otlp.TRACES.request.FromString(record.value) for record in broker.read("spans")[1:]]
    assert otlp.records(*values) == otlp.records(request)


def test_from_latest_is_where_a_group_starts_and_not_each_restart(node, broker):
    broker.write("quiet", [b"before"])
    node.start(pipes={"p": pipe(reading(broker, "quiet", "later", group="q", **LATEST))})
    until(lambda: broker.committed("q", "quiet") == 1, 30)
    node.stop()
    broker.write("quiet", numbered(0, 50))
    broker.write("later", numbered(50, 60))
    node.start()
    until(lambda: node.stored("p") >= 60)
    assert sorted(node.consume("p")) == sorted(numbered(0, 60))


def test_from_latest_holds_from_the_moment_that_the_node_is_ready(node, broker):
    broker.write("prompt", [b"before"])
    node.start(pipes={"p": pipe(reading(broker, "prompt", group="prompt", **LATEST))})
    until(lambda: node.get("/ready")[0] == 200)
    node.stop()
    broker.write("prompt", numbered(0, 50))
    node.start()
    until(lambda: node.stored("p") >= 50)
    assert node.consume("p") == numbered(0, 50)


@pytest.mark.parametrize("oldest", [20, 1010])
def test_what_expired_unread_is_reported_and_the_rest_is_read(node, broker, oldest):
    topic = f"expiring-{oldest}"
    broker.write(topic, [b"before"])
    node.start(pipes={"p": pipe(reading(broker, topic, group=topic))})
    broker.write(topic, numbered(1, 10))
    until(lambda: broker.committed(topic, topic) == 10)
    node.stop()
    broker.write(topic, numbered(10, 1010))
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        admin.delete_records({TopicPartition(topic, 0): oldest})
    node.start(pipes={"p": pipe(reading(broker, topic, group=topic, **LATEST))})
    report = f"{oldest - 10} records of topic {topic}, partition 0, expired unread"
    until(lambda: report in node.problems())
    until(lambda: broker.committed(topic, topic) == 1010)
    assert node.consume("p")[10:] == numbered(oldest, 1010) and node.log().count(report) > 0


def test_halving_repeats_no_record_and_blames_no_other_senders(node, broker):
    broker.create("small", {"max.message.bytes": "50000"})
    sender = to("kafka", brokers=[broker.address], topic="small", compression="none")
    node.start(pipes={name: pipe(from_stream(f"in-{name}"), out=sender) for name in "pq"})
    lines, large = noisy(0, 20_000, size=20), b"x" * 60_000
    slow = node.spawn("produce", "in-q", stdin=subprocess.PIPE, bufsize=0)
    node.produce("in-p", [*lines[:7000], large, *lines[7000:], large])
    singles = []
    while node.ledger("p/out")["held"] > 0:
        singles.append(b"single %d" % len(singles))
        slow.stdin.write(text_of(singles[-1:]))
    slow.stdin.close()
    assert node.settled("p/out", 20_002)["dead_lettered"] == 2
    assert node.settled("q/out", len(singles))["dead_lettered"] == 0
    assert sorted(record.value for record in broker.read("small")) == sorted(lines + singles)


def test_a_large_record_is_the_brokers_to_refuse(node, broker):
    broker.create("large", {"max.message.bytes": "5000000"})
    sender = to("kafka", brokers=[broker.address], topic="large")
    node.start(pipes={"p": pipe(from_stream("in"), out=sender)})
    node.produce("in", lines := noisy(0, 1, size=2_000_000))
    assert node.settled("p/out", 1)["delivered"] == 1
    assert [record.value for record in broker.read("large")] == lines
