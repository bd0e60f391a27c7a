"""Commands for starting a study or a plug-in, and for trying a plug-in out."""

import json
import sys
from typing import Any

import click

from ..output import json_option, show
from .playing import arena_option


@click.command()
@click.argument("template", default="first-look")
@click.option("--out", metavar="FILE", help="Where to write.  [default: study.toml, or my_KIND.py]")
def init(template: str, out: str | None) -> None:
    """Write a study file, or a plug-in with a study that uses it.

    TEMPLATE is `first-look` (the default, which needs no key), `local` for a model on your own
    server, or a kind of plug-in: `arena`, `channel`, `method` or `script`.
    """
    from ...engine.study.starters import PLUG_INS, init

    path = init(template, out)
    code = f"{path.with_suffix('.py')} and " if template in PLUG_INS else ""
    click.echo(f"Wrote {code}{path}. Next: kibitz run {path}")


@click.command()
@click.argument("name")
@arena_option
@click.option("--checkout", metavar="DIR", help="Short for --option checkout=DIR.")
@click.option("--examples", metavar="FILE", help="Short for --option examples=FILE.")
@click.option(
    "--arena", metavar="NAME", help="The arena in which a script plays.  [default: drugwars]"
)
@json_option
def check(
    name: str, options: dict[str, Any], arena: str | None, as_json: bool, **paths: str | None
) -> None:
    """Test an arena, suite, channel, method or script for determinism, leaks and replay.

    NAME is installed, or is written as file.py:name. It costs nothing.
    """
    from ...replay import check

    options |= {key: path for key, path in paths.items() if path}
    problems = check(name, options, arena=arena)
    if as_json:
        show({"name": name, "ok": not problems, "problems": problems}, as_json)
    else:
        click.echo("\n".join(problems) or f"{name} conforms.")
    sys.exit(bool(problems))


@click.command()
@click.argument("name")
@click.argument("run")
@click.option("--round", type=int, required=True, metavar="N", help="The round about to be played.")
@click.option(
    "--trial", metavar="ID", help="The trial whose history is shown.  [default: the first trial]"
)
@click.option("--reader", metavar="LABEL", help="The player who reads.  [default: the first label]")
@json_option
def channel(as_json: bool, **question: Any) -> None:
    """Show what any channel would have offered before a round of a recorded run, at no cost."""
    from ...replay import preview

    show(preview(**question), as_json)


@click.command()
@click.argument("run")
@click.option("--out", metavar="FILE.zip", help="The pack.  [default: the run's name, as .zip]")
@json_option
def pack(run: str, out: str | None, as_json: bool) -> None:
    """Pack a run, its report and its plug-ins into one file for reviewers, without any key."""
    from ...analysis import pack

    show(pack(run, out), as_json)


@click.command()
@click.argument("run")
@click.option("--out", metavar="FOLDER", required=True, help="A new or empty folder.")
@json_option
def unpack(run: str, out: str, as_json: bool) -> None:
    """Write out the plug-ins and data that a run holds, with a copy of the run that uses them."""
    from ...replay import unpack

    show(unpack(run, out), as_json)


@click.command()
def schema() -> None:
    """Print a JSON Schema of the study file, for an editor to complete and check keys."""
    from ...engine.schema import schema

    click.echo(json.dumps(schema(), indent=2))
