"""One seed: a clean run, then the same study resumed through faults until it is done."""

import logging
import shutil
import tempfile
from collections import Counter
from contextlib import chdir
from functools import cache
from pathlib import Path
from random import Random
from unittest.mock import patch

from kibitz.engine import plugins, run
from kibitz.engine.log.access import WAL, beside
from kibitz.engine.runtime import context

from .audit import Audit, require
from .disk import files_in
from .forks import pick_fork
from .runs import Run
from .scenario import MEMORY, NO_LIMIT_USD, OWN, pick_faults, pick_quirk, pick_study

_FORKED = 0.35
# kibitz does not change here, and reading it again would take longer than a session.
_digest_of_code = cache(plugins.digest_of_code)


def simulate(seed, seen=None):
    """Raises if anything is wrong, and returns a digest of the order of all requests."""
    dice, seen = Random(seed), Counter() if seen is None else seen
    with (
        tempfile.TemporaryDirectory(dir=MEMORY) as folder,
        chdir(folder),
        patch.object(logging.getLogger("kibitz"), "disabled", True),
        patch.object(plugins, "digest_of_code", _digest_of_code),
        # So low that these small studies have to queue.
        patch.multiple(context, _OPEN_AT_LEAST=1, _OPEN_PER_CALL_IN_FLIGHT=dice.choice([0, 2])),
    ):
        return _Seed(dice, Path(folder), seen).play()


class _Seed:
    def __init__(self, dice, folder, seen):
        self._dice, self._folder, self._seen = dice, folder, seen
        self._study, self._quirk = pick_study(dice), pick_quirk(dice)
        self._is_capped = dice.random() < 0.5
        seen[self._study["arenas"][0].partition("/")[0]] += 1
        seen[self._quirk or "no quirk"] += 1
        for name in ("clean", "faulty"):
            (folder / name).mkdir()
        shutil.copy(OWN, folder)

    def play(self):
        def command(path, usd):
            run(self._study, path, usd=usd)

        clean = self._clean("run.db", command)
        faulty = self._faulty("run.db", command, clean)
        if self._dice.random() < _FORKED:
            for _ in range(self._dice.choice([1, 1, 2, 3, 100])):
                if not faulty.is_done:
                    faulty.play_session()
            self._fork(faulty if faulty.results else faulty.finish(), clean)
        faulty.check_against(clean)
        return faulty.audit.history.hexdigest()

    def _fork(self, parent, clean_parent):
        dice, seen = self._dice, self._seen
        fork = pick_fork(dice, self._study, parent.results, clean_parent.results)
        seen["forks at a step" if fork.episode else "forks at a round"] += 1
        seen["forks with a swap"] += bool(fork.swap)
        seen["forks of an unfinished run"] += not parent.is_done
        clean = self._clean("fork.db", fork.command(clean_parent, dice), clean_parent)
        fork.check(clean_parent, clean)
        before = _contents(parent.audit.path)
        child = self._faulty("fork.db", fork.command(parent, dice), clean, parent)
        child.audit.inherit({k: v for k, v in parent.audit.replies.items() if fork.is_kept(k)})
        if dice.random() < 0.3:
            child.play_session()
            parent.move("renamed with its side file")
        child.check_against(clean)
        require(_contents(parent.audit.path) == before, "the fork changed its parent")

    def _clean(self, name, command, parent=None):
        audit = self._audit(self._folder / "clean" / name, Counter(), NO_LIMIT_USD, parent)
        return Run(audit, command, 0, self._dice).finish()

    def _faulty(self, name, command, clean, parent=None):
        cap_usd = clean.audit.usd * self._dice.uniform(0.2, 2)
        audit = self._audit(self._folder / "faulty" / name, self._seen, cap_usd, parent)
        faults = pick_faults(self._dice, clean.audit.seen["requests"], clean.hooks)
        return Run(audit, command, self._study["limits"]["concurrency"], self._dice, faults)

    def _audit(self, path, seen, cap_usd, parent):
        [channel], cap_usd = self._study["channels"], cap_usd if self._is_capped else None
        return Audit(path, channel, self._quirk, seen, cap_usd, parent and parent.audit)


def _contents(path):
    found = files_in(path.parent)
    return found[path], found.get(beside(path, WAL), b"")
