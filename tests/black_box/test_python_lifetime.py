"""The Python client in programs that fork, exit, close and are interrupted."""

import subprocess
import sys

import pytest
from harness import ROOT, numbered
from trees import PIPES

# So that what is stored at exit does not depend on the machine's speed.
PATIENT = """
import weir
weir._publication._LINGER = weir._tracer._CLOSING_PATIENCE = 60
"""


def run_script(node, source):
    env = {"PYTHONPATH": str(ROOT / "nodes/client/python"), "WEIR_NODE": node.address}
    return subprocess.run(
        [sys.executable, "-c", source], env=env, capture_output=True, text=True, timeout=120
    )


def run_quietly(node, source):
    run = run_script(node, PATIENT + source)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def test_a_program_can_fork_and_exit_without_closing_anything(node):
    run_quietly(
        node.start(),
        """
import gc, logging, os, weir
logging.basicConfig(level="INFO", handlers=[weir.LogHandler("logs")], format="%(message)s")
tracer, producer, consumer = weir.Tracer("shop"), weir.Producer("s"), weir.Consumer("s")
producer.send("before")
while not consumer.poll(): pass
consumer.poll(0)
child = os.fork()
gc.collect()
name = "parent" if child else "child"
producer.send(name)
producer.flush()
assert not child or os.wait()[1] == 0
logging.info(name)
tracer.event("Exit", name)
""",
    )
    assert sorted(node.consume("s")) == [b"before", b"child", b"parent"]
    assert node.consume("logs") == [b"child", b"parent"] and node.stored("apm") == 2


def test_a_program_can_exit_while_the_client_is_busy(node):
    node.start()
    source = (
        "import weir\nc = weir.Consumer('s')\nc.poll(%s)\nweir.Producer('s').send('x' * 99_999)"
    )
    for turn in range(12):
        run_quietly(node, source % (turn / 1000))
    assert node.stored("s") == 12


def test_a_program_without_a_node_is_told_so(node):
    run = run_script(
        node, "import weir\np = weir.Producer('s')\np.send('x')\nweir.Tracer('t').event('a', 'b')"
    )
    assert run.returncode == 0
    for complaint in ["cannot connect", "dropping trees", "1 events for s are lost"]:
        assert complaint in run.stderr


def test_a_handler_outlasts_dict_config(node):
    source = """
import logging.config, weir
logging.getLogger().addHandler(weir.LogHandler("logs"))
logging.warning("before")
logging.config.dictConfig({"version": 1, "disable_existing_loggers": False})
logging.warning("after")
"""
    run_quietly(node.start(), source)
    assert node.consume("logs") == [b"before", b"after"]


def test_a_name_is_resolved_after_the_main_thread_has_ended(node):
    source = f"""
import threading
by_name = weir.Connection("localhost:{node.port}")
def work():
    threading.main_thread().join()
    with weir.Producer("s", by_name) as producer:
        producer.send("x")
threading.Thread(target=work).start()
weir.Producer("s", by_name).send("y")
"""
    run_quietly(node.start(), source)
    assert sorted(node.consume("s")) == [b"x", b"y"]


def test_a_child_can_log_with_every_logger_at_debug(node):
    source = """
import logging, os
logging.basicConfig(level="DEBUG", handlers=[weir.LogHandler("logs")], format="%(message)s")
assert os.wait()[1] == 0 if os.fork() else not logging.info("child")
"""
    run_quietly(node.start(), source)
    assert node.consume("logs") == [b"child"]


def test_what_is_closed_is_closed_for_a_child_too(node):
    node.start().produce("s", [b"x"])
    source = """
import os
producer, first = weir.Producer("s"), weir.Consumer("s", group="g", lease=3600)
while not first.poll(): pass
producer.close()
ended, running = os.pipe()
if not os.fork():
    os.close(running)
    os.read(ended, 1)
    try:
        producer.send("late")
    except weir.Error as error:
        print(error)
else:
    first.close()
    print(next(iter(weir.Consumer("s", group="g"))).body, flush=True)
    os.close(running)
    os.wait()
"""
    assert run_quietly(node, source) == "b'x'\nthe producer is closed\n"


def test_what_is_sent_on_the_way_out_is_stored(node):
    first = 'import atexit\natexit.register(lambda: late.send("last"))\n'
    source = """
late = weir.Producer("s")
with weir.Producer("s") as producer:
    producer.send("first")
    raise SystemExit
"""
    run = run_script(node.start(), first + PATIENT + source)
    assert (run.stderr, node.consume("s")) == ("", [b"first", b"last"])


def test_nothing_waits_where_it_would_wait_for_ever(node):
    source = """
producer, consumer = weir.Producer("s", buffer_bytes=1), weir.Consumer("s")
def wait():
    producer.send("a")
    producer.send("b")
    print(producer.flush())
    for call in consumer.poll, lambda: weir.query("services"):
        try:
            call()
        except weir.Error:
            print("refused")

weir._loop.loop().asyncio.call_soon_threadsafe(wait)
weir.query("services")
producer.flush()

class AfterExit:
    def __del__(self, producer=producer):
        producer.send("too late")
        print(producer.flush())
after_exit = AfterExit()
"""
    assert run_quietly(node.start(pipes=PIPES), source).split() == [
        "False",
        "refused",
        "refused",
        "False",
    ]
    assert node.consume("s") == [b"a", b"b"]


