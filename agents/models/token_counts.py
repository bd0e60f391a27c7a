"""Notices, over a model's calls, that its server has cut prompts to one length."""

from collections import deque

from ...engine.errors import Impasse
from ...engine.log.journal import Stream

_REPLIES_COMPARED = 8
_COUNTS_OF_A_REAL_COUNTER = 6
_SMALLEST_CUT_TOKENS = 256
SMALLEST_WINDOW_TOKENS = 1024


class TokenCounts:
    def __init__(self, model: str) -> None:
        self.cut_to: set[int] = set()
        """The counts that cut prompts have come back with."""
        self._model = model
        self._seen: set[int] = set()
        self._latest = deque[int](maxlen=_REPLIES_COMPARED)
        self._sizes = deque[int](maxlen=_REPLIES_COMPARED)
        """Of the prompts that had the latest counts."""
        self._stuck_at = 0

    @property
    def is_counting(self) -> bool:
        """Some servers report a constant, and have cut nothing."""
        return len(self._seen) >= _COUNTS_OF_A_REAL_COUNTER

    def take(self, stream: Stream, seq: int, count: int, size_bytes: int) -> None:
        """Raises once one count has come back for prompts of several sizes."""
        if self not in stream.doubts:
            stream.doubts[self] = _LatestReplies(self)
        replies = stream.doubts[self]
        assert isinstance(replies, _LatestReplies)
        replies.append((count, seq))
        if not self.is_counting:
            self._seen.add(count)
        self._latest.append(count)
        self._sizes.append(size_bytes)
        if self._latest.count(count) > 2 and self._comes_for_several_sizes(count):
            self._stuck_at = count
        if self.is_stuck_at(count):
            raise self._stop()

    def _comes_for_several_sizes(self, count: int) -> bool:
        latest = zip(self._latest, self._sizes, strict=True)
        sizes = {size for other, size in latest if other == count}
        is_suspect = is_a_window(count) or (self.is_counting and count >= _SMALLEST_CUT_TOKENS)
        return is_suspect and len(sizes) > 3 - is_a_window(count) and max(sizes) > 1.03 * min(sizes)

    def take_cut(self, stream: Stream, count: int) -> None:
        """Take the count of a prompt that was cut. Raises if a reply with that count was played."""
        self.cut_to.add(count)
        replies = stream.doubts.get(self)
        if isinstance(replies, _LatestReplies) and any(count == other for other, _ in replies):
            self._stuck_at = count
            raise self._stop()

    def _stop(self) -> Impasse:
        return Impasse(
            f"{self._model}: the server counts {self._stuck_at:,} tokens in prompts of any size, "
            "so it cuts them. Give it a larger window, or set the model's window_tokens"
        )

    def is_stuck_at(self, count: int) -> bool:
        return count == self._stuck_at > 0


class _LatestReplies(deque[tuple[int, int]]):
    """One stream's counts with their positions. Those of cut prompts are taken back."""

    def __init__(self, counts: TokenCounts) -> None:
        super().__init__(maxlen=_REPLIES_COMPARED)
        self._counts = counts

    def __call__(self) -> int | None:
        return next((seq for count, seq in self if self._counts.is_stuck_at(count)), None)


def is_a_window(tokens: int, slack: int = 4) -> bool:
    """Whether it is a power of two, give or take the few tokens that a server keeps."""
    power = 1 << (tokens + slack).bit_length() - 1
    return power >= SMALLEST_WINDOW_TOKENS and abs(tokens - power) <= slack
