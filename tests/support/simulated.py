"""Workload W against a busy provider in simulated time, where hours cost only their CPU."""

import asyncio
import sqlite3
from contextlib import ExitStack, contextmanager
from random import Random
from unittest.mock import patch

from simulator.clock import Loop, monotonic

from kibitz.agents.models import client, retry, throttle
from kibitz.engine import run
from kibitz.engine.log import writer
from kibitz.engine.runtime import session
from kibitz.engine.runtime.blocking import Interrupt

from .busy import BusyProvider, back_off
from .programs import CHECKOUT

_ARENA = f"{CHECKOUT}/bench/workload.py:Workload"
_MODEL = {"id": "openai-compatible/mock-model", "base_url": "http://127.0.0.1:1/v1"}
_COMMIT_S = 0.002


class _Database:
    """SQLite without aiosqlite's thread, which simulated time would not wait for."""

    def __init__(self, path):
        self._db = sqlite3.connect(path, isolation_level=None)

    def stop(self):
        self._db.close()

    async def executescript(self, _):
        self._db.executescript("PRAGMA synchronous = OFF")

    async def execute_fetchall(self, sql, values=()):
        await asyncio.sleep(_COMMIT_S)
        return self._db.execute(sql, values).fetchall()

    async def executemany(self, sql, rows):
        self._db.executemany(sql, rows)

    async def commit(self):
        self._db.commit()


class _Transport:
    def __init__(self, provider):
        self._provider = provider

    def post(self, body, _):
        return self._provider.answer(body)

    async def close(self):
        pass


def simulate(work):
    with asyncio.Runner(loop_factory=Loop) as runner:
        return runner.run(work)


def workload(conversations, turns, **model):
    """A study with default limits."""
    return {
        "arenas": [_ARENA],
        "conditions": ["solo"],
        "channels": ["none"],
        "rounds": 1,
        "repeats": 1,
        "rollouts": conversations,
        "agents": {"player": {"model": "mock"}},
        "models": {"mock": _MODEL | model},
        "options": {_ARENA: {"steps": turns}},
    }


@contextmanager
def in_simulated_time(provider, seed=0):
    """Runs that start inside this have every call answered by `provider.answer(body)`."""
    dice = Random(seed)

    async def connect(path, **_):
        return _Database(path)

    with ExitStack() as stack:
        for stand_in in (
            (session, "block_on", lambda work, **_: simulate(work(Interrupt()))),
            (writer.aiosqlite, "connect", connect),
            (client, "Transport", lambda *_: _Transport(provider)),
            (retry.wait_random, "__call__", lambda w, _: dice.uniform(0, w.wait_random_max)),
            *((module, "monotonic", monotonic) for module in (client, retry, throttle)),
        ):
            stack.enter_context(patch.object(*stand_in))
        yield


def played(load, conversations, turns, path, **model):
    """The provider's figures after kibitz has played."""
    with in_simulated_time(provider := BusyProvider(load), load.seed):
        run(workload(conversations, turns, **model), path)
    return provider.figures()


def backed_off(load, conversations, turns):
    provider = BusyProvider(load)
    simulate(back_off(provider.answer, conversations, turns))
    return provider.figures()
