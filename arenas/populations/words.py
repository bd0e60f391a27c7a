"""Made-up names, which tell a model nothing."""

from random import Random


def word(random: Random, syllables: int) -> str:
    return "".join(
        random.choice("bdfgklmnprstvz") + random.choice("aeiou") for _ in range(syllables)
    )
