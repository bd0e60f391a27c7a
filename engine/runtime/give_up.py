"""Gives up work that cannot finish, so that its round can be sealed without it."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..errors import BadInput, unknown
from ..log.events import FORMAT_VERSION, STUDY, Closed, Place, Suspended
from ..log.journal import Journal
from ..log.ownership import sole_writer
from ..log.reader import Store, StrPath
from ..log.writer import Log
from ..printing import Printable, table
from ..study.factors import agents_of
from ..study.load import stored_study
from .blocking import block_on
from .session import check_resume


class GivenUpStream(Struct, frozen=True):
    trial: str
    round: int
    stream: str
    reason: str


class GaveUp(Printable, frozen=True):
    run: str
    work: list[GivenUpStream]
    agents: list[str]

    def _paragraphs(self) -> Iterator[str]:
        if self.work:
            rows = ((row.trial, row.round, row.stream) for row in self.work)
            yield "Given up, and never to be scored:\n" + table(["trial", ">round", "work"], rows)
        for agent in self.agents:
            yield (
                f"{agent} has left. What it has yet to do is given up, with its games at any table."
            )
        yield f"To seal those rounds and go on: kibitz run {self.run}"


def give_up(run: StrPath, *, trials: Sequence[str] = (), agents: Sequence[str] = ()) -> GaveUp:
    """Give up the work that keeps failing, such as an episode that a content filter stops.

    `trials` gives up all that is suspended in those trials instead, whatever the cause; `*` stands
    for anything. `agents` gives up all that those agents have yet to do. Then resume the run.
    """
    trials, agents = ([names] if isinstance(names, str) else names for names in (trials, agents))
    return block_on(lambda _: _give_up(Path(run), trials, agents))


async def _give_up(path: Path, trials: Sequence[str], agents: Sequence[str]) -> GaveUp:
    Store(path).close()
    with sole_writer(path), Store(path) as store:
        opened = store.opened()
        for label in set(agents) - set(agents_of(opened.study)):
            raise unknown("agent", label, agents_of(opened.study))
        if store.sessions()[-1] == Closed("done"):
            raise BadInput(f"{path} has finished, so there is nothing to give up.")
        work = _suspended(store, trials) if trials or not agents else {}
        if not work and (trials or not agents):
            which = "in those trials" if trials else "by a cause of its own"
            raise BadInput(
                f"nothing in {path} is suspended {which}. "
                "Resume it, or name what to give up with --trial or --agent. "
                "`kibitz status` shows what is suspended, and why."
            )
        if store.value("PRAGMA user_version") < FORMAT_VERSION:
            # Writing shuts the older kibitz out, so this one must be able to go on with the run.
            await check_resume(stored_study(store), path)
        async with Log.open(path) as log:
            for place, reason in work.items():
                await Journal(store, log).abandon(place, reason)
            if agents:
                withdrawn = tuple(sorted({*opened.study.withdrawn, *agents}))
                study = replace(opened.study, withdrawn=withdrawn)
                changes = [f"withdrawn: {', '.join(withdrawn)}"]
                log.note(STUDY, replace(opened, study=study, amendments=changes))
                log.note(STUDY, Closed("suspended"))
    return GaveUp(
        str(path), [GivenUpStream(*at, reason) for at, reason in work.items()], sorted(agents)
    )


def _suspended(store: Store, trials: Sequence[str]) -> dict[Place, str]:
    """The unfinished streams to give up, each with why it was last suspended."""
    return {
        place: stop.reason
        for place, stop in sorted(dict(store.every(Suspended)).items())
        if (any(fnmatchcase(place.trial, name) for name in trials) if trials else stop.lasting)
        and not store.has_ended(place)
    }
