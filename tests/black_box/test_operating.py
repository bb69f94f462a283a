"""The shell, the HTTP routes and the command line."""

import contextlib
import json
import os
import pty
import re
import select
import socket
import subprocess

import pytest
from harness import (
    ROOT,
    Node,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    numbered,
    pipe,
    send_tcp,
    text_of,
    to_file,
    to_tcp,
    until,
    weir,
)
from prometheus_client.parser import text_string_to_metric_families


@pytest.fixture
def relay(node, out):
    node.tcp_port = free_port()
    return node.start(pipes={"p": pipe(from_tcp(node.tcp_port), out=to_file(out))})


def test_actors_lists_the_stages_in_order_with_their_counters(relay):
    send_tcp(relay.tcp_port, text_of(numbered(0, 1000)))
    relay.settled("p/out", 1000)
    stages = [actor for actor in relay.shell("actors /pipes/p") if actor["kind"] != "supervisor"]
    assert [actor["kind"] for actor in stages] == [
        "receiver",
        "queue",
        "filter_chain",
        "dispatcher",
        "fallbacker",
        "forwarder",
    ]
    for actor in stages:
        assert (actor["node"], actor["state"], actor["restarts"]) == ("test", "running", 0)
        assert (actor["events_in"], actor["events_out"], actor["backlog"]) == (1000, 1000, 0)
    until(lambda: relay.shell("inspect pipes/p/receiver")["events_per_second"] > 0)


def test_every_command_answers_in_text_and_in_json(relay):
    relay.produce("p", [b"x"])
    relay.consume("p", "--group", "g")
    given = {
        "PATH": "/pipes/p/receiver",
        "STREAM": "p",
        "CURSOR": "g",
        "GROUP": "g",
        "TARGET": "earliest",
        "SENDER": "p/out",
    }
    commands = [
        row
        for row in relay.shell("help")
        # Those that change the mesh or write files have tests of their own.
        if row["command"] not in ("tap", "cursors delete", "drain", "promote")
        and not re.search(" (MEMBER|FILE|DIR|TOPIC|TENANT|PATTERN)", row["usage"])
    ]
    assert len(commands) > 14
    for row in commands:
        command = " ".join(
            [row["command"], *[given[w] for w in row["usage"].split() if w in given]]
        )
        assert relay.run("shell", "-c", command).stdout.endswith(b"\n")
        assert isinstance(
            json.loads(relay.run("shell", "-c", f"{command} --json").stdout), list | dict
        )


def test_a_flag_wins_over_the_environment(relay):
    elsewhere = os.environ | {"WEIR_NODE": f"127.0.0.1:{free_port()}"}
    relay.run("produce", "p", "--timeout", "5s", stdin=b"x\n", env=elsewhere)
    assert weir("status", env=os.environ | {"WEIR_NODE": relay.address}).returncode == 0


def test_mistakes_in_the_shell_are_explained(relay):
    assert "did you mean 'ledger'?" in relay.refusal("legder")
    assert "did you mean '/pipes/p/queue'?" in relay.refusal("inspect /pipes/p/queu")
    assert "usage: cursors seek STREAM CURSOR TARGET" in relay.refusal("cursors seek p")
    assert "did you mean 'p/out'?" in relay.refusal("cursors seek p p/uot latest")
    assert "\x1b" not in relay.refusal("inspect '\x1b[2J'")


def test_pause_holds_events_and_seek_skips_or_replays_them(relay, out):
    relay.shell("pause /pipes/p/senders/out")
    relay.produce("p", numbered(0, 10))
    assert "paused" in relay.problems()
    assert [(c["name"], c["lag"]) for c in relay.shell("cursors list")] == [("p/out", 10)]
    assert relay.shell("cursors seek p p/out 7") == {"moved": 7}
    until(lambda: relay.shell("inspect /pipes/p/queue")["backlog"] == 3)
    relay.shell("resume /pipes/p/senders/out")
    assert relay.settled("p/out", 10)["dropped"] == 7
    relay.shell("cursors seek p p/out 5")
    ledger = relay.settled("p/out", 10)
    assert (ledger["replayed"], ledger["delivered"]) == (5, 8)
    assert lines_of(out) == numbered(7, 10) + numbered(5, 10)


