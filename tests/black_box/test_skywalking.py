"""Weir between SkyWalking's agents and a recording server in OAP's place."""

import json
import queue
import subprocess

import otlp
import pytest
import sky
from google.protobuf import json_format
from harness import free_port, from_stream, pipe, until
from protocols import GrpcRecorder, failure_of, grpc, to
from sky import CLASSES, LOGS, METERS, SEGMENTS, V3, LogData, MeterData, recorded

WITHOUT_PACKAGE = ["Trace", "JVM", "CLR", "Management", "ProfileTask"]
WITH_A_HEAD = [
    V3 + "EBPFProfilingService/collectProfilingData",
    V3 + "EBPFAccessLogService/collect",
    *(f"/envoy.service.accesslog.{v}.AccessLogService/StreamAccessLogs" for v in ["v2", "v3"]),
    *(f"/envoy.service.metrics.{v}.MetricsService/StreamMetrics" for v in ["v2", "v3"]),
]
UPLOAD = "/skywalking.v10.AsyncProfilerTask/collect"
PROXIED = [
    V3 + "ConfigurationDiscoveryService/fetchConfigurations",
    V3 + "ProfileTask/getProfileTaskCommands",
    V3 + "ProfileTask/reportTaskFinish",
    V3 + "EBPFProcessService/reportProcesses",
    V3 + "EBPFProfilingService/queryTasks",
    V3 + "ContinuousProfilingService/queryPolicies",
    V3 + "ContinuousProfilingService/reportProfilingTask",
    "/skywalking.v10.AsyncProfilerTask/getAsyncProfilerTaskCommands",
    UPLOAD,
    "/ProfileTask/getProfileTaskCommands",
    "/ProfileTask/reportTaskFinish",
]


@pytest.fixture
def oap():
    with GrpcRecorder() as recorder:
        yield recorder


def start(node, ports, *addresses, **options):
    senders = {"oap": to("skywalking", addresses=addresses, **options)} if addresses else {}
    node.start(servers=ports.servers(), pipes={"p": pipe(ports.gatherer("skywalking"), **senders)})


def send(ports, method, *messages):
    assert ports.call(method, *(m.SerializeToString() for m in messages)) == [b""]


def test_every_queued_method_arrives_whole_and_with_the_token(node, ports, oap):
    start(node, ports, oap.address, token="s3cret")
    wanted = {}
    for method, kind in CLASSES.items():
        message = otlp.fill(kind())
        message.MergeFromString(b"\xfa\x7f\x03new")
        prefixes = [V3, "/"] if method.startswith(tuple(WITHOUT_PACKAGE)) else [V3]
        for prefix in prefixes:
            send(ports, prefix + method, message)
        wanted[method] = [message] * len(prefixes)
    for prefix in [V3, "/"]:
        send(
            ports, f"{prefix}{SEGMENTS}InSync", sky.SegmentCollection(segments=wanted[SEGMENTS][:2])
        )
    wanted[SEGMENTS] *= 3
    assert ports.call(V3 + "EBPFProcessService/keepAlive", b"\n\1x") == [b""]
    metrics = otlp.with_every_field(otlp.METRICS)
    send(ports, otlp.METRICS.method, metrics)

    node.settled("p/oap", sum(map(len, wanted.values())) + 1 + len(otlp.records(metrics)))
    assert {method: recorded(oap, method) for method in CLASSES} == wanted
    assert oap.messages("EBPFProcessService/keepAlive") == [b"\n\1x"]
    exports = map(otlp.METRICS.request.FromString, oap.messages("/Export"))
    assert otlp.records(*exports) == otlp.records(metrics)
    assert {call.metadata["authentication"] for call in oap.calls} == {"s3cret"}


def test_the_json_that_people_see_is_the_agents_own(node, ports):
    start(node, ports)
    for method in [
        SEGMENTS,
        METERS,
        "JVMMetricReportService/collect",
        "CLRMetricReportService/collect",
    ]:
        message = otlp.fill(CLASSES[method]())
        send(ports, V3 + method, message)
        assert json_format.Parse(node.consume("p")[-1], CLASSES[method]()) == message


