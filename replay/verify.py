"""Offline verification: run the study again from its log, and compare every result."""

from collections.abc import Iterator

from msgspec import Struct

from ..engine.errors import Divergence, unknown
from ..engine.log.reader import Store, StrPath
from ..engine.plugins.stored import logged_code
from ..engine.printing import Printable
from ..engine.runtime.blocking import block_on_reading
from ..engine.runtime.verify import re_execute
from ..engine.study.load import stored_study
from ..engine.version import how_to_install, is_another


class Difference(Struct, frozen=True):
    trial: str
    round: int
    stream: str
    seq: int
    reason: str
    logged: str
    now: str


class Verdict(Printable, frozen=True):
    ok: bool
    trials: int
    episodes: int
    calls: int
    events: int
    complete: bool
    """False for a run that has not finished: all that it holds so far was checked."""
    difference: Difference | None = None
    changed_code: list[str] = []
    """What has been edited or upgraded since the run was last written."""
    changed_arenas: list[str] = []
    """Each arena whose version differs from the run's, with both versions."""
    commit: str | None = None
    """Where there is a difference and another commit of kibitz wrote the run: that commit."""

    def _paragraphs(self) -> Iterator[str]:
        if (d := self.difference) is None:
            yield (
                f"Verified {self.events:,} events: {self.episodes:,} episodes and "
                f"{self.calls:,} model calls in {self.trials:,} trial(s)."
                + ("" if self.complete else " The run is not finished yet.")
            )
            return
        sides = f"\n  logged: {d.logged}\n  now:    {d.now}" if d.logged or d.now else ""
        yield f"Trial {d.trial}, round {d.round}, {d.stream}, event {d.seq}: {d.reason}{sides}"
        if self.changed_arenas:
            yield f"Arenas that have changed since the run: {', '.join(self.changed_arenas)}."
        if self.changed_code:
            yield f"Code that has changed since the run: {', '.join(self.changed_code)}."
        if {*self.changed_code} - {"kibitz"}:
            yield "`kibitz unpack` writes out the plug-ins as they were."
        if self.commit:
            yield f"To replay it as it was written, {how_to_install(self.commit)}."


def replay(run: StrPath, trial: str | None = None) -> Verdict:
    """Re-execute a run, or one trial of it, with no network, and report the first difference."""
    return block_on_reading(_replay(run, trial))


async def _replay(run: StrPath, wanted: str | None) -> Verdict:
    with Store(run) as store:
        resolved = stored_study(store.snapshot())
        trials = [trial for trial in resolved.trials if wanted in (None, trial.id)]
        if not trials:
            raise unknown("trial", wanted or "", (trial.id for trial in resolved.trials))
        checked = await re_execute(resolved, store, trials)
        changed = resolved.registry.changed_since(logged_code(store))
        # The last commit to write a run has replayed all before it, so it alone fits the whole.
        versions, commit = store.opened().arenas, store.opened().commit
    return Verdict(
        checked.divergence is None,
        len(trials),
        checked.episodes,
        checked.calls,
        checked.events,
        checked.complete,
        checked.divergence and _difference(checked.divergence),
        changed,
        [
            f"{name} (version {versions[name]}, now {arena.version})"
            for name, arena in resolved.cells[0].arenas.items()
            if versions.get(name, arena.version) != arena.version
        ],
        commit if checked.divergence and is_another(commit) else None,
    )


def _difference(d: Divergence) -> Difference:
    return Difference(d.trial, d.round, d.stream, d.seq, d.reason, d.logged, d.now)
