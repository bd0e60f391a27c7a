"""What the simulator has found, each without it, since a seed's meaning changes with the code."""

import asyncio

import pytest

from kibitz.engine import RunSuspended, run
from kibitz.engine.log.events import STUDY, Closed
from kibitz.engine.log.ownership import creating
from kibitz.engine.log.reader import Store
from kibitz.engine.log.writer import Log
from support.brains import steady
from support.providers import logged
from support.server import Answer
from support.studies import study


async def test_a_log_cancelled_while_it_closes_still_commits_what_is_queued(tmp_path):
    with creating(path := tmp_path / "run.db"):
        pass

    async def write():
        async with Log.open(path) as log:
            log.note(STUDY, Closed("interrupted"))
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(write())

    with Store(path) as store:
        assert store.sessions() == [Closed("interrupted")]


def test_a_trim_that_the_server_asked_for_holds_through_a_stop(server, tmp_path):
    cut = []

    def respond(request):
        if len(request.raw) <= 4 * 4096:
            return steady(request)
        cut.append(request.raw)
        # The second cut brings the trim, and uses up the cap.
        return Answer("Hm.", input_tokens=2050, output_tokens=10**6 if len(cut) == 2 else 1)

    server.respond = respond
    model = {"price": {"input": 0.01, "output": 10}, "max_tokens": 200}
    settings = study(server, ["ada"], days=40, conditions=["solo"], rounds=1, model=model)
    with pytest.raises(RunSuspended, match="Raise limits"):
        run(settings, path := tmp_path / "run.db", usd=5)
    assert len(logged(path, "trimmed")) == 1

    run(settings, path, usd=50)

    assert (cut.count(cut[0]), logged(path, "rewound")) == (2, [])
