"""Runs the engine's coroutines from ordinary code, and turns Ctrl-C into an orderly stop."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from contextvars import Context
from typing import TypeVar

import anyio

from ..plugins.watchdog import watched
from ..tasks import first_of

T = TypeVar("T")

_POLL_S = 0.1


class Interrupt(threading.Event):
    """Set by Ctrl-C or SIGTERM."""

    is_termination = False
    is_repeated = False


def block_on(work: Callable[[Interrupt], Awaitable[T]], *, is_paid: bool = False) -> T:
    """An interrupt waits for `work` to wind down, and is then raised as KeyboardInterrupt.

    Paid work goes on when its terminal closes.
    """
    interrupt = Interrupt()
    try:
        with _interrupting(interrupt, is_paid):
            result = _run(work, interrupt)
    except Exception as error:
        if interrupt.is_set():
            raise KeyboardInterrupt from error
        raise
    if interrupt.is_set():
        raise KeyboardInterrupt
    return result


def _run(work: Callable[[Interrupt], Awaitable[T]], interrupt: Interrupt) -> T:
    async def watching() -> T:
        with watched(lambda _: interrupt.is_set()):
            return await work(interrupt)

    if (outer := asyncio._get_running_loop()) is None:
        return anyio.run(watching)
    with _set_aside(outer):
        return Context().run(anyio.run, watching)


@contextmanager
def _set_aside(loop: asyncio.AbstractEventLoop) -> Generator[None]:
    """A notebook's loop waits for us either way, and only its thread can be reached by a signal.

    These are the calls that asyncio offers to other implementations of its loops and tasks.
    """
    is_main = threading.current_thread() is threading.main_thread()
    wakeup = signal.set_wakeup_fd(-1) if is_main else -1  # Unread, it would fill with ticks.
    if task := asyncio.current_task():
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio.set_event_loop(loop)
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)
        if is_main:
            signal.set_wakeup_fd(wakeup)


@contextmanager
def _interrupting(interrupt: Interrupt, is_paid: bool) -> Generator[None]:
    def stop(number: int, _: object) -> None:
        # A second Ctrl-C waits for no reply, and a third for nothing. SIGTERM may come twice.
        if interrupt.is_repeated and number == signal.SIGINT:
            raise KeyboardInterrupt
        interrupt.is_repeated |= interrupt.is_set() and number == signal.SIGINT
        interrupt.is_termination |= number == signal.SIGTERM
        interrupt.set()

    handlers: dict[int, Callable[[int, object], None]] = {signal.SIGINT: stop, signal.SIGTERM: stop}
    if is_paid and hasattr(signal, "SIGHUP"):
        handlers[signal.SIGHUP] = lambda _number, _frame: None
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handlers[number]) for number in handlers if is_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def block_on_reading(work: Awaitable[T]) -> T:
    """The same for work that writes nothing, which Ctrl-C may simply cancel."""
    return block_on(lambda interrupt: cancelled_by(interrupt, work))


async def cancelled_by(interrupt: Interrupt, work: Awaitable[T]) -> T:
    async def interrupted() -> T:
        while not interrupt.is_set():  # noqa: ASYNC110
            await anyio.sleep(_POLL_S)
        raise InterruptedError

    return await first_of(lambda: work, interrupted)
