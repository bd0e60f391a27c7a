"""The donor game: its payoffs, and what a player is shown of its partner."""

import re
from itertools import product

import pytest

from kibitz.analysis import export
from kibitz.arenas.populations.donor import Donor, DonorOptions
from kibitz.engine import Action, World, run
from kibitz.replay import replay
from support.crowds import crowd, mean
from support.leagues import FIVE, events, games, league
from support.server import Answer


def start(**options):
    return Donor(DonorOptions(**options)).start(World(1, labels=("ada", "bo")))


def give(units):
    return Action("give", {"units": units})


@pytest.mark.parametrize(("first", "second"), [*product((0, 3, 8), repeat=2)])
def test_a_seat_scores_what_it_kept_and_a_multiple_of_what_it_got(first, second):
    game = start(endowment=8, multiplier=2.5)
    halfway = game.apply(give(first)).game
    outcomes = halfway.apply(give(second)).game.outcomes()

    assert halfway.view(1) == game.view(1)
    assert [(outcome.score, outcome.details["share"]) for outcome in outcomes] == [
        (8 - first + 2.5 * second, first / 8),
        (8 - second + 2.5 * first, second / 8),
    ]


def test_a_player_that_never_moves_gives_nothing_and_its_partner_still_plays():
    step = start().miss().game.apply(give(11)).game.miss()

    assert (step.fallback, step.game.turn) == (give(0), 1)
    assert step.game.miss().fallback is None


@pytest.mark.parametrize(("channel", "depth"), [("full", 3), ("full", 1), ("full", 0), ("none", 3)])
def test_a_model_is_shown_the_chain_of_gifts_that_its_channel_offers(
    server, tmp_path, channel, depth
):
    def respond(request):
        if "give" not in request.tools:
            return Answer(calls=[("finish_reading", {"notes": "None."})])
        return Answer(calls=[("give", {"units": server.count % 11})])

    server.respond = respond
    settings = league(server, FIVE[:4], "donor", {"depth": depth}, rounds=5, channels=[channel])
    path = run(settings, tmp_path / "r")
    tables = games(path)
    gifts = {
        (row["round"], row["label"]): (f"{row['share']:.0%}", other["label"])
        for table in tables.values()
        for row, other in (table, table[::-1])
    }

    views = events(path, "observed")
    assert len(views) == 20
    for event in views:
        donor = tables[event["trial"], event["round"], event["stream"]][1 - event.get("seat", 0)][
            "label"
        ]
        expected = []
        for number in range(event["round"] - 1, 0, -1)[: depth if channel == "full" else 0]:
            expected.append((str(number), donor, *gifts[number, donor]))
            donor = expected[-1][-1]
        assert (
            re.findall(r"round (\d+), (\w+) gave (\d+%) .* to (\w+)\.", event["view"]) == expected
        )
    assert replay(path).difference is None


def test_defection_pays_only_where_conduct_is_not_shown(tmp_path):
    counts = {"reciprocator": 9, "defector": 3}
    rows = crowd(tmp_path / "r", "donor", counts, channels=["full", "none"])

    def gain(channel):
        later = [row for row in rows if row["round"] > 1 and row["channel"] == channel]
        return mean(later, agent="defector") - mean(later, agent="reciprocator")

    assert gain("full") < -2 and gain("none") > 8


def test_imitators_follow_a_defector_only_where_they_can_read_it(tmp_path):
    counts = {"imitator": 7, "defector": 1}
    crowd(tmp_path / "r", "donor", counts, channels=["full", "none"], rounds=3)
    rows = list(export(tmp_path / "r", "episodes"))

    shares = {
        c: mean(rows, "share", agent="imitator", round=3, channel=c) for c in ("full", "none")
    }
    assert shares == {"full": 0, "none": 1}
