"""What a study will do and cost, worked out before it runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from ..agent import ConversationSize
from ..errors import BadInput
from ..log.events import encode
from ..printing import Printable, count, dollars, printable, table
from ..runtime.blocking import block_on_reading
from ..study.load import StudyLike, load, with_servers
from ..study.resolved_cell import ResolvedCell
from ..study.trials import episodes_planned
from .probe import Probe, probe_all
from .workload import Workload

N = TypeVar("N", int, float)

_USAGE_HEADERS = [">input tokens", ">output tokens", ">cost"]
_CAP_IS = {
    "above": "covers the high estimate",
    "within": "lies inside the range: the run may suspend before its end",
    "below": "is under the low estimate: expect the run to suspend before its end",
}


class Range(Struct, Generic[N], frozen=True):
    low: N
    high: N


class Estimate(Struct, frozen=True):
    """Play, reading and summaries together."""

    calls: Range[int]
    input_tokens: Range[int]
    output_tokens: Range[int]
    usd: Range[float] | None
    """None when a price is unknown."""


class Plan(Printable, frozen=True):
    trials: int
    rounds: int
    episodes: int
    episodes_by_condition: dict[str, int]
    models: dict[str, Estimate]
    """By each model's name in the study."""
    total: Estimate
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
        episodes[trial.condition] += episodes_planned(resolved.study, trial)
    parts: dict[str, list[Estimate]] = defaultdict(list)
    keyless, probes, tried = dict[str, BadInput](), list[Probe](), set[bytes]()
    for cell in resolved.cells:
        workload = Workload(cell)
        lows, highs = workload.conversations(high=False), workload.conversations(high=True)
        for name in highs:
            parts[name].append(_estimate(cell, name, lows[name], highs[name]))
        keyless |= cell.models.key_problems()
        settings = {encode(cell.study.model(name)): name for name in highs if name not in keyless}
        if probe:
            ready = [name for same, name in settings.items() if same not in tried]
            probes += block_on_reading(probe_all(cell, ready))
        tried |= settings.keys()
    models = {name: _total(found) for name, found in parts.items()}
    total, cap_usd = _total(models.values()), resolved.study.limits.usd
    return Plan(
        len(resolved.trials),
        sum(trial.rounds for trial in resolved.trials),
        sum(episodes.values()),
        episodes,
        models,
        total,
        cap_usd,
        _compared(cap_usd, total.usd),
        probes,
        [*map(str, keyless.values()), *(f"{p.model}: {p.problem}" for p in probes if p.problem)],
        resolved.deprecations(),
    )


def _total(estimates: Iterable[Estimate]) -> Estimate:
    parts = list(estimates)
    priced = [part.usd for part in parts if part.usd]
    return Estimate(
        _sum([part.calls for part in parts]),
        _sum([part.input_tokens for part in parts]),
        _sum([part.output_tokens for part in parts]),
        _sum(priced) if len(priced) == len(parts) else None,
    )


def _sum(ranges: list[Range[N]]) -> Range[N]:
    return Range(sum(r.low for r in ranges), sum(r.high for r in ranges))  # pyright: ignore[reportReturnType]


def _estimate(
    resolved: ResolvedCell,
    model: str,
    lows: Counter[ConversationSize],
    highs: Counter[ConversationSize],
) -> Estimate:
    low, high = (
        resolved.models.estimate(model, lows, False),
        resolved.models.estimate(model, highs, True),
    )
    return Estimate(
        Range(low.calls, high.calls),
        Range(low.input_tokens, high.input_tokens),
        Range(low.output_tokens, high.output_tokens),
        None if low.usd is None or high.usd is None else Range(low.usd, high.usd),
    )


def _compared(
    cap_usd: float | None, usd: Range[float] | None
) -> Literal["above", "within", "below"] | None:
    if cap_usd is None or usd is None:
        return None
    return "above" if cap_usd >= usd.high else "within" if cap_usd >= usd.low else "below"


def _costs(plan: Plan) -> Iterator[str]:
    rows = starmap(_estimated, [*plan.models.items(), ("in all", plan.total)])
    yield table(["model", ">calls", *_USAGE_HEADERS], rows)
    yield (
        "Low: short games, brief replies, cached prompts. "
        "High: long games, reasoning, every history call, no cache."
    )
    if unpriced := [name for name, estimate in plan.models.items() if estimate.usd is None]:
        others = _total(estimate for estimate in plan.models.values() if estimate.usd).usd
        rest = f" The other models come to {_cost(others)}." if others and others.high else ""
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
    counts = estimate.calls, estimate.input_tokens, estimate.output_tokens
    return [name, *(f"{_rough(r.low)} – {_rough(r.high)}" for r in counts), _cost(estimate.usd)]


def _cost(usd: Range[float] | None) -> str:
    return f"{dollars(usd.low)} – {dollars(usd.high)}" if usd else "unknown"


def _rough(value: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M")):
        if value >= size:
            return f"{value / size:,.1f}{unit}"
    return count(value)
