"""An NK landscape as Lazer and Friedman (2007) score it."""

from functools import lru_cache
from random import Random

import numpy

_POWER = 8


class Landscape:
    """Each of `n` bits contributes a uniform draw, chosen by itself and `k` other bits."""

    def __init__(self, seed: int, n: int, k: int) -> None:
        random = Random(seed)
        self.n = n
        self.parts: list[tuple[int, dict[int, int]]] = []
        """For each bit: a mask of the bits that it depends on, and the draw for each pattern."""
        totals = numpy.zeros((2,) * n, numpy.int64)
        for bit in range(n):
            bits = sorted([bit, *random.sample([b for b in range(n) if b != bit], k)])
            patterns = [0]
            for other in bits:
                patterns += [pattern | 1 << other for pattern in patterns]
            # Whole numbers add up exactly, so the best string scores exactly 1 on any machine.
            draws = [random.getrandbits(32) for _ in patterns]
            self.parts.append((patterns[-1], dict(zip(patterns, draws, strict=True))))
            totals += numpy.reshape(draws, [2 if b in bits else 1 for b in reversed(range(n))])
        self._best = int(totals.max())

    def score(self, string: str) -> float:
        """The total as a share of the best string's, to the eighth power."""
        bits = int(string, 2)
        total = sum(draws[bits & mask] for mask, draws in self.parts)
        return total**_POWER / self._best**_POWER


@lru_cache(1024)
def landscape(seed: int, n: int, k: int) -> Landscape:
    return Landscape(seed, n, k)
