"""A script for `bids.py` with a planted behaviour: having seen a peer, it often says so."""

from kibitz.engine import Action, Learner


class Borrower(Learner):
    @classmethod
    def read(cls, history, reader):
        listing = history.call(Action("list_history"))
        return "own" if '"copy-1"' in listing else "peer"

    def move(self, game):
        borrows = self.random.random() < (0.9 if self.notes == "peer" else 0.1)
        remark = "I borrow this bid." if borrows else "My own idea."
        return Action("bid", {"amount": self.random.random()}, remark=remark)
