"""What calls used, as events store it. Field names are the stored format."""

from msgspec import Struct


class Usage(Struct, frozen=True, omit_defaults=True):
    input: int
    """All input tokens, cached ones included."""
    output: int
    """All output tokens, reasoning included."""
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int | None = None


class Tally(Struct, omit_defaults=True):
    """What some calls used. A figure is None once any call left it unknown."""

    calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    usd: float | None = 0.0

    def add(self, usage: Usage | None, usd: float | None) -> None:
        self.calls += 1
        if usage is None or self.input_tokens is None or self.output_tokens is None:
            self.input_tokens = self.output_tokens = None
        else:
            self.input_tokens += usage.input
            self.output_tokens += usage.output
        self.usd = None if usd is None or self.usd is None else self.usd + usd


class CallCost(Struct, frozen=True, omit_defaults=True):
    """What one call of a harness adds to its episode's tally and clock."""

    usage: Usage | None = None
    usd: float | None = None
    seconds: float = 0.0
