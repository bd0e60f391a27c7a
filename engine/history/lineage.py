"""Generations: who plays in each round of a trial, who leaves, and whose children arrive."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import accumulate
from random import Random

from ..log.events import Newcomer, Place, Replaced
from ..log.reader import Store
from ..seeds import derive
from ..study.network import Scope, scopes_of
from ..study.settings import Generations
from ..study.trials import Member, Trial

TURNOVER = "turnover"
"""The stream that says who is replaced before a round."""


def has_turnover(trial: Trial, number: int) -> bool:
    rule = trial.study.generations
    return bool(rule and number > 1 and (number - 1) % rule.every == 0)


class Lineage:
    """A trial's members, round by round, as its log has them."""

    def __init__(self, trial: Trial, store: Store) -> None:
        self._trial, self._store = trial, store
        self._members = [trial.members]
        self._by_label = {member.label: member for member in trial.members}

    def members(self, number: int) -> tuple[Member, ...]:
        """By place. For a round that has not begun, those of the last that has."""
        while self._trial.study.generations and (following := len(self._members) + 1) <= number:
            members = list(self._members[-1])
            if has_turnover(self._trial, following):
                events = self._store.results(Place(self._trial.id, following, TURNOVER))
                if not (events and isinstance(events[-1], Replaced)):
                    break
                for new in events[-1].newcomers:
                    member = Member(new.label, new.agent, new.place, True, following, new.parent)
                    members[new.place] = self._by_label[new.label] = member
            self._members.append(tuple(members))
        return self._members[min(number, len(self._members)) - 1]

    def member(self, label: str, number: int) -> Member:
        """One who played in that round or before."""
        self.members(number)
        return self._by_label[label]

    def inherits(self, what: str) -> bool:
        rule = self._trial.study.generations
        return bool(rule and what in rule.inherit)

    def source_of(self, member: Member, number: int) -> Member | None:
        """Whose episodes of that round a member remembers: its own, an ancestor's, or nobody's."""
        while member.born > number:
            if not self.inherits("memory"):
                return None
            member = self._by_label[member.parent]
        return member


def turnover(
    trial: Trial, number: int, members: Sequence[Member], scores: Mapping[str, float]
) -> Replaced:
    """`scores` has each label's mean since the last turnover, unless all its work was given up."""
    study, rule = trial.study, trial.study.generations
    assert rule
    dice = Random(derive("generations", study.seed, trial.original, trial.repeat, number))
    lots = [dice.random() for _ in members]
    # Work that was given up is no fault of the agent's, so it counts as usual.
    usual = sum(scores.values()) / max(len(scores), 1)
    fitness = [scores.get(member.label, usual) for member in members]
    mortal = [n for n, member in enumerate(members) if not study.agents[member.agent].confederate]
    order = {"age": [member.born for member in members], "score": fitness, "random": lots}[rule.by]
    count = max(int(rule.share * len(mortal) + 0.5), 1)
    leaving = frozenset(sorted(mortal, key=lambda n: (order[n], lots[n]))[:count])
    scopes, everyone = scopes_of(trial), frozenset(mortal)
    pool = cache(partial(_pool, rule, leaving, fitness))
    newcomers: list[Newcomer] = []
    for place in sorted(leaving):
        # A parent is someone in sight, so that nothing crosses a missing edge.
        candidates, weights = pool(scopes[place] & everyone if scopes else everyone)
        drawn = dice.choices(candidates, cum_weights=weights)[0]
        parent = members[place if rule.parents == "predecessor" else drawn]
        agent = parent.agent if "kind" in rule.inherit else members[place].agent
        others = sorted({*study.subjects} - {agent}) if trial.condition == "social" else ()
        chance, which = dice.random(), dice.random()
        if others and chance < rule.mutation:
            agent = others[int(which * len(others))]
        name = "copy" if trial.condition == "self" else agent
        label = f"{name}-{(number - 1) // rule.every * len(members) + place + 1}"
        newcomers.append(Newcomer(place, label, agent, members[place].label, parent.label))
    return Replaced(tuple(newcomers))


def _pool(
    rule: Generations, leaving: Scope, fitness: Sequence[float], seen: Scope
) -> tuple[list[int], list[float] | None]:
    """The places that a parent is drawn from, and their running weights."""
    places = sorted(seen)
    if rule.parents == "survivor":
        return sorted(seen - leaving) or places, None
    scores = [fitness[place] for place in places]
    if rule.parents == "best":
        best = max(scores)
        return [place for place in places if fitness[place] == best], None
    floor = min(*scores, 0)
    weights = list(accumulate(score - floor for score in scores))
    return places, weights if weights[-1] > 0 else None