# Python takes a signal where a function starts, and where one in C returns.
INTERRUPTING = """
import itertools, sys

def interrupted_at(turn, action):
    turns = itertools.count()
    def watch(frame, event, _):
        is_wake_up = event == "call" and frame.f_code.co_name == "call_soon_threadsafe"
        is_own = (frame.f_back if is_wake_up else frame).f_globals["__name__"].startswith("weir")
        if is_own and event in ("call", "c_return") and next(turns) == turn:
            raise KeyboardInterrupt
    try:
        sys.setprofile(watch)
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
"""


def test_an_interrupt_anywhere_in_a_send_leaves_the_producer_working(node):
    source = """
with weir.Producer("s") as producer:
    for turn in itertools.count():
        producer.flush()
        while not producer._publication()._idle: pass
        was_interrupted = interrupted_at(turn, lambda: producer.send("perhaps"))
        producer.send("surely")
        if not was_interrupted: break
print(turn + 1, producer.acknowledged)
"""
    turns, acknowledged = map(int, run_quietly(node.start(), INTERRUPTING + source).split())
    stored = node.consume("s")
    assert stored.count(b"surely") == turns > 10 and len(stored) == acknowledged


@pytest.mark.parametrize("start", [None, "earliest"])
def test_an_interrupt_anywhere_in_a_poll_skips_no_event(node, start):
    node.start().produce("s", lines := numbered(0, 3000))
    source = f"""
seen = []
with weir.Consumer("s", group="g", start={start!r}) as consumer:
    for turn in itertools.count():
        if not interrupted_at(turn, lambda: seen.extend(consumer.poll(60, 3))): break
        consumer.commit()
        seen += consumer.poll(60, 3)
    consumer.commit()
print(turn, *(record.body.decode() for record in seen))
"""
    turns, *seen = run_quietly(node, INTERRUPTING + source).encode().split()
    assert int(turns) > 10 and seen + node.consume("s", "--group", "g") == lines


# Without a collector, since that would free what is left on whichever thread it runs.
CLOSING = """
import asyncio, gc, os, re, time, weakref, weir
from weir._loop import loop

def descriptors():
    return len(os.listdir("/proc/self/fd"))

async def leftovers():
    kinds = {str(kind) for kind in set(map(type, gc.get_objects()))}
    rpc = "capnp.*(Stream|Client|Promise|Response|Network)'"
    owned = loop().owned - {asyncio.current_task()}
    return owned, descriptors() - before, [kind for kind in kinds if re.search(rpc, kind)]

def assert_nothing_is_left():
    deadline = time.monotonic() + 30
    while any(left := loop().start(leftovers).result()):
        assert time.monotonic() < deadline, left
        time.sleep(0.01)

gc.disable()
loop()
before = descriptors()
"""


def test_what_is_closed_at_any_moment_leaves_nothing_behind(node):
    source = """
for n in range(300):
    producer, consumer = weir.Producer("s"), weir.Consumer("s", group="g")
    producer.send("x")
    consumer.poll(n % 30 / 10_000)
    producer.close()
    consumer.close()
with weir.Tracer("shop") as tracer:
    freed = weakref.ref(tracer)
del tracer
assert not freed()
assert_nothing_is_left()
"""
    run_quietly(node.start(), CLOSING + source)


def test_what_is_closed_at_each_turn_of_its_thread_leaves_nothing_behind(node):
    source = """
async def close_after(turns):
    producer, consumer = weir.Producer("s"), weir.Consumer("s")
    producer.send("x")
    consumer.poll(0)
    for _ in range(turns):
        await asyncio.sleep(0)
    is_through = producer.acknowledged and consumer.poll(0)
    producer.close()
    consumer.close()
    return is_through

turns = 0
while not loop().start(lambda: close_after(turns)).result():
    assert_nothing_is_left()
    turns += 1 + turns // 40
assert_nothing_is_left()
"""
    run_quietly(node.start(), CLOSING + source)


def test_what_fails_leaves_nothing_behind(node):
    source = f"""
errors = []
def fail(action):
    try:
        action()
    except weir.Error as error:
        errors.append(error)

not_rpc = weir.Connection("127.0.0.1:{node.http_port}", give_up_after=0)
for stream, connection in [("no such name", None), ("s", not_rpc)]:
    producer, consumer = weir.Producer(stream, connection), weir.Consumer(stream, connection)
    fail(lambda: producer.send("x") or producer.flush())
    fail(lambda: consumer.poll(60))
assert len(errors) == 4, errors
assert_nothing_is_left()
"""
    run = run_script(node.start(), CLOSING + source)
    assert run.returncode == 0, run.stderr


def test_closing_ends_what_waits_for_a_frozen_node(node):
    node.start().produce("s", [b"x"])
    source = f"""
import signal, threading
producer = weir.Producer("s")
producer.send("y")
producer.flush()
reader, member = weir.Consumer("s"), weir.Consumer("s", group="g")
while not member.poll(): pass
os.kill({node.process.pid}, signal.SIGSTOP)
producer.send("z" * 7_000_000)
def close_in_its_call(consumer):
    while not consumer._subscription._calls: time.sleep(0.01)
    consumer.close()
for consumer, call in (reader, lambda: reader.poll(3600)), (member, member.commit):
    threading.Thread(target=close_in_its_call, args=[consumer]).start()
    try:
        call()
    except weir.Error as error:
        print(error)
producer.close()
assert_nothing_is_left()
"""
    assert run_quietly(node, CLOSING + source) == "the consumer is closed\n" * 2
