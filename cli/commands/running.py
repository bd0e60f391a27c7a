"""Commands that start or continue a study."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..output import json_option, show
from ..terminal import say

usd_option = click.option("--usd", type=float, help="A cap in dollars, in place of limits.usd.")


@click.command()
@click.argument("study")
@click.option("--probe", is_flag=True, help="Also make one small paid call to each model.")
@click.option("--from", "pilot", metavar="RUN", help="Size the study by this pilot's measurements.")
@click.option("--usd", type=float, help="With --from, find the size that this budget buys.")
@json_option
def plan(study: str, probe: bool, pilot: str | None, usd: float | None, as_json: bool) -> None:
    """Estimate a study's calls, tokens and cost, and check its keys."""
    from ...engine import BadInput, plan

    if (pilot is None and usd is not None) or (pilot and probe):
        raise click.UsageError("--usd goes with --from, and --probe goes without it.")
    if pilot:
        from ...analysis import plan_from

        return show(plan_from(study, pilot, usd=usd), as_json)
    result = plan(study, probe=probe)
    show(result, as_json)
    if result.problems:
        raise BadInput("\n".join(result.problems))
    return None


@click.command()
@click.argument("study")
@click.option("--out", metavar="RUN", help="The run file.  [default: the study's name, as .db]")
@usd_option
@click.option("--repeats", metavar="A-B", help="Play only these repeats, as a pilot or a share.")
@click.option("--rounds", type=int, metavar="N", help="Play only the first N rounds.")
@click.option(
    "--ray",
    is_flag=False,
    flag_value="local",
    metavar="[ADDRESS]",
    help="Play trials on the Ray cluster at ADDRESS, or on one started on this machine.",
)
@click.option(
    "--accept-served",
    metavar="NAME",
    multiple=True,
    help="Continue although the server now answers with this other model.",
)
@json_option
def run(as_json: bool, **options: Any) -> None:
    """Run a study, or resume it, and print its results.

    STUDY is a study file, or a run file to resume. If the run stops for any reason, the same
    command continues it.
    """
    from ...engine import run

    play_and_report(run, options, as_json)


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--out", metavar="NEW", required=True, help="The run file to write.")
@json_option
def merge(runs: tuple[str, ...], out: str, as_json: bool) -> None:
    """Join runs that each played a part of one study, and print the results."""
    from ...replay import merge

    path = merge(runs, out)
    say(f"Saved in {path}\n")
    _conclude(path, as_json)


@click.command("give-up")
@click.argument("run")
@click.option(
    "--trial",
    "trials",
    metavar="ID",
    multiple=True,
    help="Give up all that is suspended in these trials; * matches anything.",
)
@click.option(
    "--agent", "agents", metavar="LABEL", multiple=True, help="Give up this agent's remaining work."
)
@json_option
def give_up(as_json: bool, **options: Any) -> None:
    """Give up work that cannot finish, such as a filtered episode. It is never scored."""
    from ...engine import give_up

    show(give_up(**options), as_json)


def play_and_report(play: Callable[..., Path], options: dict[str, Any], as_json: bool) -> None:
    _conclude(played(play, options), as_json)


def _conclude(path: Path, as_json: bool) -> None:
    from ...analysis import report

    found = report(path)
    # Judging again is done for the judges' table.
    show(found if as_json or found.rejudged else found.headline, as_json)
    if not as_json:
        say(f"\nFor every table: kibitz report {path}\nFor the episodes: kibitz view {path}\n")


def played(play: Callable[..., Path], options: dict[str, Any]) -> Path:
    from ..live import watching

    with watching() as watch:
        path = play(**options, watch=watch)
    say(f"Saved in {path}\n")
    return path
