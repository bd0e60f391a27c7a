"""Whether a run is going, why it is not, and how to go on."""

import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ...engine.annotations import log_of
from ...engine.log.access import WAL, WRITER, beside
from ...engine.log.events import Closed, Failed, Suspended
from ...engine.log.reader import Store
from ..progress import status
from ..rows import counted, listed
from .runs import Json, Run, as_text

_SILENT_S = 10
"""A writer touches its mark every two seconds."""
_LATELY_S = 900
_MOST_REASONS = 5
_MOST_MODELS = 3
_THIS_SESSION = "id > (SELECT max(id) FROM events WHERE kind = 'opened')"
_FAILURES = (
    f"SELECT id, body FROM events WHERE kind = 'failed' AND {_THIS_SESSION}"
    " AND at > ? ORDER BY id DESC LIMIT 200"
)
_REPLIES = "SELECT body FROM events WHERE kind = 'replied' AND id > ?"
_HELD = f"SELECT body FROM events WHERE kind = 'suspended' AND {_THIS_SESSION}"
_MEANINGS = {
    "killed": "Its process ended without closing the run. What it had logged is kept.",
    "interrupted": "It was interrupted.",
    "failed": "It stopped on an error, which the command printed.",
    "partial": "Only a part of the plan was asked for.",
    "suspended": "Some work could not finish. Nothing is lost.",
}


class _Call(msgspec.Struct):
    model: str


def state_name(store: Store) -> str:
    """As in `status`, but what is open there is either `running` or `killed`."""
    if isinstance(last := store.sessions()[-1], Closed):
        return last.state
    return "running" if _is_written(store.path) else "killed"


def _is_written(path: Path) -> bool:
    return time.time() - _changed_at(beside(path, WRITER)) < _SILENT_S


def _changed_at(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def pulse(run: Run) -> str:
    """Changes whenever a page might."""
    path = run.store.path
    last = run.store.query("SELECT id, at FROM events ORDER BY id DESC LIMIT 1").fetchone()
    logs = sorted(log_of(path, "").parent.glob("*.db"))
    # A mere reader makes an empty side file.
    sides = (beside(log, WAL) for log in logs if _is_written(log))
    return str((last, _is_written(path), *map(_changed_at, (*logs, *sides))))


def state(run: Run, *, is_public: bool = False) -> Json:
    """Error messages can name an endpoint or a path, so a public page has none."""
    found, name = status(run.store.path), state_name(run.store)
    figures = list(found.figures())
    if is_public:
        name = "unfinished" if name in ("running", "killed") else name
        return {"name": name, "figures": figures, "reasons": [], "commands": []}
    held = sorted(found.suspended, key=lambda work: -work.streams)
    reasons = [
        f"{counted(len(w.trials), 'trial')} held, such as {w.trials[0]}: {w.reason}" for w in held
    ]
    if name == "running" and (failing := list(_failing(run.store))):
        name, reasons = "retrying", failing + reasons
    if (more := len(reasons) - _MOST_REASONS) > 0:
        reasons[_MOST_REASONS:] = [f"And {counted(more, 'more reason')}."]
    path, commands = shlex.quote(as_text(str(run.store.path))), list[tuple[str, str]]()
    if name in _MEANINGS:
        reasons.insert(0, _MEANINGS[name])
        again = "To go on, repeat the command that started it, or with unchanged settings"
        commands.append((again, f"kibitz run {path}"))
        read = msgspec.json.Decoder(Suspended).decode
        if held and any(read(body).lasting for (body,) in run.store.query(_HELD)):
            commands.append(
                ("To go on without the work that cannot finish", f"kibitz give-up {path}")
            )
    return {"name": name, "figures": figures, "reasons": reasons, "commands": commands}


def _failing(store: Store) -> Iterator[str]:
    """Each recent error, with the models that have not replied since they met it."""
    read_failure, read_call = (
        msgspec.json.Decoder(Failed).decode,
        msgspec.json.Decoder(_Call).decode,
    )
    latest: dict[str, tuple[int, Failed]] = {}
    for id_, body in store.query(_FAILURES, [time.time() - _LATELY_S]):
        if (failure := read_failure(body)).cause not in ("unsent", "rejected"):
            latest.setdefault(failure.model, (id_, failure))
    failing: dict[str, list[str]] = {}
    for model, (id_, failure) in sorted(latest.items()):
        replies = (read_call(body) for (body,) in store.query(_REPLIES, [id_]))
        if all(reply.model != model for reply in replies):
            failing.setdefault(failure.message, []).append(model)
    for message, models in failing.items():
        yield f"Calls to {listed(models, _MOST_MODELS)} fail, and are being tried again: {message}"
