"""A soundness checker for the rewrite rules of XLA. What `__all__` lists is the public API."""

from hlocheck.api import audit, check, confirm, extract, format_rule, guard, parse, verify
from hlocheck.auditor.results import Audit, AuditedRule
from hlocheck.checking.results import Check, CheckedModule, Rewrite
from hlocheck.errors import InputError
from hlocheck.extraction import Extraction
from hlocheck.guarding.results import GuardedRule, Guards, Proposal
from hlocheck.ir.rule import Rule
from hlocheck.results import Finding, Report, RuleResult, Site
from hlocheck.version import __version__

__all__ = [
    "Audit",
    "AuditedRule",
    "Check",
    "CheckedModule",
    "Extraction",
    "Finding",
    "GuardedRule",
    "Guards",
    "InputError",
    "Proposal",
    "Report",
    "Rewrite",
    "Rule",
    "RuleResult",
    "Site",
    "__version__",
    "audit",
    "check",
    "confirm",
    "extract",
    "format_rule",
    "guard",
    "parse",
    "verify",
]
