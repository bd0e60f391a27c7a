"""The `kibitz` command. Each command imports what it needs when it runs, so that help is quick."""

import errno
import os
import signal
import sys
from typing import Any

import click

from .commands import annotating, branching, extending, inspecting, playing, reporting, running
from .output import accept_any_text
from .terminal import say, silence

BAD_INPUT, SUSPENDED, INTERRUPTED = 2, 3, 130


GROUPS = {
    "Set up and run a study": ("init", "list", "plan", "run", "status", "give-up", "merge"),
    "Read the results": ("report", "compare", "view", "annotate", "export"),
    "Ask what would have happened": ("fork", "influence", "shadow", "rejudge", "diff"),
    "Share and verify a run": ("pack", "unpack", "replay"),
    "Write your own parts, or play": ("check", "channel", "schema", "play", "mcp"),
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            commands = ((name, self.commands[name]) for name in names if name in self.commands)
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), c.get_short_help_str(200)) for n, c in commands]
                )

    def main(self, *arguments: Any, **options: Any) -> Any:
        accept_any_text()
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        from ..engine.errors import BadInput, Suspension, advise_in_options

        ctx.with_resource(advise_in_options())
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except BadInput as error:
            code, message = BAD_INPUT, f"Error: {error}"
        except Suspension as error:
            code, message = SUSPENDED, f"{error}\nNothing is lost. The same command resumes it."
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt.__cause__, Suspension):
                say(f"While stopping: {interrupt.__cause__}\n")
            say("Interrupted. Nothing that was committed is lost.\n")
            os._exit(INTERRUPTED)  # After a second Ctrl-C, a thread may still be busy.
        except BrokenPipeError:
            # The reader, such as `head`, has all it wants.
            return silence(sys.stdout)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            silence(sys.stdout)
            code, message = (
                BAD_INPUT,
                f"Error: the output is incomplete: {error.strerror}. Free some disk space.",
            )
        say(f"{message}\n")
        return ctx.exit(code)


def _print_version(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from ..engine.version import own_version

        click.echo(f"kibitz, version {own_version()}")
        ctx.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version, with its commit, and exit.",
)
def main() -> None:
    """Measure whether language-model agents learn from experience, and from each other.

    Start with `kibitz init`, then `kibitz run study.toml`.
    """


for module in (running, extending, branching, inspecting, reporting, annotating, playing):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
