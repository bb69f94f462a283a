"""Weir's client: a producer and a consumer that reconnect and carry on by themselves, a handler
for `logging`, APM's tracer, and queries of logs, traces and metrics."""

from weir._consumer import Consumer, Gap, Record
from weir._errors import Error, LeaseLost
from weir._events import Kind, Value
from weir._logging import LogHandler
from weir._options import Connection
from weir._producer import Producer
from weir._query import Metrics, Trace, logs, metrics, query, traces
from weir._tracer import Tracer, Transaction

__version__ = "0.2.0"

__all__ = [
    "Connection",
    "Consumer",
    "Error",
    "Gap",
    "Kind",
    "LeaseLost",
    "LogHandler",
    "Metrics",
    "Producer",
    "Record",
    "Trace",
    "Tracer",
    "Transaction",
    "Value",
    "logs",
    "metrics",
    "query",
    "traces",
]
