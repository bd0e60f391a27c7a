"""What `memory` saves by telling views by their changes, and DrugWars by several actions."""

import json
import sys
import tempfile
from argparse import Namespace
from contextlib import chdir

from ..processes import announce, execute_module, expect
from ..table import Row

CASES = (
    *(("hidden/*", script) for script in ("random", "tempted", "oracle")),
    *(("drugwars", script) for script in ("greedy", "adopter", "random")),
)


def measure(options: Namespace) -> list[Row]:
    rows = []
    for arena, script in CASES:
        announce(f"{arena} with the moves of {script}")
        rows.append(execute_module("bench.sections.tokens", arena, script).json())
    return rows


def _compared(arena: str, script: str) -> Row:
    from kibitz.engine import run
    from support.retelling import needs_its_result, replaying, solo
    from support.server import ModelServer
    from support.studies import scores

    scripted = solo([arena], f"script/{script}")
    recorded = run(scripted, "scripted.db")

    def sent(name: str, is_lean: bool) -> tuple[int, int]:
        """The calls, and the characters of their tools and messages."""
        several = is_lean and arena == "drugwars"
        play = replaying(recorded, needs_its_result if several else lambda _: True)
        sizes = []

        def respond(request):
            sizes.append(len(request.text))
            return play(request)

        with ModelServer(respond, keep=False) as server:
            model = {"id": "openai-compatible/mock", "base_url": server.url}
            study = solo([arena], "mock", models={"mock": model})
            if arena != "drugwars":
                options = {"whole_views": not is_lean}
                study["agents"]["ada"] |= {"method": "memory", "method_options": options}
            elif several:
                study["options"] = {arena: {"actions_per_reply": 100}}
            expect("scores", scores(run(study, name)), scores(recorded))
        return len(sizes), sum(sizes)

    (calls, chars), (lean_calls, lean_chars) = sent("plain.db", False), sent("lean.db", True)
    return {
        "case": f"{arena}, {script}",
        "calls": calls,
        "calls_ratio": lean_calls / calls,
        "input_MB": chars / 1e6,
        "input_ratio": lean_chars / chars,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        print(json.dumps(_compared(*sys.argv[1:3])))
