"""Which games TextArena has, and which play offline. This reads its source and runs none of it."""

import ast
import re
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ...engine.errors import BadInput

_REGISTERED = re.compile(
    r'^register\w*\(\s*id="([^"]+)",\s*entry_point="textarena\.envs\.(\w+)', re.MULTILINE
)
_ONLINE = {
    "downloads a word list": re.compile(r"\bnltk\b|\bword_lists\b"),
    "calls a model of its own": re.compile(r"OpenRouter|\.jury\b"),
}


@cache
def games() -> dict[str, Path]:
    """Each game's id, with the folder of its code."""
    if (spec := find_spec("textarena")) is None or spec.origin is None:
        raise BadInput(
            "TextArena is not installed. Run `pip install '.[textarena]'` in kibitz's clone."
        )
    root = Path(spec.origin).parent / "envs"
    listed = _REGISTERED.findall((root / "__init__.py").read_text(encoding="utf-8"))
    return {game: root / folder for game, folder in listed}


def check_playable(game: str) -> None:
    if game not in games():
        near = get_close_matches(game, games()) or ["Blackjack-v0", "TicTacToe-v0"]
        raise BadInput(
            f"TextArena has no game {game!r}. Set the option `game` to an id, "
            f"such as {' or '.join(near)}."
        )
    for path in games()[game].glob("env*.py"):
        source = path.read_text(encoding="utf-8")
        for deed, pattern in _ONLINE.items():
            if pattern.search(source):
                raise BadInput(f"{game} {deed}, so it cannot replay offline. Choose another game.")
        try:
            ast.parse(source)
        except SyntaxError as error:
            raise BadInput(
                f"this Python cannot read the code of {game} ({error.msg}). "
                "Try Python 3.12 or later, or choose another game."
            ) from None
