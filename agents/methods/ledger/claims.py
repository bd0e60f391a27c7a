"""Ledger's claims, tied to quoted steps. Code sets every status, and a model only proposes."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from ....engine.log.events import encode
from ....engine.prompts import Prompts
from ...playing.recap import Move
from ..episodes import described

_QUOTES_SHOWN = 3


class Quote(Struct):
    step: str
    quote: str


class Citation(Struct):
    step: str
    quote: str
    action: str
    key: str

    @property
    def episode(self) -> int:
        return int(self.step[1:].partition(".")[0])

    def __str__(self) -> str:
        return f"{self.step} ({self.action}) {encode(self.quote).decode()}"


class Version(Struct):
    """A claim as it stood before a re-check, and what that decided."""

    condition: str
    effect: str
    against: list[Citation]
    verdict: str
    reason: str


class Claim(Struct):
    id: str
    condition: str
    effect: str
    scope: Literal["instance", "candidate", "invariant"]
    key: str
    negative: bool = False
    status: Literal["tentative", "supported", "disputed", "retired"] = "tentative"
    support: list[Citation] = []
    against: list[Citation] = []
    """The contradictions that no re-check has resolved."""
    versions: list[Version] = []
    relied_on: int = 0

    def cite(self, support: Iterable[Citation] = (), against: Iterable[Citation] = ()) -> None:
        """Add evidence, of which each step counts once, and set the status and scope from it."""
        self.support = list({c.step: c for c in (*self.support, *support)}.values())
        self.against = list({c.step: c for c in (*self.against, *against)}.values())
        if self.status != "retired":
            agreed = "supported" if len(self.support) > 1 else "tentative"
            self.status = "disputed" if self.against else agreed
        if self.scope != "instance":
            general = len({c.key for c in self.support}) > 1 and not self.against
            self.scope = "invariant" if general else "candidate"

    @property
    def failed_later(self) -> bool:
        """Whether an episode after its first contradicted it, and that was not dismissed."""
        upheld = (c for v in self.versions if v.verdict != "dismiss" for c in v.against)
        first = min(citation.episode for citation in self.support)
        return any(citation.episode > first for citation in (*self.against, *upheld))

    def text(self, prompts: Prompts) -> str:
        status = prompts.text("ledger_claim_disputed") if self.status == "disputed" else self.status
        lines = [prompts.text("ledger_claim", **asdict(self) | {"status": status})]
        lines += (f"  for: {citation}" for citation in self.support[-_QUOTES_SHOWN:])
        lines += (f"  against: {citation}" for citation in self.against[-_QUOTES_SHOWN:])
        if self.negative:
            actions = "; ".join(dict.fromkeys(citation.action for citation in self.support))
            lines.append(prompts.text("ledger_claim_negative", actions=actions))
        return "\n".join(lines) + "\n"


class Experiment(Struct):
    question: str
    plan: str
    refuted_if: str
    claim: str | None = None


class LedgerMemory(Struct):
    claims: list[Claim] = []
    experiments: list[Experiment] = []
    """Those that the latest update proposed."""
    keyed_by_episode: bool = False
    """Whether equal openings have turned out to hide different instances."""
    rejected: int = 0
    """Citations whose quote was not in their step."""
    shown: list[int] = []
    """The episodes that the next round sees whole."""

    def key(self, opening: str, episode: int) -> str:
        return f"e{episode}" if self.keyed_by_episode else sha256(opening.encode()).hexdigest()[:12]

    def applicable(self, key: str) -> dict[str, Claim]:
        """By id, the claims that apply to one instance."""
        return {
            claim.id: claim
            for claim in self.claims
            if claim.status != "retired" and (claim.scope != "instance" or claim.key == key)
        }

    def checked(
        self, quotes: Iterable[Quote], steps: Mapping[str, tuple[Move, str]]
    ) -> list[Citation]:
        """The quotes that are real, given each step that may be cited with its instance key."""
        citations: list[Citation] = []
        for quote in quotes:
            step = quote.step.strip("[] ")
            if step in steps and occurs(quote.quote, steps[step][0].text):
                move, key = steps[step]
                action = described(move.action, move.view) if move.action else "no action"
                citations.append(Citation(step, quote.quote, action, key))
            else:
                self.rejected += 1
        return citations

    def add(
        self, condition: str, effect: str, instance: bool, negative: bool, support: list[Citation]
    ) -> None:
        """A claim with no valid citation is left out."""
        if support:
            scope = "instance" if instance else "candidate"
            name = f"c{len(self.claims) + 1}"
            self.claims.append(Claim(name, condition, effect, scope, support[-1].key, negative))
            self.claims[-1].cite(support)


def occurs(quote: str, text: str) -> bool:
    """Word for word, whatever the spacing."""
    return bool(quote.strip()) and " ".join(quote.split()) in " ".join(text.split())
