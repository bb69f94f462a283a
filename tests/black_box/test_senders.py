"""One sender's trouble is its own, and is accounted for."""

import errno
import signal
import socket

import pytest
from harness import (
    Load,
    Sink,
    free_port,
    from_stream,
    from_tcp,
    lines_of,
    noisy,
    numbered,
    pipe,
    send_tcp,
    to_file,
    to_tcp,
    until,
    without_repeats,
)

GIVE_UP = {"type": "dead_letter", "max_attempts": 2, "initial_backoff": "1ms"}


def test_a_dead_sink_stalls_no_other_and_costs_no_second_copy(node, out):
    port, lines = free_port(), noisy(0, 100_000)
    node.start(pipes={"p": pipe(from_stream("s"), a=to_file(out), b=to_tcp(port))}).produce(
        "s", lines
    )
    node.settled("p/a", len(lines))
    assert lines_of(out) == lines
    assert node.ledger("p/b")["held"] == len(lines)
    assert f"/pipes/p/senders/b/fallbacker: cannot connect to 127.0.0.1:{port}" in node.problems()
    assert node.run("status", check=False).returncode == 1
    with Sink(port) as sink:
        until(lambda: len(sink.lines) >= len(lines))
        node.settled("p/b", len(lines))
    assert sink.lines == lines
    assert [log["events"] for log in node.shell("streams")] == [len(lines)]
    assert node.run("status").returncode == 0


def test_a_failing_sink_gives_a_healthy_one_no_duplicates(node, out):
    port, lines = free_port(), noisy(0, 20_000)
    senders = {"a": to_file(out), "b": to_tcp(port, batch={"max_size": "16KiB"})}
    with Sink(port, reset_after=3) as sink:
        node.start(pipes={"p": pipe(from_stream("s"), **senders)}).produce("s", lines)
        until(lambda: len(sink.connections) >= 3)
        sink.reset_after = None
        assert node.settled("p/b", len(lines))["delivered"] == len(lines)
        until(lambda: without_repeats(sink.lines) == lines)
    node.settled("p/a", len(lines))
    assert lines_of(out) == lines


def test_a_broken_destination_parks_the_cursor(node, tmp_path):
    (tmp_path / "blocked").write_text("a file where the directory should be")
    out = tmp_path / "blocked/out.txt"
    node.start(pipes={"p": pipe(from_stream("s"), out=to_file(out))}).produce("s", numbered(0, 50))
    until(lambda: node.shell("inspect /pipes/p/senders/out/fallbacker")["errors"] >= 4)
    assert "blocked" in node.problems()
    (tmp_path / "blocked").unlink()
    assert node.settled("p/out", 50)["dead_lettered"] == 0
    assert lines_of(out) == numbered(0, 50)


def test_dead_letters_survive_a_crash_and_replay_to_their_sender_alone(node, out):
    port = free_port()
    filters = [{"type": "drop", "when": "body < 10"}, {"type": "set", "body": "<{{body}}>"}]
    senders = {"a": to_file(out), "b": to_tcp(port, fallbacker=GIVE_UP, filters=filters)}
    node.start(pipes={"p": pipe(from_stream("s"), **senders)}).produce("s", numbered(0, 100))
    assert node.settled("p/b", 100)["dead_lettered"] == 90
    node.settled("p/a", 100)
    node.kill()
    (box,) = node.start().shell("deadletters list")
    assert (box["pipe"], box["sender"], box["count"]) == ("p", "b", 90)
    shown = node.shell("deadletters show p/b --limit 2")
    assert [(letter["offset"], letter["body"]) for letter in shown] == [(10, "10"), (11, "11")]
    assert "Connection refused" in shown[0]["reason"]

    assert node.shell("deadletters replay p/b") == {"replaying": 90}
    until(lambda: node.ledger("p/b")["dead_lettered"] == 180)
    with Sink(port) as sink:
        node.shell("deadletters replay")
        ledger = node.settled("p/b", 100)
        until(lambda: len(sink.lines) >= 90)
    assert sink.lines == [b"<%d>" % n for n in range(10, 100)]
    assert (ledger["replayed"], ledger["delivered"], ledger["filtered"]) == (180, 90, 10)
    assert node.shell("deadletters list") == []
    assert lines_of(out) == numbered(0, 100)


