"""What a pilot's sealed rounds used, for each group of trials, agent and round."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

import msgspec

from ...engine.log.events import Finished, Noted, Place, Replied, Sealed
from ...engine.log.reader import Store
from ...engine.log.usage import Usage
from ...engine.parts import rebuild
from ...engine.spending.bill import Charge
from ...engine.study.settings import HELD_OUT, JUDGE
from ...engine.study.trials import Trial, hidden_trials, trials_of

_USUAL_CHARS_PER_TOKEN = 4.0
_REPLIES = (
    "SELECT trial, round, stream, at, body FROM events"
    " WHERE kind IN ('replied', 'failed') ORDER BY id"
)
_BEGAN = "SELECT min(at) FROM events WHERE trial = ? AND round = ? AND stream = ?"
_WAITS = 500


class Spent(NamedTuple):
    """For one purpose. Each figure is for one player and round, or for a trial's shared calls."""

    usd: float = 0
    calls: float = 0
    input: float = 0
    cached: float = 0
    output: float = 0
    opening: float = 0
    """The tokens of a conversation's first request."""


@dataclass
class Player:
    """One agent in one group of trials. The agent "" makes the summaries and the reviews."""

    trial: Trial
    agent: str
    rounds: dict[int, dict[str, Spent]] = field(default_factory=dict[int, dict[str, Spent]])
    """By round and purpose."""
    notes_chars: float = 0
    """What it took from its channel into round 2."""
    trace_chars: float = 0
    chars_per_token: float = _USUAL_CHARS_PER_TOKEN
    call_s: float = 0


def group_of(trial: Trial) -> str:
    before, _, after = trial.id.partition(f"/{trial.channel}/{trial.repeat}")
    return f"{before}/{trial.channel}/*{after}"


def players_in(trial: Trial, agent: str) -> int:
    return sum(member.agent == agent for member in trial.members) if agent else 1


@dataclass
class Measured:
    players: dict[tuple[str, str], Player]
    """By group and agent."""
    usd_of: dict[tuple[str, int], float]
    """By group and repeat, sealed or not, and hidden or not."""
    is_priced: bool


def measure(store: Store) -> Measured:
    study = store.opened().study
    trials = {trial.id: trial for trial in (*trials_of(study), *hidden_trials(study))}
    sealed = {place[:2] for place, _ in store.every(Sealed) if not place.arm}
    repeats: dict[tuple[str, int], int] = defaultdict(int)
    for name, number in sealed:
        repeats[group_of(trials[name]), number] += 1
    streams: dict[tuple[Place, str], list[tuple[float, Charge]]] = defaultdict(list)
    found, read = Measured({}, defaultdict(float), True), msgspec.json.Decoder(Charge).decode
    for *at, when, body in store.query(_REPLIES):
        place, charge = Place(*at), read(body)
        if charge.is_reply and place.trial in trials:
            found.usd_of[group_of(own := trials[place.trial]), own.repeat] += charge.usd or 0
            found.is_priced &= charge.usd is not None
            if place[:2] in sealed and place.arm != HELD_OUT:
                agent = "" if charge.agent.startswith(JUDGE) else charge.agent
                streams[place, agent].append((when, charge))
    parts: dict[tuple[str, str, int, str], list[list[Charge]]] = defaultdict(list)
    waits: dict[tuple[str, str], list[float]] = defaultdict(list)
    for (place, agent), replies in streams.items():
        trial = trials[place.trial]
        if (key := (group_of(trial), agent)) not in found.players:
            found.players[key] = Player(
                trial, agent, chars_per_token=_chars_per_token(store, place)
            )
        parts[*key, place.round, place.purpose].append([charge for _, charge in replies])
        began = store.value(_BEGAN, place) if len(waits[key]) < _WAITS else None
        times = [began, *(when for when, _ in replies)] if began else []
        waits[key] += (later - earlier for earlier, later in pairwise(times))
    for (group, agent, number, purpose), conversations in parts.items():
        player = found.players[group, agent]
        share = repeats[group, number] * players_in(player.trial, agent)
        player.rounds.setdefault(number, {})[purpose] = _spent(conversations, share)
        player.call_s = median(waits[group, agent] or [0])
    _add_sizes(store, trials, found.players)
    return found


def _spent(conversations: list[list[Charge]], share: int) -> Spent:
    charges = [charge for conversation in conversations for charge in conversation]
    usages = [charge.usage or Usage(0, 0) for charge in charges]
    return Spent(
        sum(charge.usd or 0 for charge in charges) / share,
        len(charges) / share,
        sum(usage.input for usage in usages) / share,
        sum(usage.cache_read for usage in usages) / share,
        sum(usage.output for usage in usages) / share,
        fmean((first.usage or Usage(0, 0)).input for first, *_ in conversations),
    )


def _chars_per_token(store: Store, place: Place) -> float:
    for _, effect, parts in rebuild(store.rows(place), store.part):
        if isinstance(effect, Replied) and effect.usage and effect.usage.input:
            return sum(map(len, parts)) / effect.usage.input
    return _USUAL_CHARS_PER_TOKEN


def _add_sizes(
    store: Store, trials: dict[str, Trial], players: dict[tuple[str, str], Player]
) -> None:
    notes, traces = defaultdict[object, list[int]](list), defaultdict[str, list[int]](list)
    for place, noted in store.every(Noted):
        if place.round == 2:
            notes[group_of(trials[place.trial]), noted.agent].append(len(noted.notes))
    for place, end in store.every(Finished):
        traces[group_of(trials[place.trial])].append(end.trace_chars)
    for key, player in players.items():
        player.notes_chars, player.trace_chars = fmean(notes[key] or [0]), fmean(traces[key[0]])
