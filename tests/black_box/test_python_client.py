"""The Python client against real nodes."""

import asyncio
import contextlib
import gc
import logging
import socket
import threading
import time
from datetime import timedelta

import pytest
from harness import Load, from_stream, noisy, numbered, pipe, to_file, until
from harness import weir as command
from trees import HOSTILE, PIPES, TO_APM, ask, columns

import weir


def to(*nodes, **options):
    return weir.Connection([node.address for node in nodes], **options)


def read_all(consumer):
    with consumer:
        return [record.body for record in consumer]


def test_values_come_back_as_they_were_sent(node):
    attributes = {"text": HOSTILE, "file": "a\udcff", "low": -(2**63), "half": 0.5, "yes": True}
    with weir.Producer("s", to(node.start())) as producer:
        producer.send(b"\x00\xff\n", attributes, time_ns=123, kind="record")
        producer.send("")
        for wrong in [
            {"body": None},
            {"attributes": {"a": []}},
            {"attributes": {"a": 2**63}},
            {"kind": "x"},
        ]:
            with pytest.raises((TypeError, ValueError)):
                producer.send(**{"body": "x"} | wrong)
    with weir.Consumer("s", to(node), follow=False) as consumer:
        first, second = consumer
    assert (first.body, first.attributes, first.time_ns, first.kind) == (
        b"\x00\xff\n",
        attributes,
        123,
        "record",
    )
    assert (second.offset, second.body, second.kind) == (1, b"", "log")
    assert node.events("s")[0]["attributes"]["text"] == HOSTILE
    with pytest.raises(weir.Error, match="closed"):
        producer.send("late")


def test_through_kills_each_event_is_stored_and_read_once_in_order(node):
    producer, seen = weir.Producer("s", to(node.start()), buffer_bytes=2**20), []
    load = Load(lambda text: [producer.send(line) for line in text.splitlines()], most=150_000)
    with weir.Consumer("s", to(node)) as consumer:

        def read_up_to(count):
            while len(seen) < count:
                seen.extend(record.body for record in consumer.poll(0.05, 777))
                gc.collect(0)

        for _ in range(5):
            read_up_to(len(seen) + 3000)
            node.kill()
            gc.collect()
            node.start()
        sent = load.stop()
        assert producer.flush(120) and producer.acknowledged == len(sent)
        read_up_to(len(sent))
        assert consumer.poll(0.05) == []
    producer.close()
    assert seen == sent == node.consume("s")


def test_a_full_stream_holds_the_producer_back_and_nothing_is_lost(node, out):
    node.start(
        streams={"s": {"max_size": "1MiB"}}, pipes={"p": pipe(from_stream("s"), out=to_file(out))}
    )
    node.shell("pause /pipes/p/senders")
    causes, lines = [], noisy(0, 3000, size=2000)
    with weir.Producer("s", to(node, on_retry=causes.append), buffer_bytes=2**20) as producer:
        sender = threading.Thread(target=lambda: [producer.send(line) for line in lines])
        sender.start()
        until(lambda: causes)
        assert "is full" in causes[0] and not producer.flush(0)
        node.shell("resume /pipes/p/senders")
        sender.join()
    node.settled("p/out", len(lines))
    assert out.read_bytes().splitlines() == lines


def test_the_size_limit_is_the_nodes_to_the_byte(node):
    attributes = {"name": "é" * 200, "n": -300, "f": 0.1, "b": False}
    room = 4096 - (1 + 4 + 1 + 2 + 400) - (3 + 2) - (3 + 8) - (3 + 1)
    with weir.Producer("s", to(node)) as producer:
        for size in [1, room + 1, room]:
            producer.send("x" * size, attributes)
        node.start(node={"max_event_size": 4096})
        with pytest.raises(weir.Error, match="over the limit of 4096"):
            producer.flush()
        assert (producer.acknowledged, producer.left_out) == (2, 1)
        with pytest.raises(weir.Error, match="4097 bytes"):
            producer.send("x" * 4097)
    assert list(map(len, node.consume("s"))) == [1, room]


