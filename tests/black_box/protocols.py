"""Both ends of gRPC and HTTP: callers of a node's shared servers, and servers that record."""

import contextlib
import http.client
import http.server
import os
import ssl
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Tests start programs while gRPC's threads run, and never use it in the child.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import grpc
from harness import free_port, weir

QUICK = {"type": "retry", "initial_backoff": "10ms", "max_backoff": "100ms"}

Answer = namedtuple("Answer", "status body headers")
Post = namedtuple("Post", "path headers body method")
Call = namedtuple("Call", "method metadata messages")


def to(kind, **options):
    return {"forwarders": [{"type": kind, **options}], "fallbacker": QUICK}


def certificates(folder):
    """For localhost, as a server and as a client."""
    weir("certs", folder, "node")
    return {"cert": f"{folder}/node.pem", "key": f"{folder}/node.key", "ca": f"{folder}/ca.pem"}


def client_context(tls):
    context = ssl.create_default_context(cafile=tls["ca"])
    if "cert" in tls:
        context.load_cert_chain(tls["cert"], tls["key"])
    return context


def pem(tls, name):
    return Path(tls[name]).read_bytes() if name in tls else None


def failure_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()}"
    raise AssertionError("the call succeeded")


class Ports:
    """A node's `grpc` and `http` servers."""

    def __init__(self):
        self.grpc, self.http = free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{self.grpc}", f"http://127.0.0.1:{self.http}"

    def servers(self, **options):
        return {
            "grpc": {"type": "grpc", "listen": self.address, **options},
            "http": {"type": "http", "listen": f"127.0.0.1:{self.http}", **options},
        }

    @staticmethod
    def gatherer(kind, **options):
        return {"type": kind, "server": ["grpc", "http"], **options}

    def channel(self, tls=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if not tls:
            return grpc.insecure_channel(self.address, options)
        credentials = grpc.ssl_channel_credentials(*(pem(tls, n) for n in ["ca", "key", "cert"]))
        return grpc.secure_channel(self.address, credentials, options)

    def call(self, method, *messages, tls=None, **options):
        """Any kind of call is a stream of messages on the wire. Returns the answers."""
        with self.channel(tls) as channel:
            return list(channel.stream_stream(method)(iter(messages), timeout=60, **options))

    def post(self, path, body, content_type="text/plain", headers=(), tls=None, method="POST"):
        if tls:
            context = client_context(tls)
            connection = http.client.HTTPSConnection("127.0.0.1", self.http, context=context)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.http)
        with contextlib.closing(connection):
            connection.request(method, path, body, {"Content-Type": content_type, **dict(headers)})
            response = connection.getresponse()
            return Answer(response.status, response.read(), response.headers)


class GrpcRecorder(grpc.GenericRpcHandler):
    """Takes any method. `answer(call, context)` returns a message, or aborts."""

    def __init__(self, answer=None, tls=None, address=None):
        self.calls, self.answer = [], answer or (lambda call, context: b"")
        self.address = address or f"127.0.0.1:{free_port()}"
        self.server = grpc.server(ThreadPoolExecutor(8), handlers=[self])
        if tls:
            own = [(pem(tls, "key"), pem(tls, "cert"))]
            credentials = grpc.ssl_server_credentials(own, pem(tls, "ca"), True)
            self.server.add_secure_port(self.address, credentials)
        else:
            self.server.add_insecure_port(self.address)
        self.server.start()

    def service(self, details):
        def serve(messages, context):
            call = Call(details.method, dict(details.invocation_metadata), list(messages))
            self.calls.append(call)
            yield self.answer(call, context)

        return grpc.stream_stream_rpc_method_handler(serve)

    def messages(self, suffix=""):
        return [m for call in self.calls if call.method.endswith(suffix) for m in call.messages]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.stop(None).wait()


class HttpRecorder:
    """`answer(post)` returns a status, and perhaps a body and headers."""

    def __init__(self, answer=None, tls=None):
        self.posts, self.taken, self.answer = [], [], answer or (lambda post: (200,))
        recorder = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                while self.headers["Transfer-Encoding"] and (
                    size := int(self.rfile.readline(), 16)
                ):
                    body += self.rfile.read(size + 2)[:-2]
                self.send(*recorder._take(Post(self.path, self.headers, body, self.command)))

            def send(self, status, body=b"", headers=()):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

            do_GET = do_POST = do_PUT = do_DELETE = respond

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", free_port()), Handler)
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls["ca"])
            context.load_cert_chain(tls["cert"], tls["key"])
            context.verify_mode = ssl.CERT_REQUIRED
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def _take(self, post):
        self.posts.append(post)
        answer = self.answer(post)
        if answer[0] == 200:
            self.taken.append(post)
        return answer

    def lines(self):
        return [line for post in self.taken for line in post.body.splitlines()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
