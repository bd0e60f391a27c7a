"""`kibitz channel`: what a channel would have offered on a recorded run, from the log alone."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..engine.channel import Channel, Summarised
from ..engine.errors import BadInput, PluginError, refuse_object, unknown
from ..engine.history.offers import excerpt_of
from ..engine.history.records import summary_document
from ..engine.history.rounds import Archive, SealedRounds
from ..engine.history.sanitise import Sanitiser
from ..engine.history.views import Views
from ..engine.log.events import Place
from ..engine.log.reader import Store, StrPath
from ..engine.plugins import Registry, canonical
from ..engine.printing import Printable
from ..engine.study.forks import channel_at
from ..engine.study.trials import trials_of


class Shown(Struct, frozen=True):
    id: str
    round: int
    kind: str
    label: str
    text: str


class Preview(Printable, frozen=True):
    channel: str
    trial: str
    round: int
    reader: str
    documents: list[Shown]
    note: str = ""

    def _paragraphs(self) -> Iterator[str]:
        yield (
            f"{self.channel} offers {self.reader} {len(self.documents)} document(s) "
            f"before round {self.round} of {self.trial}. {self.note}".rstrip()
        )
        for document in self.documents:
            author = f" by {document.label}" if document.label else ""
            yield f"== {document.id}: {document.kind}{author} ==\n{document.text}"


def channel_named(name: str) -> Channel:
    """Installed, or in a file whose path starts at the working folder."""
    refuse_object(name)
    return Registry(Path.cwd()).channel(canonical(name))


def preview(
    name: str, run: StrPath, round: int, trial: str | None = None, reader: str | None = None
) -> Preview:
    """The documents that the channel `name` would offer a reader before `round` is played.

    The defaults are the run's first trial and that trial's first label.
    """
    channel = channel_named(name)
    with Store(run) as store:
        study = store.snapshot().opened().study
        trials = {found.id: found for found in trials_of(study)}
        if (chosen := trials.get(trial or next(iter(trials)))) is None:
            raise unknown("trial", trial or "", trials)
        sealed = 0
        while store.last(Place(chosen.id, sealed + 1, "seal")):
            sealed += 1
        if not 1 <= round <= sealed + 1:
            raise BadInput(
                f"{chosen.id} has finished {sealed} round(s). Give a round from 1 to {sealed + 1}."
            )
        past = SealedRounds(chosen, Archive(store))
        members = {member.label: member for member in past.lineage.members(round)}
        if (reader := reader or next(iter(members))) not in members:
            raise unknown("reader", reader, members)
        if round == 1:
            return Preview(name, chosen.id, round, reader, [], "The first round has no past.")
        views, note = Views(chosen, round, past, canonical(name), channel), ""
        is_same = channel_at(study, chosen, round) == canonical(name)
        summaries = views.summaries = views.logged_summaries(store) if is_same else {}
        for stream, latest in views.to_summarise().items():
            if stream not in summaries and isinstance(channel, Summarised):
                text = Sanitiser()(excerpt_of(channel, latest))
                summaries[stream] = summary_document(text, latest.number)
                note = "The run holds no such summary, so the free excerpt stands in."
        try:
            documents, _ = views.open(members[reader])
            shown = [Shown(d.id, d.round, d.kind, d.label, d.text) for d in documents]
        except PluginError as error:
            raise PluginError(f"{name} fails before round {round}. Correct it: {error}") from error
    return Preview(name, chosen.id, round, reader, shown, note)
