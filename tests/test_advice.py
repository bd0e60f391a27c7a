"""Each interface is told what to do in its own words."""

import pytest

from kibitz.cli.main import main
from kibitz.engine import BadInput, run
from support.cli import kibitz
from support.studies import study, write_toml


def test_python_is_told_of_an_argument_and_the_command_line_of_an_option(tmp_path):
    run(study(), tmp_path / "s.db")
    file = write_toml(tmp_path / "s.toml", study(seed=2))

    with pytest.raises(BadInput, match=r"another run with `out`\.$"):
        run(file)
    assert "another run with --out." in kibitz("run", file, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Use --repeats 1-3 --rounds 2.", "Use `repeats='1-3'` `rounds=2`."),
        ("Use --trial 'a/*'.", "Use `trials=['a/*']`."),
        ("Run `kibitz compare --rounds`.", "Run `kibitz compare --rounds`."),
        ("Start it with --jinja.", "Start it with --jinja."),
    ],
)
def test_only_kibitz_s_own_options_are_reworded(written, shown):
    assert str(BadInput(written)) == shown


def test_help_lists_every_command_in_a_group(tmp_path):
    lines = kibitz("--help", cwd=tmp_path).stdout.splitlines()

    assert {*main.commands} <= {line.split()[0] for line in lines if line.startswith("  ")}
    assert "Commands:" not in lines
