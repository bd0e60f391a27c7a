"""What a study will do and cost, worked out before it runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from ..agent import Case, Use
from ..errors import BadInput
from ..log.events import encode
from ..printing import Printable, count, dollars, duration, printable, table
from ..runtime.blocking import block_on_reading
from ..study.load import StudyLike, load, with_servers
from ..study.trials import episodes_planned
from .probe import Probe, probe_all
from .workload import Workload

N = TypeVar("N", int, float)

_WIDEST = 10
_USAGE_HEADERS = [">input tokens", ">output tokens", ">cost"]
_CAP_IS = {
    "above": "covers the high estimate",
    "within": "lies inside the range: the run may suspend before its end",
    "below": "is under the low estimate: expect the run to suspend before its end",
}


class Range(Struct, Generic[N], frozen=True):
    low: N
    high: N
    likely: N


class Estimate(Struct, frozen=True):
    """Play, reading and summaries together."""

    calls: Range[int]
    input_tokens: Range[int]
    output_tokens: Range[int]
    usd: Range[float] | None
    """None when a price is unknown."""
    flex_saving_usd: float
    """What `service_tier = "flex"` would take off the likely cost, where it is not set."""


class Plan(Printable, frozen=True):
    trials: int
    rounds: int
    episodes: int
    episodes_by_condition: dict[str, int]
    models: dict[str, Estimate]
    """By each model's name in the study."""
    total: Estimate
    hours: Range[float]
    """Spent waiting for models."""
    cap_usd: float | None
    cap_is: Literal["above", "within", "below"] | None
    """Where the cap lies against the range of the total."""
    probes: list[Probe]
    problems: list[str]
    """What would stop or spoil `run` although the file is sound, such as a missing key."""
    warnings: list[str] = []

    def _paragraphs(self) -> Iterator[str]:
        split = ", ".join(f"{n:,} {name}" for name, n in self.episodes_by_condition.items())
        size = f"{self.trials:,} trials, {self.rounds:,} rounds, {self.episodes:,} episodes"
        yield f"{size} ({split})."
        yield from _costs(self) if self.models else ["No model is called, so it costs nothing."]
        yield from (f"Warning: {sentence}" for sentence in self.warnings)
        if self.probes:
            yield table(["model", "probe", "served as", *_USAGE_HEADERS], map(_probed, self.probes))


def plan(study: StudyLike, *, probe: bool = False) -> Plan:
    """Spends nothing, unless `probe` asks for one small call to each model that has its key."""
    resolved = load(study).resolved
    if probe:
        resolved = block_on_reading(with_servers(resolved))
    episodes = {str(condition): 0 for condition in resolved.study.conditions}
    for trial in resolved.trials:
        episodes[trial.condition] += episodes_planned(trial)
    uses: dict[Case, dict[str, list[Use]]] = {case: defaultdict(list) for case in Case}
    longest_s = dict.fromkeys(Case, 0.0)
    keyless, probes, tried = dict[str, BadInput](), list[Probe](), set[bytes]()
    for cell in resolved.cells:
        workload, called = Workload(cell), dict[str, None]()
        for case in Case:
            conversations, trial_s = workload.conversations(case)
            longest_s[case] = max(longest_s[case], trial_s)
            called |= dict.fromkeys(conversations)
            for name, held in conversations.items():
                uses[case][name].append(cell.models.estimate(name, held, case))
        keyless |= cell.models.key_problems()
        settings = {encode(cell.study.model(name)): name for name in called if name not in keyless}
        if probe:
            ready = [name for same, name in settings.items() if same not in tried]
            probes += block_on_reading(probe_all(cell, ready))
        tried |= settings.keys()
    models = {name: _estimate(*(uses[case][name] for case in Case)) for name in uses[Case.HIGH]}
    total, limits = _total(models.values()), resolved.study.limits
    return Plan(
        len(resolved.trials),
        sum(trial.rounds for trial in resolved.trials),
        sum(episodes.values()),
        episodes,
        models,
        total,
        _narrowed(*(_hours(uses[case], longest_s[case], limits.concurrency) for case in Case)),
        limits.usd,
        _compared(limits.usd, total.usd),
        probes,
        [*map(str, keyless.values()), *(f"{p.model}: {p.problem}" for p in probes if p.problem)],
        resolved.deprecations(),
    )


