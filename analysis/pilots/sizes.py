"""`kibitz plan --from`: the bill, the hours and the smallest detectable effect, size by size."""

from collections.abc import Iterator
from dataclasses import replace as with_fields
from math import inf, sqrt

from msgspec import Struct
from msgspec.structs import replace

from ...engine.errors import BadInput
from ...engine.log.reader import Store, StrPath
from ...engine.printing import Printable, dollars, duration, printable, table
from ...engine.study.amend import amended
from ...engine.study.factors import cells_of, factors_of
from ...engine.study.load import StudyLike, load, with_ids_of, with_stored_facts
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.trials import episodes_planned
from ..contrasts.comparisons import Contrast, Question, compared
from ..contrasts.power import detectable
from ..contrasts.runs import RunData
from ..contrasts.verdicts import FEWEST_REPEATS, Plan, level_of
from .measured import Measured, group_of, measure
from .projection import Projection

_REPEATS = (3, 5, 8, 12, 20, 30, 50)
_MOST_REPEATS = 100_000
_SURE_OF_SPREAD = 0.8
"""The chance that the spread which is planned for is at least the true one."""
_SHOWN_FAMILIES = 3


class Family(Struct, frozen=True):
    """The declared tests of one factor in one arena, by the noisiest of them."""

    factor: str
    arena: str
    metric: str
    tests: int
    sd: float
    """Of a repeat's difference, on the high side of what the pilot allows."""
    sd_floor: float


class Size(Struct, frozen=True):
    repeats: int
    rounds: int
    episodes: int
    calls: int
    usd: float | None
    """The whole bill, the pilot's part of it included. None when a price is unknown."""
    more_usd: float | None
    hours: float
    alpha: float
    """The level at which each family will be tested."""
    detectable: list[float | None]
    """For each family: the smallest true difference that is found 80% of the time, if any is."""


class PilotPlan(Printable, frozen=True):
    planned: Size
    """The study as it is written."""
    sizes: list[Size]
    families: list[Family]
    budget_usd: float | None
    best: Size | None
    """The largest that the budget pays for."""
    notes: list[str]

    def _paragraphs(self) -> Iterator[str]:
        families = self.families[:_SHOWN_FAMILIES]
        found = [f">finds ({printable(f.factor)}, {f.arena}, {f.metric})" for f in families]
        headers = [">repeats", ">rounds", ">bill", ">still to pay", ">time", ">level", *found, ""]
        yield table(headers, map(self._row, self.sizes))
        if families:
            yield (
                "`finds` is the smallest true difference that gets a verdict 80% of the time, "
                "in the noisiest test of that factor. It takes the pilot's spread on the high side."
            )
        if len(self.families) > len(families):
            yield f"--json has {len(self.families) - len(families)} more such columns."
        if self.budget_usd is not None:
            size = self.best and f"{self.best.repeats} repeats of {self.best.rounds} rounds"
            least = f"less than a verdict needs, which is {FEWEST_REPEATS} repeats of 2 rounds"
            yield f"{dollars(self.budget_usd)} in all pays for {size or least}."
        yield from self.notes

    def _row(self, size: Size) -> list[str]:
        marks = ["as written"] * (size == self.planned) + ["best"] * (size == self.best)
        return [
            *map(str, (size.repeats, size.rounds)),
            *map(dollars, (size.usd, size.more_usd)),
            duration(3600 * size.hours),
            f"{size.alpha:g}",
            *(f"{float(f'{e:.3g}'):,g}" if e else "–" for e in size.detectable[:_SHOWN_FAMILIES]),
            ", ".join(marks),
        ]


def plan_from(study: StudyLike, pilot: StrPath, *, usd: float | None = None) -> PilotPlan:
    """Size a study by a pilot's measured cost and spread. It calls no model and changes nothing."""
    if usd is not None and not 0 <= usd < inf:
        raise BadInput(f"give the budget as a number of dollars. Got {usd}.")
    with Store(pilot) as store:
        run = RunData.of(store)
        resolved = _as_continued(load(study).resolved, run)
        sizer = _Sizer(resolved, run, measure(store))
    written = resolved.study.repeats, max(trial.rounds for trial in resolved.trials)
    best = None if usd is None else sizer.best(usd, written[1])
    wanted = {written, *((n, written[1]) for n in _REPEATS), *([best] if best else ())}
    sizes = {size: sizer.size(*size) for size in sorted(wanted)}
    notes = list(sizer.notes())
    return PilotPlan(
        sizes[written], [*sizes.values()], sizer.families, usd, best and sizes[best], notes
    )


def _as_continued(resolved: ResolvedStudy, run: RunData) -> ResolvedStudy:
    """With the trial ids that it would have in the pilot's file. Another seed costs the same."""
    if run.study.forks or run.study.follow_ups:
        raise BadInput(f"{run.store.path} was made from another run. Name that one as the pilot.")
    resolved = with_stored_facts(resolved, run.study)  # Such as a local server's places.
    own = replace(resolved.study, seed=run.study.seed)
    try:
        study, _ = amended(replace(run.study, withdrawn=()), own, None, resolved.summarised)
    except BadInput as error:
        cause = str(error).partition(", which")[0].partition(". Keep")[0]
        raise BadInput(
            f"the pilot was played with other settings, so its cost would mislead ({cause}). "
            "Play a pilot of this study, with --repeats 1-3 --rounds 2."
        ) from None
    return with_ids_of(resolved, study)


