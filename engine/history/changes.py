"""Retells each view by what has changed since the one before, so that it can be rebuilt exactly."""

import re
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix

CHANGED = "Changed: "
NEW, GONE, REST = "(new) ", "(gone) ", "…"
LEGEND = (
    'After "Changed:" a view gives only what differs from the last: each line replaces the one '
    f"that starts most like it, and {REST} stands for the rest of that line, unchanged."
)

_SENTENCES = re.compile(r"(?<=[^\s.][.;] )").split


def retold(views: Iterable[str]) -> Iterator[str]:
    """Each view as its changes, or whole where that is shorter. Empty if nothing has changed."""
    last = ""
    for view in views:
        changes = _changes(last.split("\n"), view.split("\n")) if last and view != last else None
        told = CHANGED + "\n".join(changes) if changes else view
        yield "" if view == last else min(view, told, key=len)
        last = view or last


def _changes(old: Sequence[str], new: Sequence[str]) -> list[str] | None:
    """None if they cannot be told plainly. A new line goes above the next that is told."""
    told: list[str] = []
    at, kept, follows_new = 0, set(new), False

    def drop(lines: Sequence[str]) -> bool:
        told.extend(GONE + line for line in lines)
        return all(old.count(line) == 1 for line in lines)

    for line in new:
        is_kept = line in old[at:]
        found = old.index(line, at) if is_kept else _most_like(line, old)
        if not is_kept and (found < at or old[found] in kept):
            told.append(NEW + line)
            follows_new = True
            continue
        if not drop(old[at:found]):
            return None
        if not is_kept or (follows_new and found == at):
            if _is_marked(line) or old.count(line) > 1:
                return None
            told.append(line if is_kept else _shortened(line, old[found]))
        at, follows_new = found + 1, False
    return told if drop(old[at:]) else None


def _is_marked(line: str) -> bool:
    return line.startswith((NEW, GONE)) or REST in line


def _most_like(line: str, old: Sequence[str]) -> int:
    """The one line that starts most like this one, by a word at least, or else -1."""
    word = line[: line.find(" ", len(line) - len(line.lstrip())) + 1]
    alike = [n for n, other in enumerate(old) if word and other.startswith(word)]
    if len(alike) > 1:
        shared = {n: len(commonprefix([line, old[n]])) for n in alike}  # noqa: RUF071
        alike = [n for n in alike if shared[n] == max(shared.values())]
    return alike[0] if len(alike) == 1 and REST not in old[alike[0]] else -1


def _shortened(line: str, was: str) -> str:
    now, before = _SENTENCES(line), _SENTENCES(was)
    if len(now) != len(before):
        return line
    changed = len(now)
    while now[changed - 1] == before[changed - 1]:
        changed -= 1
    return min(line, "".join(now[:changed]) + REST, key=len)
