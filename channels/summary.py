"""The summary channel: one generated account of the last round, the same for every agent."""

from collections.abc import Iterator
from functools import partial

from ..engine.channel import Document, Past, Round, Summarised, for_everyone
from ..engine.prompts import Prompts
from .quoting import quoted_within

SECTION_CHARS = 10_000
TOTAL_CHARS = 60_000
EXCERPT_CHARS = 1_200


def _section(document: Document, room: int, prompts: Prompts) -> str:
    return quoted_within(document.text, room, prompts.text("summary_omission"))


def _ranked_traces(latest: Round) -> list[Document]:
    return list(dict.fromkeys(record.trace for record in latest.records))


def _request(latest: Round, prompts: Prompts) -> list[str]:
    leaderboard = _section(latest.leaderboard, SECTION_CHARS, prompts)
    opening = prompts.text("summary_task", leaderboard=leaderboard)
    headings = {t: prompts.text("summary_trace_heading", id=t.id) for t in _ranked_traces(latest)}
    left = TOTAL_CHARS - len(opening) - sum(map(len, headings.values()))
    room = min(SECTION_CHARS, left // len(headings))
    return [opening, *(heading + _section(t, room, prompts) for t, heading in headings.items())]


def _excerpt(latest: Round) -> str:
    openings = (trace.text[:EXCERPT_CHARS] for trace in _ranked_traces(latest))
    return "\n\n".join([latest.leaderboard.text, *openings])[:SECTION_CHARS]


@partial(Summarised, request=_request, excerpt=_excerpt)
@for_everyone
def summary(past: Past) -> Iterator[Document]:
    """One summary of the last round, written by the summary model."""
    assert past.summary
    yield past.summary
