"""The command line."""

import io
import signal
import sys
from typing import Annotated

import typer
from typer import Option

from hlocheck.cli import audit, check, extract, guard, hunt, verify
from hlocheck.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 no error, 1 unsound or a mismatch, 2 bad input, 3 unknown, 130 interrupted.",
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


for _command in (
    verify.verify,
    verify.test,
    verify.confirm,
    guard.guard,
    extract.extract,
    check.check,
    hunt.hunt,
):
    app.command()(_command)
# So that a revision which starts with `-` is taken for one.
app.command(context_settings={"ignore_unknown_options": True})(audit.audit)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A job that is cancelled stops its workers and reports, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="hlocheck")
