"""What a heartbeat says of this process."""

import contextlib
import gc
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

Figures = dict[tuple[str, str], float]


def beat(interval: float, stopped: threading.Event, report: Callable[[Figures], None]) -> None:
    """Reports at every interval, with what was used during it."""
    before = _used()
    while not stopped.wait(interval):
        now = _used()
        figures = {
            ("cpu", "percent"): 100 * (now[0] - before[0]) / interval / (os.cpu_count() or 1),
            ("gc", "collections"): now[1] - before[1],
            ("threads", "count"): threading.active_count(),
        }
        with contextlib.suppress(OSError):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            figures["memory", "resident_bytes"] = pages * os.sysconf("SC_PAGE_SIZE")
        report(figures)
        before = now


def _used() -> tuple[float, float]:
    return time.process_time(), sum(generation["collections"] for generation in gc.get_stats())
