"""Lines and JSON over HTTP, in and out."""

import gzip
import json
import time

from harness import from_stream, numbered, pipe, text_of, until
from protocols import HttpRecorder, to


def receive(node, ports, /, **config):
    gatherer = {"type": "http", "listen": f"127.0.0.1:{ports.http}"}
    node.start(pipes={"p": pipe(gatherer)}, **config)


def test_lines_and_json_in_every_form_that_clients_post(node, ports):
    receive(node, ports)
    for body, kind in [
        (b"\xef\xbb\xbfa\r\n\nb", "text/plain"),
        ("é\n".encode("utf-16"), "text/plain"),
        (iter([b"chun", b"ked\n"]), "text/plain"),
        (b'[{"n": 1},\n {"n": "a b"}]', "application/json"),
        (b'{\n  "n": 3\n}', "application/json"),
        (b'{"n":4}\n\n{"n":5}\n', "application/json"),
    ]:
        assert ports.post("/", body, kind).status == 200
    assert [line.decode() for line in node.consume("p")] == [
        *["a", "", "b", "é", "chunked"],
        *['{"n":1}', '{"n":"a b"}', '{"n":3}', '{"n":4}', '{"n":5}'],
    ]


def test_a_refused_post_names_its_cause_and_stores_nothing(node, ports):
    receive(node, ports, node={"max_event_size": "64KiB"})
    answer = ports.post("/", b'{"n":1}\n{"n":\n', "application/json")
    assert answer.status == 400 and b"line 2" in answer.body
    answer = ports.post("/", b"fine\n" + b"x" * 100_000)
    assert answer.status == 413 and b"64KiB" in answer.body
    assert node.stored("p") == 0


def relay(node, sink, lines, **options):
    node.start(pipes={"p": pipe(from_stream("in"), up=to("http", url=sink.url + "/in", **options))})
    node.produce("in", lines)


def test_formats_headers_and_compression(node):
    with HttpRecorder() as sink:
        options = {"format": "json_array", "compression": "gzip", "headers": {"X-Key": "s3cret"}}
        relay(node, sink, [b'a "b"', b"c"], **options)
        node.settled("p/up", 2)
    events = [event for post in sink.posts for event in json.loads(gzip.decompress(post.body))]
    assert [event["body"] for event in events] == ['a "b"', "c"]
    headers = sink.posts[0].headers
    assert (sink.posts[0].path, headers["X-Key"], headers["Content-Type"]) == (
        "/in",
        "s3cret",
        "application/json",
    )
    assert "s3cret" not in node.log() + str(node.shell("actors"))


def test_one_bad_record_is_found_kept_and_replayed(node):
    lines = [b'{"n":%d,"qty":%s}' % (n, b'"many"' if n == 37 else b"1") for n in range(100)]
    with HttpRecorder(lambda post: (400, b"bad qty") if b"many" in post.body else (200,)) as sink:
        relay(node, sink, lines)
        assert node.settled("p/up", 100)["dead_lettered"] == 1
        assert sink.lines() == lines[:37] + lines[38:]
        node.stop()
        node.start()
        (letter,) = node.shell("deadletters list p/up")
        assert "HTTP 400: bad qty" in letter["reason"]
        sink.answer = lambda post: (200,)
        node.shell("deadletters replay p/up")
        until(lambda: sink.lines()[99:] == [lines[37]])


def test_a_wrong_key_parks_the_sender_and_raises_an_alarm(node):
    with HttpRecorder(lambda post: (403, b"wrong \x1b[2Jkey")) as sink:
        relay(node, sink, numbered(0, 50))
        until(lambda: len(sink.posts) > 10 and "HTTP 403" in node.problems())
        assert "\x1b" not in node.problems() + node.log()
        sink.answer = lambda post: (200,)
        assert node.settled("p/up", 50)["dead_lettered"] == 0
        assert sink.lines() == numbered(0, 50)


def test_retry_after_is_honoured(node):
    times = []

    def answer(post):
        times.append(time.monotonic())
        return (200,) if len(times) > 1 else (429, b"", {"Retry-After": "2"})

    with HttpRecorder(answer) as sink:
        relay(node, sink, [b"x"])
        node.settled("p/up", 1)
    assert times[1] - times[0] >= 2


def test_a_sink_that_fails_every_third_request_costs_the_other_nothing(node, ports):
    with (
        HttpRecorder() as sound,
        HttpRecorder(lambda post: (200 if len(shaky.posts) % 3 else 502,)) as shaky,
    ):
        senders = {"a": to("http", url=sound.url), "b": to("http", url=shaky.url)}
        gatherer = {"type": "http", "listen": f"127.0.0.1:{ports.http}"}
        node.start(pipes={"p": pipe(gatherer, **senders)})
        for first in range(0, 1000, 100):
            assert ports.post("/", text_of(numbered(first, first + 100))).status == 200
            node.settled("p/b", first + 100)
        node.settled("p/a", 1000)
    assert sound.lines() == shaky.lines() == numbered(0, 1000)
    assert len(shaky.posts) > len(shaky.taken)
