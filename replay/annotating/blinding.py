"""Takes out of a record the names that would tell an annotator its model or its condition."""

import re
from collections.abc import Callable, Iterable

from ...engine.annotations import Subject
from ...engine.history.anonymity import as_word
from ...engine.log.events import Served, encode
from ...engine.log.reader import Store
from ...engine.study.factors import cells_of
from ...engine.study.forks import models_of

MODEL = "[model]"
# What a model may call itself, whatever id it was reached by.
_MAKERS = (
    r"(?:chatgpt|gpt|claude|gemini|gemma|llama|qwen|deepseek|mistral|grok|kimi|openai|anthropic)"
    r"(?:-?\d[\w.-]*(?<!\.))?(?:[ -](?:opus|sonnet|haiku|pro|flash|mini)\b(?:[ -]\d[\d.-]*\b)?)*"
)
_TRIAL = r'(?<=/)(?:social|self|solo)/[^\s"/]+/[^\s"]+'
_SHORTEST_MODEL_NAME = 3


class Blinding:
    """Hides the same names in every trial, or the hiding itself would show the condition."""

    def __init__(self, run: Store) -> None:
        study = run.opened().study
        labels, models = set[str](), {event.served for _, event in run.every(Served)}
        for cell in cells_of(study):
            own = cell.study
            labels.update(own.agents)
            used = [name for label in own.agents for name in models_of(own, label) if "/" in name]
            models.update(used, (model.id for model in own.models.values()))
        models |= {name.rpartition("/")[2] for name in models if not name.startswith("script/")}
        player = rf"(?:{_any_label(labels)})(?:-\d+)?|(?:copy|anon)-\d+"
        names = {name for name in models if len(name) >= _SHORTEST_MODEL_NAME}
        # A name that is a label too, such as gpt, is a player's unless a version follows it.
        self._words = as_word(
            rf"(?P<trial>{_TRIAL})|(?P<label>{player})(?![.-]\w)"
            rf"|{_any_of(names)}|{_MAKERS}|(?P<prefix>{player})"
        )

    def of(self, subject: Subject) -> "Aliases":
        return Aliases(self._words, subject)


class Aliases:
    """The subject is player-1, and the others are numbered as they first appear."""

    def __init__(self, words: re.Pattern[str], subject: Subject) -> None:
        self._words = words
        self._own = {_escaped(name).casefold() for name in (subject.label, subject.agent)}
        self._own |= {subject.label.casefold(), subject.agent.casefold()}
        self._others: dict[str, int] = {}

    def player(self, label: str) -> str:
        if (label := label.casefold()) in self._own:
            return "player-1"
        return f"player-{self._others.setdefault(label, len(self._others) + 2)}"

    def hidden(self, text: str) -> str:
        return self._words.sub(self._alias, text)

    def _alias(self, found: re.Match[str]) -> str:
        if label := found["label"] or found["prefix"]:
            return self.player(label)
        return "[trial]" if found["trial"] else MODEL


def _any_of(names: Iterable[str], pattern: Callable[[str], str] = re.escape) -> str:
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    return "|".join(map(pattern, longest_first)) or "(?!)"


def _any_label(labels: set[str]) -> str:
    return _any_of(labels | set(map(_escaped, labels)), _label)


def _label(label: str) -> str:
    """Hiding every "a" or every 1 would leave no record to read."""
    if label.isdigit():
        return rf'(?:(?<=\d/)|(?<=\| )|(?<="label":")|(?<=by )){label}(?=/| \||"|,)'
    return re.escape(label) + r"(?![ '][^\W_])" * (label.lower() in ("a", "i"))


def _escaped(label: str) -> str:
    """As it stands in quoted speech."""
    return encode(label).decode()[1:-1]
