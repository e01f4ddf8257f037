"""Renders the result of `hunt`: the doubtful rules, the crashes, and the replay of the corpus."""

from collections.abc import Iterator

from rich.text import Text

from hlocheck.ir.kinds import Verdict
from hlocheck.report import text
from hlocheck.report.builds import firing_lines, firings_clause
from hlocheck.report.modules import crash_lines
from hlocheck.report.style import label, line
from hlocheck.results.hunt import Hunt, HuntedCrash, HuntedRule
from hlocheck.results.records import counted


def _rule_lines(rule: HuntedRule) -> Iterator[Text]:
    yield line(0, label(rule.verdict), f"  {rule.rule}", (f"  {' '.join(rule.types)}", "dim"))
    for finding in text.first_of_each_kind(rule)[:1]:
        statuses = (
            part for run in finding.runs for part in (", ", label(run.status), f" on {run.device.upper()}")
        )
        yield line(1, f"{finding.kind}: {text.counterexample(finding)}", *statuses)
    if rule.corpus:
        yield line(1, (f"{'is' if rule.corpus.is_whole else 'uses'} {rule.corpus.name} of corpus/xla", "dim"))


def _cause_lines(cause: HuntedRule | HuntedCrash, verbose: bool) -> Iterator[Text]:
    yield from _rule_lines(cause) if isinstance(cause, HuntedRule) else crash_lines(cause)
    where = f"in the pass {cause.compiler_pass}" if cause.compiler_pass else "no one pass is at fault"
    eager = "; wrong with and without jit" * (isinstance(cause, HuntedRule) and cause.wrong_without_jit)
    yield line(1, (f"{where}{eager}; seen in {counted(cause.programs, 'program')}", "dim"))
    yield from (line(2, each) for each in cause.report.splitlines() if verbose)
    yield Text()


def tensor_lines(hunt: Hunt, verbose: bool) -> Iterator[Text]:
    for cause in (*hunt.rules, *hunt.crashes):
        assert isinstance(cause, HuntedRule | HuntedCrash)
        yield from _cause_lines(cause, verbose)
    yield line(0, hunt_sentence(hunt))
    wrong = counted(len(hunt.rules), "cause")
    found = (
        f"{wrong} of wrong results, and {len(hunt.crashes)} of crashes. --repro DIR writes a report of each."
    )
    yield line(0, (found if hunt.rules or hunt.crashes else "Nothing was found, which is no proof.", "bold"))


def corpus_sentence(hunt: Hunt) -> str:
    where = "".join(f", on the build of {each.file}" for each in hunt.builds)
    return f"Of the {counted(len(hunt.corpus), 'rule')} of corpus/xla{where}, {firings_clause(hunt.corpus)}."


def hunt_sentence(hunt: Hunt) -> str:
    limit = "The interruption" if hunt.interrupted else "The budget"
    left = f" {limit} left {counted(hunt.unverified, 'rule')} unverified." * bool(hunt.unverified)
    share = f"{hunt.rewritten:,} of {counted(hunt.expressions, 'expression')}"
    if hunt.tensors:
        return (
            f"jaxlib {hunt.version} ran {counted(hunt.expressions, 'program')} (seed {hunt.seed}), and "
            f"simplified {hunt.rewritten:,} of them in {counted(hunt.kinds_of_rewrite, 'way')}. "
            f"The prover was given {counted(hunt.sent_to_the_prover, 'step')} of the simplifier."
        )
    return f"jaxlib {hunt.version} rewrote {share} (seed {hunt.seed}).{left}"


def departure_lines(hunt: Hunt, verbose: bool) -> Iterator[Text]:
    """Lists the crashes, and the rules of the corpus that the compiler does not apply as extracted."""
    for crash in hunt.crashes:
        yield from crash_lines(crash)
    if hunt.corpus:
        yield from (Text(), line(0, corpus_sentence(hunt)))
    yield from firing_lines(hunt.corpus, verbose)


def hunt_lines(hunt: Hunt, verbose: bool) -> Iterator[Text]:
    if hunt.tensors:
        yield from tensor_lines(hunt, verbose)
        return
    for rule in hunt.rules:
        if rule.verdict not in (Verdict.EXACT, Verdict.SOUND):
            yield from text.rule_lines(rule) if verbose else _rule_lines(rule)
        elif verbose:
            yield from text.brief_lines(rule)
    yield from departure_lines(hunt, verbose)
    yield from (Text(), line(0, hunt_sentence(hunt)), line(0, (text.tally(hunt), "bold")))
