"""Real database servers. Each can be killed, and started again on its data."""

import http.client
import json
import logging
import socket
import sys

from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import Cluster
from fetched import CACHE, DEBIAN, HERE
from harness import free_port

# It reports each try while the server starts.
logging.getLogger("cassandra").setLevel(logging.CRITICAL)

CLICKHOUSE_CONFIG = """<yandex>
<logger><console>1</console><level>warning</level></logger>
<listen_host>127.0.0.1</listen_host><http_port>{port}</http_port>
<timezone>UTC</timezone>
<path>{home}/data/</path><mark_cache_size>5368709120</mark_cache_size>
<users_config>config.xml</users_config>
<profiles><default/></profiles><quotas><default/></quotas>
<users><default><password>s3cret</password><networks><ip>127.0.0.1</ip></networks>
<profile>default</profile><quota>default</quota></default></users>
</yandex>"""


class Server:
    def __init__(self, home, serve):
        self.home, self.serve, self.port = home, serve, free_port(2)
        self.start()

    def start(self):
        self.process = self.serve(self.prepare(), self.probe, cwd=self.home)

    def kill(self):
        self.process.kill()
        self.process.wait()


class ClickHouse(Server):
    """Debian's."""

    def prepare(self):
        config = self.home / "config.xml"
        config.write_text(CLICKHOUSE_CONFIG.format(home=self.home, port=self.port))
        return [DEBIAN / "sbin/clickhouse-server", f"--config-file={config}"]

    def probe(self):
        self.run("SELECT 1")

    def options(self):
        return {"url": f"http://127.0.0.1:{self.port}", "user": "default", "password": "s3cret"}

    def run(self, query):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/?password=s3cret", query)
        response = connection.getresponse()
        text = response.read().decode()
        assert response.status == 200, text
        return text

    def rows(self, query):
        return json.loads(self.run(query + " FORMAT JSONCompact"))["data"]


class Chdb(ClickHouse):
    def prepare(self):
        return [sys.executable, HERE / "chdb_server.py", self.port, self.home]


class Cassandra(Server):
    """It asks for a login. `run` goes through DataStax's driver."""

    OPENED = "io lang lang.reflect nio util util.concurrent util.concurrent.atomic"

    def own_settings(self):
        return {}

    def prepare(self):
        seeds = {"seeds": f"127.0.0.1:{self.port + 1}"}
        settings = {
            "cluster_name": "test",
            "num_tokens": 1,
            "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
            "endpoint_snitch": "SimpleSnitch",
            "commitlog_sync": "batch",
            "authenticator": "PasswordAuthenticator",
            "listen_address": "127.0.0.1",
            "rpc_address": "127.0.0.1",
            "native_transport_port": self.port,
            "storage_port": self.port + 1,
            "write_request_timeout": "60s",
            "read_request_timeout": "60s",
            "range_request_timeout": "60s",
            "seed_provider": [
                {
                    "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
                    "parameters": [seeds],
                }
            ],
        }
        (self.home / "cassandra.yaml").write_text(json.dumps(settings | self.own_settings()))
        (self.home / "logback.xml").write_text(
            '<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender">'
            '<encoder><pattern>%msg%n</pattern></encoder></appender><root level="WARN">'
            '<appender-ref ref="out"/></root></configuration>'
        )
        packages = [f"java.{name}" for name in self.OPENED.split()]
        packages += ["sun.nio.ch", "jdk.internal.misc", "jdk.internal.ref"]
        return [
            *["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
            *[f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in packages],
            f"-javaagent:{next((CACHE / 'cassandra').glob('jamm-*.jar'))}",
            f"-Dcassandra.config=file://{self.home}/cassandra.yaml",
            f"-Dcassandra.storagedir={self.home}/data",
            f"-Dlogback.configurationFile={self.home}/logback.xml",
            "-Dcassandra-foreground=yes",
            "-Dcassandra.superuser_setup_delay_ms=0",
            "-Dcassandra.skip_wait_for_gossip_to_settle=0",
            *["-cp", CACHE / "cassandra/*", "org.apache.cassandra.service.CassandraDaemon"],
        ]

    def probe(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        self.run("SELECT key FROM system.local")

    def options(self):
        return {
            "addresses": [f"127.0.0.1:{self.port}"],
            "user": "cassandra",
            "password": "cassandra",
        }

    def run(self, query):
        login = PlainTextAuthProvider("cassandra", "cassandra")
        with Cluster(["127.0.0.1"], self.port, auth_provider=login, protocol_version=4) as cluster:
            return [tuple(row) for row in cluster.connect().execute(query, timeout=120)]
