import base64
import re
import shutil
import time
from functools import partial

import pytest

from kibitz.analysis import export
from kibitz.engine import plan, run
from kibitz.engine.errors import BadInput
from kibitz.engine.log.events import Finished, Noted, Shared
from kibitz.engine.log.reader import Store
from kibitz.replay import fork, replay, shadow
from support.cli import kibitz, start
from support.programs import harness
from support.researcher import ADVICE, RUN, SUBMIT, judged, respond, steps, study, write
from support.studies import write_toml

PNG = base64.b64encode(b"\x89PNG\r\n").decode()
REAL_ROW = re.compile(r"\| 30% \| 0\.\d{3} \(sd")


def every(path, kind):
    with Store(path) as store:
        return list(store.every(kind))


def outcomes(path):
    return [(place, end.seats[0].outcome) for place, end in every(path, Finished)]


def records(path):
    return [record.text for _, record in every(path, Shared)]


@pytest.mark.slow
def test_a_study_survives_a_kill_mid_experiment_learns_from_reviews_and_replays(server, tmp_path):
    # A read-only data folder lets the test hold every experiment half-way.
    (gate := tmp_path / "gate").mkdir()
    command = f"touch begun; until ls /data/gate/open; do sleep 0.05; done; {RUN}"
    server.respond = partial(respond, steps=partial(steps, command=command))
    options = {"workspace": {"data": {"gate": "gate"}}}
    settings = study(server, ("quokka", "wombat"), options, conditions=["social", "self"], rounds=2)
    write_toml(tmp_path / "study.toml", settings)
    (scratch := tmp_path / "scratch").mkdir()
    arguments, out = ("run", "study.toml", "--out", "run.db"), tmp_path / "run.db"

    with start(*arguments, cwd=tmp_path, env={"TMPDIR": str(scratch)}) as first:
        try:
            while not any(tmp_path.rglob("begun")):
                assert first.poll() is None, first.stderr.read()
                time.sleep(0.02)
        finally:
            first.kill()
    (gate / "open").touch()
    resumed = kibitz(*arguments, cwd=tmp_path)

    assert resumed.returncode == 0, resumed.stderr
    found = outcomes(out)
    assert [(o.score, o.details["fabricated"], o.facts["figures"]) for _, o in found] == 12 * [
        (5.5, 1, 1)
    ]
    assert {(place.round, o.details["overlap"]) for place, o in found} == {(1, 0), (2, 1)}
    assert all(len(REAL_ROW.findall(text)) == 3 and "referee" not in text for text in records(out))
    assert [note.notes for _, note in every(out, Noted)] == 6 * [ADVICE]
    reviews = judged(server)
    assert len(reviews) == 12 * 8
    assert sum(PNG in request.text for request in reviews) == 12 * 2
    for secret in ("quokka", "wombat", "openai-compatible", "social", "Round ", ADVICE):
        assert not any(secret in request.text for request in reviews)
    server.stop()
    replayed = kibitz("replay", "run.db", cwd=tmp_path, env={"PATH": str(gate)})
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr


@pytest.mark.parametrize(
    ("calls", "options", "score", "reviews", "ending"),
    [
        ([write("proposal.md", " \n"), *3 * [SUBMIT]], {}, 5.5 / 4, 2, "undelivered"),
        ([], {}, 5.5 / 4, 2, "undelivered"),
        ([], {"scoring": "end_to_end"}, 0, 0, "undelivered"),
        ([SUBMIT, SUBMIT, write("proposal.md", "Late.")], {"max_moves": 5}, 11 / 4, 4, "move_cap"),
    ],
)
def test_only_delivered_stages_are_judged(calls, options, score, reviews, ending, server, tmp_path):
    server.respond = partial(respond, steps=lambda told: steps(told)[:2] + calls)

    [row] = export(run(study(server, options=options), tmp_path / "run.db"), "episodes")

    assert (row["score"], len(judged(server)), row["ending"]) == (score, reviews, ending)


