"""Measures and wraps text, and finds fonts for the letters that the usual one lacks."""

# pyright: reportUnknownMemberType=false

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from zlib import crc32

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from .wording import plain

FAMILY = "DejaVu Sans"
"""It comes with matplotlib."""
_PIECE = re.compile(r"[^ \-_/]*[ \-_/]?")


@cache
def _usual() -> FT2Font:
    font = FT2Font(font_manager.findfont(FAMILY))
    font.set_size(100, 72)
    return font


@cache
def ems(letter: str) -> float:
    if not _usual().get_char_index(ord(letter)):
        return 1
    return _usual().load_char(ord(letter)).linearHoriAdvance / 65536 / 100


@lru_cache(1 << 16)
def width(text: str, measure: Callable[[str], float] = ems) -> float:
    return sum(map(measure, text))


def wrap(text: str, most: float, measure: Callable[[str], float] = ems) -> list[str]:
    """Lines of at most `most` ems. They end at a space, hyphen or slash where they can."""
    lines = [""]
    for piece in _PIECE.findall(text):
        for part in [piece] if width(piece.rstrip(), measure) <= most else piece:
            if lines[-1] and width((lines[-1] + part).rstrip(), measure) > most:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]


@cache
def _installed() -> list[tuple[str, FT2Font]]:
    """Read afresh, since matplotlib's own list misses fonts that were installed after it."""
    fonts: list[tuple[str, FT2Font]] = []
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        # Emoji fonts hold pictures, and a last-resort font draws every letter as a box.
        if font.scalable and not re.search("emoji|last ?resort", font.family_name, re.I):
            fonts.append((path, font))
    return fonts


@cache
def family_of(letter: str) -> str | None:
    """None if no installed font has the letter."""
    if _usual().get_char_index(ord(letter)):
        return FAMILY
    for path, font in _installed():
        if font.get_char_index(ord(letter)):
            font_manager.fontManager.addfont(path)
            return font.family_name
    return None


def drawable(text: str) -> str:
    """With a stand-in for each word that would be drawn as boxes."""
    return " ".join(
        word if all(map(family_of, word)) else f"#{crc32(word.encode()) % 10_000:04}"
        for word in plain(text).split(" ")
    )


def stand_ins(names: Iterable[str]) -> Iterator[str]:
    for name in dict.fromkeys(map(plain, names)):
        if (drawn := drawable(name)) != name:
            yield f"{drawn} is {name}"