def test_it_gives_up_when_told_to_and_at_once_when_refused(node, tmp_path, monkeypatch):
    producer = weir.Producer("s", to(node, give_up_after=0.2))
    producer.try_send("x")
    with pytest.raises(weir.Error, match="gave up.*cannot connect") as failure:
        producer.flush()
    assert failure.value.retryable and producer.left_out == 1

    secret, ca = "secret-0123456789abcdef", tmp_path / "ours/ca.pem"
    for folder in ["ours", "theirs"]:
        command("certs", tmp_path / folder, "node")
    tls = {"cert": f"{tmp_path}/ours/node.pem", "key": f"{tmp_path}/ours/node.key"}
    node.start(
        rpc={"tls": tls}, tokens={"app": {"token": secret, "rights": ["publish", "consume"]}}
    )
    for options, cause in [
        ({"ca": ca}, "needs a token"),
        ({"ca": tmp_path / "theirs/ca.pem", "token": secret}, "cannot trust"),
        ({"tls": True, "token": secret}, "cannot trust"),
        ({"ca": tmp_path / "missing"}, "cannot read"),
        ({"give_up_after": 0}, "if it uses TLS"),
    ]:
        with pytest.raises(weir.Error, match=cause):
            read_all(weir.Consumer("s", to(node, **options)))
    trusted = to(node, ca=ca, token=secret)
    with weir.Producer("s", trusted) as producer:
        producer.send("x" * 300_000)
    assert read_all(weir.Consumer("s", trusted, follow=False)) == [b"x" * 300_000]
    monkeypatch.setenv("SSL_CERT_FILE", str(ca))
    by_system = to(node, tls=True, token=secret)
    assert read_all(weir.Consumer("s", by_system, follow=False)) == [b"x" * 300_000]
    assert secret not in repr(trusted)
    with pytest.raises(weir.Error, match="not an address"):
        weir.Producer("s", weir.Connection("nowhere"))


def test_starts_groups_and_gaps(node):
    node.start(streams={"small": {"max_size": "1MiB"}}).produce("s", numbered(0, 10))

    def read(**options):
        return read_all(weir.Consumer("s", to(node), follow=False, **options))

    assert read(start=7) == numbered(7, 10)
    assert read(start="latest") == read(until=timedelta(hours=1)) == []
    assert read(start=timedelta(hours=1)) == numbered(0, 10)
    for options in [{"group": "shares"}, {"group": "alone", "start": "earliest"}]:
        with weir.Consumer("s", to(node), **options) as consumer:
            for record in consumer:
                if record.offset == 3:
                    consumer.commit()
                    break
        assert read(group=options["group"]) == numbered(4, 10)

    gaps = []
    with weir.Consumer("small", to(node), group="late", start="earliest") as early:
        node.produce("small", [b"first"])
        assert len(until(early.poll)) == 1
        early.commit()
    node.produce("small", noisy(1, 100_000))
    got = read_all(weir.Consumer("small", to(node), group="late", follow=False, on_gap=gaps.append))
    assert gaps[0].first == 1 and 1 + sum(gap.end - gap.first for gap in gaps) + len(got) == 100_000


def test_members_share_a_stream_across_a_restart_and_a_lost_lease(node):
    node.start().produce("s", lines := numbered(0, 6000))
    members = [weir.Consumer("s", to(node), group="g") for _ in range(2)]
    seen = [[], []]
    for turn in range(10_000):
        seen[turn % 2] += [record.body for record in members[turn % 2].poll(0.2, 500)]
        if turn == 3:
            node.stop()
            node.start()
        members[turn % 2].commit()
        if len(seen[0] + seen[1]) >= len(lines):
            break
    assert sorted(seen[0] + seen[1], key=int) == lines and all(seen)
    for member in members:
        member.close()

    node.produce("t", [b"once"])
    with weir.Consumer("t", to(node), group="g", lease=0.5) as slow:
        until(slow.poll)
        with weir.Consumer("t", to(node), group="g") as quick:
            assert [record.body for record in until(quick.poll)] == [b"once"]
            with pytest.raises(weir.LeaseLost):
                slow.commit()
            quick.commit()
        node.produce("t", [b"next"])
        assert [record.body for record in until(slow.poll)] == [b"next"]


def test_traces_and_their_logs_show_in_apm(node):
    node.start(pipes=PIPES | {"logs": pipe(from_stream("logs"), reports=TO_APM)})
    handler, log = weir.LogHandler("logs", to(node), service="shop"), logging.Logger("cart")
    log.addHandler(handler)
    with weir.Tracer("shop", to(node)) as shop, weir.Tracer("stock", to(node)) as stock:
        with shop.transaction("URL", "POST /checkout") as request:
            shop.business("Order", "placed", "ada", "order-1", {"cents": 1250})
            try:
                with shop.transaction("Call", "reserve") as call:
                    call.peer = "stock:80"
                    with stock.transaction("Service", "reserve", call.context):
                        raise KeyError(HOSTILE)
            except KeyError:
                log.exception("%s is out", "tea", extra={"item": 7, "cart": [1]})
        shop.heartbeat({("queue", "length"): 3})
        assert shop.flush(60) and stock.flush(60)
    handler.close()
    node.settled("p/reports", 3)
    node.settled("logs/reports", 1)

    trace = weir.query("trace", to(node), id=request.trace_id)
    assert columns(trace, "depth", "service", "name", "status") == [
        (0, "shop", "POST /checkout", "ok"),
        (1, "shop", "placed", "ok"),
        (1, "shop", "reserve", "exception"),
        (2, "stock", "reserve", "exception"),
        (3, "stock", "KeyError", "error"),
    ]
    (line,) = ask(node, "logs", "--trace", request.trace_id)
    assert (line["service"], line["level"], line["text"]) == ("shop", "error", "tea is out")
    attributes = line["attributes"]
    assert (attributes["item"], attributes["cart"]) == (7, "[1]") and "KeyError" in attributes[
        "exception.stacktrace"
    ]
    assert len(weir.query("business", to(node), field=["cents=1250"], business_id="order-1")) == 1
    assert columns(ask(node, "heartbeats"), "name", "max") == [("length", 3)]
    with pytest.raises(weir.Error, match="did you mean 'logs'"):
        weir.query("log", to(node))


