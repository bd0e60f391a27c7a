"""The three ways for a model to state an action: a tool call, a JSON object, or a line of text."""

import re
from collections.abc import Sequence
from typing import Any, cast

from ...engine.agent import Miss
from ...engine.arena import Action, Tool
from ...engine.prompts import Prompts
from ..models.conversation import Caller, Conversation
from ..models.slips import repaired
from ..models.text_calls import calls_in
from ..models.wire.base import (
    Reply,
    Text,
    ToolCall,
    arguments_of,
    repaired_arguments,
    string,
    table,
)
from .commands import action_of, listing


class ActionFormat:
    """Native tool calls. The other modes describe the tools in the prompt instead."""

    def __init__(self, limit: int = 1) -> None:
        """`limit` is how many actions a reply is asked for at most."""
        self._limit = limit
        self._several = "several_" if limit > 1 else ""
        """Begins the names of the templates that differ then."""

    def allowing(self, limit: int) -> "ActionFormat":
        return self if limit == self._limit else type(self)(limit)

    def open(self, caller: Caller, system: str, first: Text, tools: Sequence[Tool]) -> Conversation:
        return Conversation(caller, system, first, tools, several_calls=self._limit > 1)

    def actions(self, reply: Reply, tools: Sequence[Tool]) -> list[Action | Miss]:
        """What the reply declares, in order. Never empty."""
        if reply.finish == "length":
            return [Miss("cut_off")]
        if reply.finish == "refusal":
            return [Miss("refusal")]
        declared = self._declared(reply, tools)
        # Whatever the mode, a model may fall back on the tool calls that it was trained to make.
        if Action not in map(type, declared):
            declared = _actions_of(reply.calls, reply.text) or _in_text(reply, tools) or declared
        return [repaired(a, tools) if isinstance(a, Action) else a for a in declared] or [
            Miss("no_action")
        ]

    def answer(
        self,
        conversation: Conversation,
        reply: Reply,
        tools: Sequence[Tool],
        results: Sequence[Text],
    ) -> None:
        """Give the results of the first of `actions`, as many as were run."""
        prompts = conversation.prompts
        calls = reply.calls or self._restated(conversation, reply, tools)
        # Actions that the text declared need not match any calls that came with it.
        if len(results) > max(len(calls), 1):
            results = [self._joined(results, prompts)]
        if len(calls) > len(results):
            name = "several_not_run" if self._several else "play_further_call"
            results = [*results, *([prompts.text(name)] for _ in calls[len(results) :])]
        if calls:
            conversation.answer(results)
        else:
            conversation.answer((), results[0])

    @staticmethod
    def _joined(results: Sequence[Text], prompts: Prompts) -> Text:
        return [
            piece
            for number, result in enumerate(results, 1)
            for piece in (prompts.text("several_result", number=number), *result, "\n")
        ][:-1]

    def _restated(
        self, conversation: Conversation, reply: Reply, tools: Sequence[Tool]
    ) -> list[ToolCall]:
        """Calls in the text go back as real ones, so that the chat template shows their results."""
        is_read = type(self) is ActionFormat and reply.finish not in ("length", "refusal")
        if not (is_read and (found := calls_in(reply.text, tools)) and found.calls):
            return []
        conversation.restate(*found)
        return found.calls

    def explain(self, miss: Miss, prompts: Prompts) -> str:
        if self._several and miss.cause == "ambiguous":
            return prompts.text("several_ambiguous")
        is_named = miss.cause in ("cut_off", "malformed", "ambiguous")
        return prompts.text(f"miss_{miss.cause}" if is_named else "miss_no_action")

    def _declared(self, reply: Reply, tools: Sequence[Tool]) -> list[Action | Miss]:
        return _actions_of(reply.calls, reply.text)


