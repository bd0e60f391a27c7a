"""How often, and where, another model would have moved otherwise in recorded episodes."""

from collections import Counter

from msgspec import Struct

from ...engine.arena import Action
from ...engine.log.events import Advised, Compared
from ...engine.log.reader import Store
from ...engine.study.settings import Study
from ...engine.study.trials import trials_of
from ...replay.diff_runs import in_order


class Agreement(Struct, frozen=True):
    model: str
    asked: int
    same: int
    differed: int
    faults: int
    """Answers that were no legal move. They are neither the same nor different."""
    share_differed: float | None
    """Of the legal answers."""


class Decision(Struct, frozen=True):
    model: str
    trial: str
    episode: str
    step: int
    recorded: Action
    chosen: Action | None
    fault: str | None


class Decisions(Struct, frozen=True):
    origin: str
    round: int
    target: str
    episodes: int
    """Counted once for each seat of the target's and each replacement."""
    episodes_planned: int
    replacements: list[Agreement]
    differences: list[Decision]
    faults: list[Decision]


def seats_to_compare(store: Store, study: Study) -> Counter[str]:
    """By trial, the target's recorded episodes that each replacement is asked about."""
    if not (test := study.shadow) or test.plays:
        return Counter()
    return Counter(
        trial
        for trial in test.trials
        for stream, end in store.finished(trial, test.round)
        for seat in end.seats
        if seat.agent == test.target and test.stream in (None, stream)
    )


def decisions(store: Store, study: Study) -> Decisions | None:
    if not (test := study.shadow) or test.plays:
        return None
    models = {arm.name: arm.model or "" for arm in trials_of(study)[0].arms}
    same, others = Counter[str](), list[Decision]()
    # The seats of one episode are listed together, by step.
    moves = [(p._replace(stream=p.stream.rpartition("/")[0]), m) for p, m in store.every(Compared)]
    for place, move in sorted(moves, key=lambda pair: (in_order(pair[0]), pair[1].step)):
        model = models[place.arm or ""]
        if move.same:
            same[model] += 1
            continue
        episode = place.stream.partition("|play/")[2]
        sides = move.recorded, move.chosen
        others.append(Decision(model, place.trial, episode, move.step, *sides, move.fault or None))

    def agreement(model: str) -> Agreement:
        faulty = [bool(other.fault) for other in others if other.model == model]
        differed, faults = faulty.count(False), faulty.count(True)
        legal = same[model] + differed
        share = differed / legal if legal else None
        return Agreement(model, legal + faults, same[model], differed, faults, share)

    return Decisions(
        test.origin,
        test.round,
        test.target,
        sum(1 for _ in store.every(Advised)),
        seats_to_compare(store, study).total() * len(models),
        list(map(agreement, test.replacements)),
        [other for other in others if not other.fault],
        [other for other in others if other.fault],
    )
