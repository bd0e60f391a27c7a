"""Runs the manual. Blocks marked `console` or `text` need something that a test cannot give."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kibitz.agents.models.config.providers import PROVIDERS
from kibitz.agents.models.config.routes import Route
from kibitz.engine import plan
from kibitz.engine.study.settings import Model
from support.cli import kibitz

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(sh|python|toml|csv)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL
)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_every_example_runs(page, tmp_path):
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).write_text(text)
        elif language == "toml":
            if "arenas" in (tables := tomllib.loads(text)):
                assert plan(tables).episodes > 0
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        else:
            for line in text.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "kibitz"
                done = kibitz(*arguments, cwd=tmp_path)
                assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+\.\w+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_no_page_or_example_names_a_deprecated_model():
    files = [*PAGES, *ROOT.glob("examples/**/*.toml"), *ROOT.glob("engine/study/templates/*")]
    vendors = "|".join(name for name, row in PROVIDERS.items() if row.vendor and row.base_url)
    named = {m for f in files for m in re.findall(rf"\b(?:{vendors})/[\w./-]*\w", f.read_text())}

    assert len(named) > 8
    assert [model for model in named if Route(Model(model)).is_deprecated] == []
    assert Route(Model("kimi/kimi-k2.5")).is_deprecated


@pytest.mark.parametrize("study", sorted((ROOT / "examples").rglob("*.toml")), ids=lambda p: p.name)
def test_every_example_study_is_valid(study):
    assert plan(study).episodes > 0
