"""`top`, `graph`, progress, completion and help."""

import itertools
import os
import re
import signal
import subprocess
import termios

import pytest
from harness import (
    ROOT,
    WEIR,
    Load,
    Sink,
    Terminal,
    free_port,
    from_stream,
    noisy,
    numbered,
    pipe,
    text_of,
    to_file,
    to_tcp,
    until,
    weir,
)


def test_top_shows_rates_lag_and_restarts_and_leaves_the_terminal_as_it_was(node, out):
    pipes = {f"idle{n}": pipe(from_stream("none")) for n in range(30)}
    pipes |= {
        "flows": pipe(from_stream("s"), out=to_file(out)),
        "zz": pipe(from_stream("t"), out=to_tcp(free_port())),
    }
    node.start(pipes=pipes).produce("t", numbered(0, 777))
    node.shell("crash /pipes/flows/queue")
    until(node.problems)
    producer = node.spawn("produce", "s", stdin=subprocess.PIPE, bufsize=0)
    load = Load(producer.stdin.write)
    until(lambda: re.search(rb"\nflows +running +[1-9]\d* .* 1  -\n", node.run("top").stdout))
    load.stop()

    page = node.run("top", "--count", 2, "--interval", "100ms").stdout
    assert page.count(b"RESTARTS  PROBLEM") == 2 and b"\x1b" not in page
    assert re.search(rb"\nzz +degraded .* 777 .*Connection refused", page)
    with Terminal([WEIR, "top", "--node", node.address], rows=15, columns=70) as top:
        screen = top.shows("\x1b[J")
        assert "\x1b[31mzz " in screen and "more)" in screen
        lines = re.sub(r"\x1b\[[?\d]*\w|\r", "", screen).split("\n")
        assert len(lines) <= 15 and max(map(len, lines)) < 70
        node.kill()
        top.shows("retrying")
        node.start()
        top.shows("STORED/S")
        top.type("q")
        code, rest = top.end()
        assert code == 0 and rest.endswith("\x1b[?25h\x1b[?1049l")
        assert termios.tcgetattr(top.theirs)[3] & termios.ECHO
    with Terminal([WEIR, "top", "--node", node.address], env={"NO_COLOR": "1"}) as top:
        assert not re.search(r"\x1b\[\d*m", top.shows("\x1b[J"))
        node.process.send_signal(signal.SIGSTOP)
        top.process.send_signal(signal.SIGINT)
        assert top.end()[0] == 0 and termios.tcgetattr(top.theirs)[3] & termios.ECHO


def test_top_fails_without_a_node():
    run = weir("top", "--node", f"127.0.0.1:{free_port()}", check=False)
    assert (run.returncode, run.stdout) == (1, b"") and b"cannot connect" in run.stderr


def test_graph_has_every_pipe_wherever_it_is_placed():
    chart = weir("graph", ROOT / "config/examples/three-sites.yaml").stdout.decode()
    labels = dict(re.findall(r'(n\d+)\[\(?"(.*)"', chart))
    arrows = {(labels[a], labels[b]) for a, b in re.findall(r"(n\d+) -->.* (n\d+)", chart)}
    way = [
        "logs<br>local",
        "logs<br>merged at east",
        "logs<br>mirror at west",
        "sender files",
        "archive<br>logs",
    ]
    assert set(itertools.pairwise(way)) <= arrows and len(arrows) == 6
    assert '"pipe archive, role consumer, site west"' in chart


@pytest.mark.parametrize("form", ["mermaid", "dot"])
def test_graph_keeps_text_as_text_and_secrets_to_itself(node, tmp_path, form):
    (tmp_path / "secret").write_text("/tmp/hunter2")
    post = {"forwarders": [{"type": "http", "url": "http://me:hunter2@127.0.0.1:1/"}]}
    senders = {
        "a": to_file('x"] --> <b>\x1b[2J'),
        "b": post,
        "c": to_file(f"${{file:{tmp_path}/secret}}"),
    }
    node.configure(pipes={"p": pipe(from_stream("s"), **senders)})
    chart = weir("graph", node.config, "--format", form).stdout
    assert b"#34;]" in chart
    assert not re.search(rb'x"|<b>|\x1b|hunter2', chart)


def test_produce_shows_progress_only_on_a_terminal(node):
    command = [WEIR, "produce", "s", "--node", node.start().address]
    quiet = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
    with Terminal(command, stdin=subprocess.PIPE, bufsize=0) as shown:
        for process in [quiet, shown.process]:
            process.stdin.write(text_of(numbered(0, 500)))
        shown.shows("\r500 events acknowledged")
        shown.process.stdin.close()
        code, rest = shown.end()
    assert code == 0 and rest.endswith("\r\x1b[K")
    assert quiet.communicate() == (None, b"")


