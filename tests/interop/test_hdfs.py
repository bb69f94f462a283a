"""The archive on Hadoop's minicluster, over WebHDFS."""

import contextlib
import getpass
import http.client
import json
import string
import urllib.error
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

import pytest
from archives import ArchiveContract, archived, archiving
from fetched import CACHE
from harness import free_port, numbered, until
from protocols import HttpRecorder

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Hdfs:
    def __init__(self, port):
        self.port, self.root = port, f"/{uuid.uuid4().hex}/a b+é/"
        self.options = {"root": f"webhdfs://127.0.0.1:{port}{self.root}", "user": getpass.getuser()}

    def call(self, method, path, operation):
        url = f"http://127.0.0.1:{self.port}/webhdfs/v1{urllib.parse.quote(self.root + path)}"
        url += f"?op={operation}&user.name={getpass.getuser()}"
        with OPENER.open(urllib.request.Request(url, method=method), timeout=60) as answer:
            return answer.read()

    def list(self, path):
        try:
            listing = json.loads(self.call("GET", path, "LISTSTATUS"))
        except urllib.error.HTTPError as error:
            assert error.code == 404
            return []
        return [status["pathSuffix"] for status in listing["FileStatuses"]["FileStatus"]]

    def read(self, path):
        return self.call("GET", path, "OPEN")

    def write(self, path, data):
        url = json.loads(self.call("PUT", path, "CREATE&noredirect=true"))["Location"]
        url = urllib.parse.quote(url, safe=string.punctuation)
        OPENER.open(urllib.request.Request(url, data, method="PUT"), timeout=60).close()

    def make_directory(self, path):
        self.call("PUT", path, "MKDIRS")


@pytest.fixture(scope="module")
def port(serve, tmp_path_factory):
    number, home = free_port(), tmp_path_factory.mktemp("hdfs")
    program = Path(__file__).with_name("hdfs") / "MiniHdfs.java"
    command = ["java", "-Xmx1g", "-cp", CACHE / "hdfs/*", program, home, number]
    serve(command, lambda: Hdfs(number).write("probe", b"x"), cwd=home)
    return number


@pytest.fixture
def place(port):
    return Hdfs(port)


class TestOnHdfs(ArchiveContract):
    pass


def test_a_user_without_rights_is_named_and_loses_nothing(node, place):
    node.start(pipes=archiving(place, user="stranger"))
    node.produce("s", numbered(0, 100))
    until(lambda: "Permission denied: user=stranger" in node.problems())
    place.make_directory("")
    place.call("PUT", "", "SETOWNER&owner=stranger")
    node.settled("a/out", 100)
    assert archived(place) == numbered(0, 100)


class HttpFs(HttpRecorder):
    """Stands before the name node, and like HttpFS knows no `renameoptions`."""

    def __init__(self, place, before=lambda post: None):
        def relay(post):
            before(post)
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", place.port)) as node:
                node.request(post.method, post.path.replace("&renameoptions=OVERWRITE", ""))
                answer = node.getresponse()
                return answer.status, answer.read(), {"Location": answer.headers["Location"] or ""}

        super().__init__(relay)
        self.root = f"webhdfs://{self.address}{place.root}"


def test_a_rename_that_is_answered_with_false_loses_nothing(node, place):
    spoiled = []

    def remove_a_draft(post):
        if "RENAME" in post.path and ".jsonl" in post.path and not spoiled:
            spoiled.append(post)
            place.call("DELETE", f"s/_drafts/{place.list('s/_drafts')[0]}", "DELETE")

    with HttpFs(place, remove_a_draft) as gateway:
        node.start(pipes=archiving(place, root=gateway.root))
        node.produce("s", numbered(0, 100))
        node.settled("a/out", 100)
    assert spoiled and archived(place) == numbered(0, 100)


@pytest.mark.parametrize("note_is_being_replaced", [False, True])
def test_a_crash_behind_httpfs_repeats_nothing(node, place, note_is_being_replaced):
    killed = []

    def kill_before_the_cursor_moves(post):
        if "RENAME" in post.path and ".jsonl" in post.path and not killed:
            killed.append(post)
            node.process.kill()

    node.start().produce("s", numbered(0, 100))
    with HttpFs(place, kill_before_the_cursor_moves) as gateway:
        node.configure(pipes=archiving(place, root=gateway.root))
        node.run("shell", "-c", "reload", check=False)
        until(lambda: archived(place))
        node.kill()
        if note_is_being_replaced:
            (note,) = (f"s/_writers/{name}" for name in place.list("s/_writers"))
            successor = urllib.parse.quote(f"{place.root}{note}.next")
            place.call("PUT", note, f"RENAME&destination={successor}")
        node.start()
        node.settled("a/out", 100)
    assert archived(place) == numbered(0, 100)
