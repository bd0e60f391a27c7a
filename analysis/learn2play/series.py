"""A run's learning games, and each agent's episodes in them, from the facts that they logged."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count, takewhile
from statistics import fmean
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from ...engine.plugins import is_file
from ...engine.study.names import HELD_FIXED, base_of
from ...engine.study.settings import Study
from ...engine.study.trials import trials_of
from ..rows import InCell
from ..tables import Row

Kind = Literal["fixed", "reshuffled", "held-fixed"]


class Facts(Struct, frozen=True):
    """An arena whose outcomes carry these is a learning game."""

    kind: Literal["fixed", "reshuffled"]
    window: Annotated[int, Meta(ge=1)]
    weight: Annotated[float, Meta(gt=0)] = 1
    origin: str | None = None
    commands: list[str] | None = None
    targets: dict[str, int | None] = {}


class ScoredEpisode(NamedTuple):
    rollout: int
    score: float
    """Normalised, unless the game is raw."""
    facts: Facts


class SuiteGame(Struct, frozen=True):
    arena: str
    suite: str
    control_of: str | None
    """The ordinary arena that this one holds fixed. A control is in no aggregate."""
    rounds: int
    facts: Facts | None
    """None until one of its episodes has finished."""
    kind: Kind | None
    origins: list[str]
    raw: bool
    """Whether any episode lacks a reference."""

    @property
    def window(self) -> int:
        return min(self.facts.window, self.rounds) if self.facts else self.rounds

    @property
    def weight(self) -> float:
        return self.facts.weight if self.facts else 1


class Series(Struct, frozen=True):
    """One agent's part in one trial."""

    trial: str
    repeat: int
    rounds: list[list[ScoredEpisode]]
    """The complete rounds, from the first."""

    def scores(self, length: int) -> list[float]:
        return [fmean(episode.score for episode in played) for played in self.rounds[:length]]

    def rollouts(self, length: int) -> Iterator[Sequence[ScoredEpisode]]:
        """Each rollout number's episodes, one for each round."""
        return zip(*self.rounds[:length], strict=True)


class Entry(Struct, frozen=True):
    """All of one entrant's trials of one game."""

    game: SuiteGame
    trials: list[Series]

    def finished(self, length: int) -> list[Series]:
        return [series for series in self.trials if len(series.rounds) >= length]


class Entrant(NamedTuple):
    suite: str
    condition: str
    channel: str
    agent: str
    forked: bool


class EntrantRow(InCell, frozen=True):
    suite: str
    condition: str
    channel: str
    agent: str
    forked: bool


Entries = dict[Entrant, list[Entry]]


def entries_of(study: Study, rows: list[Row], forked: Collection[tuple[str, str]]) -> Entries:
    """`rows` are those of complete rounds, with their facts."""
    logged: dict[str, list[tuple[Row, Facts]]] = defaultdict(list)
    for row in rows:
        if facts := _facts(row):
            logged[row["arena"]].append((row, facts))
    games = _games(study, logged)
    played: dict[tuple[str, str], dict[int, list[ScoredEpisode]]] = defaultdict(dict)
    for arena, found in logged.items():
        for row, facts in sorted(found, key=lambda pair: pair[0]["rollout"]):
            episode = ScoredEpisode(
                row["rollout"], row["score" if games[arena].raw else "normalised"], facts
            )
            played[row["trial"], row["agent"]].setdefault(row["round"], []).append(episode)
    mixed = {(games[arena].suite, channel) for arena, channel in forked if arena in games}
    entries: dict[Entrant, dict[str, Entry]] = defaultdict(dict)
    for trial in trials_of(study):
        if game := games.get(trial.arena):
            for agent in dict.fromkeys(member.agent for member in trial.members):
                if study.agents[agent].confederate:
                    continue
                is_mixed = (game.suite, trial.channel) in mixed
                entrant = Entrant(game.suite, trial.condition, trial.channel, agent, is_mixed)
                own = played[trial.id, agent]  # A round that was given up ends the series.
                rounds = [own[number] for number in takewhile(own.__contains__, count(1))]
                entry = entries[entrant].setdefault(game.arena, Entry(game, []))
                entry.trials.append(Series(trial.id, trial.repeat, rounds))
    return {entrant: list(found.values()) for entrant, found in entries.items()}


def _facts(row: Row) -> Facts | None:
    try:
        return msgspec.convert(row["facts"], Facts) if row["facts"] else None
    except msgspec.ValidationError:
        return None  # Other arenas log facts of their own.


def _family(arena: str) -> str:
    """The suite's name, or the file that defines the arena."""
    base = base_of(arena)
    return base.rpartition(":" if is_file(base) else "/")[0] or base


def _games(study: Study, logged: dict[str, list[tuple[Row, Facts]]]) -> dict[str, SuiteGame]:
    """Games that have not begun are among them, so that an aggregate can say what it lacks."""
    families = set(map(_family, logged))
    arenas = [arena for arena in study.arenas if _family(arena) in families]
    facts = {arena: found[0][1] for arena, found in logged.items()}
    kinds: dict[str, Kind] = {base_of(arena): found.kind for arena, found in facts.items()}

    def is_held(arena: str) -> bool:
        unmoving = study.options[arena].get("worlds") == "fixed"
        tagged = arena.endswith(f"@{HELD_FIXED}")
        return tagged or (unmoving and kinds.get(base_of(arena)) == "reshuffled")

    def variants(arena: str) -> list[str]:
        """Those that count for this game: the ordinary ones, if there are any."""
        same = sorted(other for other in arenas if base_of(other) == base_of(arena))
        return [other for other in same if not is_held(other)] or same

    def game(arena: str) -> SuiteGame:
        counted, found = variants(arena), logged.get(arena, [])
        ordinary = arena if arena in counted else counted[0]
        # One game under two sets of options would otherwise count twice in its suite.
        tag = ordinary.removeprefix(base_of(arena)) if len(counted) > 1 else ""
        kind = kinds.get(base_of(arena))
        return SuiteGame(
            arena,
            _family(arena) + tag,
            None if arena == ordinary else ordinary,
            study.rounds_of(arena),
            facts.get(arena),
            "held-fixed" if kind == "reshuffled" and is_held(arena) else kind,
            sorted({f.origin for row, f in found if f.origin and row["normalised"] is not None}),
            any(row["normalised"] is None for row, _ in found),
        )

    return {arena: game(arena) for arena in arenas}
