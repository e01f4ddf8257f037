"""The command line, which parses its arguments, calls the API and prints."""

import gc
import io
import signal
import sys
from typing import Annotated

import typer
from typer import Option
from typer.core import TyperGroup

from hlocheck.cli.commands import audit, check, confirm, extract, guard, hunt, test, verify
from hlocheck.cli.debugging import debugging_options, is_debugging
from hlocheck.cli.exits import exit_code_of
from hlocheck.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 no error, 1 unsound or a mismatch, 2 bad input, 3 unknown, "
    "70 hlocheck itself failed, 130 interrupted.",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hlocheck {__version__}")
        raise typer.Exit


@app.callback()
def _hlocheck(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Check whether a rewrite rule of XLA changes what a program computes."""


for _command in (verify, test, confirm, guard, extract, check, hunt):
    app.command()(_command)
# This lets a revision start with `-`.
app.command(context_settings={"ignore_unknown_options": True})(audit)


def _run() -> None:
    shared = typer.Typer(add_completion=False)
    shared.command()(debugging_options)
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    for command in (group, *group.commands.values()):
        command.params += typer.main.get_command(shared).params
    group(prog_name="hlocheck")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A job that is cancelled or hung up on stops its workers and reports, as on Ctrl-C. `nohup` still works.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    gc.set_threshold(50_000)  # results live long, and make few cycles
    sys.setswitchinterval(0.0005)  # a worker is idle until its thread gets a turn
    sys.exit(exit_code_of(_run, is_debugging))
