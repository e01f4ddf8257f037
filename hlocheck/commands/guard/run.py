"""Runs `guard` on many rules, with one job for each."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hlocheck.commands.extract import read_source
from hlocheck.commands.verify import GRACE_SECONDS
from hlocheck.errors import Problem
from hlocheck.ir.rule import Rule
from hlocheck.language.printer import print_rule
from hlocheck.options import Options
from hlocheck.results.guard import GuardedRule, Guards
from hlocheck.results.merge import merge
from hlocheck.results.policy import Policy, nothing_decided
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session


def _propose(rule: Rule, options: Options, source: str, header: str) -> Iterator[GuardedRule | Problem]:
    from hlocheck.commands.guard.search import propose  # only a worker loads the solvers

    names = {}
    if source and rule.place:
        from hlocheck.cpp.concolic.naming import names_at
        from hlocheck.cpp.concolic.source import source_of

        names = names_at(source_of(source, header, ()), rule, rule.place.line)
    return propose(rule, options, names, header)


def _out_of_time(rule: Rule, options: Options) -> GuardedRule:
    results = [nothing_decided(Policy(rule, options), each.name, options.out_of_time) for each in rule.types]
    return GuardedRule(**vars(merge(rule, results)), reason=options.out_of_time)


def guard_rules(session: Session, rules: Sequence[Rule], cpp_files: Iterable[Path] = ()) -> Guards:
    """Proposes guards, with one timeout for each rule. After Ctrl-C, returns the rules that were done."""
    options, results = session.options, list[GuardedRule]()
    session.observer.begin(len(rules))
    with session.interruptible():
        sources = {str(each): read_source(each) for each in cpp_files}
        texts = {rule: sources.get(rule.place.file if rule.place else "", ("", "")) for rule in rules}
        keys = [("guards", print_rule(rule), rule.place, options.for_verdicts, texts[rule]) for rule in rules]
        seconds = options.timeout + GRACE_SECONDS
        answers = [
            session.cache.get(key) or session.submit(Job(_propose, rule, options, *texts[rule]), seconds)
            for key, rule in zip(keys, rules, strict=True)
        ]
        for rule, key, answer in zip(rules, keys, answers, strict=True):
            if not isinstance(answer, GuardedRule):
                answer = (ending := ending_of(answer)).last or _out_of_time(rule, options)
                if isinstance(answer, GuardedRule) and not (ending.timed_out or answer.out_of_time):
                    session.cache.put(key, answer)
            session.deliver(answer, results)
    return Guards(rules=tuple(results), ulps=options.ulps)
