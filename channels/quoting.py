"""Shows other agents' text as data."""


def quoted(text: str) -> str:
    """Mark every line, so that there is no closing delimiter for the text to forge."""
    return "> " + "\n> ".join(text.splitlines())


def quoted_within(text: str, room: int, omission: str) -> str:
    """If the text is too long, its start and end stand around the omission."""
    # Quoted before it is cut, since the marks take room too.
    text, omission = quoted(text), f"\n{omission}\n> "
    half = max(room - len(omission), 2) // 2
    if len(text) <= room:
        return text
    # Between lines if one ends nearby, so that no figure loses some of its digits.
    start, end = text[:half], text[-half:]
    if (at := start.rfind("\n")) > half // 2:
        start = start[:at]
    if 0 <= (at := end.find("\n> ")) < half // 2:
        end = end[at + len("\n> ") :]
    return start + omission + end
