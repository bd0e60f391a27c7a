"""A sealed round with its players' labels taken out, for channels that hide who did what."""

import re

from msgspec.structs import replace

from ..channel import Document, Round
from ..log.events import encode


def as_word(pattern: str) -> re.Pattern[str]:
    """Where it stands by itself, in any letter case."""
    return re.compile(rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?:{pattern})(?![^\W_])", re.IGNORECASE)


def aliases_in(sealed: Round) -> dict[str, str]:
    """By label."""
    # On a network, a table may also seat players who are out of sight, and so have no record.
    seated = (label for record in sealed.records for label in record.trace.label.split(" | "))
    labels = dict.fromkeys([*(record.label for record in sealed.records), *filter(None, seated)])
    return {label: f"anon-{number}" for number, label in enumerate(labels, 1)}


def anonymised(sealed: Round) -> Round:
    """The same round, with each label replaced in ids, headers and text by `anon-1`, `anon-2`...

    The numbers follow this round's leaderboard, so they do not link one round to another.
    A label is replaced wherever it stands as a word, in any letter case.
    """
    aliases = aliases_in(sealed)
    # What agents say is quoted as JSON, so a label may be escaped, or follow an escape.
    spellings = {encode(label).decode()[1:-1]: alias for label, alias in aliases.items()} | aliases
    longest_first = sorted(spellings, key=len, reverse=True)
    groups = "|".join(f"({re.escape(spelling)})" for spelling in longest_first)
    word = as_word(groups)

    def alias(found: re.Match[str]) -> str:
        return spellings.get(found[0]) or spellings[longest_first[(found.lastindex or 1) - 1]]

    def hidden(document: Document) -> Document:
        name, text, label = (
            word.sub(alias, part) for part in (document.id, document.text, document.label)
        )
        return Document(name, text, round=document.round, kind=document.kind, label=label)

    # In rank order, since the original order is that of the labels.
    traces = {trace: hidden(trace) for trace in dict.fromkeys(r.trace for r in sealed.records)}
    records = (replace(r, label=aliases[r.label], trace=traces[r.trace]) for r in sealed.records)
    advice = sorted(map(hidden, sealed.advice), key=lambda document: document.id)
    leaderboard = hidden(sealed.leaderboard)
    return Round(sealed.number, tuple(records), leaderboard, tuple(traces.values()), advice)
