"""A soundness checker for the rewrite rules of XLA. What `__all__` lists is the public API."""

from hlocheck.api import confirm, extract, format_rule, parse, verify
from hlocheck.errors import InputError
from hlocheck.extraction import Extraction
from hlocheck.ir.rule import Rule
from hlocheck.results import Finding, Report, RuleResult, Site
from hlocheck.version import __version__

__all__ = [
    "Extraction",
    "Finding",
    "InputError",
    "Report",
    "Rule",
    "RuleResult",
    "Site",
    "__version__",
    "confirm",
    "extract",
    "format_rule",
    "parse",
    "verify",
]
