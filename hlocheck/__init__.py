"""A soundness checker for the rewrite rules of XLA. What `__all__` lists is the public API."""

from hlocheck.api import confirm, format_rule, parse, verify
from hlocheck.errors import InputError
from hlocheck.ir.rule import Rule
from hlocheck.results import Finding, Report, RuleResult
from hlocheck.version import __version__

__all__ = [
    "Finding",
    "InputError",
    "Report",
    "Rule",
    "RuleResult",
    "__version__",
    "confirm",
    "format_rule",
    "parse",
    "verify",
]
