"""Runs that earlier versions wrote. They need not replay, since prompts and rules may change."""

import json
import lzma
import re
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest
from format.make import figures

from kibitz.analysis import report, status
from kibitz.analysis.viewer import publish
from kibitz.arenas.drugwars import DrugWars
from kibitz.engine import BadInput, run
from kibitz.engine.log.events import EVENTS, FORMAT_VERSION, Finished, Sealed, encode, kind_of
from kibitz.engine.log.reader import Store, chain
from kibitz.replay import fork, preview, replay
from support.logs import tamper
from support.studies import TERSE, study, write_toml

HERE = Path(__file__).parent
KEPT = sorted(HERE.glob("*/*.db.xz"))
READ_ALL = """
import sys
from pathlib import Path
from kibitz.analysis import export, report, transcripts
from kibitz.analysis.viewer import publish

for run in Path().glob("*.db"):
    report(run), list(export(run, "episodes")), list(transcripts(run))
    print(publish(run, run.stem))
assert not [name for name in sys.modules if name.startswith("kibitz.arenas")]
"""


def unpacked(kept, folder):
    (path := folder / f"{kept.parent.name}-{kept.stem}").write_bytes(
        lzma.decompress(kept.read_bytes())
    )
    return path


def as_format_1(path):
    """Take out of a run's settings what format 1 did not store."""
    for id_, body in tamper(path, "SELECT id, body FROM events WHERE kind = 'opened'"):
        opened = json.loads(body)
        del opened["study"]["defaults"]
        for options in opened["study"]["options"].values():
            del options["ranked_by"]
        body = encode(opened)
        tamper(
            path, "UPDATE events SET body = ?, link = ? WHERE id = ?", body, chain(b"", body), id_
        )


def test_the_manual_lists_exactly_the_kinds_of_event():
    manual = (HERE.parents[1] / "docs/reference/format.md").read_text("utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (?:operation|effect|result) \|", manual, re.MULTILINE)

    assert sorted(listed) == sorted(map(kind_of, EVENTS))


def test_runs_of_every_format_are_kept():
    assert {int(kept.parent.name) for kept in KEPT} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("kept", KEPT, ids=lambda kept: f"{kept.parent.name}/{kept.stem}")
def test_a_kept_run_gives_the_figures_that_it_gave_when_it_was_made(kept, tmp_path):
    path = unpacked(kept, tmp_path)
    expected = json.loads(kept.with_suffix("").with_suffix(".json").read_text())

    assert figures(path) == expected
    assert report(path).episodes == status(path).episodes_done > 0
    assert status(path).state == "done"
    assert not re.search(rb"/(tmp|home|root|work|Users)/", path.read_bytes())


def test_kept_runs_report_export_and_view_without_loading_an_arena(tmp_path):
    for kept in KEPT:
        unpacked(kept, tmp_path)

    pages = subprocess.check_output([sys.executable, "-c", READ_ALL], cwd=tmp_path, text=True)

    assert [(tmp_path / page).is_file() for page in pages.split()] == [True] * len(KEPT)


@pytest.mark.parametrize("name", ["mlr-bench", "splendor"])
def test_an_old_run_replays_while_its_players_would_see_the_same(name, tmp_path):
    assert replay(unpacked(HERE / f"1/{name}.db.xz", tmp_path)).ok


def test_an_old_runs_traces_stay_as_its_agents_saw_them(tmp_path):
    path = unpacked(HERE / "1/hidden.db.xz", tmp_path)

    [trace] = preview("top-1", path, round=2).documents

    assert trace.text.count("Steps left") == 1 < trace.text.count("Action: ")


@pytest.mark.parametrize("name", ["drugwars", "hidden"])
def test_replay_and_run_name_the_commit_that_an_old_run_needs(name, tmp_path):
    path = unpacked(HERE / f"1/{name}.db.xz", tmp_path)

    assert "install commit 8979793" in str(replay(path))
    with pytest.raises(BadInput, match="install commit 8979793"):
        run(path)


def test_an_old_run_goes_on_ranking_by_cash_when_it_grows_or_is_forked(tmp_path):
    path = run(study(options={"drugwars": {"days": 3, "ranked_by": "cash"}}), tmp_path / "old.db")
    as_format_1(path)

    child = fork(path, tmp_path / "fork.db", 2, swap={"bo": "script/random"})
    run(study(rounds=3), path)

    for grown in path, child:
        with Store(grown) as store:
            outcomes = [end.seats[0].outcome for _, end in store.every(Finished)]
        assert all(found.standing == found.details["cash_after_debt"] for found in outcomes)
        assert replay(grown).ok


def test_an_old_run_of_a_subclass_keeps_the_worlds_that_it_had(tmp_path, monkeypatch):
    (tmp_path / "terse.py").write_text(TERSE)
    options = {"terse.py:Terse": {"days": 3, "ranked_by": "cash"}}
    file = write_toml(tmp_path / "old.toml", study(arenas=[*options], options=options))
    with monkeypatch.context() as patch:
        patch.setattr("kibitz.engine.study.originals._is_playable", lambda _: False)
        as_format_1(path := run(file))

    run(write_toml(file, study(arenas=[*options], options=options, rounds=3)))

    assert replay(path).ok


def test_an_old_fork_still_holds_in_the_controls_that_it_played_again(tmp_path):
    path = unpacked(HERE / "1/fork.db.xz", tmp_path)

    (change,) = report(path).forks

    assert change.everywhere and "drugwars/self/full/1/ada" in change.trials


def test_links_and_seals_can_be_checked_from_the_manual_alone(tmp_path):
    with Store(unpacked(HERE / "1/drugwars.db.xz", tmp_path)) as store:
        place, seal = next(store.every(Sealed))
        links = {}
        for stream, link, body in store.query(
            "SELECT stream, link, body FROM events WHERE trial = ? AND round = ?"
            " AND seq IS NOT NULL AND stream != 'seal' ORDER BY stream, seq",
            place[:2],
        ):
            assert link == sha256(links.get(stream, b"") + body).digest()[:8]
            links[stream] = link

    assert seal.digest == sha256(b"".join(s.encode() + links[s] for s in links)).hexdigest()


@pytest.mark.parametrize("version", [DrugWars.version, DrugWars.version + 1])
def test_a_run_outlives_its_prompt_and_replay_says_what_changed(
    version, server, tmp_path, monkeypatch
):
    path = run(study(server, ["ada"], days=1, rounds=1), tmp_path / "run.db")
    before, was = (figures(path), report(path)), DrugWars.version
    monkeypatch.setattr(DrugWars, "rules", "Reworded rules.")
    monkeypatch.setattr(DrugWars, "version", version)

    said = str(replay(path))

    assert (figures(path), report(path)) == before
    assert publish(path, tmp_path / "site").is_file()
    assert "the request differs" in said and "Reworded rules." in said
    assert (f"drugwars (version {was}, now {version})" in said) == (version != was)
