"""What the shell says of the part of the mesh that does not answer."""

import json

from harness import free_port, from_stream, numbered, pipe, to_tcp, until

GIVE_UP = {"type": "dead_letter", "max_attempts": 1}
MIRRORED = {"merge": {"at": "east"}, "mirror": {"at": ["west"]}}


def said(node, command):
    return node.run("shell", "-c", command).stdout.decode()


def test_dead_letters_are_counted_and_paged_and_unknown_without_their_node(mesh):
    refused = pipe(from_stream("s"), out=to_tcp(free_port(), fallbacker=GIVE_UP))
    pipes = {"p": refused | {"place": {"role": "consumer"}}}
    hub = mesh.add("hub", "broker,collector", streams={"s": {"merge": {"at": "east"}}}, pipes=pipes)
    merger, reader = mesh.add("merger", "merger"), mesh.add("reader", "consumer")
    mesh.start()

    def figures():
        return [(row["state"], row["held"], row["dead_letters"]) for row in hub.shell("pipes")]

    assert figures()[0][1:] == (0, 0)
    hub.produce("s", numbered(0, 25))
    until(lambda: figures()[0][1:] == (0, 25))
    assert "merger: up to 20 of 25; --skip 20" in said(hub, "deadletters show p")
    rest = hub.shell("deadletters show p --skip 22")
    assert [(row["number"], row["body"]) for row in rest] == [(23, "22"), (24, "23"), (25, "24")]
    assert hub.shell("deadletters show p --skip 99") == []

    reader.kill()
    assert figures() == [("unknown", 0, 25)]
    mesh.start()
    merger.kill()
    assert figures()[0][1:] == (None, None)
    assert said(hub, "deadletters list").startswith("unknown")
    status, body = hub.get("/api/mesh/deadletter-events/p")
    assert status == 503 and "without merger" in json.loads(body)["error"]


def test_every_stream_and_link_of_a_dead_node_is_named(mesh):
    reader = pipe(from_stream("a"), out=to_tcp(free_port())) | {"place": {"name": "hub"}}
    hub = mesh.add("hub", "broker", streams=dict.fromkeys("abc", MIRRORED), pipes={"p": reader})
    app, collector = mesh.add("app", "producer"), mesh.add("collector", "collector")
    merger = mesh.add("merger", "merger")
    mesh.add("mirror", "mirror", site="west")
    mesh.start()
    for name in "abc":
        app.produce(name, [b"x"])

    def links():
        return {(row["node"], row["peer"]): "".join(row["streams"]) for row in hub.shell("links")}

    merged = {("collector", "merger"): "abc", ("merger", "mirror"): "abc", ("merger", "hub"): "a"}
    until(lambda: links() == merged | {("app", "collector"): "abc"})
    # A node announces a new stream a moment after it has made it.
    until(lambda: '"streams":["a","b","c"]' in hub.get("/topology")[1])
    for node in [app, collector, merger]:
        node.kill()
    assert links() == merged | {("app", "collector"): ""}
    assert {row["lag"] for row in hub.shell("links")} == {None}
    assert hub.problems().count("streams a, b, c: out of reach") == 2
    until(lambda: all(f"cannot mirror stream {name}" in hub.problems() for name in "abc"))


def test_large_dead_letters_are_shown_a_few_megabytes_at_a_time(node):
    node.start(pipes={"p": pipe(from_stream("s"), out=to_tcp(free_port(), fallbacker=GIVE_UP))})
    node.produce("s", ["€".encode() * 30_000] * 100)
    until(lambda: node.shell("pipes")[0]["dead_letters"] == 100)
    shown = node.shell("deadletters show p --limit 100")
    assert [row["body"] for row in shown] == ["€" * (65_536 // 3)] * 64
    assert len(node.shell("deadletters show p --limit 100 --skip 64")) == 36


def test_a_mirror_that_is_forgotten_cannot_be_promoted(mesh):
    hub = mesh.add("hub", "broker,collector", streams={"s": MIRRORED})
    gone = mesh.add("merger", "merger"), mesh.add("mirror", "mirror", site="west")
    mesh.start()
    until(lambda: [home["mirrors"] for home in hub.shell("homes") if home["stream"] == "s"] != [[]])
    for node in gone:
        node.kill()
    hub.sees(merger="suspended", mirror="suspended")
    for node in gone:
        hub.shell(f"nodes forget {node.name}")
    assert "mirror" in hub.refusal("promote s --to mirror")
    assert hub.members().keys() == {"hub"}
