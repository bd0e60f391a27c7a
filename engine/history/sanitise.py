"""Redacts free text before it is published to other agents."""

import re
from collections import Counter

_KEY = (
    # A key starts a word, or follows a line break that quoting has written as an escape.
    r"(?:\b|(?<=\\[nrt]))"
    r"(?:sk-[\w-]{16,}|AIza[\w-]{30,}|AKIA[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|hf_\w{20,}|xox[a-z]-[\w-]{10,}|Bearer [\w.~+/=-]{16,}"
    # Without the look behind, "eyJ-eyJ-..." would be scanned to its end from every "eyJ".
    r"|(?<!-)eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"
)
_SHORTEST_KEY_CHARS = 20
"""Of those that are letters and digits alone."""
_GITHUB = [f"gh{kind}_" for kind in "pousr"]
_KEY_HINTS = ("sk-", "AIza", "AKIA", "hf_", "xox", "eyJ", "Bearer ", "_pat_", *_GITHUB)
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"

# Each rule has literals, one of which any match holds: looking for those is far quicker.
_RULES = [
    (name, hints, re.compile(pattern, re.DOTALL))
    for name, hints, pattern in [
        (
            "private-key",
            ("PRIVATE KEY",),
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]+-----|\Z)",
        ),
        ("credentials", ("@",), r"(?<=://)[^\s/@:]{0,200}:[^\s/@]{1,200}(?=@)"),
        (
            "credentials",
            ("://",),
            r"(?i)(?<=[?&])(?:api_?key|key|token|access_token|sig)=[^\s&\"]+",
        ),
        ("key", _KEY_HINTS, _KEY),
        ("email", ("@",), r"\b[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"),
        ("path", ("/home/", "/Users/", "/root/"), r"(?<![\w/.])/(?:home|Users|root)/[^\s\"']+"),
        ("path", (":\\",), r"\b[A-Z]:\\[^\s\"']+"),
        ("chat-token", ("<|", "<｜"), r"<[|｜][^\s<>]{1,40}[|｜]>"),  # noqa: RUF001
    ]
]
_TERMINAL = re.compile(rf"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*\x07?|{_CONTROL}")
# Deleting these from an ASCII text is far quicker than searching it for the others.
_PLAIN = bytes(code for code in range(128) if not _TERMINAL.match(chr(code)))

# One character is ruled out many times faster than several, and each hint holds one of these.
_RARE = "@\\</_-ABJx"
_RAREST = {hint: next(c for c in _RARE if c in hint) for _, hints, _ in _RULES for hint in hints}
_HINTS_BY_CHARACTER = {c: [hint for hint in _RAREST if _RAREST[hint] == c] for c in _RARE}


def _may_hold_controls(text: str) -> bool:
    if text.isascii():
        return bool(text.encode().translate(None, _PLAIN))
    return not text.isprintable()


def _holds_a_hint(text: str) -> bool:
    for character in _RARE:
        if character in text:
            for hint in _HINTS_BY_CHARACTER[character]:
                if hint in text:
                    return True
    return False


def holds_a_key(text: str) -> bool:
    """Of the rules, only those that seldom match a program or ordinary data."""
    return any(
        name in ("private-key", "key") and any(hint in text for hint in hints) and rule.search(text)
        for name, hints, rule in _RULES
    )


class Sanitiser:
    """Replaces secrets with typed marks, and counts them without keeping their values."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def __call__(self, text: str) -> str:
        # Most texts are names of tools and arguments, and no rule matches one short word.
        if len(text) < _SHORTEST_KEY_CHARS and text.isalnum():
            return text
        if _may_hold_controls(text):
            text, found = _TERMINAL.subn("", text)
            if found:
                self.counts["control"] += found
        if not _holds_a_hint(text):
            return text
        for name, hints, pattern in _RULES:
            if any(map(text.__contains__, hints)):
                text, found = pattern.subn(f"[redacted:{name}]", text)
                if found:
                    self.counts[name] += found
        return text