def test_tasks_keep_their_own_trees_and_huge_ones_are_counted_whole(node):
    node.start(pipes=PIPES)
    with weir.Tracer("shop", to(node), heartbeat=0.05, buffer_bytes=2**26) as tracer:

        async def serve(name):
            with tracer.transaction("URL", name) as request:
                await asyncio.sleep(0)
                tracer.event("Step", name)
            return request.trace_id

        async def serve_both():
            return await asyncio.gather(serve("a"), serve("b"))

        def descend(depth):
            with tracer.transaction("Deep", "step"):
                depth and descend(depth - 1)

        ids = asyncio.run(serve_both())
        with tracer.transaction("Job", "long"):
            descend(200)
            for _ in range(5000):
                tracer.event("Item", "done")
        until(lambda: node.stored("apm") and ask(node, "heartbeats", "--type", "memory"))
        assert tracer.flush(60) and tracer.dropped == 0
    node.settled("p/reports", node.stored("apm"))
    assert [{row["name"] for row in ask(node, "trace", one)} for one in ids] == [{"a"}, {"b"}]
    assert ask(node, "events", "--type", "Item")[0]["count"] == 5000
    assert ask(node, "transactions", "--type", "Deep")[0]["count"] == 201


def test_without_a_node_tracer_and_handler_drop_and_count_and_never_wait(node, capsys):
    tracer = weir.Tracer("shop", to(node), buffer_bytes=10_000)
    handler = weir.LogHandler("logs", to(node), buffer_bytes=10_000)
    for _ in range(100):
        tracer.event("Item", "done")
        handler.handle(logging.makeLogRecord({"msg": "x"}))
    assert capsys.readouterr().err.count(": the buffer is full\n") == 2
    node.start()
    assert tracer.flush(60)
    handler.close()
    tracer.close()
    assert node.stored("apm") == 100 - tracer.dropped < 100
    assert node.stored("logs") == 100 - handler.dropped < 100


def test_an_idle_producer_loses_no_patience(node):
    causes = []
    with weir.Producer("s", to(node, give_up_after=0, on_retry=causes.append)) as producer:
        until(lambda: len(causes) > 3)
        node.start()
        until(lambda: producer._publication().max_event_size)
        producer.send("x" * 8_000_000, {f"k{n}": 1 for n in range(4096)})
        with pytest.raises(ValueError, match="4096 attributes"):
            producer.send("x", {f"k{n}": 1 for n in range(4097)})
    assert producer.acknowledged == 1


def test_a_member_that_iterates_slowly_keeps_its_lease(node):
    node.start().produce("s", lines := numbered(0, 4000))
    seen = []
    with weir.Consumer("s", to(node), group="g", lease=4) as slow:
        records = iter(slow)
        while slow._progress.waiting < 40:
            seen += [next(records).body]
        with weir.Consumer("s", to(node), group="g") as other:
            for _ in range(40):
                seen += [record.body for record in other.poll(0.15)]
                seen += [next(records).body]
            other.commit()
        slow.commit()
    assert sorted(seen + node.consume("s", "--group", "g"), key=int) == lines


def test_an_answer_that_trickles_in_is_waited_for(node):
    node.start().produce("s", lines := noisy(0, 1, size=400_000))

    def copy(source, target, pause):
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                target.sendall(data)
                time.sleep(pause)

    def relay():
        with (
            listener.accept()[0] as near,
            socket.create_connection(("127.0.0.1", node.port)) as far,
        ):
            threading.Thread(target=copy, args=(far, near, 0.05), daemon=True).start()
            copy(near, far, 0)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        # The event takes five seconds.
        slow = weir.Connection(f"127.0.0.1:{listener.getsockname()[1]}", give_up_after=3)
        assert read_all(weir.Consumer("s", slow, follow=False)) == lines