def test_a_tap_shows_live_events_and_a_stalled_one_slows_nothing(relay):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    taps = [
        relay.spawn("shell", "-c", "tap /pipes/p --limit 2", **pipes),
        relay.spawn(
            "shell", "--json", "-c", "tap /pipes/p/senders/out/forwarder --limit 1", **pipes
        ),
        relay.spawn("shell", "-c", "tap /pipes/p/receiver", **pipes),
    ]
    for tap in taps:
        assert b"tapping" in tap.stderr.readline()
    send_tcp(relay.tcp_port, b"one\n\x1b[2Jtwo\n" + text_of(numbered(0, 2_000_000)))
    assert taps[0].stdout.read() == b"one\n\\x1b[2Jtwo\n"
    assert json.loads(taps[1].stdout.read())["body"] == "one"
    assert relay.settled("p/out", 2_000_002)["delivered"] == 2_000_002


def test_the_interactive_shell_completes_and_remembers(relay, tmp_path):
    @contextlib.contextmanager
    def session():
        ours, theirs = pty.openpty()
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path), "TERM": "xterm"}
        shell = relay.spawn("shell", stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        screen = bytearray()

        def type_in(keys, expected):
            screen.clear()
            os.write(ours, keys)
            while expected not in screen or not screen.endswith(b"weir> "):
                assert select.select([ours], [], [], 60)[0], screen
                screen.extend(os.read(ours, 4096))

        type_in(b"", b"help")
        yield type_in
        os.write(ours, b"exit\n")
        assert shell.wait(60) == 0

    with session() as type_in:
        type_in(b"insp\t/pipes/p/rec\t\n", b"events_in")
    with session() as type_in:
        type_in(b"\x1b[A\x1b[A\n", b"events_in")


def test_metrics_show_the_age_of_the_oldest_undelivered_event(node, tmp_path):
    awkward = tmp_path / 'a "quoted\\ name'
    node.start(pipes={"p": pipe(from_stream("s"), down=to_tcp(free_port()), up=to_file(awkward))})
    node.produce("s", numbered(0, 10))
    node.settled("p/up", 10)
    samples = [
        s
        for family in text_string_to_metric_families(node.get("/metrics")[1])
        for s in family.samples
    ]

    def by_sender(name):
        return {sample.labels["sender"]: sample.value for sample in samples if sample.name == name}

    assert by_sender("weir_sender_held_events") == {"down": 10, "up": 0}
    assert by_sender("weir_sender_delivered_events_total") == {"down": 0, "up": 10}
    ages = by_sender("weir_sender_oldest_held_seconds")
    assert ages["up"] == 0 < ages["down"] < 240
    assert any(sample.labels.get("path") == f"/clients/file:{awkward}" for sample in samples)
    manual = (ROOT / "docs/reference/operations.md").read_text()
    assert [sample.name for sample in samples if f"`{sample.name}`" not in manual] == []
    assert [node.get(path)[0] for path in ["/ready", "/live", "/other"]] == [200, 200, 404]


def test_a_malformed_http_request_is_told_so(node):
    with socket.create_connection(("127.0.0.1", node.start().http_port)) as connection:
        connection.sendall(b"\x00\x01 nonsense\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 400")


def test_an_oversized_line_is_refused_and_its_neighbours_are_not(relay, out):
    lines = [b"before", b"x" * ((8 << 20) + 1), b"y" * (8 << 20), b"after"]
    run = relay.produce("p", lines, check=False)
    assert run.returncode == 1
    assert b"line 2 is too large and was not sent: the size limit is 8MiB" in run.stderr
    send_tcp(relay.tcp_port, text_of([lines[0], b"z" * (300 << 20), *lines[2:]]))
    relay.settled("p/out", 6)
    assert lines_of(out) == [lines[0], *lines[2:]] * 2
    assert "is too large and was refused" in relay.log()
    relay.check_peak_memory(256)


def test_many_unfinished_long_lines_take_turns(node, out):
    port = free_port()
    node.start(
        node={"max_event_size": "64KiB"}, pipes={"p": pipe(from_tcp(port), out=to_file(out))}
    )
    connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(20)]
    for connection in connections:
        connection.sendall(b"x" * 30_000)
    send_tcp(port, b"short\n")
    node.settled("p/out", 1)
    for connection in connections:
        connection.sendall(b"y" * 30_000 + b"\n")
    node.settled("p/out", 21)
    assert lines_of(out) == [b"short"] + [b"x" * 30_000 + b"y" * 30_000] * 20


