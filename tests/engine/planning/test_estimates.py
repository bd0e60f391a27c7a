from dataclasses import replace
from pathlib import Path

import pytest

from kibitz.analysis import export
from kibitz.engine import BadInput, plan, run
from kibitz.engine.prompts import default_texts
from support.brains import trader
from support.server import Answer
from support.studies import study

PRICE = {"input": 1, "output": 4, "cached_input": 0.1}
EXAMPLES = Path(__file__).parents[3] / "examples"


def typical(request):
    """Three moves a day, which lies within the arena's `typical_moves`."""
    if "travel" in request.tools and len(request.messages) // 2 % 3:
        return Answer(calls=[("buy", {"good": "ludes", "quantity": 1})], output_tokens=200)
    return replace(trader(request), output_tokens=200)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("channel", "model"),
    [("full", {}), ("summary", {}), ("none", {"context_tokens": 2500})],
)
def test_a_run_of_typical_length_falls_inside_the_range(server, tmp_path, channel, model):
    server.respond = typical
    settings = study(
        server, days=6, channels=[channel], summary={"model": "bo"}, model={"price": PRICE} | model
    )

    planned = plan(settings)
    calls = list(export(run(settings, tmp_path / "r.db"), "calls"))

    for name, estimate in [*planned.models.items(), ("", planned.total)]:
        rows = [row for row in calls if row["model"].endswith(name)]
        assert estimate.calls.low <= len(rows) <= estimate.calls.high
        for figure in ("input_tokens", "output_tokens", "usd"):
            span = getattr(estimate, figure)
            assert span.low <= sum(row[figure] for row in rows) <= span.high, figure


@pytest.mark.parametrize(
    ("channel", "low", "high"),
    [("none", 0, 0), ("full", 4, 4 * 21), ("summary", 4 + 4, 4 * 21 + 4)],
)
def test_reading_and_summaries_are_counted_from_round_2(server, channel, low, high):
    agents = {"ada": None, "bo": "script/greedy"}
    settings = study(server, agents, conditions=["social"], rounds=3, repeats=2, channels=[channel])

    calls = plan(settings | {"summary": {"model": "ada"}}).total.calls

    # Six games of three days, at one to six moves a day.
    assert (calls.low, calls.high) == (18 + low, 108 + high)


@pytest.mark.slow
def test_settings_move_the_estimate_as_they_move_the_bill(server):
    def total(**model):
        return plan(study(server, days=30, model={"price": PRICE} | model)).total

    usual, uncached = total(), total(price={"input": 1, "output": 4})

    assert usual.usd.likely < uncached.usd.likely / 3
    assert usual.usd.likely < total(price=PRICE | {"cache_write": 2}).usd.likely
    assert total(context_tokens=20_000).input_tokens.high <= 20_000 * usual.calls.high
    assert usual.input_tokens.high > 20_000 * usual.calls.high
    assert total(max_tokens=100).output_tokens.high == 100 * usual.calls.high


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extra_body", "tokens"),
    [
        ({"reasoning": {"effort": "high"}}, 4300),
        ({"reasoning_effort": "low"}, 800),
        ({"reasoning": {"effort": "none", "summary": "auto"}}, 300),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, 1300),
        ({"thinking": {"type": "disabled"}}, 300),
        ({"chat_template_kwargs": {"enable_thinking": True}}, 1800),
        ({"chat_template_kwargs": {"enable_thinking": False}}, 300),
    ],
)
def test_a_setting_for_reasoning_lengthens_the_likely_reply(server, extra_body, tokens):
    total = plan(study(server, rounds=1, model={"extra_body": extra_body})).total

    assert total.output_tokens.likely == tokens * total.calls.likely


@pytest.mark.slow
def test_the_likely_cost_is_near_a_typical_runs_in_a_range_of_at_most_ten_times(server, tmp_path):
    server.respond = typical
    settings = study(server, days=6, model={"price": {"input": 1, "output": 4}})

    planned = plan(settings)
    spent = sum(row["usd"] for row in export(run(settings, tmp_path / "r.db"), "calls"))

    assert spent / 2 < planned.total.usd.likely < spent * 2
    for span in (planned.total.usd, planned.hours):
        assert span.low < span.likely < span.high <= 10.001 * span.low


