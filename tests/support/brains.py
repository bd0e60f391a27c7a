"""Responders that play. Each depends on the request's body alone, so reruns and resumes agree."""

import hashlib
import json
import re
from random import Random

import msgspec

from .exchange import Answer

LOCATIONS = ["bronx", "ghetto", "central_park", "manhattan", "coney_island", "brooklyn"]


def plays(request):
    """Plays any arena from its tool schemas, with no regard for what is legal."""
    return _answer(request, _any_move)


def trader(request):
    """Plays DrugWars legally and briskly, so that games end and scores vary."""
    return _answer(request, _drugwars_move)


def _answer(request, move):
    digest = hashlib.sha256(msgspec.json.encode(request.messages)).hexdigest()[:12]
    if not request.tools:
        return Answer(f"Buy low and sell high ({digest}).")
    dice = Random(digest)
    if "list_history" in request.tools:
        return Answer(calls=[_reading_step(request.messages, dice, digest)])
    return Answer(calls=[move(request, dice)])


def _reading_step(messages, dice, digest):
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        return "list_history", {}
    read = [
        json.loads(call["function"]["arguments"]).get("id")
        for message in messages
        for call in message.get("tool_calls") or []
        if call["function"]["name"] == "read_history"
    ]
    unread = [listed for listed in _listed_ids(results[0]) if listed not in read]
    if unread and len(read) < 2:
        return "read_history", {"id": dice.choice(unread)}
    # The digest lets what was read change play, without carrying any marker along.
    return "finish_reading", {"notes": f"Read {len(read)} documents ({digest})."}


def _listed_ids(listing):
    rows = [json.loads(line) for line in listing.split("\n") if line.startswith("{")]
    return [row["id"] for row in rows if "id" in row]


def _any_move(request, dice):
    _, is_splendor, legal = request.messages[-1]["content"].rpartition("Legal moves:\n")
    if is_splendor and "play" in request.tools:
        return "play", {"move": dice.choice(legal.split("\n"))}
    name, schema = dice.choice(list(request.tools.items()))
    return name, _value({"type": "object", **schema}, dice)


def _value(schema, dice):
    match schema:
        case {"enum": choices}:
            return dice.choice(choices)
        case {"anyOf": choices}:
            return _value(dice.choice(choices), dice)
        case {"type": "object"}:
            return {key: _value(part, dice) for key, part in schema.get("properties", {}).items()}
        case {"type": "array"}:
            length = _small(schema.get("minItems", 1), schema.get("maxItems"), dice)
            return [_value(schema.get("items", {}), dice) for _ in range(length)]
        case {"type": "integer" | "number"}:
            return _small(schema.get("minimum", 1), schema.get("maximum"), dice)
        case {"type": "boolean"}:
            return dice.random() < 0.5
    return dice.choice(["red", "green", "blue"])


def _small(low, high, dice):
    number = low + dice.randrange(3)
    return number if high is None else min(number, high)


def _drugwars_move(request, dice):
    # Cut at the last view, since the notes or rules before it can hold the same words.
    *_, view = re.split(r"Day \d+ of \d+, ", request.messages[-1]["content"])
    if "resolve_event" in view:
        return "resolve_event", {"choice": "decline" if "decline" in view else "run"}
    if dice.random() < 0.25:
        good = dice.choice(["ludes", "weed"])
        price = _figure(f"Prices:.*? {good}", view)
        most = min(_figure("Cash", view) // price, _figure("Free space", view), 10)
        if most > 0:
            return "buy", {"good": good, "quantity": dice.randint(1, most)}
    elsewhere = [place for place in LOCATIONS if not view.startswith(place)]
    return "travel", {"location": dice.choice(elsewhere)}


def _figure(name, view):
    found = re.search(rf"{name} (\d+)", view)
    assert found, f"the last message should end with the DrugWars view, but is {view!r}"
    return int(found[1])


def steady(request):
    """Plays DrugWars from the latest view alone, so its score is the same however it is served."""
    if not request.tools:
        return Answer("Buy low and sell high.")
    if "list_history" in request.tools:
        has_listed = any(message["role"] == "tool" for message in request.messages)
        step = ("finish_reading", {"notes": "Buy low."}) if has_listed else ("list_history", {})
        return Answer(calls=[step])
    view = re.split(r"(?=Day \d+ of \d+, )", request.messages[-1]["content"])[-1]
    return Answer(calls=[_drugwars_move(request, Random(view))])
