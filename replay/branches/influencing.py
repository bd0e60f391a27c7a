"""Influence tests: one round played again, with and without one author's records."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...engine.errors import BadInput
from ...engine.log.reader import Store, StrPath
from ...engine.runtime.session import Watcher
from ...engine.study.forks import left_out_at
from ...engine.study.settings import Shadow
from ...engine.study.trials import trials_of
from .copy import Announcer, chosen, identity, inherit, parent_study, require_sealed
from .forking import require_author
from .shadowing import kept_for


def influence(
    run: StrPath,
    out: StrPath,
    *,
    author: str,
    round: int | None = None,
    trials: Sequence[str] = (),
    usd: float | None = None,
    watch: Watcher | None = None,
    announce: Announcer | None = None,
) -> Path:
    """Play a round of the `social` trials afresh twice, once with `author`'s records hidden.

    `author` is a label, or an agent with all its players. `kibitz.analysis.report` reads the
    result, as its `contrasts`. Calling it again resumes the test.
    """
    with Store(run) as parent:
        study = parent_study(parent, None)
        wanted = chosen(trials_of(study), trials)
        if (last := min(trial.rounds for trial in wanted)) == 1:
            raise BadInput("nothing is read before round 2, and these trials end at round 1.")
        if not 2 <= (number := last if round is None else round) <= last:
            raise BadInput(f"--round must be from 2 to {last}, the run's last.")
        require_sealed(parent, [t for t in wanted if t.condition == "social"], number - 1)
        tested = require_author(parent, wanted, author, number - 1)
        for trial in tested:
            if hidden := left_out_at(trial, number):
                raise BadInput(f"a fork already hides {hidden} in {trial.id}. Test its parent.")
        if all(author in (m.label, m.agent) for trial in tested for m in trial.members):
            raise BadInput(f"{author} is every player, so no reader is left. Name one label.")
        ids = tuple(trial.id for trial in tested)
        test = Shadow(
            parent.path.name, identity(parent), number, ids, author, (), hides_target=True
        )
        child = replace(study, shadow=test)
        return inherit(parent, child, kept_for(test), out, usd, watch, announce)