def _hours(uses: Mapping[str, list[Use]], longest_trial_s: float, concurrency: int) -> float:
    """The slowest of three: one trial's calls in turn, the run's places, and a model's limits."""
    crowded_s = sum(use.seconds for parts in uses.values() for use in parts) / concurrency
    limited_s = (sum(use.limited_s for use in parts) for parts in uses.values())
    return max(longest_trial_s, crowded_s, *limited_s) / 3600


def _narrowed(low: float, likely: float, high: float) -> Range[float]:
    """The ends put every assumption at its extreme at once, which real runs seldom do."""
    high = min(high, _WIDEST * max(low, likely / 3))
    return Range(max(low, high / _WIDEST), high, likely)


def _estimate(*cases: list[Use]) -> Estimate:
    def counted(figure: str) -> Range[int]:
        low, likely, high = (sum(getattr(use, figure) for use in uses) for uses in cases)
        return Range(low, high, likely)

    is_priced = all(use.usd is not None for uses in cases for use in uses)
    return Estimate(
        counted("calls"),
        counted("input_tokens"),
        counted("output_tokens"),
        _narrowed(*(sum(use.usd or 0 for use in uses) for uses in cases)) if is_priced else None,
        sum(use.flex_saving_usd for use in cases[Case.LIKELY]),
    )


def _total(estimates: Iterable[Estimate]) -> Estimate:
    parts = list(estimates)
    priced = [part.usd for part in parts if part.usd]
    return Estimate(
        _sum([part.calls for part in parts]),
        _sum([part.input_tokens for part in parts]),
        _sum([part.output_tokens for part in parts]),
        _sum(priced) if len(priced) == len(parts) else None,
        sum(part.flex_saving_usd for part in parts),
    )


def _sum(ranges: list[Range[N]]) -> Range[N]:
    return Range(*(sum(getattr(r, end) for r in ranges) for end in Range.__struct_fields__))  # pyright: ignore[reportReturnType]


def _compared(
    cap_usd: float | None, usd: Range[float] | None
) -> Literal["above", "within", "below"] | None:
    if cap_usd is None or usd is None:
        return None
    return "above" if cap_usd >= usd.high else "within" if cap_usd >= usd.low else "below"


def _costs(plan: Plan) -> Iterator[str]:
    rows = starmap(_estimated, [*plan.models.items(), ("in all", plan.total)])
    yield table(["model", ">calls", *_USAGE_HEADERS, ">range"], rows)
    likely, low, high = (
        duration(3600 * h) for h in (plan.hours.likely, plan.hours.low, plan.hours.high)
    )
    yield (
        f"It is likely to take {likely} ({low} – {high}), if the providers keep up.\n"
        "The figures assume games of middling length, cached prompts, and replies of 300 tokens "
        "plus the reasoning that extra_body asks for. A model that reasons more can pass the range."
    )
    if saving := [name for name, estimate in plan.models.items() if estimate.flex_saving_usd]:
        yield (
            f'service_tier = "flex" for {", ".join(saving)} would save about '
            f"{dollars(plan.total.flex_saving_usd)}. Each call may then wait for minutes."
        )
    if unpriced := [name for name, estimate in plan.models.items() if estimate.usd is None]:
        others = _total(estimate for estimate in plan.models.values() if estimate.usd).usd
        rest = ""
        if others and others.high:
            rest = f" The other models come to about {dollars(others.likely)} ({_span(others)})."
        yield (
            f"No price is known for {', '.join(unpriced)}.{rest}\nAdd price = "
            "{ input = ..., output = ... } to [models.NAME], in USD per million tokens."
        )
    if plan.cap_is:
        yield f"The cap of {dollars(plan.cap_usd)} {_CAP_IS[plan.cap_is]}."
    else:
        yield "Nothing caps the spend. Set limits.usd for a hard cap."


def _probed(probe: Probe) -> list[str]:
    tokens = (probe.usage.input, probe.usage.output) if probe.usage else (None, None)
    state, served = "failed" if probe.problem else "ok", printable(probe.served or "–")
    return [probe.model, state, served, *map(count, tokens), dollars(probe.usd)]


def _estimated(name: str, estimate: Estimate) -> list[str]:
    counts, usd = (estimate.calls, estimate.input_tokens, estimate.output_tokens), estimate.usd
    cost = [dollars(usd.likely), _span(usd)] if usd else ["unknown", ""]
    return [name, *(_rough(figure.likely) for figure in counts), *cost]


def _span(usd: Range[float]) -> str:
    return f"{dollars(usd.low)} – {dollars(usd.high)}"


def _rough(value: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M")):
        if value >= size:
            return f"{value / size:,.1f}{unit}"
    return count(value)
