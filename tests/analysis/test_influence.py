import pytest

from kibitz.analysis.summary.influence import influence
from kibitz.engine.arena import Action, Outcome
from kibitz.engine.log.events import Acted, Finished, Place, Read, Seat
from kibitz.engine.log.ownership import creating
from kibitz.engine.log.reader import Store
from kibitz.engine.log.writer import write_now
from kibitz.engine.study.settings import Study
from kibitz.engine.study.trials import Trial

TRIAL = Trial("t", "game", "social", "full", 1, 2, (), Study((), {}))


def moved(tmp_path, ada, bob, documents=("r1/game-1",)):
    """Ada's edges, given both players' moves at one table in two rounds. `!` is a refused move."""
    seats = tuple(Seat(label, label, 1, Outcome(0), 1) for label in ("ada", "bob"))
    with creating(path := tmp_path / "run.db") as db:
        for number, played in enumerate(zip(ada, bob, strict=True), 1):
            place = Place("t", number, "play/game-1")
            for seat, moves in enumerate(played):
                for tool in moves:
                    write_now(db, place, Acted(Action(tool), "", "illegal" * (tool == "!"), seat))
            write_now(db, place, Finished("completed", seats, 0))
        write_now(db, Place("t", 2, "read/ada"), Read(Action("read_history"), list(documents)))
    with Store(path) as store:
        return {edge.author: edge.moved_towards for edge in influence(store, TRIAL)}


@pytest.mark.parametrize(
    ("ada", "bob", "expected"),
    [
        pytest.param(("a", "b"), ("b", "b"), 1, id="takes it up"),
        pytest.param(("a", "ab"), ("b", "b"), 0.5, id="takes up half"),
        pytest.param(("a", "b"), ("b", "c"), 1, id="follows an author who moves on"),
        pytest.param(("a", "b!!"), ("b", "b"), 1, id="refused moves do not count"),
        pytest.param(("a", "a"), ("b", "a"), -1, id="the author follows the reader"),
        pytest.param(("axx", "ayy"), ("bxx", "byy"), 0, id="each world forces the same moves"),
        pytest.param(("a", "y"), ("b", "y"), 0, id="the new world makes both play alike"),
        pytest.param(("a", "!"), ("b", "b"), None, id="nothing to compare"),
    ],
)
def test_only_play_that_nears_the_trace_counts_as_moving_towards_it(tmp_path, ada, bob, expected):
    assert moved(tmp_path, ada, bob) == {"ada": None, "bob": expected}


def test_documents_that_are_not_traces_have_no_author(tmp_path):
    assert not moved(tmp_path, "ab", "bb", ["r1/leaderboard", "r1/summary", "podium", "rx/game-1"])
