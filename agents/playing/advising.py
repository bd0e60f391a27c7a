"""After a round, a player writes advice for others."""

from collections.abc import Sequence

from ...engine.agent import Assignment
from ...engine.arena import Action, Reader, Tool
from ..models.conversation import Caller, Conversation
from ..models.wire.base import Text
from .dialogue import OpenDialogue

_GIVE = "give_advice"


def request(assignment: Assignment, author: Reader, traces: Sequence[str], notes: str) -> Text:
    prompts = assignment.prompts
    return [
        *(prompts.pieces("advice_notes", notes=notes) if notes else ()),
        *(piece for trace in traces for piece in prompts.pieces("advice_episode", trace=trace)),
        prompts.text("advice_task", round=author.round, label=author.label),
    ]


async def of_model(caller: Caller, assignment: Assignment, asked: Text) -> str:
    system = assignment.prompts.text("advice_system", rules=assignment.rules)
    reply = await Conversation(caller, system, asked).ask()
    return "" if reply.finish == "refusal" else reply.text


async def of_guest(open_dialogue: OpenDialogue, assignment: Assignment, asked: Text) -> str:
    prompts = assignment.prompts
    text = {"type": "string", "description": prompts.text("give_advice_text")}
    tool = Tool(_GIVE, prompts.text("give_advice_tool"), {"text": text})
    dialogue = open_dialogue(prompts.text("advice_system", rules=assignment.rules), asked, [tool])
    given = (a.arguments.get("text") for a in await dialogue.actions() if isinstance(a, Action))
    advice = next((text for text in given if isinstance(text, str)), dialogue.said)
    await dialogue.close([prompts.text("advice_over")])
    return advice
