"""Finds the stream behind a document that a player read."""

import re
from functools import cache, partial

from ...engine.history.anonymity import aliases_in
from ...engine.history.rounds import EVERYONE, Archive, SealedRounds, Sight
from ...engine.history.views import sights_of
from ...engine.log.events import Place
from ...engine.log.reader import Store
from ...engine.study.forks import channel_at, left_out_at
from ...engine.study.trials import Arm, Trial

_ID = re.compile(r"r([0-9]{1,8})/([^/]+)(/.+)?")
_EXISTS = "SELECT 1 FROM events WHERE trial = ? AND round = ? AND stream = ? LIMIT 1"


class Sources:
    """For one trial."""

    def __init__(self, store: Store, trial: Trial) -> None:
        self._store, self._trial = store, trial
        self._past = SealedRounds(trial, Archive(store))
        self._sights, self._labels = cache(self._sights_before), cache(self._labels_by_alias)
        self._exists = cache(partial(store.value, _EXISTS))

    def of(self, document: str, reader: str, number: int, arm: Arm | None = None) -> Place | None:
        """Of an id that was read in a round. None for a leaderboard, or a channel's own text."""
        if not (found := _ID.fullmatch(document)) or (written := int(found[1])) >= number:
            return None
        names, rest = [found[2]], found[3] or ""
        if names[0].startswith("anon-") and self._exists(Place(self._trial.id, written, "seal")):
            # Aliases follow the ranks among those whom the reader sees. One may be a label too.
            labels = self._labels(written, self._sights(number, arm).get(reader, EVERYONE))
            is_hidden = channel_at(self._trial.study, self._trial, number) == "anonymous"
            names.insert(0 if is_hidden else 1, labels.get(names[0], names[0]))
        if (names, rest) == (["summary"], ""):
            streams = [(written + 1, _summary_of(reader, self._sights(number, arm)))]
        elif rest == "/advice":
            streams = [(written + 1, f"advice/{name}") for name in names]
        else:
            streams = [(written, f"play/{name}{rest}") for name in names]
        places = (Place(self._trial.id, *at) for at in streams)
        return next((place for place in places if self._exists(place)), None)

    def _sights_before(self, number: int, arm: Arm | None) -> dict[str, Sight]:
        without = left_out_at(self._trial, number, arm)
        return sights_of(self._trial, self._past.lineage.members(number), without)

    def _labels_by_alias(self, written: int, sight: Sight) -> dict[str, str]:
        seen = (one for one in self._past.public(written, sight)[-1:] if one.number == written)
        return {alias: label for one in seen for label, alias in aliases_in(one).items()}


def _summary_of(reader: str, sights: dict[str, Sight]) -> str:
    if (own := sights.get(reader, EVERYONE)) == EVERYONE:
        return "summary"
    return "summary/" + next(label for label, sight in sights.items() if sight == own)
