"""Any text as LaTeX source that compiles, and about how wide it will be set."""

import unicodedata
from functools import cache

from .lettering import ems

FALLBACK = (
    r"\providecommand{\kibitzchar}[2]{\ifdefined\Umathchar#1\else{\tiny U+#2}\fi}"
    "% pdfLaTeX lacks this script. XeLaTeX and LuaLaTeX can set it."
)
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρσςτυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
        varsigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi
        Psi Omega""".split(),  # noqa: SIM905
        strict=True,
    )
)
_SYMBOLS = {"±": "pm", "×": "times", "≤": "leq", "≥": "geq", "→": "to", "†": "dagger"}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_COMMANDS = (
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"$\\{name}$" for letter, name in (_GREEK | _SYMBOLS).items()}
    | {letter: letter for letter in "ßøØłŁæÆœŒ“”"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After the \\ that ends a row, TeX would read these as its options.
        "[": "{[}",
        "*": "{*}",
        "−": "$-$",
        "–": "--",
        "—": "---",
        "\u2019": "'",
        "…": "...",
    }
)


@cache
def _known(letter: str) -> str | None:
    if letter in _COMMANDS or letter.isascii():
        return _COMMANDS.get(letter, letter)
    base, *marks = unicodedata.normalize("NFD", letter)
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return None


def escaped(line: str) -> str:
    return "".join(_known(c) or f"\\kibitzchar{{{c}}}{{{ord(c):04X}}}" for c in line)


@cache
def tex_ems(letter: str) -> float:
    """An upper estimate for Computer Modern at 8 points, the widest of the usual faces."""
    if not _known(letter):
        return 4
    if letter.isalpha():
        return max(1.1 * ems(letter), 0.8) if letter.isupper() else max(0.96 * ems(letter), 0.34)
    return 0.54 if letter.isdigit() else 1.12 * ems(letter)
