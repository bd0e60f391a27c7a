"""Endpoints are sent what they will take, and none holds up another."""

import pytest

from kibitz.analysis import status
from kibitz.engine import RunSuspended, run
from support.brains import trader
from support.providers import Capacity, error, throttled
from support.server import Answer, Gate, ModelServer
from support.studies import study


@pytest.mark.slow
def test_concurrency_1000_fills_a_server_of_50_places_and_is_rarely_refused(server, tmp_path):
    server.respond = capacity = Capacity(50, latency_s=0.1)
    settings = study(server, list("abcde"), days=1, rounds=1, conditions=["social"], rollouts=200)

    run(settings | {"limits": {"concurrency": 1000}}, tmp_path / "run.db")

    assert capacity.peak == 50
    assert 0 < capacity.refused < 0.05 * server.count


@pytest.mark.slow
@pytest.mark.parametrize("cap", [{}, {"usd": 5}], ids=["no cap", "an ample cap"])
@pytest.mark.parametrize("trouble", ["hangs", "throttles"])
def test_an_endpoint_in_trouble_stalls_no_trial_on_another(server, tmp_path, trouble, cap):
    mended, ahead = Gate(), []

    async def troubled(request):
        if trouble == "hangs":
            await mended.wait()
        return trader(request) if ahead else throttled(0.2)

    def watch(progress):
        if progress.rounds_done == 6 * 3:
            ahead.append(progress)
            mended.open()

    server.respond = trader
    model = {"price": {"input": 1, "output": 1}, "deadline_s": 20}
    limits = {"concurrency": 4, **cap}
    settings = study(
        server, days=1, rounds=3, conditions=["solo"], repeats=6, model=model, limits=limits
    )
    with ModelServer(troubled) as other:
        settings["models"]["ada"]["base_url"] = other.url
        run(settings, tmp_path / "run.db", watch=watch)

    assert ahead


@pytest.mark.parametrize(
    ("limit", "least_s"),
    [({"requests_per_minute": 1200}, 0.4), ({"tokens_per_minute": 60 * 100_000}, 0.4)],
    ids=["requests", "tokens"],
)
def test_an_allowance_per_minute_is_spread_evenly(server, tmp_path, limit, least_s):
    # Each call uses 5,000 tokens, several times its estimate, so both limits are 20 a second.
    moves = [("travel", {"location": "nowhere"})]
    server.respond = lambda _: Answer(calls=moves, input_tokens=4000, output_tokens=1000)
    options = {"drugwars": {"max_actions": 6}}
    settings = study(server, ["ada"], rounds=1, model=limit, options=options)

    run(settings, tmp_path / "run.db")

    assert server.count == 12
    assert server.requests[-1].at - server.requests[0].at >= least_s


def test_calls_that_wait_for_their_minute_stop_when_the_account_is_empty(server, tmp_path):
    server.respond = lambda _: error(402, "No balance")
    settings = study(server, ["ada"], repeats=5, model={"requests_per_minute": 1})

    with pytest.raises(RunSuspended, match=r"10 trial.*No balance"):
        run(settings, tmp_path / "run.db")

    assert (server.count, status(tmp_path / "run.db").failed_attempts) == (1, 1)
