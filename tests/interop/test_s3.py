"""The archive on SeaweedFS, checked through boto3."""

import contextlib
import gzip
import http.client
import json
import uuid

import boto3
import pytest
from archives import ArchiveContract, archived, archiving, minute, replaying
from botocore.config import Config
from fetched import CACHE
from harness import free_port, noisy, numbered, until
from protocols import HttpRecorder

KEYS = {"access_key": "weir", "secret_key": "s3cr3t/+key"}


@pytest.fixture(scope="module")
def client(serve, tmp_path_factory):
    home = tmp_path_factory.mktemp("seaweedfs")
    credentials = {"accessKey": KEYS["access_key"], "secretKey": KEYS["secret_key"]}
    identity = {"name": "weir", "credentials": [credentials], "actions": ["Admin"]}
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ["master", "volume", "filer", "s3"]
        for kind in ["", ".grpc"]
    }
    made = boto3.client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{ports['s3.port']}",
        aws_access_key_id=KEYS["access_key"],
        aws_secret_access_key=KEYS["secret_key"],
        region_name="us-east-1",
        config=Config(retries={"max_attempts": 0}, read_timeout=20, proxies={}),
    )

    # With this header, boto3 hangs on the request after an empty upload.
    made.meta.events.register(
        "before-call.s3", lambda params, **_: params["headers"].pop("Expect", None) and None
    )

    def probe():
        if not made.list_buckets()["Buckets"]:
            made.create_bucket(Bucket="archive")
        made.put_object(Bucket="archive", Key="probe", Body=b"x")

    flags = {
        **ports,
        "dir": home,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.config": home / "s3.json",
        "s3.port.iceberg": 0,
        "master.volumeSizeLimitMB": 64,
        "master.telemetry": "false",
        "volume.max": 32,
    }
    words = [f"-{name}={value}" for name, value in flags.items()]
    serve([CACHE / "seaweedfs/bin/weed", "server", "-s3", *words], probe, cwd=home)
    return made


class Bucket:
    def __init__(self, client):
        self.client, self.prefix = client, f"{uuid.uuid4().hex}/a b+é/"
        root = f"s3://archive/{self.prefix}"
        self.options = {"root": root, "endpoint": client.meta.endpoint_url, **KEYS}

    def list(self, path):
        prefix = f"{self.prefix}{path}/"
        pages = self.client.get_paginator("list_objects_v2")
        found = pages.paginate(Bucket="archive", Prefix=prefix, Delimiter="/")
        keys = found.search("[Contents[].Key, CommonPrefixes[].Prefix][]")
        return [key[len(prefix) :].rstrip("/") for key in keys if key and key != prefix]

    def read(self, path):
        return self.client.get_object(Bucket="archive", Key=self.prefix + path)["Body"].read()

    def write(self, path, data):
        self.client.put_object(Bucket="archive", Key=self.prefix + path, Body=data)

    def make_directory(self, path):
        self.write(f"{path}/", b"")


@pytest.fixture
def place(client):
    return Bucket(client)


class TestOnS3(ArchiveContract):
    pass


def test_a_wrong_key_is_named_and_loses_nothing(node, place):
    node.start(pipes=archiving(place, secret_key="wrong-secret"))
    node.produce("s", numbered(0, 100))
    until(lambda: "403 SignatureDoesNotMatch" in node.problems())
    assert "wrong-secret" not in node.problems() + node.log()
    node.configure(pipes=archiving(place))
    node.shell("reload")
    node.settled("a/out", 100)
    assert archived(place) == numbered(0, 100)


def test_a_listing_of_more_than_a_page(node, place):
    for number in range(1010):
        event = {"time": "2026-01-01T00:00:00Z", "kind": "log", "body": str(number)}
        name = f"s/2026/01/01/00/00/{number:04}.jsonl.gz"
        place.write(name, gzip.compress(json.dumps(event).encode()))
    place.make_directory(minute())
    node.start(pipes=replaying(place))
    until(lambda: node.stored("back") >= 1010)
    assert node.consume("back") == numbered(0, 1010)


def relay_to(client, change):
    """Gives `change(post, status, body)` the say over each answer."""

    def relay(post):
        address = client.meta.endpoint_url.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as server:
            server.request(post.method, post.path, post.body, dict(post.headers))
            answer = server.getresponse()
            return change(post, answer.status, answer.read())

    return HttpRecorder(relay)


@pytest.mark.parametrize("ending", [b"", b"<Error><Code>InternalError</Code></Error>"])
def test_a_listing_that_breaks_off_inside_a_200_is_asked_for_again(node, place, client, ending):
    for number in range(10):
        event = {"time": "2026-01-01T00:00:00Z", "kind": "log", "body": str(number)}
        name = f"s/2026/01/01/00/00/{number}.jsonl.gz"
        place.write(name, gzip.compress(json.dumps(event).encode()))
    place.make_directory("s/2026/01/01/00/01")
    broken = []

    def break_once(post, status, body):
        if b"/3.jsonl.gz</Key>" not in body or broken:
            return status, body
        broken.append(post)
        return status, b"<Contents>".join(body.split(b"<Contents>")[:4]) + ending

    with relay_to(client, break_once) as relay:
        node.start(pipes=replaying(place, endpoint=relay.url, until="2026-01-01T00:01:00Z"))
        until(lambda: node.shell("inspect /pipes/back/fetcher")["details"]["state"] == "finished")
    until(lambda: node.stored("back") >= 10, 10)
    assert broken and node.consume("back") == numbered(0, 10)


def test_uploads_have_the_checksum_that_object_lock_asks_for(node, place, client):
    """SeaweedFS checks one that is there. That it must be there is AWS's rule."""
    refusal = 400, b"<Error><Code>InvalidRequest</Code></Error>"

    def insist(post, *answer):
        return refusal if post.method == "PUT" and not post.headers["Content-MD5"] else answer

    with relay_to(client, insist) as relay:
        node.start(pipes=archiving(place, endpoint=relay.url))
        node.produce("s", numbered(0, 100))
        until(lambda: node.ledger("a/out")["delivered"] == 100)
    assert archived(place) == numbered(0, 100)


def test_a_file_that_a_proxy_finds_too_large_is_halved(node, place, client):
    with relay_to(client, lambda post, *answer: answer) as relay:
        forward = relay.answer
        relay.answer = lambda post: (413,) if len(post.body) > 20_000 else forward(post)
        node.start(pipes=archiving(place, endpoint=relay.url))
        lines = noisy(0, 1000)
        node.produce("s", [*lines[:500], *noisy(0, 1, size=100_000), *lines[500:]])
        until(lambda: node.ledger("a/out")["delivered"] == 1000)
    assert node.ledger("a/out")["dead_lettered"] == 1 and archived(place) == lines
