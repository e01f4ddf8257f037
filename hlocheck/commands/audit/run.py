"""Runs an audit: reads each change, verifies the rules that differ, and tells new errors from old."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hlocheck.commands.audit import blame
from hlocheck.commands.audit.added_modules import added_modules
from hlocheck.commands.audit.change_builds import ChangeBuilds
from hlocheck.commands.audit.comparisons import comparisons
from hlocheck.commands.audit.difference import Difference
from hlocheck.commands.audit.diffs import read_patch
from hlocheck.commands.audit.hlo_opt import HloOpt
from hlocheck.commands.audit.module_tests import TestInput
from hlocheck.commands.audit.pairing import Pair
from hlocheck.commands.audit.shapes import with_shapes
from hlocheck.commands.audit.total_order import in_total_order
from hlocheck.commands.audit.versions import Change
from hlocheck.commands.check.run import ModuleChecker
from hlocheck.commands.examples import confirmed, with_modules, with_own_name
from hlocheck.commands.verify import Verification
from hlocheck.errors import InputError, Problem
from hlocheck.ir.kinds import Level, Verdict
from hlocheck.ir.rule import BACKENDS, Rule
from hlocheck.ir.types import TYPES
from hlocheck.results.audit import (
    ABSENT,
    ADDED,
    CHANGED,
    FOUND,
    REMOVED,
    UNDECIDED,
    Audit,
    AuditedCommit,
    AuditedRule,
    ModuleTests,
    UnreadCode,
)
from hlocheck.results.check import SECONDS_A_REWRITE
from hlocheck.results.merge import describe, in_reading_order
from hlocheck.results.records import Finding, RuleResult
from hlocheck.results.sites import Example
from hlocheck.runtime.session import Session
from hlocheck.xla.built.builder import Builder
from hlocheck.xla.built.runs import confirmed_on
from hlocheck.xla.confirmation.confirmer import Confirmer

# This limits the search for new errors, unless the exit code depends on that search.
_SECONDS_TO_BLAME = 2.0
_NOT_PASSING = (Verdict.UNSOUND, Verdict.UNKNOWN)
_NOT_CHECKED = (
    "layouts and shardings",
    "ops whose operands differ in precision",
    "a scalar as the bound of a `clamp` or the predicate of a `select`",
    "the `result_accuracy` of an op, and which precision a new `dot` gets",
    "overflow in the C++'s arithmetic on sizes",
    "floats of 8 bits and types of fewer",
    "whether other code relies on a rewrite that now fires less often",
    "whether rewrites undo each other for ever",
)


def _essence(rule: Rule) -> Rule:
    return replace(rule, name="", source=None, backends=BACKENDS)


def _errors(result: RuleResult) -> list[Finding]:
    return [finding for finding in result.findings if finding.level is Level.ERROR]


def _tests_of(change: Change) -> list[TestInput]:
    return [each for part in read_patch(change.diff, "the tests") for each in added_modules(part)]


class _Auditor:
    def __init__(self, session: Session, new_only: bool, hlo_opt: HloOpt | None, variants: int) -> None:
        self._session, self._options, self._confirmer = session, session.options, Confirmer(session)
        self._new_only, self._hlo_opt, self._variants = new_only, hlo_opt, variants
        self._outcomes: dict[Rule, RuleResult | Problem] = {}

    def _verify(self, rules: Sequence[Rule], timeout: float) -> None:
        """Verifies the rules, except those that were verified before for another commit or line."""
        fresh = [rule for rule in dict.fromkeys(map(_essence, rules)) if rule not in self._outcomes]
        verification = Verification(self._session.with_options(timeout=timeout))
        for rule in fresh:
            verification.start(rule)
        self._outcomes |= {rule: verification.outcome(rule) for rule in fresh}

    def _result(self, rule: Rule) -> RuleResult:
        outcome = self._outcomes[_essence(rule)]
        if isinstance(outcome, Problem):
            raise InputError(outcome.message, outcome.hint, rule.place)
        return replace(outcome, **vars(describe(rule)))

    def _labelled(self, old: Rule | None, new: Rule) -> RuleResult:
        result = self._result(new)
        findings = (
            replace(each, preexisting=bool(old and blame.was_wrong(old, new, each, self._options)))
            if each.level is Level.ERROR
            else each
            for each in result.findings
        )
        return replace(result, findings=tuple(findings))

    def _blamed(self, old: Rule | None, new: Rule) -> tuple[RuleResult, str | None]:
        if old and not set(new.backends) <= set(old.backends):
            old = None  # to some back end, the whole rule is new
        if old and old.unread and _errors(self._result(new)):
            return self._result(new), UNDECIDED  # where the old rule fired is not known
        result = self._labelled(old, new)
        errors = _errors(result)
        if not errors or old is None or not all(each.preexisting for each in errors):
            return result, FOUND if errors else None
        # Each counterexample so far is an old one, but there may be others.
        types = (TYPES[name] for name in dict.fromkeys(each.type for each in errors))
        questions = [blame.where_old_was_right(old, new, type_, self._options.ulps) or new for type_ in types]
        timeout = self._options.timeout
        self._verify(questions, timeout if self._new_only else min(timeout, _SECONDS_TO_BLAME))
        outcomes = (self._outcomes[_essence(question)] for question in questions)
        answers = [
            outcome for outcome in outcomes if isinstance(outcome, RuleResult)
        ]  # a Problem means that no input meets the question's precondition
        fresh = {
            (each.kind, each.type): replace(each, preexisting=False)
            for answer in answers
            for each in _errors(answer)
            if not blame.was_wrong(old, new, each, self._options)
        }
        findings = {(each.kind, each.type): each for each in result.findings} | fresh
        undecided = tuple(each for each in result.undecided if (each.kind, each.type) not in fresh)
        is_open = any(answer.verdict in _NOT_PASSING for answer in answers)
        result = replace(result, findings=in_reading_order(findings.values()), undecided=undecided)
        return result, FOUND if fresh else UNDECIDED if is_open else ABSENT

    def _audited(self, pair: Pair, commit: str | None, builds: ChangeBuilds | None) -> AuditedRule:
        before = self._result(pair.old) if pair.old else None
        if pair.new is None:
            return AuditedRule(**vars(before), change=REMOVED, commit=commit)
        result, new_errors = self._blamed(pair.old, pair.new)
        result = with_modules(pair.new, result)
        if self._options.confirm:
            result = self._confirmer.confirm(pair.new, result)
            if builds and result.findings and (driver := builds.driver_for(pair.new)):
                result = confirmed_on(driver, pair.new, result, self._options.ulps)
        return AuditedRule(
            **vars(result),
            change=CHANGED if before else ADDED,
            before=before,
            new_errors=new_errors,
            commit=commit,
        )

    def _audited_example(
        self, example: Example, new_lines: frozenset[int], commit: str | None, builds: ChangeBuilds | None
    ) -> AuditedRule:
        source = example.result.source
        assert source
        driver = builds.driver_of(source.file) if builds and example.result.findings else None
        result = confirmed(self._session, self._confirmer, example, driver)
        blame = {FOUND if each.preexisting is False else UNDECIDED for each in _errors(result)}
        change = ADDED if source.line in new_lines else CHANGED
        return AuditedRule(**vars(result), change=change, new_errors=min(blame, default=None), commit=commit)

    def _matters(self, pair: Pair) -> bool:
        """Whether to report a pair. If only an unread condition changed, it must have an error."""
        if not any(self._options.backend.is_among(each.backends) for each in (pair.old, pair.new) if each):
            return False
        if pair.old is None or pair.new is None or pair.old.backends != pair.new.backends:
            return True
        if _essence(pair.old) != _essence(pair.new):
            return True
        return bool(_errors(self._result(pair.new)))

    def _unproved_orders(self, difference: Difference) -> Iterator[UnreadCode]:
        """Reports as not read each rule that may fire in total order and is not proved there.

        This is no finding, since a rule does not show whether a `compare` is built anew or cloned.
        """
        for pair in difference.pairs:
            rule = pair.new
            if rule and rule.place and rule in difference.in_any_order and not _errors(self._result(rule)):
                self._verify(twins := list(in_total_order(rule)), self._options.timeout)
                results = map(self._result, twins)
                if doubt := next((each for each in results if each.verdict in _NOT_PASSING), None):
                    where = f"where `{doubt.rule}` is {doubt.verdict}"
                    yield UnreadCode(
                        file=rule.place.file, line=rule.place.line, last_line=rule.place.line, function="",
                        change=CHANGED if pair.old else ADDED,
                        reason=f"it also fires for a `compare` in total order, {where}",
                    )  # fmt: skip

    def _tests(self, change: Change, builds: ChangeBuilds | None) -> ModuleTests | None:
        session = self._session.with_options(timeout=min(self._options.timeout, SECONDS_A_REWRITE))
        checker = partial(ModuleChecker, session, self._confirmer)
        if builds:
            return builds.tests(checker, self._variants, self._options.ulps)
        return self._hlo_opt.tests(_tests_of(change), checker()) if self._hlo_opt else None

    def audit(self, change: Change, differences: Sequence[Difference], builds: ChangeBuilds | None) -> Audit:
        pairs = [pair for each in differences for pair in each.pairs]
        self._verify([rule for pair in pairs for rule in (pair.old, pair.new) if rule], self._options.timeout)
        pairs = list(filter(self._matters, pairs))
        rules = tuple(self._audited(pair, change.commit, builds) for pair in pairs)
        ranks = list[int]()
        if not any(each.exit_code(self._new_only) == 1 for each in rules):
            examined = [
                with_shapes(self._session, each, change.trees, self._new_only) for each in differences
            ]
            taken = {each.name for each in rules}
            rules += tuple(
                self._audited_example(with_own_name(example, taken), each.new, change.commit, builds)
                for each in examined
                for example in each.examples
            )
            differences = [each.difference for each in examined]
            ranks += (each.rank for each in examined if each.rank is not None)
        sites = tuple(replace(site, commit=change.commit) for each in differences for site in each.sites)
        unread = [code for each in differences for code in (*each.unread, *self._unproved_orders(each))]
        tests = self._tests(change, builds)
        audit = Audit(
            rules=rules,
            sites=sites,
            files=tuple(new.file for _, new in change.files),
            new_only=self._new_only,
            tests=tests,
            unread=tuple(replace(code, commit=change.commit) for code in unread),
            passes=tuple(new.file if new.source else new.header_file for _, new in change.passes),
            helpers=tuple(
                dict.fromkeys(
                    x.file for each in change.helpers for x in each.new_splices if x.file in change.others
                )
            ),
            not_looked_at=change.others,
            not_checked=_NOT_CHECKED if any(each.was_compared for each in differences) else (),
            skipped_commits=change.skipped_commits,
            max_rank=min(ranks, default=None),
            builds=tuple(builds.records([pair.new for pair in pairs if pair.new])) if builds else (),
        )
        if not change.commit:
            return audit
        commit = AuditedCommit(commit=change.commit, subject=change.subject, exit_code=audit.exit_code)
        return replace(audit, commits=(commit,))


def audit_changes(
    session: Session,
    changes: Sequence[Callable[[], Change]],
    new_only: bool,
    hlo_opt: Path | None,
    variants: int,
    builder: Builder | None = None,
) -> Audit:
    """Audits each change in turn. Bad input in one change does not stop the audit of the others."""
    audits: list[Audit] = []
    auditor = _Auditor(session, new_only, HloOpt(session, hlo_opt, variants) if hlo_opt else None, variants)
    session.observer.begin(len(changes))
    with session.interruptible():
        for compared in comparisons(session, changes):
            try:
                change, differences = compared()
                builds = ChangeBuilds(builder, change, _tests_of(change)) if builder else None
                session.deliver(auditor.audit(change, differences(), builds), audits)
            except InputError as error:
                session.report(error.problem)
    return Audit(
        rules=tuple(rule for each in audits for rule in each.rules),
        sites=tuple(site for each in audits for site in each.sites),
        files=tuple(dict.fromkeys(file for each in audits for file in each.files)),
        commits=tuple(commit for each in audits for commit in each.commits),
        ulps=session.options.ulps,
        new_only=new_only,
        tests=sum((each.tests for each in audits if each.tests), ModuleTests())
        if hlo_opt or builder
        else None,
        unread=tuple(code for each in audits for code in each.unread),
        passes=tuple(dict.fromkeys(file for each in audits for file in each.passes)),
        helpers=tuple(dict.fromkeys(file for each in audits for file in each.helpers)),
        not_looked_at=tuple(dict.fromkeys(file for each in audits for file in each.not_looked_at)),
        not_checked=tuple(dict.fromkeys(limit for each in audits for limit in each.not_checked)),
        max_rank=min((each.max_rank for each in audits if each.max_rank is not None), default=None),
        skipped_commits=sum(each.skipped_commits for each in audits),
        builds=tuple(build for each in audits for build in each.builds),
    )
