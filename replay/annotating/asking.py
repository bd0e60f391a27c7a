"""Puts the question about one record to one model, and reads the answer."""

import re
from typing import Any, NamedTuple

from ...agents.models.client import CallFailed
from ...agents.models.conversation import Caller, Conversation
from ...agents.models.wire.base import Reply
from ...engine.log.events import Question, Trimmed, encode
from ...engine.printing import printable
from ...engine.prompts import Prompts
from ...engine.rubrics import InvalidReview, objects_in
from .records import Record

CANNOT_TELL = "the model could not tell"
_ATTEMPTS = 2
_REASON_CHARS = 1000
_OF_THE_RECORD = ("filtered", "mangled", "output_limit", "context_overflow")
_YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False}


class Said(NamedTuple):
    answer: bool | float | str | None
    move: int | None
    reason: str


class _NoAnswer(Exception):
    pass


class _Whole(Conversation):
    """Never shortened: a "no" about a record that has lost its middle would mean nothing."""

    def _over_threshold(self) -> Trimmed | None:
        return None

    def _after_overflow(self) -> Trimmed | None:
        return None


def request_of(question: Question, record: Record) -> tuple[str, list[str]]:
    """The system prompt and the first message."""
    prompts = Prompts(question.prompts)
    about, shape = prompts.text(f"annotate_about_{question.of}"), _shape(question, prompts)
    system = prompts.text("annotate_system", about=about, asked=question.text, shape=shape)
    return system, prompts.pieces("annotate_record", record=record.text)


async def ask(caller: Caller, question: Question, record: Record) -> Said:
    """An unusable reply is a result like any other, so that no resume buys it again."""
    conversation, prompts = _Whole(caller, *request_of(question, record)), caller.prompts
    problem = ""
    for _ in range(_ATTEMPTS):
        try:
            reply = await conversation.ask()
        except CallFailed as failed:
            if failed.cause not in _OF_THE_RECORD:
                raise
            return Said(None, None, str(failed))
        try:
            return _read(reply, question, record.moves)
        except (_NoAnswer, InvalidReview) as error:
            problem = str(error)
        again = [
            prompts.text("annotate_retry", moves=record.moves, shape=_shape(question, prompts))
        ]
        conversation.answer([again] * len(reply.calls), again)
    return Said(None, None, problem)


def _shape(question: Question, prompts: Prompts) -> str:
    if question.classes:
        return prompts.text("annotate_shape_class", classes=encode(question.classes).decode())
    if question.scale:
        low, high = (f"{end:.12g}" for end in question.scale)
        return prompts.text("annotate_shape_number", low=low, high=high)
    return prompts.text("annotate_shape_yes_or_no")


def _read(reply: Reply, question: Question, moves: int) -> Said:
    if reply.finish in ("refusal", "length"):  # An answer in a cut reply may be a draft.
        raise _NoAnswer(
            "the model refused" if reply.finish == "refusal" else "the reply was cut off"
        )
    objects, broken = objects_in(reply.text)
    given = [found for found in objects if "answer" in found]
    if broken or not given:
        raise _NoAnswer("the reply holds no valid JSON object with an answer")
    # Another may be quoted from the record, and nothing says which is the model's own.
    if len({_answer(found["answer"], question) for found in given}) > 1:
        raise _NoAnswer("the reply holds two different answers")
    last = given[-1]
    if (move := last.get("move")) is not None:
        number = _number(move)
        if number is None or not (1 <= number <= moves and number.is_integer()):
            raise _NoAnswer("the reply names a move that the record does not have")
        move = int(number)
    reason = printable(" ".join(str(last.get("reason") or "").split()))[:_REASON_CHARS]
    if (answer := _answer(last["answer"], question)) is None:
        return Said(None, None, f"{CANNOT_TELL}: {reason}")
    return Said(answer, move, reason)


def _answer(given: Any, question: Question) -> bool | float | str | None:
    if given is None:
        return None
    word = str(given).strip().casefold() if isinstance(given, str | int | float) else ""
    if question.scale:
        number, (low, high) = _number(given), question.scale
        found = number if number is not None and low <= number <= high else None
    else:
        found = ({name.casefold(): name for name in question.classes} or _YES_OR_NO).get(word)
    if found is None:
        raise _NoAnswer("the answer is not one that the question allows")
    return found


def _number(given: object) -> float | None:
    is_number = re.fullmatch(r"[-+]?\d{1,30}(?:\.\d+)?(?:[eE][-+]?\d{1,2})?", str(given).strip())
    return float(str(given)) if is_number else None
