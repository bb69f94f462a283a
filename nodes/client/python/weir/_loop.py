"""The one thread that all connections live on. Cap'n Proto's RPC objects must never leave it."""

import asyncio
import atexit
import os
import signal
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

import capnp

from weir._errors import Error

T = TypeVar("T")

# Between looks at the traffic of a call that takes long.
_GLANCE = 0.5


class Loop:
    def __init__(self) -> None:
        self.owned: set[object] = set()
        """What no other thread's garbage collection may destroy, not even a forked child's."""
        self._parked = threading.Event()
        started: Future[asyncio.AbstractEventLoop] = Future()
        # Not asyncio.run, which would follow the program's choice of loop.
        serve = asyncio.SelectorEventLoop().run_until_complete
        self._thread = threading.Thread(
            target=serve, args=[self._serve(started)], name="weir", daemon=True
        )
        self._thread.start()
        self.asyncio = started.result()

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        # Or a write to a lost connection would end a program that does not ignore it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        async with capnp.kj_loop():
            started.set_result(asyncio.get_running_loop())
            self._never = asyncio.Event()
            await self._never.wait()

    def park(self) -> None:
        """For good, and outside pycapnp's code."""

        def wait_for_ever() -> None:
            self._parked.set()
            threading.Event().wait()

        self.asyncio.call_soon_threadsafe(wait_for_ever)
        self._parked.wait(5)

    def can_be_awaited(self) -> bool:
        """Not by what runs on its thread, as callbacks and finalizers may, or after its end."""
        return threading.current_thread() is not self._thread and not self._parked.is_set()

    def check_can_be_awaited(self) -> None:
        if not self.can_be_awaited():
            raise Error("this call would wait for ever: on the client's own thread, or after exit")

    def finish(self, work: Callable[[], Awaitable[T]]) -> T:
        """An interrupt ends the work too."""
        self.check_can_be_awaited()
        call = self.start(work)
        try:
            return call.result()
        finally:
            call.cancel()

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


async def within(timeout: float, work: Awaitable[T], traffic: Callable[[], bytes] = bytes) -> T:
    """As `asyncio.wait_for`, which before Python 3.12 can swallow a cancellation. The time starts
    anew whenever `traffic` changes, since a slow link is no lost one."""
    task = asyncio.ensure_future(work)
    try:
        silence, before = 0.0, None
        while not (await asyncio.wait([task], timeout=_GLANCE))[0]:
            now = traffic()
            silence, before = silence + _GLANCE if before in (None, now) else 0, now
            if silence >= timeout:
                raise TimeoutError
        return task.result()
    finally:
        if not task.cancel() and not task.cancelled():
            task.exception()  # Else asyncio would log it.
        # An error's traceback holds this frame, and must not make a cycle of RPC objects.
        del task, work


_by_process: dict[int, Loop] = {}
_starting: dict[int, threading.Lock] = {}
_this_thread = threading.local()

last_exit_handlers: list[Callable[[], None]] = []
"""They run after all of `atexit`'s, and while the thread still does."""


def loop() -> Loop:
    """This process's. A forked child has no thread of its parent's, and gets its own."""
    process = os.getpid()
    # A finalizer can call this within a call of it, so the usual way takes no lock.
    if process not in _by_process:
        with _starting.setdefault(process, threading.Lock()):
            if process not in _by_process:
                try:
                    _this_thread.starts_loop = True
                    _by_process[process] = Loop()
                finally:
                    _this_thread.starts_loop = False
    return _by_process[process]


def is_starting_loop() -> bool:
    """asyncio logs while it makes the loop, and a handler must not wait for the loop then."""
    return getattr(_this_thread, "starts_loop", False)


class _LastAtExit:
    """Python ends a daemon thread wherever it is, and within C++ that aborts the process. But exit
    handlers, `logging`'s among them, still need the thread. Their arguments go after the last."""

    def __del__(self) -> None:
        if running := _by_process.get(os.getpid()):
            try:
                for handler in last_exit_handlers:
                    handler()
            finally:
                running.park()


atexit.register(id, _LastAtExit())
