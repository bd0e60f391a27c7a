"""Commands in which someone from outside plays."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def _settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    """KEY=VALUE pairs, with each value read as TOML where it is that, and as text otherwise."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"write {pair!r} as KEY=VALUE.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = value
    return settings


arena_option = click.option(
    "--option",
    "options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_settings,
    help="One of the arena's options.",
)


def _play_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--against", metavar="MODEL", multiple=True, help="A rival, such as script/greedy."
        ),
        arena_option,
        click.option("--channel", default="none", show_default=True, help="The history to read."),
        click.option("--seed", default=1, show_default=True, help="The seed of the worlds."),
        click.option("--rounds", type=int, help="How many to play.  [default: the arena's own]"),
        click.option("--out", metavar="RUN", help="The run file.  [default: play-ARENA.db]"),
        click.argument("arena"),
    ):
        command = option(command)
    return command


@click.command()
@_play_options
def play(**options: Any) -> None:
    """Play an arena yourself, in the terminal or through a pipe.

    Type an action and its arguments, such as `buy weed 5`. `/rules` shows the rules, and
    `/history` the episode so far. `/quit`, or the end of piped input, suspends the run, and the
    same command resumes it. Your label in the run is `you`.
    """
    from ...agents import play

    _say_done(play(**options))


@click.command()
@_play_options
def mcp(**options: Any) -> None:
    """Let an MCP client play an arena, over standard input and output.

    If the client leaves early, the same command resumes the run.
    """
    from ...agents.mcp.stdio import play

    _say_done(play(**options))


def _say_done(path: Path) -> None:
    click.echo(f"\nAll rounds are played. See them with: kibitz report {path}", err=True)
