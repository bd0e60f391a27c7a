"""Forks and shadow tests as text for people."""

from collections.abc import Iterator, Sequence

from ...engine.log.events import encode
from ...engine.printing import interval, percent, points, shortened, table
from ..branches.decisions import Decision, Decisions
from ..branches.influence import InfluenceTest
from ..branches.shadow import ONE_HISTORY, Drop, Pooled, ShadowTest
from .contrasts import in_brief, said

_LISTED = 20


def influence_test(test: InfluenceTest) -> Iterator[str]:
    yield from in_brief(test.contrasts)
    yield "A difference is with minus without, paired by repeat. What was learnt earlier is kept."


def shadow_test(test: ShadowTest) -> Iterator[str]:
    yield (
        f"Shadow test of {test.origin}, round {test.round}: how often {test.focal} ranks above the "
        f"label {test.target}\n{_drops(test, len(test.trials))}"
    )
    if test.control:
        drops = _drops(test.control, len(test.trials))
        yield f"Control: the same swap at round 1, without history\n{drops}"
    advice = " --control adds the same swap at round 1." * (test.round > 1 and not test.control)
    yield (
        "The drop is original minus swapped, in percentage points, with a t interval over "
        f"repeats.{advice}"
    )


def _drops(pooled: Pooled, repeats: int) -> str:
    rows: list[tuple[str, Drop]] = [(single.model, single) for single in pooled.replacements]
    rows += [("pooled", pooled)] if len(rows) > 1 else []
    drops = table(
        [
            "replacement",
            ">original",
            ">swapped",
            ">drop",
            ">95% interval",
            ">games",
            ">repeats",
            "",
        ],
        (
            (
                name,
                percent(row.p_orig),
                percent(row.p_swap),
                points(row.drop),
                "†" * (row.interval == "newcombe") + interval(row.low, row.high, row.note, points),
                f"{row.games_orig}+{row.games_swap}",
                f"{row.repeats}/{repeats}",
                said(row, row.verdict),
            )
            for name, row in rows
        ),
    )
    single = any(row.interval == "newcombe" for _, row in rows)
    return drops + f"\n† Newcombe's interval: {ONE_HISTORY}." * single


def decisions(found: Decisions) -> Iterator[str]:
    yield f"{found.target}'s decisions in round {found.round} of {found.origin}\n" + table(
        ["put to", ">asked", ">same", ">differed", ">of legal answers", ">faults"],
        (
            (row.model, row.asked, row.same, row.differed, percent(row.share_differed), row.faults)
            for row in found.replacements
        ),
    )
    for title, listed in (("Where it differed", found.differences), ("Faults", found.faults)):
        if listed:
            headers = ["put to", "trial", "episode", ">step", "recorded", "chosen"]
            yield f"{title}\n{table(headers, map(_decision, listed[:_LISTED]))}{_rest(listed)}"


def _decision(row: Decision) -> tuple[object, ...]:
    recorded, chosen = (
        shortened(f"{action.tool} {encode(action.arguments).decode()}") if action else ""
        for action in (row.recorded, row.chosen)
    )
    fault = f"({row.fault}) " if row.fault else ""
    return row.model, row.trial, row.episode, row.step, recorded, fault + chosen


def _rest(listed: Sequence[object]) -> str:
    return f"\nand {len(listed) - _LISTED:,} more, in --json" if len(listed) > _LISTED else ""
