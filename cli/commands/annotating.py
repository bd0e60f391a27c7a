"""The command that puts a question about a run to a model."""

from typing import Any

import click

from ..output import json_option, show
from ..terminal import say


@click.command()
@click.argument("run")
@click.argument("name")
@click.option("--question", metavar="TEXT", help="What to ask about each episode or reading.")
@click.option(
    "--model",
    "annotators",
    metavar="MODEL",
    multiple=True,
    help="The model to ask. Give two to see how far they agree.",
)
@click.option(
    "--of",
    type=click.Choice(["episodes", "readings"]),
    help="What to ask about.  [default: episodes]",
)
@click.option(
    "--class",
    "classes",
    metavar="NAME",
    multiple=True,
    help="A possible answer. Repeat it for each class.",
)
@click.option("--scale", type=float, nargs=2, metavar="LOW HIGH", help="Ask for a number.")
@click.option("--estimate", is_flag=True, help="Show one request and the cost. Spend nothing.")
@click.option("--sample", type=int, metavar="N", help="Ask about only N, and print the answers.")
@click.option("--usd", type=float, help="A cap in dollars on this annotation, over all its runs.")
@click.option("--retry-missing", is_flag=True, help="Ask again where an answer was unusable.")
@click.option("--models", metavar="FILE", help="A TOML file with further [models].")
@click.option("--prompts", metavar="FILE", help="A TOML file whose [prompts] reword the request.")
@click.option(
    "--concurrency", type=int, metavar="N", help="The most calls in flight.  [default: the study's]"
)
@click.option(
    "--accept-served",
    metavar="NAME",
    multiple=True,
    help="Continue although the server now answers with this other model.",
)
@json_option
def annotate(as_json: bool, **options: Any) -> None:
    """Have a model answer a question about each episode: yes or no, a class or a number.

    NAME becomes a metric for `kibitz compare`. RUN and NAME alone resume it.
    """
    from ...replay import annotate
    from ..live import watching

    if options["estimate"]:
        estimate = annotate(**options).estimate
        show(estimate if as_json else f"{estimate.example}\n\n{estimate}".strip(), as_json)
        return
    with watching() as watch:
        found = annotate(**options, announce=lambda cost: say(f"{cost}\n"), watch=watch)
    show(found, as_json)
