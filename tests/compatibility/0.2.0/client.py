"""Uses all that the Python client offers."""

import logging
import time
from datetime import timedelta

import weir

connection = weir.Connection(token="", ca="", give_up_after=60, on_retry=print, tls=False)
attributes = {"text": "é", "integer": -1, "number": 0.5, "flag": True}

with weir.Producer("python", connection, buffer_bytes=2**20) as producer:
    producer.send("plain")
    producer.send(b"full", attributes, time_ns=10**9, kind="record")
    assert producer.try_send(body="tried", attributes=None)
    assert producer.flush(timeout=60) and (producer.acknowledged, producer.left_out) == (3, 0)
    try:
        producer.send(bytes(9 * 2**20))
        raise AssertionError("an event over the size limit was taken")
    except weir.Error as error:
        assert not error.retryable and not isinstance(error, weir.LeaseLost)

with weir.Consumer("python", connection, group="readers", follow=False, lease=60) as consumer:
    records = list(consumer)
    consumer.commit()
    assert consumer.ended
assert [(r.offset, r.body) for r in records] == [(0, b"plain"), (1, b"full"), (2, b"tried")]
assert (records[1].attributes, records[1].time_ns, records[1].kind) == (attributes, 10**9, "record")
assert len({(r.partition, r.epoch) for r in records}) == 1

gaps: list[weir.Gap] = []
consumer = weir.Consumer(
    stream="python", start=timedelta(hours=1), until=None, tier="local", on_gap=gaps.append
)
assert len(consumer.poll(timeout=60, max_records=1)) == 1 and not gaps
consumer.close()

handler = weir.LogHandler("records", service="python", host="host", level="INFO", blocks=True)
logging.getLogger().addHandler(handler)
tracer = weir.Tracer(
    "python", stream="apm", host="host", ip="10.0.0.1", heartbeat=0, clock=time.time_ns
)
with tracer.transaction("URL", "GET /") as request:
    tracer.event("Cache", "miss", data="data")
    tracer.error("Timeout", detail="detail")
    tracer.business("Order", "placed", user_id="ada", business_id="1", fields={"coupon": "SPRING"})
    with tracer.transaction(type="SQL", name="select", context=request.context) as callee:
        callee.peer, callee.data = "db:5432", "SELECT 1"
        callee.fail(status="deadlock")
    assert isinstance(callee, weir.Transaction) and callee.trace_id == request.trace_id
    request.name, request.status, request.success = "GET /", "200", True
    logging.warning("logged")
tracer.heartbeat({("queue", "length"): 3})
handler.flush()
assert tracer.flush(timeout=60) and tracer.dropped == handler.dropped == 0
tracer.close()
assert isinstance(weir.query("transactions", connection, service="python"), list)

long_ago = "2020-01-01"
assert [row["_msg"] for row in weir.logs("failed", connection, since=long_ago, limit=1)]
traces: list[weir.Trace] = weir.traces("*", connection, since=long_ago, until=None, limit=1)
values: weir.Metrics = weir.metrics("vector(7)", connection, since=None, step=None)
assert len(traces) == len(values["result"]) == 1
