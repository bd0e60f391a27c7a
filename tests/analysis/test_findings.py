import pytest

from kibitz.analysis import export, report
from kibitz.engine import RunSuspended, init, run
from support.brains import trader
from support.server import Raw
from support.studies import study


@pytest.mark.slow
def test_the_first_look_finds_a_gain_only_for_the_adopter_that_sees_its_peers(tmp_path):
    found = report(run(init(out=tmp_path / "study.toml")), influence=True)
    effects = {(row.channel, row.agent): row for row in found.effects}

    assert effects["full", "adopter"].verdict == "helps"
    assert effects["none", "adopter"].low < 0 < effects["none", "adopter"].high
    assert effects["full", "expert"].delta == effects["none", "expert"].delta == 0
    assert found.episodes == found.episodes_planned == 720
    assert [(row.channel, row.verdict) for row in found.channels.comparisons] == [
        ("full", "better")
    ]
    assert (found.comparisons, len(found.curves)) == (8 + 12, 2 * 2 * 3 * 6)
    # It takes up the expert's play once. After that they share a world, and neither moves.
    [edge] = [edge for edge in found.influence if edge.moved_towards]
    assert (edge.channel, edge.round, edge.reader, edge.author) == ("full", 2, "adopter", "expert")
    assert edge.reads == 5
    assert edge.moved_towards > 0.1


def test_a_round_that_lost_a_rollout_is_in_no_mean(server, tmp_path):
    openings = []

    def respond(request):
        if "Your notes" in request.text and len(request.messages) == 2:
            openings.append(request)
            if len(openings) == 1:
                return Raw(400, {"error": {"message": "not today"}})
        return trader(request)

    server.respond = respond
    out = tmp_path / "run.db"
    settings = study(server, ["ada"], rollouts=2)
    with pytest.raises(RunSuspended):
        run(settings, out)

    found = report(out)
    assert (found.episodes, found.episodes_planned, len(list(export(out, "episodes")))) == (7, 8, 7)
    assert [(row.delta, row.pairs, row.pairs_planned) for row in found.effects] == [(None, 0, 1)]
    [short] = [row for row in found.completion if row.rounds < row.rounds_planned]
    assert (short.episodes, short.episodes_planned, short.rounds) == (3, 4, 1)
    assert any(f"Under {short.condition}, 1 of 2 rounds" in line for line in found.caveats)
    assert report(run(settings, out)).effects[0].pairs == 1


def test_trimmed_conversations_are_counted_by_agent_and_condition(server, tmp_path):
    overflow = Raw(400, {"error": {"code": "context_length_exceeded", "message": "too long"}})
    server.respond = lambda request: overflow if len(request.messages) > 4 else trader(request)

    found = report(run(study(server, ["ada"], rounds=1), tmp_path / "run.db"))

    assert {use.condition: use.trimmed for use in found.history} == {"social": 1, "self": 1}
    assert any("ada's" in c and "1 under self, 1 under social" in c for c in found.caveats)
    assert all(row.failed_attempts for row in found.completion)