class JsonFormat(ActionFormat):
    _FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)

    def open(self, caller: Caller, system: str, first: Text, tools: Sequence[Tool]) -> Conversation:
        # A local server keeps the schema out of the prompt, so it may change and cost no cache.
        allowed = [tool.narrowed() for tool in tools] if caller.route.provider.server else tools
        choices = [
            _closed({"tool": {"type": "string", "enum": [tool.name]}, "arguments": _strict(tool)})
            for tool in allowed
        ]
        one = {"anyOf": choices}
        many = {"type": "array", "items": one}
        schema = _closed({"actions": many} if self._several else {"action": one})
        name = f"{self._several}json_system"
        system = caller.prompts.text(name, rules=system, tools=listing(tools))
        return Conversation(caller, system, first, (), schema, tools)

    def explain(self, miss: Miss, prompts: Prompts) -> str:
        return prompts.text(f"{self._several}json_feedback", miss=super().explain(miss, prompts))

    def _declared(self, reply: Reply, tools: Sequence[Tool]) -> list[Action | Miss]:
        if not (text := reply.text.strip()):
            return []
        fenced = self._FENCE.fullmatch(text)
        whole = arguments_of(text := fenced[1] if fenced else text)
        repairs = ("broken_json",) if whole is None else ()
        whole = whole or repaired_arguments(text) or {}
        if self._several and isinstance(listed := whole.get("actions"), list):
            return [self._action(table(item), repairs) for item in cast(list[object], listed)]
        return [self._action(whole, repairs)]

    @staticmethod
    def _action(whole: dict[str, Any], repairs: tuple[str, ...]) -> Action | Miss:
        action = table(whole.get("action")) or whole
        arguments = arguments_of(action.get("arguments"))
        if arguments is None or not string(action.get("tool")):
            return Miss("malformed")
        given = {name: value for name, value in arguments.items() if value is not None}
        return Action(action["tool"], given, repairs=repairs)


class TextFormat(ActionFormat):
    _LINE = re.compile(r"^[ \t*`]*action[*`]*:[ \t*`]*(.*)$", re.IGNORECASE | re.MULTILINE)

    def open(self, caller: Caller, system: str, first: Text, tools: Sequence[Tool]) -> Conversation:
        name = f"{self._several}text_system"
        system = caller.prompts.text(name, rules=system, tools=listing(tools))
        return Conversation(caller, system, first, choices=tools)

    def explain(self, miss: Miss, prompts: Prompts) -> str:
        return prompts.text(f"{self._several}text_feedback", miss=super().explain(miss, prompts))

    def _declared(self, reply: Reply, tools: Sequence[Tool]) -> list[Action | Miss]:
        lines = list(self._LINE.finditer(reply.text))
        if not lines:
            return []
        # Text after a line may take it back, so only the lines that end a reply are declared.
        ends = [*(line.start() for line in lines[1:]), len(reply.text)]
        after = [
            reply.text[a.end() : b].strip("`* \t\r\n") for a, b in zip(lines, ends, strict=True)
        ]
        commands = [line[1].strip("`* \t\r") for line in lines]
        first = max((n for n, text in enumerate(after, 1) if text), default=0)
        last = commands[first:] if self._several else commands[first:][-1:]
        if not last or {*commands} != {*last}:
            return [Miss("ambiguous")]
        said = reply.text[: lines[0].start()].strip()
        actions = (action_of(command, tools) for command in last)
        return [Action(a.tool, a.arguments, said) if a else Miss("malformed") for a in actions]


ACTION_FORMATS = {"tools": ActionFormat(), "json": JsonFormat(), "text": TextFormat()}


def _actions_of(calls: Sequence[ToolCall], said: str, repair: str = "") -> list[Action | Miss]:
    return [
        Miss("malformed")
        if call.arguments is None
        else Action(call.name, call.arguments, said, tuple(filter(None, (repair, call.repair))))
        for call in calls
    ]


def _in_text(reply: Reply, tools: Sequence[Tool]) -> list[Action | Miss]:
    if (found := calls_in(reply.text, tools)) is None:
        return []
    return _actions_of(found.calls, found.said, "call_in_text") or [Miss("malformed")]


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return Tool("", "", properties).schema()


def _strict(tool: Tool) -> dict[str, Any]:
    """Strict schemas require every property, so an optional one may be null."""
    return _closed(
        {
            name: {"anyOf": [schema, {"type": "null"}]} if name in tool.optional else schema
            for name, schema in tool.arguments.items()
        }
    )
