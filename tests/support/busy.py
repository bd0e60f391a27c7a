"""A provider under load, which plays workload W. It keeps the loop's time, real or simulated."""

import asyncio
import json
import re
from collections import Counter
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

FIRST_TOKENS, TOKENS_PER_TURN, OUTPUT_TOKENS = 600, 230, 60
USD_PER_MILLION = {"input": 3, "cached": 0.3, "output": 15}

_REFUSAL = b'{"error": {"message": "Rate limit reached", "code": "rate_limit_exceeded"}}'
_TOOL = re.compile(rb'"function": ?\{[^{}]*?"name": ?"(\w+)"')


@dataclass(frozen=True)
class Load:
    """A limit of 0 is none."""

    places: int = 0
    queues: bool = False
    """Whether calls beyond the places wait in silence, rather than being refused."""
    requests: int = 0
    tokens: int = 0
    """Both are per minute."""
    minute_s: float = 60
    fixed_minutes: bool = False
    """Whether the allowances come back all at once, rather than steadily."""
    headers: bool = True
    strays: float = 0
    retry_after_s: float = 0
    latency_s: float = 1
    spread: float = 0
    """Of a log-normal latency. At 0.8, one reply in a hundred takes 6 times the median."""
    round_trip_s: float = 0.02
    jitter_s: float = 0
    """The mean delay of a conversation's first request, whose connection is new."""
    cache_calls: int = 100
    cache_s: float = 300
    """A prompt stays in the cache for so many other replies, or for so long if that is less."""
    seed: int = 0


class _Turn(NamedTuple):
    """A conversation as one reply left it."""

    tokens: int = 0
    worked_s: float = 0
    answered: int = 0
    at: float = 0


class _Allowance:
    def __init__(self, name, size, load):
        self.name, self.size, self.left = name, size, size
        self._load, self._at = load, 0.0

    def refill(self, now):
        minute_s = self._load.minute_s
        if not self._load.fixed_minutes:
            self.left = min(self.left + self.size * (now - self._at) / minute_s, self.size)
        elif now // minute_s > self._at // minute_s:
            self.left = self.size
        self._at = now

    def wait_s(self, amount):
        minute_s = self._load.minute_s
        if self._load.fixed_minutes:
            return minute_s - self._at % minute_s
        return (amount - self.left) * minute_s / self.size

    def headers(self):
        return {
            f"x-ratelimit-limit-{self.name}": str(self.size),
            f"x-ratelimit-remaining-{self.name}": str(int(self.left)),
            f"x-ratelimit-reset-{self.name}": f"{self.wait_s(self.size):.3f}s",
        }


class BusyProvider:
    def __init__(self, load):
        self.load, self.counts = load, Counter()
        sizes = {"requests": load.requests, "tokens": load.tokens}
        self._allowances = [_Allowance(name, n, load) for name, n in sizes.items() if n]
        self._places = asyncio.Semaphore(load.places or 10**9)
        self._dice = Random(load.seed)
        self._turns = {}
        self._began_at = None
        self._took_s = self._longest_s = 0.0

    async def answer(self, body):
        """The status, headers and body of the reply to a request for a chat completion."""
        load, now = self.load, asyncio.get_running_loop().time
        self._began_at = self._began_at or now()
        # The id of the last tool call says which reply this request follows.
        last = body.rfind(b'"call_') + 1
        before = self._turns[body[last : body.index(b'"', last)].decode()] if last else _Turn()
        if load.jitter_s and not last:
            await asyncio.sleep(self._dice.expovariate(1 / load.jitter_s))
        tokens = before.tokens + TOKENS_PER_TURN if last else FIRST_TOKENS
        is_refused, headers = self._admit(now() - self._began_at, tokens + OUTPUT_TOKENS)
        if is_refused:
            self.counts["refused"] += 1
            await asyncio.sleep(load.round_trip_s)
            return 429, headers, _REFUSAL
        async with self._places:
            is_kept = self.counts["answered"] - before.answered <= load.cache_calls
            cached = before.tokens if is_kept and now() - before.at <= load.cache_s else 0
            work_s = load.latency_s * self._dice.lognormvariate(-(load.spread**2) / 2, load.spread)
            await asyncio.sleep(work_s)
        self.counts.update(answered=1, input=tokens, cached=cached, cachable=before.tokens)
        self.counts["worked_s"] += work_s
        name = f"call_{self.counts['answered']}"
        self._turns[name] = _Turn(tokens, before.worked_s + work_s, self.counts["answered"], now())
        self._longest_s = max(self._longest_s, before.worked_s + work_s)
        self._took_s = now() - self._began_at
        return 200, headers, _completion(name, _TOOL.search(body)[1].decode(), tokens, cached)

    def _admit(self, now, tokens):
        load, needs = self.load, {"requests": 1, "tokens": tokens}
        for allowance in self._allowances:
            allowance.refill(now)
        waits_s = [a.wait_s(needs[a.name]) for a in self._allowances if a.left < needs[a.name]]
        is_full = self._places.locked() and not load.queues
        is_refused = bool(waits_s) or is_full or self._dice.random() < load.strays
        headers = {}
        for allowance in self._allowances:
            allowance.left -= 0 if is_refused else needs[allowance.name]
            headers |= allowance.headers() if load.headers else {}
        if is_refused and load.retry_after_s:
            headers["retry-after"] = f"{max([load.retry_after_s, *waits_s]):.3f}"
        return is_refused, headers

    def figures(self):
        """`ideal_s` is a time that no client could beat with the latencies that were drawn."""
        load, counts, price = self.load, self.counts, USD_PER_MILLION
        output = counts["answered"] * OUTPUT_TOKENS
        used = {"requests": counts["answered"], "tokens": counts["input"] + output}
        bounds_s = [(used[a.name] / a.size - 1) * load.minute_s for a in self._allowances]
        bounds_s += self._longest_s, counts["worked_s"] / (load.places or 10**9)
        uncached = counts["input"] - counts["cached"]
        usd = uncached * price["input"] + counts["cached"] * price["cached"]
        return {
            "answered": counts["answered"],
            "refused": counts["refused"],
            "took_s": self._took_s,
            "ideal_s": max(bounds_s),
            "cache_share": counts["cached"] / (counts["cachable"] or 1),
            "usd": (usd + output * price["output"]) / 1e6,
        }


def _completion(name, tool, tokens, cached):
    function = {"name": tool, "arguments": json.dumps({"target": name[5:]})}
    call = {"id": name, "type": "function", "function": function}
    message = {"role": "assistant", "content": "I will try this.", "tool_calls": [call]}
    usage = {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS}
    usage |= {"total_tokens": tokens + OUTPUT_TOKENS}
    usage |= {"prompt_tokens_details": {"cached_tokens": cached}}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
    about = {"id": name, "object": "chat.completion", "created": 0, "model": "mock-model"}
    return json.dumps(about | {"choices": [choice], "usage": usage}).encode()


async def back_off(post, conversations, turns):
    """A plain client: all conversations at once, and only a refused call waits."""
    dice = Random(0)

    async def converse():
        said = {"tools": [{"function": {"name": "look"}}]}
        for _ in range(turns):
            wait_s = 0.5
            while (reply := await post(json.dumps(said).encode()))[0] != 200:
                # The waits of OpenAI's own library.
                asked_s = float(reply[1].get("retry-after", 0))
                await asyncio.sleep(asked_s or wait_s * dice.uniform(0.75, 1))
                wait_s = min(2 * wait_s, 8)
            said["after"] = json.loads(reply[2])["id"]

    await asyncio.gather(*(converse() for _ in range(conversations)))
