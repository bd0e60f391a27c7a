"""Hands an agent the replies that it was given before the run stopped, so none is bought twice."""

import zlib

from msgspec.structs import replace

from ....engine.log.events import Replied
from ....engine.parts import name_of
from ..gateway import RelayedCalls, is_plain


class KeptReplies(RelayedCalls):
    _unused: list[Replied] | None = None
    _is_of_a_played_move = False

    def turn_to(self, played: slice | None) -> None:
        """Offer the calls of a move that the log holds, or with None those that led to none yet."""
        self._unused = self.replies[played or slice(self.counted, None)]
        self._is_of_a_played_move = played is not None

    def add(self, reply: Replied, body: bytes) -> None:
        if not is_plain(body):
            part = zlib.compress(body)
            self.stream.keep(name := name_of(part), part)
            reply = replace(reply, events=name)
        super().add(reply, body)

    def held(self, digest: str) -> bytes | None:
        unused = self._unused or []
        same = [reply for reply in unused if reply.request == digest]
        # A new reply could tell the agent of a move that it never made.
        for reply in same or (unused if self._is_of_a_played_move else ()):
            unused.remove(reply)
            if reply.events:
                return zlib.decompress(self.stream.store.part(reply.events))
            return bytes(reply.body)
        return None
