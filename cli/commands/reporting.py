"""The commands that report on runs, in the terminal or as a page."""

import click

from ..output import json_option, show


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--out", metavar="FILE.html", help="Write one page with every figure and table.")
@click.option("--files", metavar="FOLDER", help="Write each as SVG and PDF, or CSV and LaTeX.")
@json_option
def report(runs: tuple[str, ...], out: str | None, files: str | None, as_json: bool) -> None:
    """Print the results of runs, or write them as a page with figures."""
    if out or files:
        if as_json:
            raise click.UsageError("--json prints, so it cannot go with --out or --files.")
        from ...analysis.html import write_report

        written = write_report(runs, out, files)
        if files:
            click.echo(f"Wrote {len(written) - bool(out)} files to {files}.")
        if out:
            click.echo(f"Wrote {out}.")
        return
    from ...analysis import report
    from ...analysis.comparing import between_runs

    found = report(runs)
    if len(found) == 1 or as_json:
        show(found if len(found) > 1 else found[0], as_json)
        return
    for number, (run, own) in enumerate(zip(runs, found, strict=True)):
        click.echo("\n" * bool(number) + f"== {run} ==\n")
        show(own, as_json)
    if between := between_runs(runs):
        click.echo("\n== The runs against each other ==\n")
        show(between, as_json)


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "--by",
    metavar="FACTOR",
    required=True,
    help="One of the study's factors, or condition, channel, arena, agent or run.",
)
@click.option(
    "--metric", metavar="NAME", help="What to compare.  [default: as in [analysis], or the score]"
)
@click.option(
    "--rounds", metavar="A-B", help="The rounds to use.  [default: as in [analysis], or from 2 on]"
)
@click.option("--repeats", metavar="A-B", help="The repeats to use.  [default: all]")
@json_option
def compare(
    runs: tuple[str, ...],
    by: str,
    metric: str | None,
    rounds: str | None,
    repeats: str | None,
    as_json: bool,
) -> None:
    """Compare the levels of a factor, paired by repeat."""
    from ...analysis import compare

    show(compare(runs, by, metric=metric, rounds=rounds, repeats=repeats), as_json)


@click.command()
@click.argument("path", metavar="RUN|FOLDER")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port to listen on.  [default: a free one]",
)
@click.option("--export", "out", metavar="FOLDER", help="Write a static copy here instead.")
@click.option("--reasoning", is_flag=True, help="Keep models' private reasoning in the copy.")
def view(path: str, port: int, out: str | None, reasoning: bool) -> None:
    """Browse episodes, requests, memories and influence on a local web page."""
    from ...analysis.viewer import publish, view

    if out:
        click.echo(publish(path, out, reasoning=reasoning))
    elif reasoning:
        raise click.UsageError("--reasoning goes with --export. The local page always shows it.")
    else:
        view(path, port, ready=lambda address: click.echo(f"Open {address} (Ctrl-C stops it)."))
