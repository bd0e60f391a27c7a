"""The texts of workload W.

They are apart from its arena, whose file is executed afresh for each run. So they are made once, at
start-up, as the other frameworks' are.
"""

from random import Random
from string import ascii_lowercase
from zlib import crc32

RESULT_CHARS = 600
REPLY_CHARS = 200

_LETTERS = ((ascii_lowercase + " " * 6) * 8).encode()
_PROSE = Random(0).randbytes(2**18).translate(_LETTERS).decode()


def fresh_text(subject: str, length: int) -> str:
    """Text that differs for every subject, so that storing by content saves nothing."""
    start = crc32(subject.encode()) % (len(_PROSE) - length)
    return f"{subject}: {_PROSE[start : start + length]}"[:length]
