"""Hundreds of senders whose destination is down."""

from harness import (
    Node,
    free_port,
    from_stream,
    lines_of,
    noisy,
    pipe,
    to_file,
    to_tcp,
    until,
)
from protocols import to


def test_they_stay_in_the_budget_and_hold_up_no_other(node, tmp_path, out):
    lines = noisy(0, 30_000)
    down = to_tcp(free_port(), fallbacker={"type": "retry", "initial_backoff": "5s"})
    stalled = {f"p{n}": pipe(from_stream("s"), a=down, b=down) for n in range(250)}
    node.start(pipes=stalled).produce("s", lines)
    node.kill()
    node.start()
    until(lambda: node.problems().count("refused") >= 500)

    # These get their batches in pieces, which must be numbered as whole batches are.
    far = Node(tmp_path / "far")
    try:
        far.start()
        some = [{"type": "drop", "when": 'body contains "7 "'}]
        onward = to("weir", nodes=[far.address], stream="copy") | {"filters": some}
        healthy = {"healthy": pipe(from_stream("s"), out=to_file(out), onward=onward)}
        node.configure(pipes=stalled | healthy)
        node.shell("reload")
        until(lambda: lines_of(out) == lines)
        node.settled("healthy/onward", len(lines))
        assert far.consume("copy") == [line for line in lines if b"7 " not in line]
    finally:
        far.close()
    node.check_peak_memory(256)
