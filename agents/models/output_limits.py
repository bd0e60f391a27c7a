"""Chooses the output limit of a model's calls, so that it neither cuts replies nor wastes room."""

from collections import Counter

from .config.routes import Route

_LEAST_TOKENS = 512
MOST_TOKENS = 65_536


class OtherLimit(Exception):
    """The call was not sent. It is to be made with this output limit, the one argument."""


class OutputLimits:
    """Limits go in powers of two, so that they seldom change while a call waits."""

    def __init__(self, route: Route, capped: bool) -> None:
        self.usual: int | None = route.passing_fields(capped).get(route.limit_field)
        """None leaves the limit to the server."""
        self._route = route
        self._longest = Counter[str]()

    def finished(self, purpose: str, tokens: int | None, limit: int, cut_at: int) -> None:
        """Only finished replies count, lest one that runs on for ever raise every limit."""
        self._longest[purpose] = max(self._longest[purpose], tokens or limit)
        # A server refuses a limit above its own, so the usual one is always one that it has taken.
        if cut_at and (tokens or limit) > cut_at / 2:
            self.usual = max(self.usual or 0, limit)

    def choose(self, purpose: str, affordable: float, cut_at: int) -> int | None:
        """`affordable` is in tokens, and `cut_at` is where this call's last reply was cut off."""
        limit = self.usual
        if limit and affordable < limit and self._route.limit_may_fall:
            needed = 2 << max(self._longest[purpose] - 1, 0).bit_length()
            spare = 1 << int(max(affordable, 1)).bit_length() - 1
            limit = min(limit, max(_LEAST_TOKENS, needed, spare, 4 * cut_at))
        if cut_at:
            most = self._route.settings.max_tokens or max(MOST_TOKENS, cut_at)
            limit = min(max(limit or 0, 2 * cut_at), most)
        return limit