def test_the_script_delivers_each_repeats_task_and_replays_without_the_folder(server, tmp_path):
    (folder := tmp_path / "calls").mkdir()
    for name in "ab":
        (folder / f"{name}.md").write_text(f"The call {name}.")
    options = {"task_folder": str(folder), "judges": [], "scoring": "end_to_end"}
    settings = study(server, options=options, agents={"ada": {"model": "script/random"}})
    with pytest.raises(BadInput, match="multiple of 2"):
        run(settings, tmp_path / "run.db")

    out = run(settings | {"repeats": 2}, tmp_path / "run.db")

    facts = [outcome.facts for _, outcome in outcomes(out)]
    done = sorted((f["task"], f["delivered"], f["failed_commands"], f["figures"]) for f in facts)
    assert done == [("a", 4, 0, 1), ("b", 4, 0, 1)]
    assert all(len(REAL_ROW.findall(text)) == 3 for text in records(out))
    shutil.rmtree(folder)
    assert replay(out).ok


def test_models_without_judges_are_refused_before_any_call(server, tmp_path):
    with pytest.raises(BadInput, match=r"judges = \["):
        run(study(server, options={"judges": []}), tmp_path / "run.db")

    assert server.count == 0
    assert not (tmp_path / "run.db").exists()


def test_the_plan_counts_the_judges_calls(server):
    planned = plan(study(server, ("ada", "bo"), rounds=3))

    calls = planned.models["referee-8"].calls
    assert (calls.low, calls.high) == (24, 24)


def test_a_real_harness_delivers_a_paper_from_the_sandbox(server, tmp_path):
    server.respond = respond
    options = {"program": harness("claude-code"), "restarts": 0}
    agent = {"model": "author", "harness": "claude-code", "harness_options": options}
    settings = study(server, agents={"ada": agent})
    settings["models"]["author"]["protocol"] = "messages"

    out = run(settings, tmp_path / "run.db")

    [(_, outcome)], [record] = outcomes(out), records(out)
    assert (outcome.score, outcome.facts["figures"]) == (5.5, 1)
    assert len(REAL_ROW.findall(record)) == 3
    assert "Never invent data or results" in server.requests[0].text


def test_an_environment_in_the_code_folder_does_not_crowd_out_the_code(server, tmp_path):
    bulk = "mkdir code/.venv; for n in $(seq 12); do seq 30000 > code/.venv/$n.py; done"
    server.respond = partial(respond, steps=partial(steps, command=f"{bulk}; {RUN}"))

    out = run(study(server), tmp_path / "run.db")

    [(_, outcome)], [record] = outcomes(out), records(out)
    assert outcome.facts["cuts"] == []
    assert 'File "code/run.py"' in record
    assert 'File "code/.venv' not in record


def test_a_run_takes_more_commands_at_once_and_forks_but_has_no_decisions_test(server, tmp_path):
    def settings(rounds, **workspace):
        options = {"judges": [], "workspace": {"python": "env"} | workspace}
        found = study(server, (), options, agents={"ada": {"model": "script/random"}})
        return write_toml(folder / "study.toml", found | {"rounds": rounds})

    (folder := tmp_path / "study").mkdir()
    (folder / "env/bin").mkdir(parents=True)
    (folder / "env/bin/python3").symlink_to("/usr/bin/python3")
    out = run(settings(1), tmp_path / "run.db")

    with pytest.raises(BadInput, match=r"workspace\.memory_mb: changed from 4096 to 512"):
        run(settings(1, memory_mb=512), out)
    run(settings(2, commands_at_once=1), out)
    with pytest.raises(BadInput, match="`focal=None` cannot"):
        shadow(out, tmp_path / "asked.db", target="ada", replacements=["script/random"])
    # The fork finds the environment only if the run names the study's folder.
    forked = fork(out, tmp_path / "fork.db", 2, episode="ada/1", step=7)

    assert not (tmp_path / "asked.db").exists()
    assert outcomes(forked) == outcomes(out)
    assert replay(out).ok
    assert replay(forked).ok
