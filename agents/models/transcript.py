"""The encoded messages of a conversation, and how they are trimmed."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from ...engine.arena import Tool
from ...engine.log.events import Trimmed
from .reply_checks import Expected
from .token_counts import TokenCounts
from .wire.base import Image, Reply, Setup, Text, Wire

_SHORTEST_CUT_CHARS = 400
_IMAGE_BYTES = 6000
"""An image takes about as many tokens as this much text, whatever the size of its file."""
_SPACE_OR_X = b"".join(b" " if bytes([code]).isspace() else b"x" for code in range(256))

Results = Sequence[tuple[str, Text]]


class _Exchange(Struct, frozen=True):
    echo: list[bytes]
    answer: list[bytes]
    size_bytes: int
    least_tokens: int


class Transcript:
    def __init__(self, wire: Wire, setup: Setup, first: Text, omission: str) -> None:
        """`omission` stands where text was cut."""
        self._omission = omission
        self._wire = wire
        self._setup = setup
        self._rules: Text = ()
        self._first = first
        self._exchanges: list[_Exchange] = []
        self._latest: tuple[Results, Text] = ((), ())
        self._folded: Text = ()
        """The latest answer as part of the opening, once the reply before it has had to go."""
        self._counted = (0, 0)
        self._has_grown = False
        self._open()

    def without_system_role(self) -> None:
        """Before the first exchange. The rules join the opening, and are never cut."""
        self._rules, self._setup = [self._setup.system, "\n\n"], replace(self._setup, system="")
        self._open()

    @property
    def has_system_role(self) -> bool:
        return bool(self._setup.system)

    @property
    def has_exchanges(self) -> bool:
        return bool(self._exchanges)

    def _open(self) -> None:
        opening = [*self._rules, *self._first, *self._folded]
        self.parts = self._wire.opening(self._setup, opening)
        texts = [piece for piece in opening if not isinstance(piece, Image)]
        self._least_tokens = least_tokens([self._setup.system, *texts])
        self._comparable = 0
        """The server's last count, if this transcript has only grown since."""
        self._thoughts: list[int] = []
        """Since the last user message: each reply's tokens, if it held reasoning."""
        images = (piece for piece in self._first if isinstance(piece, Image))
        self.size_bytes = _size(self.parts) + sum(_IMAGE_BYTES - len(image) for image in images)

    def add(self, echo: list[bytes], results: Results, text: Text) -> None:
        self._latest = results, text
        self._append(echo, self._wire.answer(results, text), least_tokens(self._latest_text()))

    def _append(self, echo: list[bytes], answer: list[bytes], tokens: int) -> None:
        both = echo + answer
        self._exchanges.append(exchange := _Exchange(echo, answer, _size(both), tokens))
        self.parts += both
        self.size_bytes += exchange.size_bytes
        self._least_tokens += tokens

    def counted(self, reply: Reply) -> None:
        """Take the provider's own count of the transcript as it stands."""
        usage = reply.usage
        self._has_grown |= bool(usage and 0 < self._comparable < usage.input)
        self._comparable = usage.input if usage else 0
        if usage and usage.input:
            self._counted = usage.input, self.size_bytes
        if self._latest[1]:
            self._thoughts.clear()
        self._thoughts.append(usage.output if usage and (reply.reasoning or usage.reasoning) else 0)

    def expected(self, tools: Sequence[Tool], counts: TokenCounts, surely_fits: bool) -> Expected:
        before, grown_to, new_bytes = 0, 0, self.size_bytes
        if self._comparable and self._exchanges:
            # A chat template may drop earlier reasoning: all of it at a user message, or the last.
            droppable = sum(self._thoughts[:-1] if self._latest[1] else self._thoughts[-2:-1])
            before, new = self._comparable, self._exchanges[-1]
            grown_to, new_bytes = before - droppable + new.least_tokens // 2, new.size_bytes
        sizes = self._least_tokens, grown_to, before, self._has_grown or counts.is_counting
        return Expected(*sizes, new_bytes, tools, counts.cut_to, surely_fits)

    @property
    def tokens(self) -> int:
        """An estimate that leans high: the provider's last count, and 3 bytes a token since."""
        tokens, size_bytes = self._counted
        if self.size_bytes < size_bytes:
            return max(tokens * self.size_bytes // size_bytes, self.size_bytes // 4)
        return max(tokens + (self.size_bytes - size_bytes) // 3, self.size_bytes // 4)

    def shortening(self, share: float, cause: str) -> Trimmed | None:
        """How to come down to this share of the present size. None if nothing more can go."""
        excess, dropped = self.size_bytes * (1 - share), 0
        while excess > 0 and dropped < len(self._exchanges) - 1:
            excess -= self._exchanges[dropped].size_bytes
            dropped += 1
        if dropped:
            return Trimmed(cause, exchanges=dropped)
        pieces = *self._first, *self._folded, *self._latest_text()
        longest = max((len(piece) for piece in pieces if not isinstance(piece, Image)), default=0)
        # A reply cannot be cut, since providers check what they get back. It can only go whole.
        if self._exchanges and _size(self._exchanges[0].echo) > max(longest, _SHORTEST_CUT_CHARS):
            return Trimmed(cause, exchanges=1)
        chars = max(int(longest * share), _SHORTEST_CUT_CHARS)
        return Trimmed(cause, longest_chars=chars) if chars < longest else None

    def _latest_text(self) -> Text:
        results, text = self._latest
        return [piece for _, result in results for piece in (*result, "\n")] + [*text]

    def trim(self, how: Trimmed) -> None:
        """Whole exchanges go, so a call never loses its result. The opening always stays."""
        kept = self._exchanges[how.exchanges :]
        if how.exchanges and kept:
            self._folded = ()
        elif how.exchanges:
            self._folded, self._latest = [self._omission, *self._latest_text()], ((), ())
        if chars := how.longest_chars:
            (results, text), cut = self._latest, partial(_cut, chars, self._omission)
            self._first, self._folded = cut(self._first), cut(self._folded)
            self._latest = [(call, cut(found)) for call, found in results], cut(text)
            if kept:
                answer, tokens = self._wire.answer(*self._latest), least_tokens(self._latest_text())
                kept[-1] = replace(kept[-1], answer=answer, least_tokens=tokens)
        self._open()
        self._exchanges = []
        for exchange in kept:
            self._append(self._wire.unbound(exchange.echo), exchange.answer, exchange.least_tokens)


def least_tokens(text: Text) -> int:
    """Fewer than any tokeniser makes of a text, since nearly every word takes a token."""
    whole = "".join(text)
    words = (b" " + whole.encode().translate(_SPACE_OR_X)).count(b" x")  # Quicker than `split`.
    return min(words * 9 // 10, len(whole) // 6)


def _size(parts: list[bytes]) -> int:
    return sum(map(len, parts))


def _cut(chars: int, omission: str, text: Text) -> Text:
    omission = omission[: chars // 2]
    half = (chars - len(omission)) // 2
    return [
        p if len(p) <= chars or isinstance(p, Image) else p[:half] + omission + p[-half:]
        for p in text
    ]
