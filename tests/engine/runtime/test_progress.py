import pytest

from kibitz.engine import run
from kibitz.engine.runtime.time_left import TimeLeft
from support.cli import start
from support.providers import with_usage
from support.studies import study, write_toml

CACHED = {
    "prompt_tokens": 100_000,
    "completion_tokens": 5,
    "prompt_tokens_details": {"cached_tokens": 80_000},
}


@pytest.mark.slow
def test_progress_gives_the_time_left_and_the_cached_share(server, tmp_path):
    server.respond, seen = with_usage(CACHED), []

    run(study(server, ["ada"], days=1), tmp_path / "run.db", watch=seen.append)
    file = write_toml(tmp_path / "study.toml", study(server, ["ada"], days=1))
    with start("run", file, cwd=tmp_path) as process:
        _, logged = process.communicate()

    assert (seen[-1].cached_share, seen[-1].left_s) == (0.8, 0)
    assert "80%" in logged


def test_the_time_left_leaves_out_a_replay_and_waits_for_the_first_episodes():
    """500 are replayed at once. Then 50 end in the last 5 s of every 100, until 1,000 have."""
    clock, left = TimeLeft(1000, 0), {}
    for now in range(1, 1001):
        left[now] = clock.at(now, 500 + now // 100 * 50 + max(now % 100 - 95, 0) * 10, 50)

    assert {left[now] for now in range(9, 100)} == {None}
    assert [left[now] for now in (100, 150, 700, 1000)] == pytest.approx([900, 850, 300, 0], abs=10)
