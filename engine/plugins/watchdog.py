"""Names a plug-in that hangs, and stops it when the run is stopped, so that no reply is lost.

Plug-ins run on the event loop, which reads no reply meanwhile. The stack is sampled, so that a
call into a plug-in costs nothing.
"""

import asyncio
import ctypes
import inspect
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from itertools import takewhile
from traceback import walk_stack
from types import FrameType
from typing import Any

from ..diagnostics import logger
from .blame import Stopped, is_engine, is_plugin, location

NAMED_AFTER_S = 10.0
_TICK_S = 0.25
_STOPPED_AFTER_S = 0.5
_HASTY_TICK_S = 0.001
"""Once one call was stopped, since every other episode may be about to hang as well."""


class _Thread(threading.local):
    is_watched = False
    held_s = 0.0


_thread = _Thread()


def held_s() -> float:
    """How long plug-ins have held up this thread so far, which is no model's time."""
    return _thread.held_s


class _Watch:
    def __init__(self, should_stop: Callable[[float], bool]) -> None:
        self.tick_s = _TICK_S
        self._should_stop = should_stop
        self._call: FrameType | None = None
        self._call_s = self._lost_s = 0.0
        self._sampled_at = time.monotonic()
        self._totals = vars(_thread)  # The watched thread's, whichever takes the samples.
        self._named: set[object] = set()
        # Whoever started the run may be in a plug-in's package too.
        self._callers = {frame for frame, _ in walk_stack(inspect.currentframe())}
        self._loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()

    def must_stop(self, frame: FrameType | None) -> bool:
        """Take a sample of the stack."""
        before, self._sampled_at = self._sampled_at, time.monotonic()
        passed_s, frames = self._sampled_at - before, list[FrameType]()
        while frame and frame not in self._callers and not is_engine(frame):
            frames += [frame] * is_plugin(frame)
            frame = frame.f_back
        if not frames or frames[-1] is not self._call:
            self._call, self._call_s = (frames[-1] if frames else None), 0.0
            passed_s -= self.tick_s  # A sample comes late after a library's long computation.
            if not frames or passed_s < _TICK_S:
                return False
        self._call_s += passed_s
        self._hold_clock(passed_s)
        is_due = self._call_s >= _STOPPED_AFTER_S or self.tick_s == _HASTY_TICK_S
        stops = is_due and self._should_stop(self._call_s)
        if (stops or self._call_s >= NAMED_AFTER_S) and frames[-1].f_code not in self._named:
            self._named.add(frames[-1].f_code)
            advice = "stopping it" if stops else "Ctrl-C stops it and loses no reply"
            with suppress(Exception):  # The plug-in may be in the middle of printing.
                logger.warning(
                    f"a plug-in has not returned for {self._call_s:.3g} s; {advice}",
                    at=location(frames[0].f_code.co_filename, frames[0].f_lineno),
                )
        if stops:
            self.tick_s = _HASTY_TICK_S
        return stops

    def _hold_clock(self, for_s: float) -> None:
        """Or time-outs would discard the replies that came meanwhile."""
        if self._loop and not self._lost_s:
            now = self._loop.time
            self._loop.time = lambda: now() - self._lost_s
        self._lost_s += for_s
        self._totals["held_s"] = self._totals.get("held_s", 0.0) + for_s


@contextmanager
def watched(should_stop: Callable[[float], bool] | None = None) -> Generator[None]:
    """Watch this thread. `should_stop` is given the seconds that one call has taken so far."""
    is_nested = _thread.is_watched
    if is_nested and should_stop is None:
        yield
        return
    can_signal = (
        threading.current_thread() is threading.main_thread()
        and hasattr(signal, "setitimer")
        and (is_nested or signal.getsignal(signal.SIGALRM) == signal.SIG_DFL)
    )
    _thread.is_watched = True
    try:
        with (_by_signal if can_signal else _by_thread)(_Watch(should_stop or (lambda _: False))):
            yield
    finally:
        _thread.is_watched = is_nested


@contextmanager
def _by_signal(watch: _Watch) -> Generator[None]:
    """A signal also reaches a call that sleeps, reads or matches a pattern."""

    def tick(_: int, frame: FrameType | None) -> None:
        stops = watch.must_stop(frame)
        # Set anew each time, so that one tick never interrupts another.
        if is_on:
            signal.setitimer(signal.ITIMER_REAL, watch.tick_s)
        if stops:
            _stop_again_if_caught(frame)
            raise Stopped

    is_on = True
    timer = signal.setitimer(signal.ITIMER_REAL, 0)
    handler = signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, watch.tick_s)
    try:
        yield
    finally:
        is_on = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)


def _stop_again_if_caught(frame: FrameType | None) -> None:
    """After a bare `except`, a plug-in would hang on, or give a result that no replay gives."""
    frames = [*filter(is_plugin, takewhile(_is_in_the_call, (f for f, _ in walk_stack(frame))))]
    before = sys.gettrace()

    def trace(at: FrameType, event: str, _: object) -> Any:
        if event == "line":
            raise Stopped  # Which also ends the tracing.
        if event == "return" and at is frames[-1]:
            sys.settrace(before)
        return trace

    for each in frames:
        each.f_trace = trace
    sys.settrace(lambda _frame, _event, _argument: None)


def _is_in_the_call(frame: FrameType) -> bool:
    return not is_engine(frame)


@contextmanager
def _by_thread(watch: _Watch) -> Generator[None]:
    """Without signals, a call can be stopped only between two of its lines."""
    target, done = threading.get_ident(), threading.Event()

    def tick() -> None:
        while not done.wait(watch.tick_s):
            if watch.must_stop(sys._current_frames().get(target)):  # pyright: ignore[reportPrivateUsage]
                raising = ctypes.pythonapi.PyThreadState_SetAsyncExc
                raising(ctypes.c_ulong(target), ctypes.py_object(Stopped))

    threading.Thread(target=tick, name="kibitz-watchdog", daemon=True).start()
    try:
        yield
    finally:
        done.set()
