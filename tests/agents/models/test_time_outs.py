"""Time-outs that share a timer end as asyncio's own would."""

import asyncio
import gc
import weakref
from math import inf
from random import Random

import anyio
import pytest
from simulator.clock import Loop

from kibitz.agents.models.time_outs import TimeOuts
from support.simulated import simulate


@pytest.mark.parametrize("seed", range(20))
def test_each_call_ends_at_its_reply_or_at_its_own_limit(seed):
    random = Random(seed)
    # Whole seconds against halves, so that no reply comes just as its time runs out.
    calls = [
        (random.uniform(0, 50), random.randrange(30) + 0.5, random.choice([*range(-1, 30), inf]))
        for _ in range(60)
    ]

    async def call(time_outs, begins_at, reply_s, limit_s):
        await asyncio.sleep(begins_at)
        began, is_answered = anyio.current_time(), False
        try:
            with time_outs.after(limit_s):
                await asyncio.sleep(reply_s)
                is_answered = True
        except TimeoutError:
            pass
        took_s = anyio.current_time() - began
        await asyncio.sleep(100)  # No cancellation may come late.
        return is_answered, took_s, asyncio.current_task().cancelling()

    async def all_calls():
        time_outs = TimeOuts()
        return await asyncio.gather(*(call(time_outs, *each) for each in calls))

    for (_, reply_s, limit_s), found in zip(calls, simulate(all_calls()), strict=True):
        is_answered, took_s, cancellations = found
        assert (is_answered, cancellations) == (reply_s < limit_s, 0)
        assert -1e-6 <= took_s - min(reply_s, max(limit_s, 0)) <= 0.011


async def test_a_cancellation_that_comes_with_the_time_out_is_not_swallowed():
    async def call():
        with TimeOuts().after(0):
            try:
                await asyncio.sleep(10)
            finally:
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(call())


async def test_a_task_that_was_cancelled_earlier_still_gets_its_time_out():
    async def clean_up():
        asyncio.current_task().cancel()
        try:
            await asyncio.sleep(10)
        except asyncio.CancelledError:
            with TimeOuts().after(0):
                await asyncio.sleep(10)

    with pytest.raises(TimeoutError):
        await asyncio.create_task(clean_up())


async def test_a_cancel_scope_around_a_call_ends_it_as_usual():
    with anyio.move_on_after(0.01) as scope, TimeOuts().after(10):
        await asyncio.sleep(10)

    assert scope.cancelled_caught


async def test_an_error_raised_while_timing_out_stays_itself():
    with pytest.raises(ConnectionResetError), TimeOuts().after(0):
        try:
            await asyncio.sleep(10)
        finally:
            raise ConnectionResetError


def test_closing_leaves_no_timer():
    async def idle_after_closing():
        time_outs = TimeOuts()
        for seconds in 600, 60:
            with time_outs.after(seconds):
                pass
        time_outs.close()
        return time_outs

    with asyncio.Runner(loop_factory=Loop) as runner:
        gone = weakref.ref(runner.run(idle_after_closing()))
        gc.collect()

        assert gone() is None
