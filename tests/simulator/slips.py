"""Makes one call of a user's plug-in fail. The plug-ins are in own.py."""

import sys
from collections import Counter

MANNERS = {
    "raises": lambda: {}["typo"],
    "exits": lambda: sys.exit(0),
    "returns True": lambda: True,
    "returns None": lambda: None,
    "returns 1e308": lambda: 1e308,
    "returns an object": object,
}
_SOUND = {("ending", "returns None"), ("traces", "returns None"), ("score", "returns True")}


class Slips:
    in_force = None
    """Those of the session."""

    def __init__(self, dice, hooks):
        """`hooks` counts the clean run's calls of each, before it was open and after."""
        self.calls, self.happened = Counter(), None
        self.is_open = False
        """Before, plug-ins are called by the quick check, and by the replay of changed code."""
        self._planned = None
        if hooks and dice.random() < 0.8:
            is_open, hook = call = dice.choices(*_weighted(hooks))[0]
            # A resumed run has fewer calls left.
            last = dice.randint(1, hooks[call])
            self._planned = is_open, hook, dice.randint(1, last)
            self._manner = dice.choice([name for name in MANNERS if (hook, name) not in _SOUND])

    @property
    def must_stop_the_run(self):
        """The quick check may blame its made-up input, and a replay the end of the log."""
        return bool(self.happened) and self._planned[0]

    def count(self, seen):
        if self.happened:
            seen["slips in play" if self._planned[0] else "slips before play"] += 1
            seen[f"plug-in {self._manner}"] += 1

    def result_of(self, hook, result):
        self.calls[self.is_open, hook] += 1
        if self._planned != (self.is_open, hook, self.calls[self.is_open, hook]):
            return result
        self.happened = f"`{hook}` {self._manner}"
        return MANNERS[self._manner]()


def _weighted(hooks):
    """Most slips come in play, where they can cost a reply."""
    calls = sorted(hooks)
    return calls, [4 if is_open else 1 for is_open, _ in calls]


def slip(hook, result):
    return Slips.in_force.result_of(hook, result) if Slips.in_force else result
