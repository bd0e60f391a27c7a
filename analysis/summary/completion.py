"""What each condition finished, what was given up, and which rows therefore count."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ...engine.history.lineage import TURNOVER, Lineage
from ...engine.log.events import Abandoned, Failed, Place
from ...engine.log.reader import Store
from ...engine.study.settings import HELD_OUT, Study
from ...engine.study.trials import Member, episodes_per_round, league_of, trials_of
from ..rows import InCell
from ..tables import Row


class GivenUp(Struct, frozen=True):
    """Work that a user gave up, which is never scored."""

    trial: str
    round: int
    stream: str
    arm: str | None
    is_episode: bool
    agents: list[str]
    """Whose scores in this round count in no result, since they lack a game or its preparation."""
    reason: str


def given_up(store: Store, study: Study) -> list[GivenUp]:
    trials, rows = {trial.id: trial for trial in trials_of(study)}, list[GivenUp]()
    lineages: dict[str, Lineage] = {}
    for place, end in sorted(store.every(Abandoned), key=lambda pair: pair[0]):
        if not (trial := trials.get(place.trial)):
            continue
        is_for_held_out = place.round in trial.held_out and (place.arm or place.purpose != "play")
        is_planned = place.round <= trial.rounds if not place.arm else place.arm != HELD_OUT
        if not (is_planned or is_for_held_out):
            continue
        name = place.stream.partition("/")[2].partition("/")[0]
        # At a table, or without a summary or advice, it is not the same round for anyone.
        is_shared = place.purpose in ("summary", "advice", TURNOVER) or league_of(trial)
        if trial.id not in lineages:
            lineages[trial.id] = Lineage(trial, store)
        members = lineages[trial.id].members(place.round)
        agents = {m.agent for m in members if is_shared or _lacks(m, name, place)}
        rows.append(GivenUp(*place, place.arm, place.purpose == "play", sorted(agents), end.reason))
    return rows


def _lacks(member: Member, name: str, place: Place) -> bool:
    """`name` is the label or learner whose stream was given up. An heir lacks its lesson too."""
    is_heir = place.purpose == "learn" and (member.parent, member.born) == (name, place.round)
    return is_heir or name in (member.label, member.agent)


def history_rows(study: Study, episodes: Iterable[Row]) -> list[Row]:
    """Without shadow arms, and under the channel that each set out with."""
    channels = {trial.id: trial.channel for trial in trials_of(study)}
    own = (row for row in episodes if row["arm"] in (None, HELD_OUT))
    return [row | {"channel": channels[row["trial"]]} for row in own]


def measured(rows: Iterable[Row]) -> list[Row]:
    """Without confederates, or the copies whose place in a network is unlike their agent's."""
    return [row for row in rows if row.get("counted", True)]


def in_complete_rounds(study: Study, rows: list[Row], missing: Sequence[GivenUp]) -> list[Row]:
    """The rows of the rounds, and of the arms, in which an agent has all that was planned."""
    planned = {
        (trial.id, is_held_out): episodes_per_round(trial, is_held_out=is_held_out)
        for trial in trials_of(study)
        for is_held_out in (False, True)
    }
    played = Counter((row["trial"], row["round"], row["arm"]) for row in rows if row["seat"] == 0)
    played.update((gap.trial, gap.round, gap.arm) for gap in missing if gap.is_episode)
    lacking = {(gap.trial, gap.round, gap.arm, agent) for gap in missing for agent in gap.agents}
    # Held-out episodes and arms are played with what was prepared for their round.
    unprepared = (gap for gap in missing if not (gap.arm or gap.is_episode))
    arms = HELD_OUT, *{arm.name for trial in trials_of(study) for arm in trial.arms}
    lacking |= {(g.trial, g.round, arm, a) for g in unprepared for a in g.agents for arm in arms}
    return [
        row
        for row in rows
        if played[key := (row["trial"], row["round"], row["arm"])]
        == planned[row["trial"], row["arm"] == HELD_OUT]
        and (*key, row["agent"]) not in lacking
    ]


class Completion(InCell, frozen=True):
    arena: str
    channel: str
    condition: str
    episodes: int
    episodes_planned: int
    rounds: int
    """Those with all their episodes, held-out ones included. Only they count towards an effect."""
    rounds_planned: int
    failed_attempts: dict[str, int]
    """Calls that gave nothing usable, by cause. None of them is scored."""
    episodes_given_up: int = 0
    forked: bool = False


def completion(
    failures: Sequence[tuple[Place, Failed]], study: Study, rows: list[Row], missing: list[GivenUp]
) -> list[Completion]:
    trials = trials_of(study)
    cells = {t.id: (t.arena, t.channel, t.condition) for t in trials}
    played = Counter((row["trial"], row["round"], row["arm"]) for row in rows if row["seat"] == 0)
    sums = {cell: Counter[str]() for cell in cells.values()}
    failed = {cell: Counter[str]() for cell in sums}
    own = [gap for gap in missing if gap.arm in (None, HELD_OUT)]
    gaps = {(gap.trial, gap.round) for gap in own if not gap.is_episode}
    lost = Counter(cells[gap.trial] for gap in own if gap.is_episode)
    for trial in trials:
        practice = ((number, None) for number in range(1, trial.rounds + 1))
        for number, arm in (*practice, *((number, HELD_OUT) for number in trial.held_out)):
            planned = episodes_per_round(trial, is_held_out=bool(arm))
            done = played[trial.id, number, arm]
            whole = done == planned and (trial.id, number) not in gaps
            sums[cells[trial.id]].update(done=done, planned=planned, whole=whole, all=1)
    for place, failure in failures:
        if place.trial in cells:
            failed[cells[place.trial]][failure.fault or failure.cause] += 1
    return [
        Completion(
            *cell,
            n["done"],
            n["planned"],
            int(n["whole"]),
            n["all"],
            dict(failed[cell]),
            lost[cell],
        )
        for cell, n in sums.items()
    ]
