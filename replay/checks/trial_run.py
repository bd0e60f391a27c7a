"""Tests a plug-in through a small real run, replayed here and then in a fresh process."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...engine.arena import LeagueOptions
from ...engine.errors import RESUMES, BadInput, PluginError
from ...engine.log.events import Acted
from ...engine.log.reader import Store
from ...engine.planning.workload import arena_named
from ...engine.plugins.blame import described
from ...engine.runtime.blocking import block_on_reading
from ...engine.runtime.session import run
from ...engine.services.workers import in_a_worker
from ...engine.study.names import expanded
from ...engine.study.settings import EXCERPT, SCRIPT
from ...engine.study.trials import trials_of
from ...engine.tasks import run_all
from ..verify import Difference, replay

_SMALL = {"conditions": ["social"], "channels": ["none"], "rounds": 3, "repeats": 2}


def run_with_channel(name: str) -> list[str]:
    with _small_study() as (folder, study):
        study |= {
            "channels": [name],
            "agents": {label: {"model": f"{SCRIPT}random"} for label in ("ada", "bo", "cy")},
            "history": {"calls": 100},
            "summary": {"model": EXCERPT},
        }
        return _problems(folder, study)


def run_with_method(name: str, options: dict[str, Any]) -> list[str]:
    from .fixtures import stand_in_model

    agent = {"model": "stand-in", "method": name, "method_options": options}
    with _small_study() as (folder, study), stand_in_model() as model:
        study |= {"agents": {"ada": agent, "bo": agent}, "models": {"stand-in": model}}
        return _problems(folder, study)


def run_with_script(model: str, arena: str, options: dict[str, Any]) -> list[str]:
    """It plays every seat, so this also tests the arena."""
    settings = (arena_named(name, options).options for name in expanded([arena]))
    seats = max(found.seats if isinstance(found, LeagueOptions) else 2 for found in settings)
    with _small_study() as (folder, study):
        study |= {
            "arenas": [arena],
            "channels": ["full"],
            "options": {arena: options},
            "agents": {f"player-{n + 1}": {"model": model} for n in range(seats)},
        }
        return _problems(folder, study)


@contextmanager
def _small_study() -> Generator[tuple[Path, dict[str, Any]]]:
    with TemporaryDirectory(prefix="kibitz-check-") as folder:
        file = Path(folder, "digits.py")
        file.write_text(f"from {__package__}.fixtures import DigitsArena\n")
        yield Path(folder), _SMALL | {"arenas": [f"{file}:DigitsArena"]}


def _problems(folder: Path, study: dict[str, Any]) -> list[str]:
    try:
        path = run(study | {"limits": {"concurrency": 4}}, folder / "check.db")
    except Exception as error:
        if isinstance(error, BadInput) and not isinstance(error, PluginError):
            raise
        return [f"A small run fails: {described(error).removesuffix(RESUMES).strip()}"]
    with Store(path) as store:
        trials = [trial.id for trial in trials_of(store.opened().study)[:2]]
        refused = next((event for _, event in store.every(Acted) if event.refused), None)
    if refused:
        return [f"A move is refused: {refused.action!r:.200} got {refused.result!r:.200}."]
    try:
        if difference := replay(path).difference:
            return [
                f"A small run does not replay ({_where(difference)}). Use no clock, file or "
                "unseeded chance, and keep no state in a module or class."
            ]
        difference = block_on_reading(_each_alone(path, trials))
    except Exception as error:
        return [f"A small run does not replay, but fails: {described(error)}"]
    if difference:
        return [
            f"A trial differs when replayed alone in a fresh process ({_where(difference)}). "
            "State in a module or class leaks between trials, or a set's order or `hash` is used."
        ]
    return []


async def _each_alone(run: Path, trials: list[str]) -> Difference | None:
    """Both, since either may have been the first to write what the other then read."""
    found = await run_all(in_a_worker(Path.cwd(), difference_in, str(run), t) for t in trials)
    return next(filter(None, found), None)


def difference_in(run: str, trial: str) -> Difference | None:
    return replay(run, trial).difference


def _where(difference: Difference) -> str:
    return f"round {difference.round}, {difference.stream}: {difference.reason}"
