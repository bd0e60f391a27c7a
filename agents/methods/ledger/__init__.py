"""Ledger, kibitz's own method: rules tied to their evidence, and exploration on purpose."""

from collections.abc import Iterator

from ....engine.agent import MethodSize, Volume
from ...models.wire.base import Text
from ..base import Method, Situation
from ..episodes import Episode
from ..lesson import Lesson
from ..memory import MemoryOptions, episodes_text, within_budget
from .claims import Claim, LedgerMemory
from .exploring import experiment_moves, experiment_text, untried
from .revising import claims_text, disputes, recheck, take_remarks, update

_FAILURES_BEFORE_REKEYING = 2
_REMINDER_CHARS = 400


class LedgerOptions(MemoryOptions, frozen=True, kw_only=True):
    recheck: bool = True
    separate: bool = True
    explore: bool = True


class Ledger(Method[LedgerOptions, LedgerMemory]):
    """Keeps claims with quoted evidence, re-checks disputed ones, and runs experiments."""

    options_type = LedgerOptions
    memory_type = LedgerMemory
    needs_length = True
    _taken_earlier: frozenset[str] | None = None
    """Only a short cut, for the one episode that an instance serves."""

    async def review(self, memory: LedgerMemory, episode: Episode, lesson: Lesson) -> LedgerMemory:
        key = self._key(memory, episode.opening, episode.number)
        take_remarks(memory, episode, key)
        await update(memory, episode, key, lesson, self.options.separate)
        if self.options.recheck:
            await recheck(memory, key, lesson)
        failed = sum(claim.scope == "instance" and claim.failed_later for claim in memory.claims)
        memory.keyed_by_episode |= failed >= _FAILURES_BEFORE_REKEYING
        return memory

    async def prepare(self, memory: LedgerMemory, lesson: Lesson) -> LedgerMemory:
        best = max(reversed(lesson.episodes), key=lambda episode: episode.score)
        others = (episode for episode in reversed(lesson.episodes) if episode is not best)
        # A best episode that is too long by itself does not keep the others out.
        shown = within_budget([*within_budget([best], self.options), *others], self.options)
        memory.shown = [episode.number for episode in shown]
        return memory

    def recall(self, memory: LedgerMemory, now: Situation) -> Text:
        shown = [now.episodes[number - 1] for number in memory.shown]
        claims = claims_text(self._claims(memory, now), self.prompts)
        return [*episodes_text(shown, self.options, self.prompts), *claims]

    def brief(self, memory: LedgerMemory, now: Situation) -> Text:
        remarks = self.prompts.text("ledger_remarks") if self._claims(memory, now) else ""
        return [*self.recall(memory, now), remarks, self._goal(memory, now)]

    def _goal(self, memory: LedgerMemory, now: Situation) -> str:
        if not self._experiments(now):
            return self.prompts.text("ledger_last_round") if now.is_last_round else ""
        claims, has_untried = self._claims(memory, now), bool(self._untried(now))
        experiment = experiment_text(claims, memory.experiments, has_untried, self.prompts)
        moves = experiment_moves(now.episodes)
        length = "ledger_first_moves" if moves else "ledger_whole_episode"
        return experiment + self.prompts.text(length, moves=moves)

    def remind(self, memory: LedgerMemory, now: Situation) -> Text:
        return ["".join(self._reminders(memory, now))]

    def _reminders(self, memory: LedgerMemory, now: Situation) -> Iterator[str]:
        disputed = dict.fromkeys(name for name, _, _ in disputes(now.moves))
        claims = self._claims(memory, now) if disputed else {}
        if names := [name for name in disputed if name in claims]:
            yield self.prompts.text("ledger_move_disputed", claims=", ".join(names))
        exploring = False
        if self._experiments(now):
            moves = experiment_moves(now.episodes)
            exploring = moves is None or len(now.moves) < moves
            yield self.prompts.text("ledger_move_experiment" if exploring else "ledger_move_score")
        if (
            (exploring or not now.moves)
            and not now.is_last_round
            and (actions := self._untried(now))
        ):
            yield self.prompts.text("ledger_move_untried", actions="; ".join(actions))

    def _untried(self, now: Situation) -> list[str]:
        if self._taken_earlier is None:
            self._taken_earlier = frozenset[str]().union(*(e.taken for e in now.episodes))
        return untried(now, self._taken_earlier)

    def _experiments(self, now: Situation) -> bool:
        return self.options.explore and bool(now.episodes) and not now.is_last_round

    def _key(self, memory: LedgerMemory, opening: str, episode: int) -> str:
        return memory.key(opening, episode) if self.options.separate else ""

    def _claims(self, memory: LedgerMemory, now: Situation) -> dict[str, Claim]:
        return memory.applicable(self._key(memory, now.opening, len(now.episodes) + 1))

    def size(self, volume: Volume) -> MethodSize:
        claims = volume.earlier * volume.answer_chars
        raw = min(volume.earlier * volume.episode_chars, self.options.budget_chars)
        calls = volume.latest * (2 if volume.high and self.options.recheck else 1)
        reminder = _REMINDER_CHARS if volume.high else 0
        return MethodSize(claims + raw, reminder, calls, claims + volume.episode_chars)
