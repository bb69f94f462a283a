import contextlib
import resource
import shutil
import socket

import pytest
from harness import Mesh, Node
from protocols import Ports
from sites import Sites


@pytest.fixture
def node(tmp_path):
    made = Node(tmp_path / "node")
    yield made
    made.close()
    if (made.home / "log").exists():
        print(made.log()[-5000:])
    shutil.rmtree(made.data, ignore_errors=True)


@pytest.fixture
def mesh(tmp_path):
    made = Mesh(tmp_path)
    yield made
    made.close()


@pytest.fixture
def sites(mesh):
    made = Sites(mesh)
    yield made
    made.close()


@pytest.fixture
def ports():
    return Ports()


@pytest.fixture
def connect():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as opened:
        yield lambda port: opened.enter_context(socket.create_connection(("127.0.0.1", port), 60))


@pytest.fixture
def out(tmp_path):
    yield tmp_path / "out.txt"
    (tmp_path / "out.txt").unlink(missing_ok=True)
