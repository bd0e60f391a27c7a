"""Ledger's rules, with a model whose every answer is written out."""

import pytest

from kibitz.agents.methods import Move, Situation
from kibitz.agents.methods.episodes import taken_in
from kibitz.agents.methods.ledger.claims import LedgerMemory, Quote
from kibitz.agents.methods.ledger.exploring import untried
from kibitz.engine import Action, Tool
from support.methods import Trial, episode_of, pull, retold, text_of


def cited(step, quote="ash does nothing"):
    return [{"step": step, "quote": quote}]


def claim(step, quote="ash does nothing", **more):
    evidence = cited(step, quote)
    return {"condition": "ash is pulled", "effect": "no luck", "evidence": evidence} | more


def about(name, step, quote="ash does nothing"):
    return [{"claim": name, "evidence": cited(step, quote)}]


@pytest.fixture
def ledger(server, tmp_path):
    """Runs a trial that always pulls `ash`. `updates` are by episode."""

    def run(updates, verdicts=(), remark=lambda request: "", **settings):
        def respond(request):
            if request.tools:
                return pull("ash", remark(request))
            if '{"verdicts"' in text_of(request):
                return {"verdicts": list(verdicts)}
            return updates.get(episode_of(request), {"add": []})

        trial = Trial(server, tmp_path, "ledger", respond, **settings)
        trial.claims = [book["claims"] for book in trial.memories]
        return trial

    return run


def test_an_invented_quote_or_step_is_rejected_with_its_claim(ledger):
    invented = [claim("e1.s1", "ash explodes"), claim("e1.s9"), claim("e1.s1", " ")]
    elsewhere = claim("e1.s1", "Move 2")

    trial = ledger({1: {"add": [*invented, elsewhere, claim("e1.s2")]}}, rounds=2)

    assert [c["support"][0]["step"] for c in trial.claims[0]] == ["e1.s2"]
    assert trial.memories[0]["rejected"] == 4
    assert "c1 [tentative; candidate] If ash is pulled, then no luck" in trial.openings[1]
    assert "explodes" not in trial.openings[1]


def test_support_takes_two_different_steps(ledger):
    twice = claim("e1.s1", evidence=cited("e1.s1") + cited("e1.s1", "nothing"))

    trial = ledger({1: {"add": [twice]}, 2: {"support": about("c1", "e2.s1")}})

    assert [(c["status"], c["scope"]) for (c,) in trial.claims] == [
        ("tentative", "candidate"),
        ("supported", "candidate"),
    ]


CONTRADICTED = {1: {"add": [claim("e1.s1")]}, 2: {"contradict": about("c1", "e2.s2", "Move 2")}}


def test_a_contradiction_brings_a_recheck_with_both_steps_and_unsettled_an_experiment(ledger):
    trial = ledger(CONTRADICTED, rounds=4, rooms=["hall", "cellar"])

    recheck, told = trial.lessons[2], 'Your action: pull {"lever":"ash"}\nResult: ash does nothing.'
    assert f"hall. Move 1.\n{told}" in recheck
    assert f"cellar. Move 2.\n{told}" in recheck
    assert "[e1.s2]" not in recheck
    assert "c1 [DISPUTED, do not rely on it" in trial.openings[2]
    assert "Your experiment: Does c1 hold?" in trial.openings[2]


@pytest.mark.parametrize(
    ("verdict", "statuses"),
    [
        ({"verdict": "narrow", "condition": "ash is pulled first"}, ["tentative"]),
        ({"verdict": "replace"} | claim("e2.s2"), ["retired", "tentative"]),
        ({"verdict": "retire"}, ["retired"]),
        ({"verdict": "dismiss", "reason": "Misread."}, ["tentative"]),
        ({"verdict": "dismiss"}, ["disputed"]),
        ({"verdict": "replace"} | claim("e2.s2", "invented"), ["disputed"]),
    ],
)
def test_a_recheck_settles_a_claim_and_keeps_its_earlier_version(ledger, verdict, statuses):
    trial = ledger(CONTRADICTED, [{"claim": "c1"} | verdict])

    first = trial.claims[-1][0]
    assert [c["status"] for c in trial.claims[-1]] == statuses
    assert [v["condition"] for v in first["versions"]] == ["ash is pulled"] * (not first["against"])
    assert ("c1 [" in trial.openings[2]) == (statuses[0] != "retired")


@pytest.mark.parametrize(("quote", "disputed"), [("does nothing", True), ("explodes", False)])
def test_the_player_disputes_a_claim_at_once_with_a_real_quote(ledger, quote, disputed):
    def remark(request):
        return f'RELY: c1\nDISPUTE c1: "{quote}"' if len(request.messages) == 4 else ""

    trial = ledger({1: {"add": [claim("e1.s1")]}}, remark=remark, moves=3)

    assert ["Disputed in this episode" in text for text in trial.moves[:6]] == [0] * 5 + [disputed]
    (found,) = trial.claims[1]
    assert ([c["step"] for c in found["against"]], found["relied_on"]) == (["e2.s1"] * disputed, 1)


@pytest.mark.parametrize(("separate", "shown"), [(True, [0, 0, 1]), (False, [0, 1, 1])])
def test_an_instance_claim_is_shown_only_while_its_key_matches(ledger, separate, shown):
    updates = {1: {"add": [claim("e1.s1", scope="instance")]}}

    trial = ledger(updates, rooms=["hall", "cellar"], options={"separate": separate})

    assert ["c1 [" in text for text in trial.openings] == shown


