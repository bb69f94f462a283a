"""The one thread that all connections live on. Cap'n Proto's RPC objects must never leave it."""

import asyncio
import atexit
import os
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

import capnp

T = TypeVar("T")


class Loop:
    def __init__(self) -> None:
        self.owned: set[object] = set()
        """What no other thread's garbage collection may destroy, not even a forked child's."""
        started: Future[asyncio.AbstractEventLoop] = Future()
        # Not asyncio.run, which would follow the program's choice of loop.
        serve = asyncio.SelectorEventLoop().run_until_complete
        self._thread = threading.Thread(
            target=serve, args=[self._serve(started)], name="weir", daemon=True
        )
        self._thread.start()
        self.asyncio = started.result()

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        async with capnp.kj_loop():
            started.set_result(asyncio.get_running_loop())
            self._never = asyncio.Event()
            await self._never.wait()

    def park(self) -> None:
        """For good, and outside pycapnp's code."""
        parked = threading.Event()

        def wait_for_ever() -> None:
            parked.set()
            threading.Event().wait()

        self.asyncio.call_soon_threadsafe(wait_for_ever)
        parked.wait(5)

    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def start(self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(self._hold(work), self.asyncio)

    async def _hold(self, work: Callable[[], Awaitable[T]]) -> T:
        self.owned.add(task := asyncio.current_task())
        try:
            return await work()
        except BaseException as error:
            _empty_frames(error)
            raise
        finally:
            self.owned.remove(task)


def _empty_frames(error: BaseException | None) -> None:
    """An error, and a cancellation too, keeps the RPC objects in the frames that it went through.
    They would end on whichever thread drops it, or collects garbage."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


async def within(timeout: float, work: Awaitable[T]) -> T:
    """As `asyncio.wait_for`, which before Python 3.12 can swallow a cancellation."""
    task = asyncio.ensure_future(work)
    try:
        if not (await asyncio.wait([task], timeout=timeout))[0]:
            raise TimeoutError
        return task.result()
    finally:
        if not task.cancel() and not task.cancelled():
            task.exception()  # Else asyncio would log it.
        # An error's traceback holds this frame, and must not make a cycle of RPC objects.
        del task, work


_by_process: dict[int, Loop] = {}
_starting: dict[int, threading.Lock] = {}


def loop() -> Loop:
    """This process's. A forked child has no thread of its parent's, and gets its own."""
    process = os.getpid()
    # A finalizer can call this within a call of it, so the usual way takes no lock.
    if process not in _by_process:
        with _starting.setdefault(process, threading.Lock()):
            if process not in _by_process:
                _by_process[process] = Loop()
    return _by_process[process]


class _LastAtExit:
    """Python ends a daemon thread wherever it is, and within C++ that aborts the process. But exit
    handlers, `logging`'s among them, still need the thread. Their arguments go after the last."""

    def __del__(self) -> None:
        if running := _by_process.get(os.getpid()):
            running.park()


atexit.register(id, _LastAtExit())
