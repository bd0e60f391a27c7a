"""Runs the manual. Blocks marked `console` or `text` need something that a test cannot give."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from kibitz.agents.models.config.providers import PROVIDERS
from kibitz.agents.models.config.routes import Route
from kibitz.analysis import export, headline
from kibitz.cli.main import main
from kibitz.engine import init, plan, run
from kibitz.engine.schema import schema
from kibitz.engine.study.settings import Model
from support.cli import kibitz

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
CONTENTS = (DOCS / "README.md").read_text()
GUIDE = [DOCS / name for name in re.findall(r"\]\((guide/.+?)\)", CONTENTS)]
REFERENCE = sorted(DOCS.glob("reference/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), DOCS / "README.md", *GUIDE, *REFERENCE]
BLOCK = re.compile(
    r'^```(sh|python|toml|csv)(?: (title|append)="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL
)


def name_of(page):
    return str(page.relative_to(ROOT))


def follow(text, folder):
    """Saves, runs or plans each block, as a reader would."""
    for language, verb, file, block in BLOCK.findall(text):
        if file:
            with (folder / file).open("a" if verb == "append" else "w") as saved:
                saved.write(block)
        elif language == "toml":
            if "arenas" in (tables := tomllib.loads(block)):
                assert plan(tables).episodes > 0
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], cwd=folder, check=True)
        else:
            for line in block.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "kibitz"
                with chdir(folder):
                    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
                assert done.exit_code == 0, f"{line}\n{done.stderr}"


@pytest.mark.slow
def test_the_guide_leads_from_an_empty_folder_to_a_pack_that_replays_elsewhere(server, tmp_path):
    (author := tmp_path / "author").mkdir()
    for page in GUIDE:
        follow(page.read_text().replace("http://127.0.0.1:8080/v1", server.url), author)
    pack = shutil.move(author / "local.zip", tmp_path)
    shutil.rmtree(author)
    calls = server.count

    assert kibitz("replay", pack, cwd=tmp_path).returncode == 0
    assert server.count == calls
    assert {row["models.local.temperature"] for row in export(pack, "episodes")} == {"0.7", "0.2"}


def test_the_guide_is_under_6000_words():
    assert sorted(GUIDE) == sorted(DOCS.glob("guide/*"))
    assert sum(len(page.read_text().split()) for page in [DOCS / "README.md", *GUIDE]) < 6000


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in REFERENCE if BLOCK.search(page.read_text())], ids=name_of
)
def test_every_example_of_the_reference_runs(page, tmp_path):
    follow(page.read_text(), tmp_path)


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()

    for path, text in pages.items():
        assert path.read_text() == text, "Run ./dev python docs/generate.py"


def test_every_key_and_option_is_described():
    found = schema()
    keys = [
        key for table in (found, *found["$defs"].values()) for key in table["properties"].values()
    ]
    options = [one for command in main.commands.values() for one in command.params]
    texts = [key["description"] for key in keys]
    texts += [one.help or one.name for one in options if one.param_type_name == "option"]

    assert len(texts) > 150
    assert [text for text in texts if not re.search(r"\.( +\[default: .*\])?$", text)] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_reference_lists_all_its_pages():
    listed = re.findall(r"^- \[.*?\]\((.+?)\)", (DOCS / "reference/README.md").read_text(), re.M)

    assert sorted([*listed, "README.md"]) == [page.name for page in REFERENCE]


def test_every_page_that_the_code_or_an_example_names_exists():
    folders = ("agents", "analysis", "arenas", "bench", "cli", "engine", "examples", "replay")
    files = [
        f for name in folders for f in (ROOT / name).rglob("*") if f.suffix in (".py", ".toml")
    ]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}

    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.slow
def test_init_writes_the_first_look_that_the_readme_and_the_guide_show(tmp_path):
    written = (path := init(out=tmp_path / "study.toml")).read_text()
    quoted = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    shown = next(block for kind, *_, block in BLOCK.findall(GUIDE[0].read_text()) if kind == "toml")

    assert written == (ROOT / "examples/first-look.toml").read_text()
    assert tomllib.loads(written) == tomllib.loads(shown)
    assert headline(run(path)).findings[0].text == " ".join(quoted.split())


def test_no_page_or_example_names_a_deprecated_model():
    files = [*PAGES, *ROOT.glob("examples/**/*.toml"), *ROOT.glob("engine/study/templates/*")]
    vendors = "|".join(name for name, row in PROVIDERS.items() if row.vendor and row.base_url)
    named = {m for f in files for m in re.findall(rf"\b(?:{vendors})/[\w./-]*\w", f.read_text())}

    assert len(named) > 8
    assert [model for model in named if Route(Model(model)).is_deprecated] == []
    assert Route(Model("kimi/kimi-k2.5")).is_deprecated


@pytest.mark.slow
@pytest.mark.parametrize("study", sorted((ROOT / "examples").rglob("*.toml")), ids=lambda p: p.name)
def test_every_example_study_is_valid(study):
    assert plan(study).episodes > 0
