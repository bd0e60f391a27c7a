"""A model that plays a script's recorded games again, and a reader of views told by changes."""

import re
from collections import defaultdict, deque
from functools import cache
from os.path import commonprefix

from kibitz.analysis import export
from kibitz.engine.planning.workload import arena_named

from .exchange import Answer

SENTENCES = re.compile(r"(?<=[^\s.][.;] )").split


def solo(arenas, model, **settings):
    own = {"arenas": arenas, "conditions": ["solo"], "channels": ["none"], "repeats": 1}
    return own | {"agents": {"ada": {"model": model}}} | settings


def replaying(path, ends_a_reply=lambda _: True):
    """Plays the moves of a `solo` study's run, in a study with the same arenas and seed."""
    rules = cache(lambda name: arena_named(name, {}).rules)
    moves = defaultdict(deque)
    acted = (event for event in export(path, "events") if event["kind"] == "acted")
    for event in sorted(acted, key=lambda event: (event["round"], event["seq"])):
        action = event["action"]
        opening = rules(event["trial"].partition("/solo/")[0])[:200]
        moves[opening].append((action["tool"], action.get("arguments", {})))

    def respond(request):
        left = moves[request.messages[0]["content"][:200]]
        calls = [left.popleft()]
        while left and not ends_a_reply(calls[-1]):
            calls.append(left.popleft())
        return Answer(calls=calls)

    return respond


def needs_its_result(call):
    """In DrugWars, what follows a trip or a chase cannot be known beforehand."""
    return call[0] == "travel" or call[1].get("choice") in ("run", "fight")


def rebuilt(last, told):
    """The view that a reader gets from the last one, by the legend's rules alone."""
    if not told.startswith("Changed: "):
        return told or last
    old = last.split("\n")
    slots, new = [[line] for line in old], []
    for line in told.removeprefix("Changed: ").split("\n"):
        if line.startswith("(new) "):
            new.append(line.removeprefix("(new) "))
        elif line.startswith("(gone) "):
            slots[old.index(line.removeprefix("(gone) "))], new = new, []
        else:
            was = max(old, key=lambda other: (other == line, len(commonprefix([line, other]))))  # noqa: RUF071
            if line.endswith("…"):
                *said, _ = SENTENCES(line)
                line = "".join([*said, *SENTENCES(was)[len(said) :]])
            slots[old.index(was)], new = [*new, line], []
    return "\n".join(line for slot in (*slots, new) for line in slot)
