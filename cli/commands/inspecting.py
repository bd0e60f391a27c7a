"""Commands that read, and change nothing."""

import sys

import click

from ..output import json_option, show


@click.command()
@click.argument("run")
@json_option
def status(run: str, as_json: bool) -> None:
    """Show a run's progress, spend and projected bill, and what is suspended."""
    from ...analysis import status

    show(status(run), as_json)


@click.command()
@click.argument("run")
@click.option("--trial", metavar="ID", help="Only this trial, such as drugwars/social/full/1.")
@json_option
def replay(run: str, trial: str | None, as_json: bool) -> None:
    """Re-execute a run offline and verify every event."""
    from ...replay import replay

    verdict = replay(run, trial)
    show(verdict, as_json)
    sys.exit(not verdict.ok)


@click.command()
@click.argument("left", metavar="RUN")
@click.argument("right", metavar="RUN")
@json_option
def diff(left: str, right: str, as_json: bool) -> None:
    """Show the first difference between two runs, and compare their settings and scores."""
    from ...replay import diff

    show(diff(left, right), as_json)


@click.command()
@click.argument("run")
@click.argument(
    "table",
    type=click.Choice(
        ["episodes", "calls", "events", "tasks", "annotations", "transcripts", "workspaces"]
    ),
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv", "parquet"]),
    help="The format to write.  [default: the ending of --out, or jsonl]",
)
@click.option(
    "--out", metavar="PATH", help="The file to write, or a new or empty folder for workspaces."
)
@click.option("--reasoning", is_flag=True, help="Put private reasoning in transcripts.")
def export(run: str, table: str, form: str | None, out: str | None, reasoning: bool) -> None:
    """Write out a run's tables, its transcripts or the files that its agents left."""
    from ...analysis import export_workspaces, write_export
    from ...analysis.exports.files import write_lines

    if table != "workspaces":
        write_export(run, table, out, format=form, reasoning=reasoning)
    elif out and not reasoning and form in (None, "jsonl"):
        write_lines(export_workspaces(run, out), sys.stdout.buffer)
        sys.stdout.flush()
    else:
        raise click.UsageError("`workspaces` needs --out FOLDER, and takes no other option.")


@click.command("list")
@click.argument(
    "kind", type=click.Choice(["arenas", "channels", "methods", "providers", "prompts"])
)
@json_option
def list_(kind: str, as_json: bool) -> None:
    """List the installed arenas, channels, methods, providers or prompts."""
    from ...engine import catalogue
    from ...engine.printing import table

    rows = catalogue(kind)
    if as_json:
        show(rows, as_json)
    elif kind == "prompts":
        # The margin shows the empty lines with which a template begins or ends.
        texts = (f"{row['name']}: {row['description']}\n{row['text']}" for row in rows)
        click.echo("\n\n".join(text.replace("\n", "\n  | ") for text in texts))
    else:
        click.echo(table(list(rows[0]), (row.values() for row in rows)))
