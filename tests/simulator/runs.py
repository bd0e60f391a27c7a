"""One run file through its sessions, and what its user does with it after a crash."""

import shutil
import tempfile
from itertools import count
from pathlib import Path

from kibitz.engine.log.access import WAL, beside
from kibitz.engine.log.reader import Store
from kibitz.engine.spending.bill import bill_of
from kibitz.replay import replay
from support.logs import logged_results

from .audit import Violation, replies_in, require
from .scenario import MEMORY, OWN, Faults
from .session import Session

_FAULTY_SESSION_KEYS = 5
_MOST_SESSION_KEYS = 30
_MOST_NEWCOMERS = 2


class Run:
    def __init__(self, audit, command, concurrency, dice, faults=None):
        """`command` takes the run's path and its cap."""
        self.audit, self._command, self._concurrency = audit, command, concurrency
        self._dice, self.faults = dice, faults or Faults()
        self._cap_usd, self._sessions = audit.cap_usd, 0
        self.is_done = False
        self.results, self.hooks = {}, {}
        self.newcomers, self._originals = [], {}

    def play_session(self):
        """Give the command once, and do what a user would before the next time."""
        audit, faults = self.audit, self.faults
        require(self._sessions < _MOST_SESSION_KEYS, "the run never finished")
        self._sessions += 1
        audit.seen["sessions"] += 1
        if is_calm := self._sessions > _FAULTY_SESSION_KEYS or not faults.blows:
            faults = Faults(reply_s=min(faults.reply_s, 1), disk_s=faults.disk_s)
        session = Session(audit, faults, self._dice)
        try:
            ending = session.play(lambda: self._command(audit.path, audit.cap_usd))
        finally:
            audit.raise_violations()
        self._check_the_books(session)
        self.is_done, self.hooks = ending == "done", session.slips.calls
        if session.slips.happened and self._dice.random() < 0.5:
            audit.seen["plug-ins edited"] += 1
            with Path(OWN.name).open("a") as file:
                file.write("# Corrected.\n")
        if "Raise limits.usd" in ending:
            audit.seen["stops at the cap"] += 1
            audit.cap_usd = 2 * audit.cap_usd + 0.02
        elif is_calm and not self.is_done:
            raise Violation(f"it stopped with no fault: {ending}")
        if session.crashed and faults.moves and audit.path.exists():
            self.move(self._dice.choice(faults.moves))

    def finish(self):
        while not self.is_done:
            self.play_session()
        return self

    def check_against(self, clean):
        self.finish()
        require(logged_results(self.audit.path) == clean.results, "the results differ")
        missed = [body for body in self.results.values() if b'"missed"' in body[:20]]
        require(not missed, f"a server's fault was taken for the agent's: {missed[:1]}")
        verdict = replay(self.audit.path)
        require(verdict.ok and verdict.complete, f"the run does not replay: {verdict}")
        self.audit.seen["replies kept"] += len(self.audit.replies)
        for path, replies in self._originals.items():
            _require_whole(path, replies)
        for newcomer in self.newcomers:
            newcomer.check_against(clean)

    def _check_the_books(self, session):
        audit, replies = self.audit, {}
        if audit.path.exists():
            # Of a copy, since reading may tidy what the session has left.
            with tempfile.TemporaryDirectory(dir=MEMORY) as folder:
                copy = _with_side_file(shutil.copy, audit.path, Path(folder, "copy.db"))
                with Store(copy) as store:
                    replies, bill = replies_in(store), bill_of(store)
                    self.results = logged_results(copy)
            audit.keep(replies)
            audit.check_bill(bill)
        lost = len(session.delivered - replies.keys())
        audit.seen["uncommitted replies lost"] += lost
        may_lose = self._concurrency if session.blows & {"crash", "filling disk"} else 0
        audit.require(lost <= may_lose, f"{lost} paid replies were lost")
        audit.raise_violations()

    def move(self, move):
        audit, old = self.audit, self.audit.path
        audit.seen[move] += 1
        names = (old.with_name(f"{old.stem}.{number}.db") for number in count())
        audit.path = new = next(name for name in names if not beside(name, ".lock").exists())
        beside(new, ".lock").touch()
        if move == "renamed with its side file":
            _with_side_file(Path.rename, old, new)
        elif move == "copied":
            _with_side_file(shutil.copy, old, new)
            self._originals[old] = audit.replies
        elif move == "renamed alone" or len(self.newcomers) == _MOST_NEWCOMERS:
            old.rename(new)
        else:
            old.rename(new)
            faults = self.faults._replace(moves=("renamed alone",))
            books = audit.anew(old, self._cap_usd)
            self.newcomers.append(Run(books, self._command, self._concurrency, self._dice, faults))
            self.newcomers[-1].play_session()
        if self._dice.random() < 0.5:
            _require_whole(new, audit.replies)


def _with_side_file(move, old, new):
    if beside(old, WAL).exists():
        move(beside(old, WAL), beside(new, WAL))
    move(old, new)
    return new


def _require_whole(path, replies):
    with Store(path) as store:
        require(replies_in(store) == replies, f"a reader of {path.name} misses a committed reply")
