import json
import re
from itertools import count
from pathlib import Path
from statistics import fmean

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from support.render import rendered
from support.server import Answer, Raw
from support.studies import measured, study

from .in_process import command, printed

# Each seat bids once and the highest bid ranks first, so that every figure can be worked out.
AUCTION = """
from kibitz.engine import Action, Arena, Game, LeagueOptions, Outcome, Script, Step, Tool

class Bids(Game, frozen=True):
    seats: int
    bids: tuple = ()
    ending = property(lambda self: "done" if len(self.bids) == self.seats else None)
    turn = property(lambda self: len(self.bids))
    def tools(self): return [Tool("bid", "Bid.", {"n": {"type": "integer"}})]
    def view(self, seat): return "Bid."
    def apply(self, action): return Step(self._with(action.arguments["n"]), "Bid.")
    def miss(self): return Step(self._with(0), "Bid.", fallback=Action("bid", {"n": 0}))
    def outcomes(self): return [Outcome(n) for n in self.bids]
    def _with(self, n): return self.replace(bids=(*self.bids, n))

def bidder(n):
    return type("Bidder", (Script,), {"move": lambda self, game: Action("bid", {"n": n})})

class Auction(Arena):
    options_type, rules = LeagueOptions, "Bid high."
    scripts = {"random": bidder(0), "low": bidder(1), "mid": bidder(2), "high": bidder(3)}
    def start(self, world): return Bids(len(world.labels))
"""
BIDDERS = {"ada": "script/mid", "bo": "script/low", "cy": "script/high"}
DOLLAR_A_CALL = {"price": {"input": 0, "output": 50_000}, "max_tokens": 20, "attempts": 1}
SHADOW = "shadow s.db --out t.db --focal ada --target bo"


def auction(server=None, agents=BIDDERS, **settings):
    Path("auction.py").write_text(AUCTION)
    arena = {"arenas": ["auction.py:Auction"], "options": {"auction.py:Auction": {"seats": 3}}}
    run(measured(study(server, agents, model=DOLLAR_A_CALL, **arena | settings)), "s.db")


def bids(n):
    return lambda request: Answer(calls=[("bid", {"n": n})])


def test_a_league_reports_ranks_win_rates_and_an_exploratory_matrix():
    auction(repeats=2)
    command("fork s.db --out f.db --round 2 --swap bo=script/high")

    found, text = printed("report f.db"), command("report f.db").stdout

    assert [row["rank_by_round"]["2"] for row in found["standings"]] == [3, 1.5, 1.5]
    assert [row["rate"] for row in found["win_rates"]] == [0.5, 0, 0.5, 0, 1, 0.5]
    assert [row["social_gain"] for row in found["teg"]] == [-1, 0, 1, 0, 0, -1]
    assert "(exploratory)" in text
    assert re.search(r"bo +ada +\+100.0 +\+0.0 +\+100.0 .*no verdict: .*3 repeats", text)


def test_a_model_that_only_writes_nonsense_is_flagged_beside_its_score(server):
    server.respond = lambda request: Answer("Hm.")
    auction(server, BIDDERS | {"bo": None}, conditions=["social"], rounds=1)

    text = command("report s.db").stdout

    assert re.search(r"bo .* 3 \(100.0%\) +flagged", text)
    assert "100% of the moves of bo were fallbacks" in text
    assert "100% fallback moves" in printed(SHADOW)["caveats"][0]


def test_a_shadow_test_pools_its_replacements_and_lists_each():
    auction(repeats=2)

    found = printed(f"{SHADOW} --with script/high --with script/low --control")
    whole = printed("report t.db")

    assert (found["p_orig"], found["p_swap"], found["drop"], found["repeats"]) == (1, 0.5, 0.5, 2)
    assert [row["drop"] for row in found["replacements"]] == [1, 0]
    assert (found["control"]["round"], found["control"]["drop"]) == (1, 0.5)
    assert whole["shadow"] == found
    assert (whole["effects"], [row["episodes"] for row in whole["scores"]]) == ([], [6, 6, 6])
    assert re.search(r"pooled +100.0% +50.0% +\+50.0", command("report t.db").stdout)


def test_one_repeat_gets_a_labelled_interval_and_the_control_is_opt_in():
    auction()

    assert "Newcombe's interval: this history only" in command(SHADOW).stdout
    found = printed(SHADOW)
    assert (found["interval"], found["control"]) == ("newcombe", None)
    assert 0 < found["low"] < found["high"] == pytest.approx(1)


def test_status_counts_arms_and_an_unfinished_repeat_is_in_no_drop(server):
    server.respond = bids(1)
    auction(server, BIDDERS | {"bo": None}, conditions=["social"], channels=["none"], repeats=2)
    server.respond = lambda r: Raw(400, {}) if server.count == 13 else bids(1)(r)

    command(SHADOW, 3)
    seen = printed("status t.db")

    assert (seen["rounds"], seen["rounds_done"], seen["rounds_inherited"]) == (6, 5, 2)
    assert (seen["trials_done"], seen["usd"], seen["projected_usd"]) == (1, 5, 6)
    assert printed("report t.db")["shadow"]["repeats"] == 1
    assert printed(SHADOW)["repeats"] == 2


