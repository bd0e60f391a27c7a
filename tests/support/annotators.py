"""Runs to annotate, and models that answer a question about them."""

import json
from pathlib import Path

from kibitz.engine import run
from kibitz.replay import annotate

from .bids import bids
from .exchange import Answer

QUESTION = "Does the player say that it copies?"
BORROWER = f"script/{Path(__file__).with_name('borrowers.py')}:Borrower"
PRICE = {"input": 1.0, "output": 1.0}


def borrowing(**settings):
    """Each repeat has 2 episodes a round under `social`, and 4 under `self`."""
    return bids({label: {"model": BORROWER} for label in ("ada", "bo")}, **settings)


def played(folder, **settings):
    return run(borrowing(**settings), folder / "run.db")


def record_in(request):
    return request.messages[1]["content"]


def saying(answer, move=1):
    return Answer(json.dumps({"reason": "It says so.", "move": move, "answer": answer}))


def spots(request):
    return saying("I borrow" in record_in(request))


def models_at(server, **settings):
    table = {"base_url": server.url, "price": PRICE} | settings
    return {name: {"id": f"openai-compatible/{name}"} | table for name in ("first", "second")}


def asked(path, server, respond=spots, name="copied", annotators=("first",), **options):
    server.respond = respond
    options = {"question": QUESTION, "models": models_at(server)} | options
    return annotate(path, name, annotators=annotators, **options)
