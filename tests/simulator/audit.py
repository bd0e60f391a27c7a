"""What must hold whenever a request leaves, judged by what another connection can read."""

import re
from collections import Counter
from contextlib import closing
from hashlib import sha256
from typing import NamedTuple

from kibitz.engine.log.access import connect
from kibitz.engine.log.events import Place

_MARKER = re.compile(rb"mark-([a-z]+)-([0-9a-f]{10})-end")
_WITH_TRACES = ("full", "top-1", "own.py:traces")
_AT_PLACE = "SELECT count(*) FROM events WHERE trial = ? AND round = ? AND stream = ?"
_SEALS = "SELECT count(*) FROM events WHERE trial = ? AND round < ? AND kind = 'sealed'"


class Call(NamedTuple):
    place: Place
    seq: int
    agent: str

    @property
    def key(self):
        return (*self.place, self.seq)

    @property
    def name(self):
        return sha256(repr(self.key).encode()).hexdigest()[:10]

    def mark(self, kind):
        return f"mark-{kind}-{self.name}-end"


class Violation(AssertionError):
    pass


def require(holds, otherwise):
    if not holds:
        raise Violation(otherwise)


def replies_in(store):
    query = "SELECT trial, round, stream, seq, body FROM events WHERE kind = 'replied'"
    return {row[:4]: row[4] for row in store.query(query)}


class Audit:
    """It outlives crashes and renames, as a provider's own books do."""

    def __init__(self, path, channel, quirk, seen, cap_usd, parent=None):
        self.path, self.channel, self.quirk, self.seen = path, channel, quirk, seen
        self.cap_usd, self.usd = cap_usd, 0.0
        self.replies = {}
        """Those that were committed when the last session ended."""
        self.requested = set()
        self.history = parent.history if parent else sha256()
        self._calls = parent._calls if parent else {}
        self._inherited, self._violations, self._attempts = {}, [], Counter()

    def anew(self, path, cap_usd):
        """For another run of the same command."""
        other = Audit(path, self.channel, self.quirk, self.seen, cap_usd, self)
        other.inherit(self._inherited)
        return other

    def inherit(self, replies):
        self._inherited = replies

    def require(self, holds, otherwise):
        # Kept, not raised: the engine might take an exception for a fault and carry on.
        if not holds:
            self._violations.append(otherwise)

    def raise_violations(self):
        require(not self._violations, "\n".join(self._violations[:3]))

    def sent(self, order, body):
        call = Call(order.stream.place, order.stream.seq, order.agent)
        self._calls[call.name] = call
        self._attempts[call.place] += 1
        self.requested.add(call.key)
        self.history.update(call.name.encode())
        self.seen["requests"] += 1
        # Closed at once, so that it keeps no side file alive.
        with closing(connect(self.path, "mode=ro")) as self._db:
            self._check_committed(call)
            self._check_markers(call, body)
        return call

    def billed(self, usd):
        self.usd += usd
        holds = self.cap_usd is None or self.usd <= self.cap_usd + 1e-9
        self.require(holds, f"the cap was passed: ${self.usd} billed of ${self.cap_usd}")

    def keep(self, replies):
        """No committed reply may ever go or change."""
        kept = self._inherited | self.replies
        self.require(kept.items() <= replies.items(), "a committed reply was lost")
        self.replies = replies

    def check_bill(self, bill):
        self.require(bill.usd <= self.usd + 1e-6, f"the log overstates ${self.usd}: {bill}")
        if self.cap_usd is not None:
            counted = bill.usd + bill.doubtful_usd
            self.require(self.usd <= counted + 1e-6, f"the log understates ${self.usd}: {bill}")

    def _count(self, query, *values):
        return self._db.execute(query, values).fetchall()[0][0]

    def _check_markers(self, call, body):
        for kind, name in sorted(set(_MARKER.findall(body))):
            source = self._calls[name.decode()]
            stored = self._count(f"{_AT_PLACE} AND seq = ?", *source.key)
            self.require(stored, f"sent before {source}, which it quotes, was committed: {call}")
            self.seen["markers passed on"] += source.place != call.place
            allowed = self._may_see(call, kind.decode(), source)
            self.require(allowed, f"a marker crossed: {kind.decode()} of {source} reached {call}")

    def _check_committed(self, call):
        results = self._count(f"{_AT_PLACE} AND seq IS NOT NULL", *call.place)
        is_new = results <= call.seq and call.key not in self.replies | self._inherited
        self.require(is_new, f"a committed reply was bought again: {call}")
        self.require(results >= call.seq, f"sent before its stream was committed: {call}")
        seals = self._count(_SEALS, *call.place[:2])
        self.require(seals == call.place.round - 1, f"sent before the seal was committed: {call}")
        if self.cap_usd is not None:
            held = self._count(f"{_AT_PLACE} AND kind = 'reserved'", *call.place)
            holds = held >= self._attempts[call.place]
            self.require(holds, f"sent before its reservation was committed: {call}")

    def _may_see(self, call, kind, source):
        here, there = call.place, source.place
        if there.trial != here.trial or there.round > here.round:
            return False
        own = source.agent == call.agent
        if there == here:
            return own and source.seq < call.seq
        match kind, here.purpose:
            case "said", "read" if own:  # Its method's memory opens the reading stage.
                return there.round < here.round
            case "said", "read" | "summary":
                shown = ("summary",) if here.purpose == "summary" else _WITH_TRACES
                return there.round < here.round and self.channel in shown
            case "said", "learn" | "play":
                return there.round < here.round and own
            case "notes", "play":
                return there.round == here.round and own
            case "lesson", "learn" | "play" | "read":
                return own
            case "summary", "read" | "summary":
                return self.channel == "summary"
        return False