@pytest.mark.slow
def test_the_hours_follow_whatever_is_slowest(server):
    def planned(concurrency=256, **model):
        settings = study(
            server, ["ada"], days=2, rounds=10, repeats=8, channels=["none"], model=model
        )
        found = plan(settings | {"limits": {"concurrency": concurrency}})
        return 3600 * found.hours.likely, found.total.calls.likely

    # Ten games of seven moves in turn, at 1.5 s and 300 tokens each.
    assert planned() == (pytest.approx(70 * 6.5), 16 * 70)
    assert planned(concurrency=2)[0] == pytest.approx(16 * 70 * 6.5 / 2)
    assert planned(requests_per_minute=10)[0] == pytest.approx(16 * 70 * 6)


def test_held_out_episodes_are_counted(server):
    options = {"drugwars": {"days": 2, "held_out": 3, "held_out_after": [0, 2]}}

    planned = plan(study(server, channels=["none"], options=options))

    assert (planned.episodes, planned.total.calls.likely) == (6 * 8, 6 * 8 * 7)


@pytest.mark.slow
def test_a_brief_and_longer_prompts_are_counted_where_they_are_sent(server):
    def tokens(agent=None, **settings):
        found = study(server, ["ada"], days=2, conditions=["social"], **settings)
        found["agents"]["ada"] |= {"method": "reflexion"} | (agent or {})
        return plan(found).total.input_tokens.likely

    def longer(name):
        return {"prompts": {name: default_texts()[name] + "x" * 3500}}

    usual = tokens()

    # 1,000 tokens in each of 7 + 7 moves, 4 reading calls and one reflection.
    assert tokens({"brief": "x" * 3498}) - usual == 19_000
    assert tokens(longer("play_notes")) - usual == 7000
    assert tokens(**longer("reading_system")) - usual == 4000
    assert tokens(longer("reflexion_task")) - usual == 1000


@pytest.mark.slow
def test_plan_says_what_flex_would_save_where_there_is_such_a_tier(server):
    def planned(name, **model):
        return plan(study(server, model={"id": name} | model))

    standard, flex = planned("openai/gpt-5.4"), planned("openai/gpt-5.4", service_tier="flex")

    saved = standard.total.usd.likely - flex.total.usd.likely
    assert standard.total.flex_saving_usd == pytest.approx(saved)
    assert saved == pytest.approx(flex.total.usd.likely, rel=0.02)
    assert 'service_tier = "flex" for ada, bo would save' in str(standard)
    assert flex.hours.likely > standard.hours.likely
    assert "flex" not in str(flex) + str(planned("openai/gpt-4o"))


def test_one_unknown_price_leaves_the_total_unknown(server):
    settings = study(server)
    settings["models"]["ada"]["price"] = PRICE

    planned = plan(settings)

    assert planned.models["ada"].usd.low > 0
    assert (planned.models["bo"].usd, planned.total.usd) == (None, None)


@pytest.mark.slow
def test_the_cap_is_placed_against_the_range(server):
    settings = study(server, model={"price": PRICE})
    usd = plan(settings).total.usd

    caps = (usd.low * 0.99, usd.high * 0.99, usd.high)
    placed = [plan(settings | {"limits": {"usd": cap}}).cap_is for cap in caps]

    assert placed == ["below", "within", "above"]


def test_run_names_every_missing_key(server, tmp_path):
    settings = study(server)
    for name, model in settings["models"].items():
        model["api_key_env"] = f"UNSET_{name}"

    with pytest.raises(BadInput, match=r"(?s)UNSET_ada.*UNSET_bo"):
        run(settings, tmp_path / "r.db")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "games"), [("sage-drugwars", 480), ("sage-channels", 400)])
def test_the_sage_examples_have_the_papers_size_and_lack_only_doubaos_price(name, games):
    planned = plan(EXAMPLES / f"{name}.toml")

    assert planned.episodes == 5 * games
    assert [name for name, estimate in planned.models.items() if not estimate.usd] == ["doubao"]
