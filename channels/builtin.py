"""The history channels that need no summary. What one does not yield, no agent can read."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from statistics import mean

from ..engine.channel import Document, Past, for_everyone, with_advice
from ..engine.history.anonymity import anonymised
from ..engine.seeds import derive
from ..engine.study.settings import Count


@for_everyone
def full(past: Past) -> Iterator[Document]:
    """Every trace and leaderboard of every earlier round."""
    for earlier in past.rounds:
        yield earlier.leaderboard
        yield from earlier.traces


@for_everyone
def none(past: Past) -> Iterator[Document]:
    """Nothing at all."""
    yield from ()


@for_everyone
def leaderboard(past: Past) -> Iterator[Document]:
    """The ranks and scores of every earlier round, with no actions or text."""
    for earlier in past.rounds:
        yield earlier.leaderboard


@for_everyone
def top_1(past: Past) -> Iterator[Document]:
    """The trace of the last round's champion, with its label and score."""
    yield past.latest.champion.trace


@with_advice
@for_everyone
def advice(past: Past, *, rounds: Count = 1) -> Iterator[Document]:
    """What each player wrote for the others after the last round, and no trace."""
    for earlier in past.last(rounds):
        yield from earlier.advice


@for_everyone
def latest(past: Past, *, rounds: Count = 1) -> Iterator[Document]:
    """Every trace and the leaderboard of the last round."""
    for earlier in past.last(rounds):
        yield earlier.leaderboard
        yield from earlier.traces


@for_everyone
def top_k(past: Past, *, k: Count = 2) -> Iterator[Document]:
    """The k best traces of the last round."""
    yield from islice(dict.fromkeys(record.trace for record in past.latest.records), k)


def sample(past: Past, *, k: Count = 2) -> Iterator[Document]:
    """Some of the last round's traces, drawn at random for each reader."""
    traces, dice = past.latest.traces, Random(derive(past.seed, past.reader))
    yield from dice.sample(traces, min(k, len(traces)))


@for_everyone
def successes(past: Past, *, least: float = 1.0) -> Iterator[Document]:
    """Every earlier trace that scored at least 1, such as a task that was answered correctly."""
    for earlier in past.rounds:
        yield from (record.trace for record in earlier.records if record.score >= least)


@for_everyone
def failures(past: Past) -> Iterator[Document]:
    """Every earlier trace that scored below its round's mean."""
    for earlier in past.rounds:
        usual = mean(record.score for record in earlier.records)
        yield from (record.trace for record in earlier.records if record.score < usual)


@for_everyone
def anonymous(past: Past) -> Iterator[Document]:
    """The last round's leaderboard and traces, with nobody named."""
    hidden = anonymised(past.latest)
    yield hidden.leaderboard
    yield from hidden.traces


@for_everyone
def delayed(past: Past, *, rounds: Count = 2) -> Iterator[Document]:
    """Every trace and leaderboard, some rounds late."""
    for earlier in past.rounds:
        if earlier.number <= past.latest.number - rounds:
            yield earlier.leaderboard
            yield from earlier.traces