def test_decisions_are_counted_and_placed_with_faults_apart(server):
    server.respond = bids(1)
    auction(server, BIDDERS | {"cy": None}, conditions=["social"], rounds=1)
    line = "shadow s.db --out t.db --decisions --target bo"
    line += " --with script/low --with script/mid --with cy"
    server.respond = lambda request: Raw(400, {})
    command(line, 3)
    seen = printed("status t.db")
    server.respond = lambda request: Answer("Hm.")

    found = printed(line)

    assert (seen["trials_done"], seen["episodes_done"], seen["episodes"]) == (0, 9, 12)
    counts = [(row["same"], row["differed"], row["faults"]) for row in found["replacements"]]
    assert counts == [(3, 0, 0), (0, 3, 0), (0, 0, 3)]
    assert [(row["episode"], row["step"]) for row in found["differences"]] == [
        ("game-1", 2),
        ("game-2", 1),
        ("game-3", 3),
    ]
    assert [row["chosen"] for row in found["faults"]] == [None] * 3
    assert re.search(r'game-2 +1 +bid {"n":1} +bid {"n":2}', command(line).stdout)


def test_a_mistaken_shadow_test_names_the_fix_and_writes_nothing():
    auction()
    mistakes = {
        "--target bo": "either --focal",
        "--target bo --focal ada --decisions": "either --focal",
        "--target bo --decisions --control": "--control goes with --focal",
        "--target bo --focal bo": "two different agents",
        "--target boo --focal ada": "Did you mean 'bo'",
        "--target bo --focal ada --round 3": "from 1 to 2",
        "--target bo --focal ada --episode game-1": "--episode goes with --decisions",
        "--target bo --focal ada --with script/hihg": "Did you mean",
    }

    for options, fix in mistakes.items():
        assert fix in command(f"shadow s.db --out t.db {options}", 2).stderr
    assert not Path("t.db").exists()


def test_a_fork_is_never_pooled_with_its_new_channel_and_says_what_changed():
    run(study(channels=["full", "none"], rounds=3, repeats=2), "s.db")
    line = "fork s.db --out f.db --round 3 --channel none --swap bo=script/random --trial */full/*"

    found, text = printed(line), command("report f.db").stdout

    def mean(condition):
        rows = [r for r in export("f.db", "episodes") if f"/{condition}/full/" in r["trial"]]
        return fmean(r["score"] for r in rows if (r["round"], r["agent"]) == (3, "bo"))

    assert "a fork of s.db: from round 3, bo is played by script/random and the chan" in text
    assert [(f["origin"], f["channel"], len(f["trials"])) for f in found["forks"]] == [
        ("s.db", "none", 6)
    ]
    assert [(e["forked"], e["pairs"]) for e in found["effects"][:2]] == [(True, 4)] * 2
    assert found["effects"][2:] == printed("report s.db")["effects"][2:]
    _, since = found["effects_since_fork"]
    assert (since["channel"], since["first_round"], since["pairs"]) == ("full", 3, 2)
    assert since["delta"] == pytest.approx(mean("social") - mean("self"))


def test_a_change_that_an_earlier_fork_point_undid_holds_nowhere():
    auction()
    command("fork s.db --out f.db --round 2 --swap bo=script/high")

    found = printed("fork f.db --out g.db --round 1")

    assert [len(fork["trials"]) for fork in found["forks"]] == [0, 4]


def test_a_fork_projects_from_its_own_rounds_alone(server):
    server.respond = bids(1)
    auction(server, BIDDERS | {"bo": None}, conditions=["social"], channels=["none"], rounds=5)

    def stopped_at(usd):
        command(f"fork s.db --out f.db --round 3 --usd {usd}", 3)
        seen = printed("status f.db")
        return seen["usd"], seen["projected_usd"]

    assert [stopped_at(2.5), stopped_at(4.5)] == [(2, None), (4, 9)]
    assert "2 of the rounds were copied from s.db" in command("status f.db").stdout


def test_diff_shows_both_sides_of_the_first_parting_without_the_plug_in():
    auction(conditions=["social"])
    command("fork s.db --out f.db --round 2 --swap bo=script/high")
    Path("auction.py").unlink()

    found = printed("diff s.db f.db")

    first = found["first"]
    assert (first["round"], first["stream"], first["step"]) == (2, "play/game-1", 2)
    assert [first[side]["action"]["arguments"]["n"] for side in ("left", "right")] == [1, 3]
    assert {"key": "forks.1.swaps.bo", "left": None, "right": "script/high"} in found["settings"]
    assert [row["difference"] for row in found["scores"]] == [-0.25, 0.375, -0.125]
    assert "round 2, play/game-1, event 2, step 2" in command("diff s.db f.db").stdout
    assert "no run at" in command("diff s.db nothing.db", 2).stderr


def test_diff_ignores_a_providers_ids_and_token_counts(server):
    serial = count(1)

    def respond(request):
        n = next(serial)
        move = Answer(calls=[("buy", {"good": "ludes", "quantity": 1})], input_tokens=n)
        body = rendered(move, request)[0].replace(b'"call_', b'"call_%d_' % n)
        return Raw(200, json.loads(body))

    server.respond = respond
    options = {"drugwars": {"max_actions": 3}}
    for name in ("a.db", "b.db"):
        run(study(server, ["ada"], conditions=["solo"], rounds=1, options=options), name)

    assert server.requests[2].raw != server.requests[5].raw
    assert "Both runs hold the same results" in command("diff a.db b.db").stdout


def test_a_longer_run_has_not_parted_and_is_compared_on_common_rounds():
    run(study(rounds=1), "a.db")
    run(study(rounds=2), "b.db")

    found = printed("diff a.db b.db")

    assert (found["same"], found["first"], found["only_left"]) == (False, None, 0)
    assert found["only_right"] == 6
    assert {(row["difference"], row["rounds"]) for row in found["scores"]} == {(0, 1)}
    assert {"key": "rounds", "left": 1, "right": 2} in found["settings"]