def test_support_under_two_keys_promotes_a_claim_and_a_contradiction_demotes_it(ledger):
    updates = {1: {"add": [claim("e1.s1")]}, 2: {"support": about("c1", "e2.s1")}}
    updates[3] = {"contradict": about("c1", "e3.s1")}

    trial = ledger(updates, rounds=4, rooms=["hall", "cellar"], options={"recheck": False})

    assert [c["scope"] for (c,) in trial.claims] == ["candidate", "invariant", "candidate"]
    assert len(trial.lessons) == 3


@pytest.mark.parametrize(("verdict", "rekeyed"), [("retire", True), ("dismiss", False)])
def test_two_instance_claims_that_fail_later_give_each_episode_its_own_key(
    ledger, verdict, rekeyed
):
    updates = {
        1: {"add": [claim("e1.s1", scope="instance")] * 3},
        2: {"contradict": about("c1", "e2.s1") + about("c2", "e2.s1")},
    }
    verdicts = [{"claim": name, "verdict": verdict, "reason": "r"} for name in ("c1", "c2")]

    trial = ledger(updates, verdicts)

    assert ["c3 [" in text for text in trial.openings] == [False, True, not rekeyed]


def test_a_negative_claim_covers_only_its_cited_actions(ledger):
    ban = claim("e1.s1", condition="any lever is pulled", negative=True)

    opening = ledger({1: {"add": [ban]}}).openings[1]

    assert 'This covers only: pull {"lever":"ash"}.' in opening
    others = (f'pull {{"lever":"{name}"}}' for name in ("birch", "cedar", "elm", "fir", "oak"))
    assert f"Untried so far: {'; '.join(others)}\n" in opening


def test_one_failed_pair_leaves_the_other_pairs_untried_and_ten_are_shown():
    gems = {"enum": ["jet", "opal", "ruby", "onyx"]}
    failed = Move("", Action("fuse", {"b": "Opal", "a": "jet"}), "It cracks.", True)

    found = untried(Situation([], [failed], "", [Tool("fuse", "", {"a": gems, "b": gems})], False))

    assert found[:2] == ['fuse {"a":"jet","b":"jet"}', 'fuse {"a":"jet","b":"ruby"}']
    assert len(found) == 10


def test_free_text_commands_are_untried_where_the_view_lists_them():
    act = Tool("act", "", {"command": {"type": "string"}})
    looked = Move("", Action("act", {"command": "look"}), "", True)
    view = "Type `help`.\nValid commands: `look`, `go north` (a door)"

    assert untried(Situation([], [looked], view, [act], False)) == ['act {"command":"go north"}']


def test_choices_are_narrowed_to_those_that_the_view_lists_as_valid():
    tools = [Tool("mend", "", {"unit": {"enum": ["coil", "meter"]}}), Tool("wait", "")]
    view = "The meter can wait.\nValid: mend [coil]"

    assert untried(Situation([], [], view, tools, False)) == ['mend {"unit":"coil"}']


def exploring(trial, moves):
    marks = ["This move is for the experiment" in text for text in trial.moves]
    return [sum(marks[start : start + moves]) for start in range(0, len(marks), moves)]


def test_a_flat_score_gives_the_experiment_the_whole_episode_but_never_the_last(ledger):
    flat = ledger({}, rounds=5, moves=7, scores=[5] * 5)
    rising = ledger({}, rounds=5, moves=7, scores=[1, 2, 2, 3, 4])
    off = ledger({}, rounds=5, scores=[5] * 5, options={"explore": False})

    assert exploring(flat, 7) == [0, 2, 2, 7, 0]
    assert exploring(rising, 7) == [0, 2, 2, 2, 0]
    assert "Untried" not in flat.openings[-1]
    assert not any("experiment" in text for text in off.moves)


def test_the_best_episode_is_shown_first_and_then_the_newest_that_fit(ledger):
    trial = ledger({}, rounds=5, scores=[1, 9, 2, 3, 0], options={"budget_chars": 800})

    assert retold(trial.openings[-1]) == [2, 4, 3]


def test_a_letter_counts_as_tried_only_while_it_stands_for_the_same_thing():
    tools = [Tool("offer", "", {"trinket": {"type": "string", "enum": ["a", "b"]}})]
    played = [Move("a: red tin\nb: blue glass\n.", Action("offer", {"trinket": "a"}), "No.", True)]

    def left(view):
        return [action[-3] for action in untried(Situation((), played, view, tools, False))]

    assert left(played[0].view) == ["b"]
    assert left("a: dull tin\nb: blue glass\n.") == ["a", "b"]
    assert left("a: blue glass\nb: red tin\n.") == ["a"]


def test_a_place_with_no_line_of_its_own_counts_as_tried_in_one_layout_and_a_name_in_all():
    tools = [Tool("wash", "", {"what": {"type": "string", "enum": ["c4", "ash"]}})]
    earlier = taken_in([Move("One.", Action("wash", {"what": w}), "", True) for w in ("c4", "ash")])

    assert untried(Situation((), (), "One.", tools, False), earlier) == []
    assert untried(Situation((), (), "Two.", tools, False), earlier) == ['wash {"what":"c4"}']


def test_a_citation_says_what_a_letter_stood_for():
    move = Move("Song a: slow waltz", Action("release", {"song": "a"}), "Nobody buys it.", True)

    [citation] = LedgerMemory().checked([Quote("e1.s1", "Nobody")], {"e1.s1": (move, "")})

    assert citation.action == 'release {"song":"a"}, where a was slow waltz'
