"""The result of `audit`. These classes are its JSON report, field for field."""

from dataclasses import dataclass

from hlocheck.errors import Problem
from hlocheck.ir.kinds import Verdict
from hlocheck.options import DEFAULT_ULPS
from hlocheck.results.check import CheckedModule
from hlocheck.results.records import FORMAT, Build, Crash, Result, RuleResult, Site

ADDED, CHANGED, REMOVED = "added", "changed", "removed"
FOUND, ABSENT, UNDECIDED = "found", "absent", "undecided"


@dataclass(frozen=True, kw_only=True)
class AuditedRule(RuleResult):
    """A rule that a patch touches. `new_errors` says whether it is wrong where the old code was right."""

    change: str
    before: RuleResult | None = None
    new_errors: str | None = None
    commit: str | None = None

    def exit_code(self, new_only: bool) -> int:
        is_switched_off = self.before and self.before.backends and not self.backends
        if self.change == REMOVED or (is_switched_off and self.new_errors != FOUND):
            return 0
        if self.verdict is Verdict.UNSOUND and (not new_only or self.new_errors == FOUND):
            return 1
        is_open = Verdict.UNKNOWN in self.verdict_by_type.values() or self.new_errors == UNDECIDED
        return 3 if is_open or self.is_bounded else 0

    @property
    def is_bounded(self) -> bool:
        """Whether a proof of the rule holds only up to some size, which says nothing of larger tensors."""
        return self.bound is not None or any(proof.bound is not None for proof in self.proofs)


@dataclass(frozen=True, kw_only=True)
class TouchedSite(Site):
    """A site that the patch touches and that was not read in full. A removed site has its old line number."""

    change: str
    is_complex_only: bool = False
    commit: str | None = None


@dataclass(frozen=True, kw_only=True)
class UnreadCode(Result):
    """Changed lines that may matter, but whose meaning was not compared. Removed lines keep old numbers."""

    file: str
    line: int
    last_line: int
    function: str
    change: str
    reason: str
    commit: str | None = None


@dataclass(frozen=True, kw_only=True)
class AuditedCommit(Result):
    commit: str
    subject: str
    exit_code: int


@dataclass(frozen=True, kw_only=True)
class TestedModule(CheckedModule):
    """A test module as it was given to the build. `variation` says how it differs from the patch's own.

    With `--build`, `options` are those of its test, and `new_errors` is set if there is an old build too.
    """

    __test__ = False  # keeps pytest from collecting this class

    module: str
    variation: str | None = None
    options: tuple[str, ...] = ()
    new_errors: str | None = None

    def exit_code(self, new_only: bool) -> int:
        """With `new_only` an error counts as undecided, unless the old build shows it to be new."""
        if self.new_errors:
            return {FOUND: 1, ABSENT: 0, UNDECIDED: 3}[self.new_errors]
        return {Verdict.UNSOUND: 3 if new_only else 1, Verdict.UNKNOWN: 3}.get(self.verdict, 0)


@dataclass(frozen=True)
class ModuleTests(Result):
    """The patch's tests, run on a build. `tested` counts their variants too; `results` omits exact ones.

    The old build gave the same result for `as_before` of them, and ran `new_crashes` of the `crashes`.
    """

    in_patch: int = 0
    tested: int = 0
    rewritten: int = 0
    results: tuple[TestedModule, ...] = ()
    crashes: tuple[Crash, ...] = ()
    unreadable: tuple[str, ...] = ()
    as_before: int = 0
    new_crashes: int = 0

    def __add__(self, other: "ModuleTests") -> "ModuleTests":
        return ModuleTests(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def exit_code(self, new_only: bool) -> int:
        codes = {each.exit_code(new_only) for each in self.results}
        codes |= {3 if new_only and not self.new_crashes else 1} if self.crashes else set()
        return 1 if 1 in codes else max(codes, default=0)


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """The result of auditing a patch. `not_checked` says what the comparison of rules leaves out.

    The patch's files are split into simplifiers (`files`), other `passes`, and the rest (`not_looked_at`).
    """

    format: int = FORMAT
    rules: tuple[AuditedRule, ...] = ()
    sites: tuple[TouchedSite, ...] = ()
    files: tuple[str, ...] = ()
    commits: tuple[AuditedCommit, ...] = ()
    errors: tuple[Problem, ...] = ()
    ulps: int = DEFAULT_ULPS
    new_only: bool = False
    interrupted: bool = False
    tests: ModuleTests | None = None  # set only with --hlo-opt or --build
    unread: tuple[UnreadCode, ...] = ()
    passes: tuple[str, ...] = ()
    not_looked_at: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    skipped_commits: int = 0  # commits of a long history that change C++ but no simplifier
    builds: tuple[Build, ...] = ()
    max_rank: int | None = None  # set if a proof of changed code holds only up to this rank
    helpers: tuple[str, ...] = ()  # of the files `not_looked_at`, those whose helpers of a pass were

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        if self.errors:
            return 2
        codes = {rule.exit_code(self.new_only) for rule in self.rules}
        is_read = all(site.is_complex_only for site in self.sites) and not self.unread
        codes |= set() if is_read and not self.skipped_commits else {3}
        codes |= {self.tests.exit_code(self.new_only)} if self.tests else set()
        for verdict in (each for build in self.builds for each in build.verdicts):
            codes.add(1 if verdict is Verdict.UNSOUND and not self.new_only else 3)
        return 1 if 1 in codes else max(codes, default=0)
