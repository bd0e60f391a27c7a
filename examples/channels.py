"""Two channels beyond the built-in ones, on the public API alone. See channels.toml."""

from random import Random

from kibitz.engine import Past, for_everyone


@for_everyone
def hall_of_fame(past: Past, *, size: int = 3):
    """The best traces of all rounds so far. A study sets `size` under `channel_options`."""
    records = [record for earlier in past.rounds for record in earlier.records]
    for record in sorted(records, key=lambda record: -record.score)[:size]:
        yield record.trace


def unreliable(past: Past, *, loss: float = 0.5):
    """The last round's traces, each of which may be lost on its way to each reader."""
    dice = Random(f"{past.seed} {past.reader}")
    yield from (trace for trace in past.latest.traces if dice.random() >= loss)
