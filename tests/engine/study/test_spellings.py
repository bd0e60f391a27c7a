import json
import tomllib
import unicodedata
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from kibitz.cli.commands.extending import schema as schema_command
from kibitz.engine import BadInput, run
from kibitz.engine.log.reader import Store
from kibitz.engine.schema import schema
from kibitz.engine.study.load import load

CLEAN = Path(__file__).with_name("study.toml").read_text("utf-8")
ROOT = Path(__file__).parents[3]
RETYPED = {
    '["drugwars", "hidden/beacons"]': '[" DrugWars", "Hidden/BEACON* "]',
    '"social"': '" Social"',
    '"top-1"': '"TOP-1 "',
    'model = "modèle"': 'model = " MODÈLE"',
    '"memory"': '"Memory "',
    '"script/random"': '"Script/Random "',
    "openai-compatible/": "OpenAI-Compatible / ",
    '"tools"': '"Tools"',
    "options.drugwars": 'options." DrugWars"',
    "\n": " \r\n",
}


def written(folder, text):
    (path := folder / "study.toml").write_bytes(text.encode())
    return path


def test_a_retyped_study_resumes_the_clean_ones_run_without_an_amendment(server, tmp_path):
    text = CLEAN.replace("http://127.0.0.1:8080/v1", server.url)
    out, calls = run(written(tmp_path, text)), server.count
    for clean, retyped in RETYPED.items():
        assert clean in text
        text = text.replace(clean, retyped)

    run(written(tmp_path, "\ufeff" + unicodedata.normalize("NFD", text)))

    assert server.count == calls > 0
    with Store(out) as store:
        assert [change for change in store.opened().amendments if "code:" not in change] == []


def test_a_table_named_like_a_providers_model_is_found_in_any_case(tmp_path):
    text = CLEAN.replace('= "modèle"', '= "OpenAI/Smol"').replace("modèle", "openai/smol")
    study = load(written(tmp_path, text)).resolved.study

    assert study.model(study.agents["zoë"].model).base_url == "http://127.0.0.1:8080/v1"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds =", "Rounds =", "line 4: Rounds: .*Did you mean 'rounds'"),
        ("drugwars]\ndays", "DrugWars]\nDays", "line 20: .*Did you mean 'days'"),
        ("days = 2", "days = 2\n[options.DrugWars]\ndays = 3", "line 21: .*Merge"),
        ('models."modèle"', "models.Human", "line 14: .*Rename"),
        ('actions = "tools"', "extra_body = { a = nan }", "line 17: .*finite"),
        ('actions = "tools"', "extra_body = { a = 2026-01-02 }", "line 17: .*quotes"),
        ("days = 2", f"days = {'[' * 40}{']' * 40}", "line 20: .*32 levels"),
        ("days = 2", f"days = {'[' * 9000}", "32 levels"),
        ("days = 2", f"{'a.' * 500_000}a = 2", "32 levels"),
        ("days = 2", f"days = {'9' * 5000}", "not valid TOML"),
        ("days = 2", "#" * 5_000_000, "5,000,000 bytes"),
        ("rounds = 1\nrepeats = 1", "rounds = 9999\nrepeats = 9999", "10,000,000"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_read_one_way_is_refused_with_its_fix(old, new, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        load(written(tmp_path, CLEAN.replace(old, new)))


@pytest.mark.slow
def test_every_example_and_template_fits_the_printed_schema():
    printed = json.loads(CliRunner().invoke(schema_command).output)
    jsonschema.Draft202012Validator.check_schema(printed)
    files = [*ROOT.glob("examples/*.toml"), *ROOT.glob("engine/study/templates/*.toml")]

    assert files
    for file in files:
        jsonschema.Draft202012Validator(printed).validate(tomllib.loads(file.read_text("utf-8")))


@pytest.mark.parametrize(
    "wrong", [{"round": 3}, {"rounds": 0}, {"forks": []}, {"limits": {"dollars": 1}}]
)
def test_the_schema_refuses_a_wrong_key_or_value(wrong):
    assert not jsonschema.Draft202012Validator(schema()).is_valid(tomllib.loads(CLEAN) | wrong)
