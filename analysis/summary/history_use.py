"""How agents took in the past: by reading their channel, and through their method."""

from collections import Counter, defaultdict
from functools import lru_cache

from ...engine.log.events import Learnt, Noted, Offered, Place, Read
from ...engine.log.reader import Store
from ...engine.study.factors import cells_of
from ...engine.study.settings import HELD_OUT
from ...engine.study.trials import Trial, trials_of
from ..rows import InCell


class HistoryUse(InCell, frozen=True):
    """One agent's reading and learning in one condition."""

    arena: str
    channel: str
    condition: str
    agent: str
    stages: int
    """The reading stages with anything to read."""
    unread: float
    """The mean share of the offered characters that a stage did not show."""
    empty_notes: int
    faults: int
    learning_calls: int = 0
    learning_faults: int = 0
    """Learning calls whose reply was unusable."""
    trimmed_with_memory: int = 0
    """Episodes and lessons in which a prompt that held its memory was cut to fit the context."""
    trimmed: int = 0
    """Its episodes, readings and lessons in which a conversation was cut to fit the context."""
    repairs: int = 0
    """Slips in its reading that were repaired."""
    lookups: int | None = None
    """Its history calls during play, where it had anything to look up."""
    is_in_prompt: bool = False
    """Whether its history came in the prompt, so that the budget chose what went unread."""
    forked: bool = False


Key = tuple[int, str, str, str, str]
"""A cell's place among the cells, an arena, a channel, a condition and an agent."""

_CALLS = """
SELECT count(*) FROM events INDEXED BY events_by_place
WHERE trial = ? AND round = ? AND stream = ? AND kind = 'replied'
"""
_TRIMMED = """
SELECT DISTINCT cut.trial, cut.round, cut.stream, json_extract(CAST(reply.body AS TEXT), '$.agent')
FROM events cut JOIN events reply USING (trial, round, stream)
WHERE cut.kind = 'trimmed' AND reply.seq = cut.seq + 1 AND +reply.kind = 'replied'
"""


def history_use(store: Store) -> list[HistoryUse]:
    cells = cells_of(store.opened().study)
    trials: dict[str, list[tuple[int, Trial]]] = defaultdict(list)
    for index, cell in enumerate(cells):
        for trial in trials_of(cell.study):
            trials[trial.id].append((index, trial))

    def keys(place: Place, agent: str) -> list[Key]:
        return [
            (index, trial.arena, trial.channel, trial.condition, agent)
            for index, trial in trials[place.trial]
            if (place.round <= trial.rounds or place.round in trial.held_out)
            and agent in cells[index].study.agents
        ]

    offered = {place: event.chars for place, event in store.every(Offered) if event.chars}
    shown, lookups, end_of = Counter[object](), Counter[Key](), lru_cache(4096)(store.score_of)
    for place, read in store.every(Read):
        if place.purpose == "read":
            shown[place] += read.chars
        elif place.arm in (None, HELD_OUT) and (end := end_of(place)):
            lookups.update(keys(place, end.seats[read.seat].agent))
    stages: dict[Key, list[tuple[float, Noted]]] = defaultdict(list)
    for place, noted in sorted(store.every(Noted), key=lambda pair: pair[0]):
        if place in offered and not place.arm:
            unread = max(1 - shown[place] / offered[place], 0)
            for key in keys(place, noted.agent):
                is_in_play = cells[key[0]].study.history.delivery == "play"
                if is_in_play:
                    lookups[key] += 0
                if place in shown or not is_in_play:
                    stages[key].append((unread, noted))
    calls, faults, trimmed = Counter[Key](), Counter[Key](), Counter[Key]()
    for place, learnt in store.every(Learnt):
        for key in keys(place, learnt.agent):
            calls[key] += store.value(_CALLS, place)
            faults[key] += learnt.faults
    cut = Counter[Key]()
    for *where, agent in store.query(_TRIMMED):
        place = Place._make(where)
        for key in keys(place, agent):
            cut[key] += not place.arm
            trimmed[key] += place.round > 1 and place.purpose in ("play", "learn") and key in calls
    return [
        HistoryUse(
            *row[1:],
            len(found := stages.get(row, [])),
            sum(unread for unread, _ in found) / max(len(found), 1),
            sum(not noted.notes.strip() for _, noted in found),
            sum(noted.faults for _, noted in found),
            calls[row],
            faults[row],
            trimmed[row],
            cut[row],
            sum(noted.repairs for _, noted in found),
            lookups.get(row),
            cells[row[0]].study.history.delivery == "prompt",
            levels=cells[row[0]].levels,
        )
        for row in sorted(stages.keys() | lookups.keys() | calls.keys() | (+cut).keys())
    ]
