"""What would keep a run from resuming is found before anything is paid for."""

import random
from pathlib import Path

import pytest

from kibitz.engine import BadInput, run
from kibitz.replay import replay
from support.own_code import own_study, place_of, write
from support.studies import study

ADDED, YOURS = '"Added."', 'f"For {past.reader}."'
LETTERS = "' '.join(set('abcdefghijklmnopqrstuvwxyz'))"


@pytest.mark.parametrize(
    ("edits", "hook", "message"),
    [
        ((ADDED, "'Rare.' if random.random() < 1e-9 else 'Added.'"), "apply", "global `random`"),
        (
            (ADDED, "'Rare.' * (numpy.random.rand() < 1e-9)", "SEEN = {}", "import numpy"),
            "apply",
            "global",
        ),
        (
            (
                ADDED,
                "str(random.random())",
                "Sum(world.round)",
                "random.seed(world.seed) or Sum(1)",
            ),
            "apply",
            "global `random`",
        ),
        (("self.random.randrange", "random.randrange"), "move", "global `random`"),
        ((ADDED, "str(time.time_ns())"), "apply", "two results"),
        (
            (ADDED, "SEEN", "SEEN = {}", "SEEN = str(random.Random().random())"),
            "apply",
            "two results",
        ),
        (("Sum(world.round)", "Sum(SEEN.setdefault(0, world.seed))"), "view", "two results"),
        ((ADDED, LETTERS), "apply", "order of a set"),
        ((YOURS, "str(random.Random().random())"), "shown", "two results"),
        (("[episode.text]", "[str(time.time_ns())]"), "review", "two results"),
        (("memory[-1:]", "random.sample(memory, len(memory))"), "brief", "global `random`"),
        (('"done" if self.moves == 2 else None', "self.moves == 2"), "@property", "as text"),
    ],
)
def test_it_is_refused_before_any_call(server, edits, hook, message):
    file = write(".", own_study(server), *edits)

    with pytest.raises(BadInput, match=message) as caught:
        run(file)

    line = edits[1] if message == "global `random`" else hook if "@" in hook else f"def {hook}("
    assert place_of(line) + ":" in str(caught.value)
    assert server.count == 0 and not Path("s.db").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "edits",
    [
        ("Sum(world.round)", "random.seed(world.seed) or Sum(random.randrange(9))"),
        (YOURS, "str(past.latest.champion.details['moves'])"),
        (ADDED, f"''.join(sorted({LETTERS}))"),
        ('{"random": Adder}', '{"random": Adder}; max_moves = 1'),
    ],
    ids=["seeds the global itself", "needs its arena's details", "sorts a set", "is cut off"],
)
def test_a_sound_plug_in_is_not_refused(server, edits):
    assert replay(run(write(".", own_study(server), *edits))).complete


def test_it_leaves_no_trace_in_the_run_or_in_the_global_generator(server):
    counting = "SEEN.setdefault(world.seed, len(SEEN))"
    file = write(
        ".", own_study(server), "Sum(world.round)", f"Sum(1 + 0 * {counting}, len(SEEN) // 4)"
    )
    before = random.getstate()

    run(file)

    assert random.getstate() == before
    assert "total 0" in server.requests[0].text


def test_it_is_not_made_for_built_ins_nor_where_nothing_is_paid(server, monkeypatch):
    monkeypatch.setattr("kibitz.replay.checks.quick.check_quickly", None)

    run(study(server, days=1, rounds=1), "built-in.db")
    run(write(".", own_study()))
    with pytest.raises(TypeError):
        run(write("paid", own_study(server)))
