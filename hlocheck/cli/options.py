"""The options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hlocheck.options import Device, Engine, Framework


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class PageFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"


PATHS_HELP = "Rule files, folders of them, or a simplifier's C++."

Paths = Annotated[list[Path] | None, Argument(metavar="PATH...", help=PATHS_HELP, readable=False)]
Expressions = Annotated[list[str] | None, Option("-e", metavar="RULE", help="A rule. Repeatable.")]
Types = Annotated[list[str] | None, Option("--type", metavar="TYPE", help="Check these types instead.")]
When = Annotated[str | None, Option(metavar="CONDITION", help="Add to each rule's precondition.")]
Formats = Annotated[
    Format, Option("--format", case_sensitive=False, help="What to write to standard output.")
]
PageFormats = Annotated[
    PageFormat, Option("--format", case_sensitive=False, help="What to write to standard output.")
]
Cached = Annotated[bool, Option(help="Keep results on disk, and use them again.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster of this scheduler.")]
Engines = Annotated[
    Engine, Option(case_sensitive=False, help="z3: search with Z3's floating-point theory alone.")
]
Devices = Annotated[Device, Option(case_sensitive=False, help="auto: the GPU too, if there is one.")]
Frameworks = Annotated[Framework, Option(case_sensitive=False, help="What runs the counterexamples.")]
Timeout = Annotated[float, Option(metavar="SECONDS", help="Time for one rule at one type.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Worker processes.", show_default="one a core")]
Ulps = Annotated[int, Option(help="How many values may lie between two close results.")]
Bound = Annotated[int, Option(metavar="SIZE", help="The largest value of a symbolic size.")]
Deny = Annotated[list[str] | None, Option(metavar="KIND", help="Make a kind an error. Repeatable.")]
Allow = Annotated[list[str] | None, Option(metavar="KIND", help="Make a kind a note. Repeatable.")]
Repro = Annotated[Path | None, Option(metavar="DIR", help="Write a script for each counterexample.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every finding in full, at every type.")]
