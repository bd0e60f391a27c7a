"""Estimates the time that a session still needs, from the pace of its episodes."""

from collections import deque

_EARLY_SHARE = 1 / 8
"""This much of the session is left out: a resumed run's replay, and scripts that end at once."""


class TimeLeft:
    def __init__(self, episodes: int, now_s: float) -> None:
        self._episodes, self._began_s = episodes, now_s
        self._marks = deque([(now_s, 0)])
        self._at_once = 1

    def at(self, now_s: float, done: int, in_flight: int) -> float | None:
        """None until the episodes that began together have had the time to end."""
        marks, self._at_once = self._marks, max(self._at_once, in_flight)
        if done != marks[-1][1]:
            marks.append((now_s, done))
        early_s = self._began_s + (now_s - self._began_s) * _EARLY_SHARE
        while len(marks) > 1 and marks[1][0] <= early_s:
            marks.popleft()
        (first_s, before), (last_s, _), left = marks[0], marks[-1], self._episodes - done
        if not left:
            return 0.0
        if done - before < min(self._at_once, left):
            return None
        each_s = (last_s - first_s) / (done - before)
        # The next episodes are under way, but a stall brings the end no nearer.
        return left * each_s - min(now_s - last_s, min(self._at_once, left) * each_s)
