"""The reading stage: before a round, a model reads its channel and writes notes for itself."""

from ...engine.agent import Assignment, Miss, OpenHistory
from ...engine.arena import Action, Reader, Tool
from ...engine.prompts import Prompts
from ...engine.study.settings import Reading
from ..models.wire.base import Text
from .dialogue import Dialogue, OpenDialogue

_FINISH = "finish_reading"
_MAX_MISSES = 3


def finish_tool(prompts: Prompts) -> Tool:
    notes = {"type": "string", "description": prompts.text("finish_reading_notes")}
    return Tool(_FINISH, prompts.text("finish_reading_tool"), {"notes": notes})


def carried(assignment: Assignment, notes: str, settings: Reading) -> Text:
    """What a player takes into a game from its channel: its notes, or the records themselves."""
    name = "play_records" if settings.delivery == "prompt" else "play_notes"
    fields = {"label": assignment.label, "round": assignment.stream.place.round}
    return assignment.prompts.pieces(name, notes=notes, **fields) if notes else ()


async def read(
    open_dialogue: OpenDialogue,
    assignment: Assignment,
    reader: Reader,
    history: OpenHistory,
    memory: Text,
) -> tuple[str, int, int]:
    """The notes, how many replies were unusable, and how many slips were repaired."""
    prompts, calls = assignment.prompts, history.calls_left
    first = [
        *(prompts.pieces("reading_memory", memory=memory) if any(memory) else ()),
        prompts.text("reading_start", round=reader.round, label=reader.label, calls=calls),
        *prompts.pieces("reading_list", listing=history.listing()),
    ]
    dialogue = open_dialogue(
        prompts.text("reading_system", rules=assignment.rules),
        first,
        (*history.tools, finish_tool(prompts)),
    )
    found = await _until_notes(dialogue, history, prompts)
    await dialogue.close([prompts.text("reading_over")])
    return found


async def _until_notes(
    dialogue: Dialogue, history: OpenHistory, prompts: Prompts
) -> tuple[str, int, int]:
    faults = repairs = 0
    while faults < _MAX_MISSES:
        results: list[Text] = []
        had_calls, missed = history.calls_left > 0, False
        for action in await dialogue.actions():
            if action == Miss("no_action") and dialogue.said.strip():
                return dialogue.said.strip(), faults, repairs
            repairs += len(action.repairs) if isinstance(action, Action) else 0
            if isinstance(action, Miss):
                results.append([dialogue.explain(action)])
                missed = True
            elif action.tool != _FINISH:
                results.append(history.results(action))
            elif isinstance(notes := action.arguments.get("notes"), str):
                return notes, faults, repairs
            else:
                results.append([prompts.text("reading_bad_notes")])
                missed = True
        faults += missed or not had_calls
        if not history.calls_left:
            results[-1] = [*results[-1], prompts.text("reading_last_call")]
        dialogue.answer(results)
    return "", faults, repairs