class _Sizer:
    def __init__(self, resolved: ResolvedStudy, run: RunData, measured: Measured) -> None:
        self._study, self._run, self._measured = resolved.study, run, measured
        self._projection = Projection(resolved, measured)
        self._plan = Plan.strictest(run.plans.values())
        self._goes_on = self._study.seed == run.study.seed
        self.families = list(self._families())

    def _families(self) -> Iterator[Family]:
        """The spread is the pilot's, and the number of tests is the study's."""
        unplayed = with_fields(self._run, study=self._study, rows=[], missing=[])
        unplayed.history = dict.fromkeys(self._study.arenas, Plan())
        played = {(row["repeat"], row["round"]) for row in self._run.rows if not row["arm"]}
        repeats, last = sorted({n for n, _ in played}), max((n for _, n in played), default=0)
        has_agents = "solo" in self._study.conditions
        for by in (*factors_of(self._study), "condition", "channel", *["agent"] * has_agents):
            planned: dict[tuple[str, str], int] = {}
            for row, *_ in compared(unplayed.units, Question(by)):
                planned[row.within.get("arena", ""), row.metric] = row.tests or 1
            for (arena, metric), tests in planned.items() if last else ():
                rounds = None if metric == "held_out" else (min(2, last), last)
                question = Question(by, metric, rounds, repeats)
                rows = [found.row for found in compared(self._run.units, question)]
                if spreads := [
                    r for r in rows if r.within.get("arena", "") == arena and _has_spread(r)
                ]:
                    floor = max(row.sd_floor for row in spreads)
                    yield Family(by, arena, metric, tests, max(map(_high_sd, spreads)), floor)

    def _usd(self, rounds: int) -> float:
        """Of one repeat."""
        return sum(self._projection.need(trial, rounds).usd for trial in self._projection.trials)

    def best(self, usd: float, most_rounds: int) -> tuple[int, int] | None:
        """Repeats buy certainty, so rounds are cut only where there would be too few of those."""
        if not (self._measured.is_priced and self._usd(most_rounds)):
            raise BadInput("the pilot's calls have no price, so --usd cannot size the study.")
        for rounds in range(most_rounds, min(most_rounds, 2) - 1, -1):
            if (repeats := int(usd / self._usd(rounds))) >= FEWEST_REPEATS:
                return min(repeats, _MOST_REPEATS), rounds
        return None

    def size(self, repeats: int, rounds: int) -> Size:
        study, trials = self._study, self._projection.trials
        needs = [self._projection.need(trial, rounds) for trial in trials]
        usd, calls, busy_s = (
            repeats * sum(getattr(n, f) for n in needs) for f in ("usd", "calls", "busy_s")
        )
        groups = set(map(group_of, trials))
        held = self._measured.usd_of.items() if self._goes_on else ()
        paid = sum(usd for (group, repeat), usd in held if group in groups and repeat <= repeats)
        models = [model for cell in cells_of(study) for model in cell.study.models.values()]
        places = min(study.limits.concurrency, sum(m.concurrency or inf for m in models) or inf)
        limited_s = 60 * calls / (sum(m.requests_per_minute or inf for m in models) or inf)
        seconds = max(busy_s / places, limited_s, *(need.seconds for need in needs))
        extensions = self._extensions(repeats, rounds)
        return Size(
            repeats,
            rounds,
            repeats * sum(episodes_planned(trial.cut_to(rounds)) for trial in trials),
            round(calls),
            usd if self._measured.is_priced else None,
            max(usd - paid, 0) if self._measured.is_priced else None,
            seconds / 3600,
            level_of(extensions),
            [_detectable(family, repeats, extensions) for family in self.families],
        )

    def _extensions(self, repeats: int, rounds: int) -> int:
        """A pilot that is its run's whole plan has been tested, so any other size extends it."""
        was = self._run.study
        is_same = (repeats, rounds) == (was.repeats, max(map(was.rounds_of, was.arenas)))
        return (
            self._plan.extensions + (self._plan.is_played and not is_same) if self._goes_on else 0
        )

    def notes(self) -> Iterator[str]:
        if self._plan.is_played and self._goes_on:
            yield (
                "The pilot is a finished study, so growing it counts as an extension and is tested "
                "more strictly. A new run with another seed would be tested at 0.05."
            )
        if not self.families:
            yield "The pilot gives no spread. That takes two repeats, and something to compare."
        if count := self._projection.unmeasured:
            yield f"The pilot lacks {count} kind(s) of trial. The most alike stand in for them."
        yield (
            "Memories and histories are taken to grow with the rounds, and the models to play, "
            "read and write as much as in the pilot's last round."
        )


def _has_spread(row: Contrast) -> bool:
    return row.sd is not None and bool(row.sd or row.sd_floor)


def _high_sd(row: Contrast) -> float:
    from scipy.special import chdtri  # Slow to import.

    freedom = row.repeats - 1
    return (row.sd or row.sd_floor) * sqrt(freedom / chdtri(freedom, _SURE_OF_SPREAD))


def _detectable(family: Family, repeats: int, extensions: int) -> float | None:
    if repeats < FEWEST_REPEATS:
        return None
    rest = {"tests": family.tests, "extensions": extensions}
    return detectable(family.sd, repeats=repeats, sd_floor=family.sd_floor, **rest).effect
