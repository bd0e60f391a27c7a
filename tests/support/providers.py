"""Providers that bill, throttle and fail, as responders for the model server."""

import asyncio
import json
import time
from dataclasses import replace

from kibitz.analysis import export
from kibitz.engine.log.reader import Store
from kibitz.engine.spending.bill import bill_of
from support.brains import steady, trader
from support.render import rendered
from support.server import Answer, Raw
from support.studies import study


def error(status, message="", code=None, headers=None):
    return Raw(status, {"error": {"message": message, "type": code, "code": code}}, headers)


def throttled(retry_after=None):
    headers = {"Retry-After": str(retry_after)} if retry_after else None
    return error(429, "Rate limit reached", "rate_limit_exceeded", headers)


def with_usage(usage):
    """Plays as usual, and reports this as each call's usage."""

    def respond(request):
        body, _ = rendered(trader(request), request)
        return Raw(200, json.loads(body) | {"usage": usage})

    return respond


class Capacity:
    """Works on so many calls at once, and refuses the rest."""

    def __init__(self, places, latency_s, retry_after=None):
        self.places, self.latency_s, self.retry_after = places, latency_s, retry_after
        self.busy = self.peak = self.answered = self.refused = 0
        self.first_at = self.last_at = 0.0

    async def __call__(self, request):
        self.first_at = self.first_at or request.at
        if self.busy >= self.places:
            self.refused += 1
            return throttled(self.retry_after)
        self.busy += 1
        self.peak = max(self.peak, self.busy)
        await asyncio.sleep(self.latency_s)
        self.busy -= 1
        self.answered += 1
        self.last_at = time.monotonic()
        return trader(request)


def logged(run, kind):
    return [event for event in export(run, "events") if event["kind"] == kind]


def bill(run):
    with Store(run) as store:
        return bill_of(store)


PRICE = {"input": 2.5, "output": 15}


def crowd(server, usd=None, rollouts=40, days=3, **model):
    settings = study(
        server, ["ada"], days=days, rounds=1, conditions=["social"], model={"price": PRICE} | model
    )
    return settings | {"rollouts": rollouts, "limits": {"usd": usd}}


def limit_of(request):
    return next((n for key, n in request.json.items() if key.startswith("max_")), None)


def writes(tokens, own_limit=None):
    """A faultless player that needs `tokens(request)`, at a server that honours its limit."""

    def respond(request):
        needed, limit = tokens(request), limit_of(request) or own_limit
        if limit and needed > limit:
            return Answer("So", finish="length", output_tokens=limit)
        return replace(steady(request), output_tokens=needed)

    return respond


def with_more_usage(answer, request, **usage):
    body = json.loads(rendered(answer, request)[0])
    return Raw(200, body | {"usage": body["usage"] | usage})


def cuts(path):
    return [event for event in logged(path, "failed") if event.get("fault", "").endswith("_limit")]
