import json
import shutil
import sys
import venv

import pytest

from kibitz.engine import BadInput, RunSuspended, run
from support.harnesses import STAND_IN, magpie, offers, stand_in
from support.studies import scores, write_toml


@pytest.fixture
def packages(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    [found] = tmp_path.glob(".venv/lib/python*/site-packages")
    shutil.copy(STAND_IN, found / "my_harness.py")
    return found


def played(server, folder, python="{folder}/.venv/bin/python", code="import my_harness", **options):
    server.respond = offers
    command = [python, "-c", code, "{base_url}", "{token}", "{mcp}", "{}"]
    tables = magpie(server.url, stand_in(command=command, restarts=0, **options), rounds=1)
    return scores(run(write_toml(folder / "study.toml", tables), folder / "run.db"))


def test_a_harness_runs_from_its_own_environment_and_sees_no_more_of_the_folder(
    server, tmp_path, packages
):
    code = "import os; assert os.listdir('{folder}') == ['.venv']; import my_harness"

    assert len(played(server, tmp_path, code=code)) == 1


def test_an_editable_package_must_be_among_what_it_reads(server, tmp_path, packages):
    (source := tmp_path / "source").mkdir()
    (packages / "my_harness.py").rename(source / "my_harness.py")
    (packages / "mine.pth").write_text(str(source))
    (packages / "mine-1.dist-info").mkdir()
    origin = {"url": source.as_uri(), "dir_info": {"editable": True}}
    (packages / "mine-1.dist-info/direct_url.json").write_text(json.dumps(origin))

    with pytest.raises(BadInput, match=f"editable package from {source}.*`reads`"):
        played(server, tmp_path)
    assert len(played(server, tmp_path, reads=["{folder}/source"])) == 1


def test_an_environment_whose_packages_stay_hidden_is_refused_with_the_reason(server, tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True, system_site_packages=True)

    with pytest.raises(BadInput, match="takes packages from the system's Python"):
        played(server, tmp_path)
    with pytest.raises(BadInput, match="holds kibitz"):
        played(server, tmp_path, sys.executable)


def test_a_missing_module_is_explained(server, tmp_path):
    with pytest.raises(RunSuspended, match=r"my_harness.*packages of a virtual environment"):
        played(server, tmp_path, "/usr/bin/python3")