def test_a_node_that_cannot_start_says_why(relay, tmp_path):
    relay.produce("p", [b"kept"])

    def attempt(other, code=1):
        run = weir(*other.arguments(), check=False)
        assert run.returncode == code
        return run.stderr.decode()

    other = Node(tmp_path / "other")
    other.configure(pipes={"q": pipe(from_tcp(relay.tcp_port))})
    assert f"cannot listen on 127.0.0.1:{relay.tcp_port}: Address already in use" in attempt(other)
    other.config.write_text("pipes:\n  q:\n    gatherer: {type: tpc}\n")
    assert (
        "weir.yaml:3: pipes.q.gatherer.type: unknown value 'tpc'; did you mean 'tcp'?"
        in attempt(other, 2)
    )
    other.configure()
    (other.data / "FORMAT").write_text("weir data format 3\n")
    assert "format version 3, which is newer" in attempt(other)
    other.data = relay.data
    assert f"is locked: it is in use by another node (process {relay.process.pid})" in attempt(
        other
    )
    other.data, other.address = tmp_path / "fresh", relay.address
    assert "Address already in use; choose another with --listen" in attempt(other)
    assert relay.consume("p") == [b"kept"]


def test_clients_say_when_no_node_answers(node):
    for words in [
        ["status"],
        ["produce", "s", "--timeout", "100ms"],
        ["consume", "s", "--timeout", "100ms"],
    ]:
        run = node.run(*words, stdin=b"x\n", check=False)
        assert run.returncode == 1
        assert f"cannot connect to {node.address}: Connection refused" in run.stderr.decode()


def test_clients_try_each_node_and_read_the_environment(node):
    nodes = f"127.0.0.1:{free_port()},{node.start().address}"
    weir("produce", "s", stdin=b"x\n", env=os.environ | {"WEIR_NODE": nodes})
    assert weir("consume", "s", "--no-follow", "--node", nodes).stdout == b"x\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["prodcue"], "did you mean 'produce'?"),
        (["produce"], "STREAM is required"),
        (["produce", "a b"], "cannot name a stream"),
        (["consume", "s", "--from", "yesterday"], "is not a place to start"),
        (["node", "--role", "colector"], "did you mean 'collector'?"),
        (["node", "--listen", "7400"], "write HOST:PORT"),
        (["check", "/no/such/file"], "No such file"),
    ],
)
def test_wrong_usage_exits_with_2(words, cause):
    run = weir(*words, check=False)
    assert run.returncode == 2
    assert cause in run.stderr.decode()


def test_a_tap_on_a_pipe_sees_what_is_published_to_its_stream(relay):
    tap = relay.spawn(
        "shell", "-c", "tap p --limit 1", stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert b"tapping" in tap.stderr.readline()
    relay.produce("other", [b"elsewhere"])
    relay.produce("p", [b"published"])
    assert tap.stdout.read() == b"published\n"


def test_status_remembers_a_failed_reload(relay):
    relay.config.write_text("nonsense: 1\n")
    assert relay.run("shell", "-c", "reload", check=False).returncode == 2
    assert "the last reload failed" in relay.status()["notes"][0]["message"]
