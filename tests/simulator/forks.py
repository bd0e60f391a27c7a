"""Picks a fork that a parent allows as it stands, and says what the child must hold."""

from collections import Counter
from typing import NamedTuple

import msgspec

from kibitz.engine import run
from kibitz.replay import fork

from .audit import require
from .scenario import STAND_IN, pick_model

_MOVES = b'{"kind":"acted"', b'{"kind":"missed"'


class Fork(NamedTuple):
    round: int
    swap: dict
    models: dict
    trial: str | None = None
    episode: str | None = None
    step: int | None = None
    first_seq: int = 0
    """Of the episode's events, the first that is played afresh."""

    def command(self, parent, dice):
        """A fork that has begun is resumed by the same command, or as any run."""

        def command(path, usd):
            if path.exists() and dice.random() < 0.3:
                return run(path, usd=usd)
            point = {"episode": self.episode, "step": self.step}
            trials = [self.trial] if self.trial else []
            changes = {"swap": self.swap, "models": self.models, "usd": usd}
            return fork(parent.audit.path, path, self.round, trials=trials, **point, **changes)

        return command

    def is_kept(self, key):
        """None for another game at a table, which is played again if its seating may change."""
        trial, number, stream, seq = key
        if self.swap and "/social/" not in trial and trial.rpartition("/")[2] not in self.swap:
            return True  # Another agent's control.
        if self.trial not in (None, trial) or number != self.round or not self.episode:
            return self.trial not in (None, trial) or number < self.round
        if stream == self.episode:
            return seq < self.first_seq
        return None if stream.startswith("play/game-") else stream != "seal"

    def check(self, parent, child):
        """Both have finished, and neither has met a fault."""
        for key, body in parent.results.items():
            if self.is_kept(key) or not self.swap:
                require(child.results.get(key) == body, f"the fork differs from its parent: {key}")
        for key, body in child.audit.replies.items():
            if (is_kept := self.is_kept(key)) is not None:
                is_bought = key in child.audit.requested
                require(is_bought != is_kept, f"the fork is cut at the wrong place: {key}")
                reply = msgspec.json.decode(body)
                model = None if is_kept else self.swap.get(reply["agent"])
                is_right = model == (STAND_IN if reply["model"].endswith(STAND_IN) else None)
                require(is_right, f"the wrong model answered at {key}")


def pick_fork(dice, study, results, clean):
    """`results` are the parent's so far, and `clean` all that it will hold."""
    trials = sorted({trial for trial, *_ in clean})
    seals = Counter(trial for trial, _, stream, _ in results if stream == "seal")
    unfinished = [trial for trial in trials if seals[trial] < study["rounds"]]
    trial, agents = dice.choice(unfinished or trials), study["agents"]
    focal = trial.rpartition("/")[2]
    label = focal if focal in agents else dice.choice(sorted(agents))
    script = ["script/random"] * (agents[label].get("method", "naive") == "naive")
    swap = dice.choice([{}, {label: dice.choice([STAND_IN, *script])}])
    models = {STAND_IN: pick_model(STAND_IN, dice)}
    episodes = sorted({key[:3] for key in results if key[0] == trial and "play/" in key[2]})
    if len(unfinished) > 1 or not episodes or dice.random() < 0.4:
        last = min(study["rounds"], min(seals[trial] for trial in trials) + 1)
        return Fork(dice.choice([*range(1, last + 1), last]), swap, models)
    place = dice.choice(episodes)
    moves = sorted(k[3] for k, body in clean.items() if k[:3] == place and body.startswith(_MOVES))
    starts = [1, *(seq + 1 for seq in moves[:-1] if (*place, seq) in results)]
    step = dice.randint(1, len(starts))
    return Fork(place[1], swap, models, trial, place[2], step, starts[step - 1])
