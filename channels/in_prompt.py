"""A channel's documents as one text within a budget, for `history.delivery = "prompt"`."""

from collections.abc import Sequence
from itertools import accumulate, groupby, takewhile
from operator import attrgetter
from typing import NamedTuple

from ..engine.channel import Document
from ..engine.prompts import Prompts
from ..engine.seeds import derive
from .quoting import quoted_within

SHORTEST_CUT_CHARS = 500
"""A document that would be cut to less is left out instead."""


class Shown(NamedTuple):
    text: str
    chars: dict[str, int]
    """How much of each document the text holds, by id."""


def shown_within(
    documents: Sequence[Document], budget_chars: int, seed: int, prompts: Prompts
) -> Shown:
    """Each round takes the room that later ones have left, and its documents share that equally."""
    omission, sections = prompts.text("record_omission"), dict[Document, str]()
    room = budget_chars - len(prompts.text("records_left_out", records=len(documents)))
    chars: dict[str, int] = {}
    for _, of_round in groupby(reversed(documents), attrgetter("round")):
        headings = {document: _heading(document, prompts) for document in of_round}
        chosen = sorted(_chosen(headings, room, seed), key=attrgetter("size"))
        for taken, document in enumerate(chosen):
            heading, text = headings[document], document.text
            share = room // (len(chosen) - taken) - len(heading) - 1
            if len(body := quoted_within(text, share, omission)) <= share:
                sections[document] = f"{heading}{body}\n"
                room -= len(sections[document])
                chars[document.id] = min(len(text), len(body.replace("\n> ", "\n")) - 2)
        if len(chosen) < len(headings):
            break
    left_out = len(documents) - len(sections)
    opening = prompts.text("records_left_out", records=left_out) if left_out else ""
    return Shown(opening + "".join(sections.get(document, "") for document in documents), chars)


def _heading(document: Document, prompts: Prompts) -> str:
    author = document.label and prompts.text("read_history_author", label=document.label)
    return prompts.text("record_heading", id=document.id, kind=document.kind, author=author)


def _chosen(headings: dict[Document, str], room: int, seed: int) -> list[Document]:
    """Traces give way first, and by lot, so that no agent is left out for its name."""
    drawn = sorted(headings, key=lambda d: (d.kind == "trace", derive(seed, d.id)))
    needs = accumulate(len(headings[d]) + min(d.size, SHORTEST_CUT_CHARS) for d in drawn)
    return drawn[: len([*takewhile(lambda need: need <= room, needs)])]