def test_produce_knows_how_much_of_a_file_is_left(node, tmp_path):
    (tmp_path / "lines").write_bytes(text_of(noisy(0, 40_000)))
    pipes = {"p": pipe(from_stream("s"), out=to_file(tmp_path / "out"))}
    node.start(streams={"s": {"max_size": "1MiB"}}, pipes=pipes).shell("pause /pipes/p/senders")
    command = [WEIR, "produce", "s", "--node", node.address]
    with (tmp_path / "lines").open() as lines, Terminal(command, stdin=lines) as shown:
        line = shown.shows(" left").rpartition("\r")[2].replace(",", "")
        percent, count = map(int, re.search(r"(\d+)%  (\d+) events", line).groups())
        assert 0 < percent < 100 and abs(percent - count / 400) <= 1
        node.shell("resume /pipes/p/senders")
        assert shown.end()[0] == 0


def test_a_replay_shows_progress_and_can_be_awaited(node):
    port = free_port()
    sender = to_tcp(port, fallbacker={"type": "dead_letter", "max_attempts": 1})
    node.start(pipes={"p": pipe(from_stream("s"), out=sender)}).produce("s", numbered(0, 40))
    node.settled("p/out", 40)
    node.shell("pause /pipes/p/senders")
    with Terminal([WEIR, "shell", "--node", node.address, "-c", "deadletters replay p"]) as shell:
        shell.shows("0%  0 dead letters replayed")
        waiting = node.spawn(
            "shell", "-c", "deadletters replay --wait p", stdout=subprocess.DEVNULL
        )
        with Sink(port):
            node.shell("resume /pipes/p/senders")
            assert waiting.wait(60) == 0
            assert node.ledger("p/out")["delivered"] == 40
            assert shell.end()[0] == 0


def commands(*path):
    """Every command's words, with its help."""
    text = weir(*path, "--help").stdout.decode()
    inner = re.findall(r"^  (\w+) ", text.partition("Subcommands:")[2].partition("\n\n")[0], re.M)
    return [(path, text), *(found for name in inner for found in commands(*path, name))]


def test_every_command_has_an_example_and_a_place_in_the_man_page():
    every, page = commands(), weir("man").stdout.decode()
    assert len(every) > 25
    for path, text in every:
        examples = text.partition("\nExample")[2]
        assert " ".join(["weir", *path]) in examples
        assert "Subcommands:" in text or f".SS weir {' '.join(path)}" in page
        for flag in re.findall(r" (--[a-z-]+)", examples) if "Subcommands:" not in text else []:
            assert flag in text.partition("\nExample")[0]


def test_a_mistyped_inner_command_gets_a_suggestion():
    run = weir("apm", "transactons", check=False)
    assert run.returncode == 2 and b"did you mean 'transactions'?" in run.stderr
    assert b"verify, repair, dump" in weir("store", check=False).stderr


def test_bash_completes_commands_flags_values_and_streams(node):
    node.start().produce("clicks", [b"x"])
    env = {"PATH": f"{WEIR.parent}:{os.environ['PATH']}", "PS1": "$ ", "HISTFILE": ""}
    with Terminal(["bash", "--norc"], env=env, start_new_session=True) as bash:
        bash.type("source <(weir completions bash)\n")
        for typed, completed in [
            ("weir apm dep", "endencies"),
            ("weir node --cluster-l", "isten"),
            ("weir node --role ana", "lyzer"),
            (f"weir consume --node {node.address} cl", "icks"),
            (f"weir check {ROOT}/config/examples/thr", "ee-sites.yaml"),
        ]:
            bash.type(f"{typed}\t")
            bash.shows(typed + completed)
            bash.type("\x15")


def test_a_closed_pipe_ends_every_command_quietly(node):
    node.start().produce("s", numbered(0, 10))
    config = ROOT / "config/examples/relay.yaml"
    local = [
        ["--help"],
        ["man"],
        ["plugins"],
        ["completions", "zsh"],
        ["graph", config],
        ["check", config],
    ]
    remote = [["top", "--count", "99999"], ["consume", "s"], ["status"], ["shell", "-c", "actors"]]
    for words in local + [[*words, "--node", node.address] for words in remote]:
        reader, writer = os.pipe()
        os.close(reader)
        run = subprocess.run([WEIR, *words], stdout=writer, stderr=subprocess.PIPE, timeout=60)
        os.close(writer)
        assert (run.returncode, run.stderr) == (0, b""), words


def test_output_that_cannot_be_written_is_named(node):
    for words in ["plugins"], ["check", node.config]:
        with open("/dev/full", "w") as full:
            run = subprocess.run([WEIR, *words], stdout=full, stderr=subprocess.PIPE)
        assert run.returncode == 1 and b"No space left" in run.stderr
