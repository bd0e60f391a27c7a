"""Errors, sorted by who must act."""

import re
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from difflib import get_close_matches

RESUMES = "Nothing is lost. Correct it, and the same command goes on."


_ARGUMENTS = {
    **{name: name for name in ("out", "usd", "round", "rounds", "repeats", "step", "episode")},
    **{name: name for name in ("focal", "control", "target", "swap", "ray", "reasoning")},
    **{name: f"{name}s" for name in ("trial", "agent", "judge")},
    **{"accept-served": "accept_served", "with": "replacements", "decisions": "focal=None"},
}
"""By each option that a message may name, the argument of the Python call."""
_OPTION = re.compile(
    rf"`[^`]*`|kibitz [a-z-]+ .*|(?<![\w-])--({'|'.join(_ARGUMENTS)})(?![\w=-])"
    r"(?: (\d[\d-]*\b|'[^']*'|[A-Z]+\b))?"
)
_command_lines: list[None] = []


@contextmanager
def advise_in_options() -> Generator[None]:
    """Errors name options, as they are written. Outside this, they name Python's arguments."""
    _command_lines.append(None)
    try:
        yield
    finally:
        _command_lines.pop()


def _as_argument(found: re.Match[str]) -> str:
    if not (option := found[1]):
        return found[0]  # A whole command stays one.
    name, value = _ARGUMENTS[option], found[2]
    if value and not (value.isdigit() or value.startswith("'") or value.isupper()):
        value = repr(value)
    if value and option in ("trial", "agent", "judge", "with"):
        value = f"[{value}]"
    return f"`{name}={value}`" if value else f"`{name}`"


class _Advice(Exception):
    def __str__(self) -> str:
        return super().__str__() if _command_lines else _OPTION.sub(_as_argument, super().__str__())


class BadInput(_Advice):
    """The user must change something. The message names the cause and the fix."""

    def __init__(self, message: str, *key: str) -> None:
        super().__init__(f"{'.'.join(key)}: {message}" if key else message)
        self.key = key


class PluginError(BadInput):
    """A user's code raised, or gave what the engine cannot use. It names the file and line."""


class Unusable(TypeError):
    """Raised by a check of what a plug-in gives. The message says what was wanted."""


class OwnFault(RuntimeError):
    """kibitz's own code failed in play, and nothing in the study is to blame."""


class Suspension(_Advice):
    """Work cannot go on for now, through no agent's fault. Resuming continues it."""

    lasting = False
    """Whether the cause lies in the work itself, so that the user may want to give it up."""


class Impasse(Suspension):
    lasting = True


class Divergence(Exception):
    """Re-execution disagrees with the log."""

    def __init__(
        self, place: tuple[str, int, str], seq: int, reason: str, logged: str = "", now: str = ""
    ) -> None:
        self.trial, self.round, self.stream = place
        self.seq, self.reason, self.logged, self.now = seq, reason, logged, now
        where = f"trial {self.trial}, round {self.round}, {self.stream}, event {seq}"
        sides = f"\n  logged: {logged}\n  now:    {now}" if logged or now else ""
        super().__init__(f"{where}: {reason}{sides}")


def refuse_object(thing: object, *key: str) -> None:
    """A run must find its plug-ins again on resume and replay, so they go by name."""
    if callable(thing):
        name = getattr(thing, "__name__", "name")
        raise BadInput(f'save {name} in a file, and give it as "file.py:{name}".', *key)


def unknown(what: str, name: str, known: Iterable[str], *key: str) -> BadInput:
    """The error for a name that is not among the known ones, with the nearest of those."""
    names = sorted(known)
    nearest = get_close_matches(name[:200].strip().lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
    return BadInput(f"unknown {what} {name[:80]!r}.{hint} Known: {listed or 'none'}.", *key)