def test_dead_letters_can_be_purged(node):
    sender = to_tcp(free_port(), fallbacker=GIVE_UP)
    node.start(pipes={"p": pipe(from_stream("s"), out=sender)}).produce("s", numbered(0, 7))
    node.settled("p/out", 7)
    assert "SENDER is missing" in node.refusal("deadletters purge")
    assert node.shell("deadletters purge p") == {"purged": 7}
    assert node.shell("deadletters replay p") == {"replaying": 0}
    assert node.ledger("p/out")["dead_lettered"] == 7


def test_the_none_fallbacker_drops_and_counts(node):
    sender = to_tcp(free_port(), fallbacker="none")
    node.start(pipes={"p": pipe(from_stream("s"), out=sender)}).produce("s", numbered(0, 30))
    assert node.settled("p/out", 30)["dropped"] == 30


def test_a_sender_that_skips_holds_nothing_back_and_counts_its_gap(node, out):
    pipes = {"p": pipe(from_stream("s"), out=to_file(out, when_behind="skip"))}
    node.start(streams={"s": {"max_size": "1MiB"}}, pipes=pipes).shell("pause /pipes/p/senders")
    lines = noisy(0, 200_000)
    node.produce("s", lines)
    node.shell("resume /pipes/p/senders")
    ledger = node.settled("p/out", len(lines))
    assert ledger["expired"] > 0
    assert ledger["delivered"] == len(lines_of(out)) == len(lines) - ledger["expired"]
    assert lines_of(out)[-1] == lines[-1]


@pytest.mark.parametrize("queue", ["disk", "memory"])
def test_a_full_queue_pushes_back_through_tcp(node, out, queue):
    port = free_port()
    node.start(
        pipes={"p": pipe(from_tcp(port), {"type": queue, "max_size": "64KiB"}, out=to_file(out))}
    )
    node.shell("pause /pipes/p/senders")
    with socket.create_connection(("127.0.0.1", port)) as connection:
        load = Load(connection.sendall, prefix="a fairly long prefix ")
        until(lambda: "is full" in node.problems())
        node.shell("resume /pipes/p/senders")
        lines = load.stop()
    node.settled("p/out", len(lines))
    assert lines_of(out) == lines


def test_a_reload_hands_the_backlog_to_the_mended_sink(node, out):
    port, right = free_port(), free_port()
    patient = {"type": "retry", "initial_backoff": "1h", "max_backoff": "1h"}

    def pipes(destination):
        return {
            "p": pipe(from_tcp(port), net=to_tcp(destination, fallbacker=patient), out=to_file(out))
        }

    node.start(pipes=pipes(free_port()))
    with socket.create_connection(("127.0.0.1", port)) as connection, Sink(right) as sink:
        load = Load(connection.sendall)
        until(lambda: node.ledger("p/net")["held"] >= 100 and node.problems())

        node.config.write_text("pipes:\n  p:\n    gatherer: {type: tcp, lsiten: x}\n")
        assert "weir.yaml:3: pipes.p.gatherer: unknown key 'lsiten'" in node.refusal("reload")
        node.configure(pipes=pipes(right) | {"q": pipe(from_tcp(right))})
        assert f"cannot listen on 127.0.0.1:{right}" in node.refusal("reload")
        node.configure(node={"memory": "1GiB"}, pipes=pipes(right))
        assert "only with a restart" in node.refusal("reload")
        assert sink.lines == []

        node.configure(pipes=pipes(right))
        node.process.send_signal(signal.SIGHUP)
        until(lambda: sink.lines)
        lines = load.stop()
        until(lambda: len(sink.lines) >= len(lines))
    assert sink.lines == lines
    node.settled("p/out", len(lines))
    assert lines_of(out) == lines
    assert sum(actor["kind"] == "client" for actor in node.shell("actors")) == 2


