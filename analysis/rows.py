"""What the rows of the report's tables share."""

from msgspec import Struct


class InCell(Struct, frozen=True, kw_only=True):
    levels: dict[str, str] = {}
    """Of the study's factors. No row pools two levels."""
