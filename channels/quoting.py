"""Shows other agents' text as data."""


def quoted(text: str) -> str:
    """Mark every line, so that there is no closing delimiter for the text to forge."""
    return "> " + "\n> ".join(text.splitlines())


def quoted_within(text: str, room: int, omission: str) -> str:
    """If the text is too long, its start and end stand around the omission."""
    # Quoted before it is cut, since the marks take room too.
    text, omission = quoted(text), f"\n{omission}\n> "
    half = max(room - len(omission), 2) // 2
    return text if len(text) <= room else text[:half] + omission + text[-half:]