def test_a_reload_adds_and_removes_pipes_and_leaves_the_others_alone(node, out):
    ports = [free_port(), free_port()]
    kept = pipe(from_stream("s"), out=to_file(out, batch={"max_wait": "1h"}))
    node.start(pipes={"kept": kept, "old": pipe(from_tcp(ports[0]), out=to_tcp(free_port()))})
    node.produce("s", numbered(0, 5))
    node.produce("old", numbered(0, 3))
    buffer = "inspect /pipes/kept/senders/out/dispatcher"
    until(lambda: node.shell(buffer)["backlog"] == 5)
    node.configure(pipes={"kept": kept, "new": pipe(from_tcp(ports[1]))})
    node.shell("reload")
    assert [row["name"] for row in node.shell("pipes")] == ["kept", "new"]
    assert (node.shell(buffer)["backlog"], node.shell(buffer)["events_in"]) == (5, 5)
    socket.create_connection(("127.0.0.1", ports[1])).close()

    def is_closed():
        with socket.socket() as probe:
            probe.settimeout(1)
            return probe.connect_ex(("127.0.0.1", ports[0])) == errno.ECONNREFUSED

    until(is_closed)
    until(lambda: "old/out: is not running, and holds 3 events" in node.problems())
    assert "in use" in node.refusal("cursors delete s kept/out")
    assert node.shell("cursors delete old old/out") == {"released": 3}
    assert node.problems() == ""


def test_adding_and_removing_a_sender_gives_the_others_no_repeats(node, out):
    port = free_port()
    node.start(pipes={"p": pipe(from_tcp(port), a=to_file(out))})
    with socket.create_connection(("127.0.0.1", port)) as connection:
        load = Load(connection.sendall)
        for round_ in range(8):
            extra = {} if round_ % 2 else {"b": to_file("/dev/null")}
            node.configure(pipes={"p": pipe(from_tcp(port), a=to_file(out), **extra)})
            assert node.shell("reload")["changes"] == "changed pipe p"
        lines = load.stop()
    node.settled("p/a", len(lines))
    assert lines_of(out) == lines


def test_lines_that_were_read_follow_their_pipe_to_a_new_port_or_are_reported(node):
    ports = [free_port(), free_port()]

    def send_while_paused(port):
        node.shell("pause p")
        send_tcp(port, b"a\nb\n")
        until(lambda: node.shell(f"inspect /servers/tcp:127.0.0.1:{port}")["backlog"] == 2)

    node.start(pipes={"p": pipe(from_tcp(ports[0]))})
    send_while_paused(ports[0])
    node.configure(pipes={"p": pipe(from_tcp(ports[1]))})
    node.shell("reload")
    node.shell("resume p")
    until(lambda: node.stored("p") == 2)
    send_while_paused(ports[1])
    node.configure()
    node.shell("reload")
    until(lambda: "is gone, with 2 lines that were read for it and not stored" in node.log())


def test_a_peer_that_takes_nothing_times_out(node):
    port = free_port()
    forwarder = {"type": "tcp", "address": f"127.0.0.1:{port}", "timeout": "100ms"}
    sender = {"forwarders": [forwarder], "fallbacker": "none", "batch": {"max_size": "16MiB"}}
    with Sink(port, reads=False):
        node.start(pipes={"p": pipe(from_stream("s"), out=sender)})
        node.produce("s", [b"x" * (7 << 20)])
        assert node.settled("p/out", 1)["dropped"] == 1
    assert "dropping events" in node.log() and "working again" not in node.log()
    assert "has dropped" in node.status()["notes"][0]["message"]
