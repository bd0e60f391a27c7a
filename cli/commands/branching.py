"""Commands that start a new run from another's past."""

from typing import Any

import click

from ..output import json_option, show
from ..terminal import say
from .running import play_and_report, played, usd_option

_out = click.option("--out", metavar="NEW", required=True, help="The run file to write or resume.")
_trials = click.option(
    "--trial", "trials", metavar="ID", multiple=True, help="Only these trials; * matches anything."
)
_episode = click.option("--episode", metavar="NAME", help="One episode, such as ada/1 or game-2.")
_models = click.option("--models", metavar="FILE", help="A TOML file with further [models].")


def _announce(estimate: str) -> None:
    say(f"{estimate}\n")


def _swaps(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    swaps = {label.strip(): model.strip() for label, _, model in (p.partition("=") for p in pairs)}
    if not all(swaps.values()) or len(swaps) < len(pairs):
        raise click.BadParameter("write LABEL=MODEL, once for each label.")
    return swaps


@click.command()
@click.argument("run")
@_out
@click.option("--round", type=int, required=True, help="The first round to be played afresh.")
@click.option(
    "--swap",
    metavar="LABEL=MODEL",
    multiple=True,
    callback=_swaps,
    help="Put another model behind this label.",
)
@click.option("--channel", metavar="NAME", help="The channel from that round on.")
@click.option("--without", metavar="LABEL", help="Hide its records from the other players.")
@_trials
@_episode
@click.option("--step", type=int, help="That episode's first move to be played afresh, from 1.")
@_models
@click.option(
    "--summary-model", metavar="MODEL", help="The model that writes a new channel's summaries."
)
@usd_option
@json_option
def fork(as_json: bool, **options: Any) -> None:
    """Keep a run's past up to a round or a step, and play on with something changed."""
    from ...replay import fork

    play_and_report(fork, options | {"announce": _announce}, as_json)


@click.command()
@click.argument("run")
@_out
@click.option("--focal", metavar="LABEL", help="The agent whose wins against the target count.")
@click.option("--decisions", is_flag=True, help="Play no game; only ask about recorded moves.")
@click.option("--target", metavar="LABEL", required=True, help="The agent whose model is replaced.")
@click.option(
    "--with",
    "replacements",
    metavar="MODEL",
    multiple=True,
    help="A replacement.  [default: the population's other models]",
)
@click.option("--round", type=int, help="The round to test.  [default: the last]")
@click.option("--control/--no-control", help="Also swap at round 1, which doubles the cost.")
@_trials
@_episode
@_models
@usd_option
@json_option
def shadow(as_json: bool, decisions: bool, **options: Any) -> None:
    """Play a round again with another model behind one label, or ask it about recorded moves."""
    from ...analysis import report
    from ...replay import shadow

    if decisions == bool(options["focal"]):
        raise click.UsageError(
            "give either --focal LABEL, to play the round again, or --decisions."
        )
    options |= {"focal": options["focal"] or None, "announce": _announce}
    found = report(played(shadow, options))
    show(found.shadow or found.decisions if as_json else found, as_json)


@click.command()
@click.argument("run")
@_out
@click.option("--author", metavar="LABEL", required=True, help="Whose records are hidden.")
@click.option("--round", type=int, help="The round to test.  [default: the last]")
@_trials
@usd_option
@json_option
def influence(as_json: bool, **options: Any) -> None:
    """Play a round again with and without one author's records, and compare each reader."""
    from ...analysis import report
    from ...replay import influence

    found = report(played(influence, options | {"announce": _announce}))
    show(found.influence_test if as_json else found, as_json)


@click.command()
@click.argument("run")
@_out
@click.option(
    "--judge",
    "judges",
    metavar="MODEL",
    multiple=True,
    required=True,
    help="A judge. Repeat it for a panel.",
)
@_models
@usd_option
@json_option
def rejudge(as_json: bool, **options: Any) -> None:
    """Score a finished run's work with another panel. No agent is called, and no command is run."""
    from ...replay import rejudge

    play_and_report(rejudge, options, as_json)