def test_logs_and_meters_inherit_from_earlier_ones_of_their_stream(node, ports, oap):
    start(node, ports, oap.address)
    a, b = ({"service": name, "serviceInstance": name + "1"} for name in "ab")
    text = {"body": {"text": {"text": "line"}}}
    send(ports, V3 + LOGS, LogData(**a, **text), LogData(**text), LogData(**b), LogData(**text))
    value = {"singleValue": {"name": "n", "value": 2}}
    meters = [MeterData(**a, timestamp=7, **value), MeterData(**value)]
    for prefix in [V3, "/"]:
        send(ports, prefix + "MeterReportService/collect", *meters)
    node.settled("p/oap", 6)
    assert [log.serviceInstance for log in recorded(oap, LOGS)] == ["a1", "a1", "b1", "b1"]
    assert [list(each.meterData) for each in recorded(oap, METERS)] == [meters] * 2


@pytest.mark.parametrize("method", WITH_A_HEAD)
def test_a_streams_head_stays_with_its_own_messages(node, ports, oap, method):
    start(node, ports, oap.address)
    for name in [b"a", b"b"]:
        assert ports.call(method, b"\n\1" + name + b"\x12\0011", b"\x12\0012") == [b""]
    node.settled("p/oap", 4)
    assert sorted(oap.messages(method)) == sorted(
        form
        for name in [b"a", b"b"]
        for form in [b"\n\1" + name + b"\x12\0011", b"\x12\0012\n\1" + name]
    )
    assert all(len({b"a" in message for message in call.messages}) == 1 for call in oap.calls)


