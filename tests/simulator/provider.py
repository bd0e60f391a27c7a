"""A provider behind the transport's interface. It marks what it writes, bills, and fails."""

import asyncio
import json
from contextvars import ContextVar
from dataclasses import replace
from random import Random

from kibitz.agents.models.conversation import Conversation
from kibitz.agents.models.transport import Unsent
from kibitz.agents.models.wire.errors import ProviderError
from support.exchange import Answer, Raw, Request
from support.methods import tutor
from support.misbehaviour import FAILURES, REPAIRED
from support.render import rendered
from support.researcher import respond as researcher

from .clock import monotonic
from .scenario import INPUT_USD, MAX_TOKENS, OUTPUT_USD, STAND_IN

ORDER = ContextVar("order")
"""The call that this task is making, which tells the audit where a request comes from."""

_REFUSALS = {
    "429": (429, {"retry-after": "1"}, b'{"error": {"message": "Rate limit reached"}}'),
    "500": (500, {}, b'{"error": {"message": "Internal error"}}'),
    "401": (401, {}, b'{"error": {"message": "Incorrect API key"}}'),
}


class Provider:
    def __init__(self, session, url):
        self._session, self._url = session, url

    async def close(self):
        pass

    async def post(self, body, timeout_s):
        session, audit = self._session, self._session.audit
        session.step()
        await session.alive()
        call = audit.sent(ORDER.get(), body)
        audit.require(call.key not in session.delivered, f"a reply was bought twice: {call}")
        fault = self._fault()
        if fault == "unsent":
            raise Unsent("retry", "connection refused")
        if fault in _REFUSALS:
            await session.pause(session.faults.reply_s)
            return _REFUSALS[fault]
        request = Request(body, path=self._url)
        answer = _with_quirk(_answer(request, call), request, audit.quirk)
        if is_spoilt := isinstance(answer, Answer) and _can_spoil(fault, answer, request, call):
            spoil = FAILURES.get(fault, lambda answer, _: replace(answer, served="another"))
            answer = spoil(answer, request)
        if isinstance(answer, Raw):
            await session.pause(session.faults.reply_s)
            return answer.status, {}, json.dumps(answer.body).encode()
        input_tokens = answer.input_tokens or len(body) // 4
        audit.billed(input_tokens * INPUT_USD + answer.output_tokens * OUTPUT_USD)
        with session.in_flight():
            await session.pause(session.faults.reply_s)
            session.step()
            if fault == "silent":
                await asyncio.sleep(timeout_s)
        await session.alive()
        if fault in ("dropped", "silent"):
            raise ProviderError("retry", "no reply")
        if fault == "504":
            return 504, {}, b"<html>Gateway time-out</html>"
        reply, _ = rendered(answer, request)
        if fault == "cut":
            return 200, {}, reply[: session.dice.randrange(len(reply) // 4)]
        if not (is_spoilt or answer.input_tokens):
            session.delivered.add(call.key)
        return 200, {}, reply

    def _fault(self):
        session, faults = self._session, self._session.faults
        if monotonic() < session.down_until:
            return "unsent"
        if session.dice.random() >= faults.provider_rate:
            return None
        fault = session.dice.choice(faults.provider)
        session.seen[fault] += 1
        if fault == "outage":
            session.down_until = monotonic() + session.dice.uniform(0, 15)
            return "unsent"
        return fault


def _with_quirk(answer, request, quirk):
    if quirk == "no system role" and request.messages[0]["role"] == "system":
        return Raw(400, {"error": "System role not supported"})
    is_long = len(request.messages) > 8 and len(request.raw) > 4 * 4096
    if quirk == "small window" and is_long:
        return Raw(400, {"error": "The prompt is too long"})
    if quirk == "silent cut" and is_long:
        return replace(answer, input_tokens=2050)
    return REPAIRED[quirk](answer, request) if quirk in REPAIRED and answer.calls else answer


def _can_spoil(fault, answer, request, call):
    # A failure that lasts takes a trim back. Later calls then have other places, and answers.
    may_last = fault and any(word in fault for word in ("call", "filter", "parser"))
    if may_last and any(isinstance(each, Conversation) for each in ORDER.get().stream.doubts):
        return False
    if fault == "other model":
        # Once its name is known.
        return call.place.round > 1 and call.place.purpose == "play" and request.model != STAND_IN
    return fault in FAILURES and bool(answer.calls or "call" not in fault)


def _answer(request, call):
    """Depends on the request and its place alone, so that every session gets the same."""
    tokens = Random(call.name).choice([20, 100, MAX_TOKENS])
    is_judge = request.model.startswith("referee")
    researches = is_judge or "submit_stage" in request.tools
    answer = replace((researcher if researches else tutor)(request), output_tokens=tokens)
    answer = replace(answer, reasoning=call.mark("thought"))
    if is_judge:
        return answer
    match answer.calls:
        case [("finish_reading", {"notes": notes})]:
            return replace(
                answer, calls=[("finish_reading", {"notes": notes + call.mark("notes")})]
            )
        case _ if call.place.purpose == "learn":
            return replace(answer, text=answer.text.replace("-note-", call.mark("lesson")))
        case _ if call.place.purpose == "summary":
            return replace(answer, text=call.mark("summary"))
        case _ if call.place.purpose == "play":
            return replace(answer, text=call.mark("said"))
    return answer
