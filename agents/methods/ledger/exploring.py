"""What Ledger has not tried, and which experiment an episode gets."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain, islice, product, zip_longest
from typing import Any

from msgspec.structs import asdict

from ....engine.arena import Action, Tool
from ....engine.prompts import Prompts
from ...playing.recap import spelt
from ..base import Situation
from ..episodes import Episode, action_key, taken_in
from .claims import Claim, Experiment

_MOST_UNTRIED = 10
_MOST_FORMS = 2_000
_SHARE_PERCENT = 30
_FLAT_EPISODES = 2


def untried(now: Situation, earlier: frozenset[str] = frozenset()) -> list[str]:
    """Some offered actions that were taken neither now nor earlier, with each tool in its turn."""
    taken = taken_in(now.moves)
    # Games list what is valid now on the view's last line, if at all.
    valid = now.view.rpartition("\n")[2]
    tools = [tool for tool in now.tools if _names(valid, tool.name)] or now.tools

    def is_new(action: Action) -> bool:
        return (
            key := action_key(action, now.view, now.opening)
        ) not in taken and key not in earlier

    by_tool = (filter(is_new, islice(_forms(tool, valid), _MOST_FORMS)) for tool in tools)
    actions = filter(None, chain.from_iterable(zip_longest(*by_tool)))
    return list(map(spelt, islice(actions, _MOST_UNTRIED)))


def _forms(tool: Tool, valid: str) -> Iterator[Action]:
    names = [name for name in tool.arguments if name not in tool.optional]
    choices = (tool.valid_now.get(name) or _values(tool.arguments[name], valid) for name in names)
    return (Action(tool.name, dict(zip(names, row, strict=True))) for row in product(*choices))


def _values(schema: Mapping[str, Any], valid: str) -> Sequence[Any]:
    """The schema's choices, or for free text the quoted commands."""
    if "enum" in schema:
        return [value for value in schema["enum"] if _names(valid, str(value))] or schema["enum"]
    quoted = re.findall(r"`([^`]+)`", valid)
    return list(dict.fromkeys(quoted)) if schema.get("type") == "string" else ()


def _names(line: str, word: str) -> bool:
    return word in line and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", line) is not None


def experiment_moves(episodes: Sequence[Episode]) -> int | None:
    """The moves that the next experiment gets. None: the whole episode."""
    if not any(episode.is_new_best for episode in episodes[-_FLAT_EPISODES:]):
        return None
    return max(len(episodes[-1].moves) * _SHARE_PERCENT // 100, 1)


def experiment_text(
    claims: Mapping[str, Claim], proposed: Sequence[Experiment], has_untried: bool, prompts: Prompts
) -> str:
    """Disputed claims come first, then what is untried, then tentative claims."""

    def proposed_on(ids: Container[str | None]) -> Iterator[str]:
        found = (experiment for experiment in proposed if experiment.claim in ids)
        return (prompts.text("ledger_experiment_proposed", **asdict(e)) for e in found)

    def on(status: str) -> Iterator[str]:
        own = {claim.id: claim for claim in claims.values() if claim.status == status}
        yield from proposed_on(own)
        yield from (prompts.text("ledger_experiment_claim", **asdict(c)) for c in own.values())

    explore = [prompts.text("ledger_experiment_untried")] * has_untried
    new, others = proposed_on((None, "")), proposed_on(claims)
    ranked = chain(on("disputed"), new, explore, on("tentative"), others)
    return next(ranked, prompts.text("ledger_experiment_default"))
