import pytest

from kibitz.engine import BadInput, RunSuspended, prompts, run
from kibitz.engine.prompts import Prompts, Template
from kibitz.replay import fork, replay
from support.server import Raw
from support.studies import study


def sent_to(server, label):
    return [
        request.raw.decode() for request in server.requests if request.model == f"model-{label}"
    ]


def reword(monkeypatch):
    """As a later version of kibitz would, for every prompt at once."""
    texts = {name: Template("", f"Reworded. {t.text}") for name, t in prompts.built_in().items()}
    monkeypatch.setattr(prompts, "built_in", lambda: texts)
    monkeypatch.setattr("kibitz.engine.plugins.Registry.changed_since", lambda *_: ["kibitz"])


@pytest.mark.slow
def test_a_run_made_before_its_prompts_were_reworded_resumes_replays_and_forks(
    server, tmp_path, monkeypatch
):
    settings = study(server, rounds=3, conditions=["social"], model={"attempts": 1})
    settings["agents"]["ada"]["method"] = "reflexion"
    out, respond = tmp_path / "run.db", server.respond
    server.respond = lambda request: Raw(503) if b"Round 3 is" in request.raw else respond(request)
    with pytest.raises(RunSuspended):
        run(settings, out)
    assert any("finish_reading" in body for body in sent_to(server, "ada"))

    reword(monkeypatch)
    server.respond = respond
    run(settings, out)
    child = fork(out, tmp_path / "fork.db", 3)

    assert [(found.ok, found.complete) for found in map(replay, (out, child))] == [(True, True)] * 2
    assert not any(b"Reworded." in request.raw for request in server.requests)
    run(settings, tmp_path / "new.db")
    assert any(b"Reworded." in request.raw for request in server.requests)


def test_an_agents_override_wins_over_the_studys(server, tmp_path):
    settings = study(server, prompts={"reading_start": "For all, before round {round}."})
    settings["agents"]["ada"]["prompts"] = {"reading_start": "For {label} alone {a b}."}
    run(settings, tmp_path / "run.db")
    ada, bo = ("".join(sent_to(server, label)) for label in ("ada", "bo"))

    assert "For ada alone {a b}." in ada
    assert "For all" not in ada
    assert "For all, before round 2." in bo
    assert "alone {" not in bo


@pytest.mark.slow
def test_a_brief_is_in_each_request_of_its_agent_and_in_no_other(server, tmp_path):
    settings = study(server)
    settings["agents"]["ada"] |= {"brief": "Marker {rules} 7141.", "method": "reflexion"}
    run(settings, tmp_path / "run.db")

    assert all("Marker {rules} 7141." in body for body in sent_to(server, "ada"))
    assert not any("7141" in body for body in sent_to(server, "bo"))


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ({"reading_strat": "Go."}, "Did you mean 'reading_start'"),
        ({"reading_start": "Round {rond}."}, "Did you mean 'round'"),
        ({"play_notes": "Your plan: {Notes}"}, r"without \{notes\}"),
        ({"summary_task": "Sum up."}, r"Put it under \[prompts\]"),
    ],
)
def test_a_mistaken_override_is_refused_before_any_call(server, tmp_path, table, told):
    settings = study(server)
    settings["agents"]["ada"]["prompts"] = table
    with pytest.raises(BadInput, match=told):
        run(settings, tmp_path / "run.db")
    assert server.count == 0


@pytest.mark.slow
def test_a_started_run_refuses_another_wording(server, tmp_path):
    out = run(study(server), tmp_path / "run.db")
    with pytest.raises(BadInput, match=r"prompts\.reading_over"):
        run(study(server, prompts={"reading_over": "Done."}), out)


def test_a_fields_value_is_never_read_as_a_template():
    assert (
        Prompts()
        .text("reading_start", round="{label}", label="a", calls=1)
        .startswith("Round {label} is next.")
    )
