"""Carries a pilot's measured use on to later rounds, in which memories and histories are longer."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple, cast

from ...engine.agent import MethodSize, Volume
from ...engine.arena import Outcome
from ...engine.channel import Document
from ...engine.errors import BadInput
from ...engine.history.offers import Offers
from ...engine.history.records import publish
from ...engine.log.events import Finished, Place, Seat
from ...engine.log.usage import Usage
from ...engine.study.network import scopes_of
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.settings import EXCERPT, is_paid
from ...engine.study.trials import Trial
from .measured import Measured, Player, Spent, group_of, players_in

if TYPE_CHECKING:
    from ...agents.models.registry import Models

_LISTED_CHARS = 80
_LONGEST_LIST_CHARS = 10_000
_ROUNDS_TRIED = 32


class Need(NamedTuple):
    """What one trial takes, up to the end of some round."""

    usd: float = 0
    calls: float = 0
    seconds: float = 0
    """If nothing waits for a place."""
    busy_s: float = 0
    """The time of all its calls added up."""


class Projection:
    def __init__(self, resolved: ResolvedStudy, measured: Measured) -> None:
        self._resolved, self._measured = resolved, measured
        self.trials = [trial for trial in resolved.trials if trial.repeat == 1]
        self.unmeasured = 0
        """How many of those the pilot lacks, so that the most alike stands in."""
        self._players = {trial: [*self._players_of(trial)] for trial in self.trials}

    def _players_of(self, trial: Trial) -> Iterator["_Growth"]:
        study, group, is_measured = trial.study, group_of(trial), True
        agents = {m.agent for m in trial.members if is_paid(study.agents[m.agent].model)}
        is_summarised = (
            trial.channel in self._resolved.summarised and study.summary.model != EXCERPT
        )
        shared = [""] * (is_summarised or any(map(is_paid, study.panel_of(trial.arena))))
        for agent in (*sorted(agents), *shared):
            found = self._measured.players.get((group, agent))
            is_measured &= found is not None
            yield _Growth(self._resolved, trial, agent, found or self._most_alike(trial, agent))
        self.unmeasured += not is_measured

    def _most_alike(self, trial: Trial, agent: str) -> Player:
        def model(of: Trial, label: str) -> str:
            return label and of.study.model(of.study.agents[label].model).id

        known = self._measured.players.values()
        same = [
            p
            for p in known
            if p.trial.arena == trial.arena and model(p.trial, p.agent) == model(trial, agent)
        ]
        if not same:
            who = f"{agent}'s model" if agent else "the summary model or the judges"
            raise BadInput(
                f"the pilot has no finished round with {who} in {trial.arena}. Play two rounds of "
                "the study first, with --repeats 1-3 --rounds 2."
            )
        alike = trial.channel, agent, trial.condition
        return max(
            same,
            key=lambda p: [
                a == b
                for a, b in zip((p.trial.channel, p.agent, p.trial.condition), alike, strict=True)
            ],
        )

    def need(self, trial: Trial, rounds: int) -> Need:
        """With the held-out episodes of a trial that ends after so many rounds."""
        size, rounds = trial.study.size_of(trial.arena), min(rounds, trial.rounds)
        tested = {after + 1 for after in size.held_out_after or [rounds] if after <= rounds}
        share = size.held_out / trial.rollouts
        usd = calls = seconds = busy_s = 0.0
        for number in range(1, rounds + 1 + bool(share and rounds + 1 in tested)):
            plays, longest_s = (number <= rounds) + share * (number in tested), 0.0
            for growth in self._players[trial]:
                count, call_s, own_s = players_in(trial, growth.agent), growth.pilot.call_s, 0.0
                for purpose, spent in growth.at(number).items():
                    times = count * (plays if purpose == "play" else 1)
                    usd, calls = usd + times * spent.usd, calls + times * spent.calls
                    busy_s += times * spent.calls * call_s
                    own_s += spent.calls * call_s / (trial.rollouts if purpose == "play" else 1)
                longest_s = max(longest_s, own_s)
            seconds += longest_s
        return Need(usd, calls, seconds, busy_s)


class _Growth:
    """One agent's use in each round: as measured, plus what its prompts gain after the pilot."""

    def __init__(self, resolved: ResolvedStudy, trial: Trial, agent: str, pilot: Player) -> None:
        self.agent, self.pilot = agent, pilot
        self._trial, self._cell = trial, resolved.of(trial.id)
        self.at = cache(self._at)
        self._offered = cache(self._offer)

    def _at(self, number: int) -> dict[str, Spent]:
        rounds = self.pilot.rounds
        last = min(number, max(rounds))
        if last == 1 < number and self.agent:
            raise BadInput(
                f"the pilot has only one round of {group_of(self.pilot.trial)}, which shows no "
                "reading or learning. Play a second, with --rounds 2."
            )
        if last == number or not self.agent:
            return rounds.get(last, {})
        now, then = self._added_chars(number), self._added_chars(last)
        return {
            purpose: self._longer(spent, now.get(purpose, 0) - then.get(purpose, 0))
            for purpose, spent in rounds[last].items()
        }

    def _longer(self, spent: Spent, chars: float) -> Spent:
        """Each call's input grows, and as much of that comes from the cache as in the pilot."""
        if not (spent.input and chars):
            return spent
        model = self._trial.study.agents[self.agent].model
        tariff = cast("Models", self._cell.models).routes[model].tariff
        times = 1 + chars / self.pilot.chars_per_token * spent.calls / spent.input

        def cost(scale: float) -> float:
            each = (spent.input * scale, spent.output, spent.cached * scale)
            return tariff.cost(Usage(*(round(tokens / spent.calls) for tokens in each))) or 0

        return spent._replace(usd=spent.usd * (cost(times) / cost(1) if cost(1) else times))

    def _added_chars(self, number: int) -> dict[str, float]:
        history, method = self._trial.study.history, self._method(number, self._scale)
        documents, chars = self._offered(min(number - 1, _ROUNDS_TRIED))
        if number - 1 > _ROUNDS_TRIED and chars > self._offered(_ROUNDS_TRIED - 1)[1]:
            documents, chars = (n * (number - 1) / _ROUNDS_TRIED for n in (documents, chars))
        # Quoting makes records longer than the channel says.
        quoted = max(self.pilot.notes_chars / (self._offered(1)[1] or float("inf")), 1)
        shown = min(chars * quoted, history.budget_chars) if history.delivery == "prompt" else 0
        listed = min(documents * _LISTED_CHARS, _LONGEST_LIST_CHARS)
        return {
            "play": method.opening_chars + method.move_chars + shown,
            "read": method.opening_chars + listed,
            "learn": method.call_chars,
        }

    def _method(self, number: int, scale: float) -> MethodSize:
        member = next(member for member in self._trial.members if member.agent == self.agent)
        sharing = 1 if member.is_alone else players_in(self._trial, self.agent)
        latest, episode_chars = sharing * self._trial.rollouts, self.pilot.trace_chars * scale
        lesson = self.pilot.rounds[max(self.pilot.rounds)].get("learn", Spent(calls=1))
        answer_chars = lesson.output / lesson.calls * self.pilot.chars_per_token * scale
        sizes = round(episode_chars), 0, round(answer_chars)
        volume = Volume((number - 1) * latest, latest, *sizes, False)
        return self._cell.population.method_size(self.agent, volume)

    @cached_property
    def _scale(self) -> float:
        """Fits what the method says of its size to how far the opening grew in round 2."""
        first, second = (self.pilot.rounds.get(n, {}).get("play", Spent()).opening for n in (1, 2))
        grown = (second - first) * self.pilot.chars_per_token - self.pilot.notes_chars
        said = self._method(2, 1).opening_chars - self._method(1, 1).opening_chars
        is_own = self.pilot.trial.id.startswith(group_of(self._trial).partition("*")[0])
        return min(max(grown / said, 0.1), 10) if said and is_own else 1

    def _offer(self, rounds: int) -> tuple[float, float]:
        """How many documents the channel has after so many rounds, and their length."""
        trial, scopes = self._trial, scopes_of(self._trial)
        seen = round(sum(map(len, scopes)) / len(scopes)) if scopes else len(trial.members)
        labels = [member.label for member in trial.members[:seen]]
        seats = [
            Seat(label, label, rollout, Outcome(float((n + rollout) % 2)), 1)
            for n, label in enumerate(labels)
            for rollout in range(1, trial.rollouts + 1)
        ]
        ends = {
            f"play/{s.label}/{s.rollout}": Finished("", (s,), round(self.pilot.trace_chars))
            for s in seats
        }
        text = "." * round(self.pilot.trace_chars)
        past = [
            publish(n, {Place("", n, at): end for at, end in ends.items()}, 0, lambda _: text)
            for n in range(1, rounds + 1)
        ]
        if not past:
            return 0, 0
        summary, options = Document("summary", "", round=rounds), trial.study.channel_options
        channel = self._cell.channels[trial.channel]
        offers = Offers(channel, past, labels, summary, options.get(trial.channel))
        _, offered = offers.open(labels[0], labels[:1] if trial.study.history.own_traces else ())
        return offered.documents, offered.chars
