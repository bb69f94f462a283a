"""The mesh of two nodes whose data directories each release leaves behind."""

import hashlib
import json
import urllib.request

from rpc import refusal, talk

ROLES = {"east": "broker,collector,merger,analyzer,consumer", "west": "producer,mirror"}
TENANT_TOKEN = "the-token-of-a-tenant-in-a-test"
ADMIN_TOKEN = "the-token-of-an-admin-in-a-test"
AS_ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
PRODUCER = {"high": 7, "low": 7}
ORDERS = [f"order {n}".encode() for n in range(20)]
# Enough to give their log a column family of its own, and yet small in a compressed copy.
BULK = [hashlib.shake_128(b"bulk").hexdigest(16_000).encode()] * 80
TAILED = [f"tailed {n}".encode() for n in range(200)]
AUDIT = ["shell", "-c", "audit logs"]


def assemble(mesh, config):
    """The nodes, not yet started. The second takes its config from the first."""
    # The tenant's token closes their ports.
    (mesh.home / "ops.token").write_text(ADMIN_TOKEN)
    admin = ["--token-file", mesh.home / "ops.token"]
    east, west = (mesh.add(name, roles, *admin, site=name) for name, roles in ROLES.items())
    east.managed = False
    east.config.write_text(config.read_text())
    return east, west


def publish_orders(node, stream="orders"):
    async def publish(remote):
        publisher = (await remote.publisher(stream, PRODUCER)).publisher
        events = [{"body": body} for body in ORDERS]
        assert refusal(await publisher.publish(firstSequence=0, events=events)) is None

    talk(node, publish)


def post(address, path, body, content_type="text/plain"):
    request = urllib.request.Request(f"http://{address}{path}", body, AS_ADMIN)
    request.add_header("Content-Type", content_type)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60).close()


def answer_to(node, question):
    """A question is a route, or the words of a command."""
    if isinstance(question, str):
        status, body = node.get(question, **AS_ADMIN)
        assert status == 200, body
        return json.loads(body)
    printed = node.run(*question, "--json", check=False).stdout
    if question[0] in ("consume", "logs"):
        return [json.loads(line) for line in printed.split(b"\n")[:-1]]
    return json.loads(printed)


def fields_of(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, path)}
    members = value.items() if isinstance(value, dict) else []
    return {path, *(field for key, item in members for field in fields_of(item, f"{path}/{key}"))}
