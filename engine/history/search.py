"""Ranked search of a reader's documents, by BM25, at a cost that hardly grows with their number.

FTS5 and the BM25 libraries score every document that holds any of the words, and take their
statistics from all that they have indexed. Here a result depends on the reader's documents alone.
"""

import math
import re
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from operator import is_
from zlib import crc32

from ..channel import Document

_CANDIDATES = 500
"""How many documents are scored: those with the rarest words, and of one word the newest."""
_MOST_WORDS = 64
_K1, _B = 1.2, 0.75
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def _words(text: str) -> list[str]:
    # A trace quotes what an agent wrote as JSON.
    return _WORD.findall(text.replace("\\n", " ").lower())


class _Index:
    """It only grows, and its first documents can be searched as if it held no others."""

    def __init__(self) -> None:
        self._documents: list[Document] = []
        self._holders: dict[str, array[int]] = defaultdict(partial(array, "q"))
        self._counts: dict[str, array[int]] = defaultdict(partial(array, "I"))
        self._words_before = array("q", [0])
        self._lots = array("I")

    def agrees_with(self, documents: Sequence[Document]) -> bool:
        return all(map(is_, self._documents, documents))

    def extend_to(self, documents: Sequence[Document]) -> None:
        for document in documents[len(self._documents) :]:
            words, number = _words(document.text), len(self._documents)
            for word, count in Counter(words).items():
                self._holders[word].append(number)
                self._counts[word].append(count)
            self._words_before.append(self._words_before[-1] + len(words))
            self._lots.append(crc32(document.id.encode()))
            self._documents.append(document)

    def search(self, size: int, text: str, limit: int) -> list[tuple[Document, str]]:
        import numpy as np  # Slow to import.

        spread = ((bisect_left(self._holders.get(w, ()), size), w) for w in {*_words(text)})
        if not (rarest := sorted(pair for pair in spread if pair[0])[:_MOST_WORDS]):
            return []
        chosen, room = set[int](), _CANDIDATES
        for held, word in rarest:
            chosen.update(self._holders[word][max(held - room, 0) : held])
            if (room := room - held) <= 0:
                break
        numbers, before = np.array(sorted(chosen)), np.asarray(self._words_before)
        length = (before[numbers + 1] - before[numbers]) * size / before[size]
        damping = _K1 * (1 - _B + _B * length)
        scores, first = np.zeros(len(numbers)), np.zeros(len(numbers), int)
        for place, (held, word) in reversed([*enumerate(rarest)]):
            holders = np.asarray(self._holders[word])[:held]
            at = np.minimum(holders.searchsorted(numbers), held - 1)
            counts = np.asarray(self._counts[word])[at] * (holders[at] == numbers)
            # Rounded, since machines may differ in a logarithm's last bit.
            weight = round(math.log(1 + (size - held + 0.5) / (held + 0.5)), 9)
            scores += weight * counts / (counts + damping)
            first[counts > 0] = place
        # Ties go by lot, so that no label is favoured.
        best: list[int] = np.lexsort((np.asarray(self._lots)[numbers], -scores))[:limit].tolist()
        return [(self._documents[int(numbers[at])], rarest[int(first[at])][1]) for at in best]


class Indexes:
    """One trial's. Readers who see the same share an index, and a round adds only what is new."""

    def __init__(self) -> None:
        self._used: dict[int, tuple[Sequence[Document], _Index]] = {}
        """By the identity of the list, which is kept so that no other can take it."""
        self._kept: list[_Index] = []

    def next_round(self) -> None:
        if self._used:
            self._kept, self._used = [*dict.fromkeys(i for _, i in self._used.values())], {}

    def search(
        self, documents: Sequence[Document], text: str, limit: int
    ) -> list[tuple[Document, str]]:
        if id(documents) not in self._used:
            if (index := next((i for i in self._kept if i.agrees_with(documents)), None)) is None:
                self._kept.append(index := _Index())
            index.extend_to(documents)
            self._used[id(documents)] = documents, index
        return self._used[id(documents)][1].search(len(documents), text, limit)
