"""Libraries that only some users need."""

from collections.abc import Generator
from contextlib import contextmanager

from .errors import BadInput


@contextmanager
def needing_extra(extra: str, purpose: str) -> Generator[None]:
    """Turns a failed import into an error that says what to install."""
    try:
        yield
    except ImportError as error:
        raise BadInput(
            f"{purpose} needs {error.name}, from the extra `{extra}`. "
            f"Run `pip install '.[{extra}]'` in kibitz's clone."
        ) from None
