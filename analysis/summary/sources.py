"""Finds the stream behind a document that a player read."""

import re
from functools import cache, partial

from ...engine.history.anonymity import aliases_in
from ...engine.history.rounds import Archive, SealedRounds
from ...engine.history.views import scopes_at
from ...engine.log.events import Place
from ...engine.log.reader import Store
from ...engine.study.forks import channel_at
from ...engine.study.network import Scope
from ...engine.study.trials import Trial

_ID = re.compile(r"r([0-9]{1,8})/([^/]+)(/.+)?")
_EXISTS = "SELECT 1 FROM events WHERE trial = ? AND round = ? AND stream = ? LIMIT 1"


class Sources:
    """For one trial."""

    def __init__(self, store: Store, trial: Trial) -> None:
        self._store, self._trial = store, trial
        self._past = SealedRounds(trial.study, trial, Archive(store))
        self._scopes, self._labels = cache(self._scopes_before), cache(self._labels_by_alias)
        self._exists = cache(partial(store.value, _EXISTS))

    def of(self, document: str, reader: str, number: int) -> Place | None:
        """Of an id that was read in a round. None for a leaderboard, or a channel's own text."""
        if not (found := _ID.fullmatch(document)) or (written := int(found[1])) >= number:
            return None
        names, rest = [found[2]], found[3] or ""
        if names[0].startswith("anon-") and self._exists(Place(self._trial.id, written, "seal")):
            # Aliases follow the ranks among those whom the reader sees. One may be a label too.
            labels = self._labels(written, self._scopes(number).get(reader))
            is_hidden = channel_at(self._trial.study, self._trial, number) == "anonymous"
            names.insert(0 if is_hidden else 1, labels.get(names[0], names[0]))
        if (names, rest) == (["summary"], ""):
            streams = [(written + 1, self._summary_of(reader, number))]
        elif rest == "/advice":
            streams = [(written + 1, f"advice/{name}") for name in names]
        else:
            streams = [(written, f"play/{name}{rest}") for name in names]
        places = (Place(self._trial.id, *at) for at in streams)
        return next((place for place in places if self._exists(place)), None)

    def _scopes_before(self, number: int) -> dict[str, Scope | None]:
        return scopes_at(self._trial, number, self._past.lineage.members(number))

    def _labels_by_alias(self, written: int, scope: Scope | None) -> dict[str, str]:
        aliases = aliases_in(self._past.public(written, scope)[-1])
        return {alias: label for label, alias in aliases.items()}

    def _summary_of(self, reader: str, number: int) -> str:
        scopes = self._scopes(number)
        if (own := scopes.get(reader)) is None:
            return "summary"
        return "summary/" + next(label for label, scope in scopes.items() if scope == own)