def test_filters_reach_tags_labels_and_messages_without_a_schema(node, ports, oap):
    def messages(card, password, **spare):
        tags = [{"key": k, "value": v} for k, v in {"password": password, **spare}.items()]
        span = {"startTime": 1767225600000, "operationName": f"/pay/{card}", "tags": tags}
        meter = {"name": "m", "labels": [{"name": "password", "value": password}], "value": 1}
        envoy = sized(2, sized(1, f"/pay/{card}".encode()) + b"\x10\x07")
        envoy += sized(3, sized(1, b"password") + sized(2, password.encode()))
        return {
            V3 + SEGMENTS: CLASSES[SEGMENTS](traceId="1" * 16, spans=[span]).SerializeToString(),
            V3 + METERS: CLASSES[METERS](meterData=[{"singleValue": meter}]).SerializeToString(),
            WITH_A_HEAD[3]: envoy,
        }

    def sized(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    filters = [
        {"type": "redact", "attributes": "password", "patterns": r"\d{13,16}"},
        {"type": "remove", "attributes": "tmp"},
    ]
    sender = to("skywalking", addresses=[oap.address]) | {"filters": filters}
    node.start(servers=ports.servers(), pipes={"p": pipe(ports.gatherer("skywalking"), oap=sender)})
    for method, message in messages("4111111111111111", "hunter2", tmp="x").items():
        ports.call(method, message)
    node.settled("p/oap", 3)
    for method, message in messages("***", "***").items():
        assert oap.messages(method) == [message]


@pytest.mark.parametrize(
    ("reason", "fate"), [("out of order", "delivered"), ("Invalid protobuf", "dead_lettered")]
)
def test_an_internal_error_is_tried_again_unless_it_blames_the_message(node, ports, reason, fate):
    def answer(call, context):
        return b"" if len(oap.calls) > 1 else context.abort(grpc.StatusCode.INTERNAL, reason)

    with GrpcRecorder(answer) as oap:
        start(node, ports, oap.address)
        send(ports, V3 + LOGS, LogData(service="a"))
        assert node.settled("p/oap", 1)[fate] == 1


def test_an_open_stream_is_told_at_once_when_its_server_restarts(node, ports):
    start(node, ports)
    messages = queue.Queue()
    messages.put(LogData(service="a").SerializeToString())
    with ports.channel() as channel:
        call = channel.stream_unary(V3 + LOGS).future(iter(messages.get, None), timeout=60)
        until(lambda: node.stored("p") == 1)
        node.shell(f"crash /servers/grpc:{ports.address}")
        assert call.code() == grpc.StatusCode.UNAVAILABLE
        messages.put(None)


def test_a_stream_that_never_ends_is_stored_as_it_goes(node, ports):
    start(node, ports)

    def messages():
        yield LogData(service="a").SerializeToString()
        until(lambda: node.stored("p") == 1)
        yield LogData().SerializeToString()

    with ports.channel() as channel:
        assert channel.stream_unary(V3 + LOGS)(messages()) == b""
    assert node.stored("p") == 2


def test_synchronous_calls_are_proxied(node, ports, oap):
    oap.answer = lambda call, context: b"re:" + b"".join(call.messages)
    start(node, ports, oap.address, token="s3cret")
    for method in PROXIED:
        assert ports.call(method, b"ask") == [b"re:ask"]
        assert oap.calls[-1].method.endswith(method[1:])
        assert oap.calls[-1].metadata["authentication"] == "s3cret"
    oap.answer = lambda call, context: context.abort(grpc.StatusCode.NOT_FOUND, "no such task")
    assert failure_of(ports.call, PROXIED[0], b"ask") == "NOT_FOUND: no such task"
    assert node.stored("p") == 0


@pytest.mark.parametrize("has_upstream", [False, True])
def test_without_a_back_end_agents_get_an_empty_reply(node, ports, has_upstream):
    start(node, ports, *[f"127.0.0.1:{free_port()}"] * has_upstream)
    questions = [method for method in PROXIED if method != UPLOAD]
    assert [ports.call(method, b"ask") for method in questions] == [[b""]] * len(questions)


@pytest.mark.parametrize("has_upstream", [False, True])
def test_without_a_back_end_a_profile_is_not_acknowledged(node, ports, has_upstream):
    start(node, ports, *[f"127.0.0.1:{free_port()}"] * has_upstream)
    assert failure_of(ports.call, UPLOAD, b"head", b"data").startswith("UNAVAILABLE")


def test_calls_go_in_turn_and_an_instances_meters_to_one_server(node, ports, oap):
    def meters(instance):
        return CLASSES[METERS](meterData=[{"service": "s", "serviceInstance": str(instance)}])

    def instances(server):
        return {each.meterData[0].serviceInstance for each in recorded(server, METERS)}

    with GrpcRecorder() as other:
        start(node, ports, oap.address, other.address)
        for turn in range(1, 5):
            send(ports, V3 + METERS, *map(meters, range(30)))
            send(ports, V3 + SEGMENTS, CLASSES[SEGMENTS](traceId="t"))
            node.settled("p/oap", turn * 31)
        assert len(recorded(oap, SEGMENTS)) == len(recorded(other, SEGMENTS)) == 2
        assert instances(oap) and instances(other) and not instances(oap) & instances(other)
    send(ports, V3 + METERS, *map(meters, range(30)))
    node.settled("p/oap", 154)
    assert len(instances(oap)) == 30


def test_a_name_is_looked_up_again(node, ports):
    hosts, port = node.home / "hosts", free_port()
    hosts.write_text("127.0.0.2 oap.test\n")
    node.launcher = [
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount --bind "$0" /etc/hosts && exec "$@"',
        hosts,
    ]
    if subprocess.run([*node.launcher, "true"]).returncode != 0:
        pytest.skip("a hosts file of the node's own needs root")

    def reaches(server):
        send(ports, V3 + LOGS, LogData(service="s"))
        return server.calls

    with (
        GrpcRecorder(address=f"127.0.0.2:{port}") as old,
        GrpcRecorder(address=f"127.0.0.3:{port}") as new,
    ):
        start(node, ports, f"oap.test:{port}", refresh="100ms")
        until(lambda: reaches(old))
        with hosts.open("r+") as file:
            file.write("127.0.0.3")
        until(lambda: reaches(new))


def test_logs_over_http(node, ports, oap):
    start(node, ports, oap.address)
    log = otlp.fill(LogData())
    answer = ports.post("/logging", log.SerializeToString(), "application/octet-stream")
    assert (answer.status, json.loads(answer.body)["status"]) == (200, "success")
    listed = json.dumps([json_format.MessageToDict(log)])
    assert ports.post("/v3/logs", listed, "application/json").status == 200
    answer = ports.post("/logging", b"\n\5", "application/octet-stream")
    assert (answer.status, json.loads(answer.body)["status"]) == (400, "failing")
    node.settled("p/oap", 2)
    assert recorded(oap, LOGS) == [log] * 2


def test_a_plain_line_becomes_a_log(node, oap):
    sender = to("skywalking", addresses=[oap.address], service="cron")
    node.start(pipes={"p": pipe(from_stream("in", parser="logfmt"), oap=sender)})
    node.produce("in", [b"level=warn"])
    node.settled("p/oap", 1)
    (log,) = recorded(oap, LOGS)
    assert (log.service, log.body.text.text) == ("cron", "level=warn") and log.timestamp > 0
    assert [(tag.key, tag.value) for tag in log.tags.data] == [("level", "warn")]
