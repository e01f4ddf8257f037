"""`hlocheck check`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hlocheck.checking.results import Check
from hlocheck.cli.options import (
    Allow,
    Deny,
    Devices,
    Engines,
    Format,
    Formats,
    Framework,
    Frameworks,
    Jobs,
    Repro,
    Ulps,
    Verbose,
)
from hlocheck.dsl.fields import read_kind_options
from hlocheck.errors import InputError
from hlocheck.options import DEFAULT_CHECK_TIMEOUT, DEFAULT_ULPS, Device, Engine, Options
from hlocheck.report.modules import module_lines
from hlocheck.report.terminal import show, show_json, show_problem


def check(
    before: Annotated[Path, Argument(metavar="BEFORE.hlo", help="A module, as HLO text.", readable=False)],
    after: Annotated[Path, Argument(metavar="AFTER.hlo", help="What a pass made of it.", readable=False)],
    confirm: Annotated[bool, Option(help="Run both modules at each counterexample.")] = True,
    device: Devices = Device.AUTO,
    framework: Frameworks = Framework.JAX,
    repro: Repro = None,
    engine: Engines = Engine.AUTO,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Time for each rewrite, and for the whole.")
    ] = DEFAULT_CHECK_TIMEOUT,
    jobs: Jobs = None,
    ulps: Ulps = DEFAULT_ULPS,
    deny: Deny = None,
    allow: Allow = None,
    output_format: Formats = Format.TEXT,
    verbose: Verbose = False,
) -> None:
    """Verify that two HLO modules agree."""
    try:
        from hlocheck.checking.run import check_pair  # slow to import
        from hlocheck.checking.sources import ModuleText

        kinds = read_kind_options(deny or ()), read_kind_options(allow or ())
        options = Options(engine, timeout, ulps, *kinds, confirm, device, jobs)
        result = check_pair(ModuleText.of(before), ModuleText.of(after), options, repro)
    except InputError as error:
        show_problem(error.problem)
        result = Check(rules=(), errors=(error.problem,))
    except KeyboardInterrupt:
        result = Check(rules=(), interrupted=True)
    if output_format is Format.JSON:
        show_json(result.to_dict())
    else:
        show(each for module in result.rules for each in module_lines(module, verbose))
    sys.exit(result.exit_code)
