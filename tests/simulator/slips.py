"""Makes one call of a user's plug-in fail. The plug-ins are in own.py."""

import sys
from collections import Counter

MANNERS = {
    "raises": lambda: {}["typo"],
    "exits": lambda: sys.exit(0),
    "returns True": lambda: True,
    "returns an object": object,
}


class Slips:
    in_force = None
    """Those of the sitting, once its run is open. The quick check comes before, and passes."""

    def __init__(self, dice, hooks):
        """`hooks` counts the clean run's calls of each. With none, nothing fails."""
        self.calls, self.happened = Counter(), None
        self._planned = None
        if hooks and dice.random() < 0.6:
            hook = dice.choice(sorted(hooks))
            self._planned = hook, dice.randint(1, hooks[hook])
            self._manner = dice.choice([*MANNERS])

    def result_of(self, hook, result):
        self.calls[hook] += 1
        if self._planned != (hook, self.calls[hook]):
            return result
        self.happened = hook, self._manner
        return MANNERS[self._manner]()


def slip(hook, result):
    return Slips.in_force.result_of(hook, result) if Slips.in_force else result
