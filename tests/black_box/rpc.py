"""Calls to a node with pycapnp."""

import asyncio
import os

import capnp
from harness import ROOT, numbered

SCHEMA = capnp.load(str(ROOT / "messages/schemas/weir.capnp"), imports=["/usr/include"])
PRODUCER = {"high": 1, "low": 2}


def talk(node, conversation):
    async def run():
        async with capnp.kj_loop():
            stream = await capnp.AsyncIoStream.create_connection(host="127.0.0.1", port=node.port)
            client = capnp.TwoPartyClient(stream)
            remote = client.bootstrap().cast_as(SCHEMA.Node)
            if "WEIR_TOKEN" in os.environ:
                await remote.hello(token=os.environ["WEIR_TOKEN"])
            return await conversation(remote)

    return asyncio.run(run())


def events(first, end):
    return [{"body": body} for body in numbered(first, end)]


def refusal(results):
    return results.to_dict().get("refusal")


def publish_batches(node, stream, batches):
    """Each list of lines becomes one batch, which `weir produce` does not promise."""

    async def conversation(remote):
        publisher, first = (await remote.publisher(stream, PRODUCER)).publisher, 0
        for lines in batches:
            bodies = [{"body": line} for line in lines]
            assert refusal(await publisher.publish(firstSequence=first, events=bodies)) is None
            first += len(lines)

    talk(node, conversation)
