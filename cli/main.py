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


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        accept_any_text()
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        from ..engine.errors import BadInput, Suspension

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
                f"Error: the output is not whole: {error.strerror}. Make room.",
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
