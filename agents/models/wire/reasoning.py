"""Tells a model's private reasoning from what it says aloud, for play, exports and the viewer."""

import re
from contextlib import suppress
from typing import Any, NamedTuple, cast

from ....engine.loose_json import value_at


class _Marks(NamedTuple):
    """Patterns for what a family of models writes around its reasoning."""

    opens: str
    closes: str
    closes_alone: bool = True
    """Whether the closing mark counts with no opening one, which a chat template may write."""


_TAG = (
    r"(?:\w+[:|])?(?:think(?:ing|_fast|_faster)?|thoughts?|reasoning|scratch_?pad"
    r"|inner_monologue)(?::\w+|_never_used_\w+)?"
)
_ASSISTANT = r"(?:<\|start\|>assistant ?)?"
_MARKS = [
    _Marks(f"<{_TAG}>", f"</{_TAG}>"),
    _Marks(r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    _Marks("◁think▷", "◁/think▷"),  # Kimi
    _Marks(r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    _Marks(_ASSISTANT + r"<\|channel\|>analysis<\|message\|>", r"<\|end\|>", False),  # gpt-oss
    _Marks(r"\Aanalysis(?=.*assistant(?:final|commentary))", "assistantfinal|(?=assistantcomm)"),
    _Marks(r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    _Marks(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    _Marks(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThoughts
    _Marks(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    _Marks(r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),
    _Marks("<unused94>(?:thought)?", "<unused95>"),  # MedGemma
    _Marks('<details type="reasoning"[^<>]*>', "</details>", False),  # Open WebUI
    _Marks("<ctrl1>", "<ctrl2>"),  # Ergo
    _Marks(_ASSISTANT + r"to=self<\|message\|>", r"<\|eom\|>", False),  # Muse
    _Marks(r"(?:<\|message_model\|>)?<\|content_thinking\|>", r"<\|end_message\|>", False),
    _Marks(r"<\|think\|>", r"<\|end\|>|<\|/think\|>", False),  # Solar
    _Marks(r"\AHere(?: is|'s) my thought process:", "Here(?: is|'s) my response:", False),
    _Marks(r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
]
_FLAGS = re.IGNORECASE | re.DOTALL
_CLOSES = [re.compile(marks.closes, _FLAGS) for marks in _MARKS]
_ANY_MARK = re.compile(
    "|".join(
        [
            *(f"(?P<open{n}>{marks.opens})" for n, marks in enumerate(_MARKS)),
            *(marks.closes for marks in _MARKS if marks.closes_alone),
        ]
    ),
    _FLAGS,
)
_SIGNS_OF_MARKS = ("<", "[", "◁", "assistantf", "assistantc")
_AROUND_ANSWERS = re.compile(
    rf"{_ASSISTANT}(?:<\|channel\|>final|to=user)<\|message\|>|<\|(?:START|END)_(?:RESPONSE|TEXT)\|>"
    r"|<\|(?:open|close)\|>response<\|sep\|>|<\|(?:begin|end)_of_(?:solution|box)\|>"
    r"|<\|begin\|>assistant<\|content\|>|(?:<\|message_model\|>)?<\|content_text\|>"
    r"|\[END FINAL RESPONSE\]|(?:<\|(?:return|im_end|eot_id|eot|end_message)\|>|<end_of_turn>)\s*\Z"
)
_JSON_OBJECT = re.compile(r'\{\s*+"')
_IN_A_SENTENCE = re.compile(r"(?<=\w )\S+ \w")
_WRAPPED_ANSWER = re.compile(r"<(answer|response|output)>(.*)</\1>", re.DOTALL)

_FIELDS = {"reasoning_content", "reasoning_details", "reasoning_text", "thinking_blocks"}
_ENCRYPTED = {"encrypted_content", "thought_signature", "thoughtSignature", "reasoning_opaque"}
_BLOCKS = ("thinking", "redacted_thinking", "reasoning")
_WORDS = ("text", "thinking", "summary", "content")


def split_reasoning(content: str) -> tuple[str, str]:
    """The reasoning in a text, and the rest. A block that is never closed runs to the end."""
    if not (any(map(content.__contains__, _SIGNS_OF_MARKS)) or content.startswith("Here")):
        return "", content
    thoughts, said, at, search_from = list[str](), list[str](), 0, 0
    unclosed = set[int]()
    while mark := _ANY_MARK.search(content, search_from):
        if (quoted_to := _quoted_to(content, max(at, search_from), mark)) or not mark[0]:
            search_from = max(quoted_to, mark.start() + 1)
            continue
        family = int(mark.lastgroup.removeprefix("open")) if mark.lastgroup else None
        close = (
            None
            if family is None or family in unclosed
            else _CLOSES[family].search(content, mark.end())
        )
        if family is not None and not close and _IN_A_SENTENCE.match(content, mark.start()):
            unclosed.add(family)
            search_from = mark.end()
            continue
        said.append(content[at : mark.start()])
        if mark.lastgroup:
            thoughts.append(content[mark.end() : close.start() if close else None])
            at = close.end() if close else len(content)
        else:
            thoughts, said, at = thoughts + said, [], mark.end()
        search_from = at
    text = _AROUND_ANSWERS.sub("", "".join(said) + content[at:])
    if text == content:
        return "", content
    wrapped = _WRAPPED_ANSWER.fullmatch(text.strip())
    return "\n".join(map(str.strip, thoughts)).strip(), (wrapped[2] if wrapped else text).strip()


def _quoted_to(content: str, start: int, mark: re.Match[str]) -> int:
    """Where the code span or JSON object around a mark ends, or 0. Such a mark is only text."""
    line = content[max(start, mark.start() - 500) : mark.start()].rpartition("\n")[2]
    if line.endswith("`") and line.count("`") % 2 and content.startswith("`", mark.end()):
        return mark.end() + 1
    if opening := _JSON_OBJECT.search(content, start, mark.start()):
        with suppress(ValueError, RecursionError):
            end = value_at(content, opening.start())[1]
            return end if end > mark.end() else 0
    return 0


def without_reasoning(value: Any, found: list[str]) -> Any:
    """A copy of JSON in any protocol, with no reasoning. What was readable goes to `found`."""
    if isinstance(value, str):
        thought, text = split_reasoning(value)
        found += [thought] if thought else []
        return text
    if isinstance(value, list):
        kept: list[Any] = []
        for item in cast(list[Any], value):
            if isinstance(item, dict) and cast(dict[str, Any], item).get("type") in _BLOCKS:
                found += _words(item)
            else:
                kept.append(without_reasoning(item, found))
        return kept
    if isinstance(value, dict):
        fields, copy = cast(dict[str, Any], value), dict[str, Any]()
        is_message = "role" in fields or "content" in fields or "tool_calls" in fields
        for key, item in fields.items():
            if key in _FIELDS or (is_message and key in _BLOCKS):
                found += _words(item)
            elif key not in _ENCRYPTED:
                copy[key] = without_reasoning(item, found)
        return copy
    return value


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [cast(dict[str, Any], value).get(key) for key in _WORDS]
    if isinstance(value, list):
        return [words for item in cast(list[Any], value) for words in _words(item)]
    return [value] if isinstance(value, str) else []
