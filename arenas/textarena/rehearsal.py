"""Plays a game without an agent, to find out whether it would wrong one. This runs in a worker."""

import inspect
import io
import re
import signal
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from random import Random

from ...engine.arena import Arena
from ...engine.errors import BadInput
from .calls import impossible_call
from .listing import offered
from .outside import BLANK, Episode, Seen, Setup

_SEEDS = 3
_TRIES_PER_GAME = 300
_ENOUGH_CPU_S = 2
_HUNG_CPU_S = 60

_EXAMPLE = re.compile(r"\[(?!GAME\]|Player)\w[^\[\]\n]{0,40}\]")
_VARIABLE = re.compile(r"<\w+>|\d+|\b(?:row|col|[XYN])\b|(?<![A-Za-z])([A-Za-z])(?![A-Za-z])")
_ADDRESS = re.compile(r"\bYou are Player (\d+)")


class _Flaw(BaseException):
    """What the game does wrong. It is no Exception, which a game's own handlers would swallow."""


def problems(tables: Sequence[tuple[str, int]]) -> list[str]:
    """For each game and number of seats: why it is refused and what to do, or "" if it is sound."""
    return [_problem(game, seats) for game, seats in tables]


def _problem(game: str, seats: int) -> str:
    try:
        with redirect_stdout(io.StringIO()):
            _rehearse(game, seats)
    except BadInput as error:
        return str(error)
    except _Flaw as error:
        flaw = str(error)
    except Exception as error:
        flaw = f"crashes ({type(error).__name__}: {str(error)[:200]})"
    else:
        return ""
    table, fix = (f" with {seats} seats", " or other `seats`") if seats > 1 else ("", "")
    return (
        f"{game}{table} {flaw}, so it cannot score an agent fairly. "
        f"Choose another `game`{fix}, or install a TextArena in which this is fixed."
    )


def _rehearse(game: str, seats: int) -> None:
    first = Setup(game, seats, 0)
    with _unless_hung():
        episode = Episode(first)
        if call := impossible_call(episode.bare):
            raise _Flaw(f"crashes on some valid moves ({call})")
        _keep_silent(episode)
    began_s = time.process_time()
    if _guess_through(first) != _guess_through(first):
        raise _Flaw("goes differently from the same seed and moves")
    for seed in range(1, _SEEDS):
        if time.process_time() - began_s < _ENOUGH_CPU_S:
            _guess_through(Setup(game, seats, seed))


@contextmanager
def _unless_hung() -> Generator[None]:
    def stop(*_: object) -> None:
        raise _Flaw(f"hangs (one game took over {_HUNG_CPU_S} s of processor time)")

    # Processor time, so that a busy machine refuses no game.
    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _HUNG_CPU_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _keep_silent(episode: Episode) -> None:
    for _ in range(Arena.max_moves):
        if episode.seen.rewards is not None:
            return
        episode.send(BLANK)
    raise _Flaw(f"does not end after {Arena.max_moves:,} empty moves")


def _guess_through(setup: Setup) -> list[Seen]:
    """Play the moves on offer, or else guesses, and return all that was seen."""
    with _unless_hung():
        return _Guesser(setup).play()


class _Guesser:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._random = Random(setup.seed)
        self._examples: dict[str, None] = {}
        self._lists: set[tuple[str, ...]] = set()
        self._rejection = ""
        self._views: list[set[str]] = [set() for _ in range(setup.seats)]
        self._tried: list[str] = []
        self._episode = self._restarted()
        self._seen = [self._episode.seen]

    def play(self) -> list[Seen]:
        while self._episode.seen.rewards is None and len(self._seen) <= _TRIES_PER_GAME:
            seen = self._episode.seen
            self._check_view(seen)
            if moves := offered(seen.news):
                self._play_one_of(moves, seen.turn)
            else:
                self._examples |= dict.fromkeys(_EXAMPLE.findall(seen.news))
                self._guess()
        # A list that never changes names the kinds of move, as FrozenLake's directions do.
        if self._rejection and len(self._lists) > 1:
            raise _Flaw(self._rejection)
        return self._seen

    def _restarted(self) -> Episode:
        episode = Episode(self._setup)
        episode.bare.state.error_allowance = sys.maxsize  # So that guesses get far into the game.
        for move in self._tried:
            episode.send(move)
        return episode

    def _play_one_of(self, moves: tuple[str, ...], seat: int) -> None:
        self._lists.add(moves)
        for move in self._random.sample(moves, len(moves)):
            if self._accepts(move):
                return
            reason = self._episode.penalty.reason
            self._rejection = f"offers seat {seat} the move {move}, and then rejects it ({reason})"
        raise _Flaw(self._rejection)

    def _guess(self) -> None:
        move = self._random.choice(list(self._examples) or ["[1]"])
        if self._random.random() < 2 / 3:
            move = _VARIABLE.sub(self._varied, move)
        self._accepts(move)

    def _varied(self, part: re.Match[str]) -> str:
        """A small number, or an early letter in place of a letter."""
        number = self._random.randrange(self._random.choice((3, 5, 10)))
        return chr(ord("A" if part[1].isupper() else "a") + number) if part[1] else str(number)

    def _accepts(self, move: str) -> bool:
        if readable := self._episode.reads(move):
            self._tried.append(move)
        else:
            self._episode = self._restarted()
        self._seen.append(self._episode.seen)
        return readable and not self._episode.seen.invalid

    def _check_view(self, seen: Seen) -> None:
        for named in map(int, _ADDRESS.findall(seen.news)):
            if named != seen.turn:
                raise _Flaw(f"tells seat {seen.turn} that it is Player {named}")
        for seat, views in enumerate(self._views):
            views.update(self._drawn_for(seat))
        for seat, views in enumerate(self._views):
            if any(view in seen.news for view in views - self._views[seen.turn]):
                raise _Flaw(f"shows seat {seen.turn} the private view of seat {seat}")

    def _drawn_for(self, seat: int) -> Iterator[str]:
        """The boards and hands that the game draws for one seat, by TextArena's usual names."""
        game = self._episode.bare
        for name in dir(game):
            if name.startswith("_render"):
                parameters = inspect.signature(draw := getattr(game, name)).parameters.values()
                needed = {p.name for p in parameters if p.default is p.empty}
                if needed <= {"player_id"} <= {p.name for p in parameters}:
                    view = draw(player_id=seat)
                    if isinstance(view, str) and "\n" in view.strip():
                        yield view
