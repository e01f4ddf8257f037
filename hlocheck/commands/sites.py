"""The second half of `verify FILE.cc`: each handler is run on graphs with shapes, and each site gets a
verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from hlocheck.commands.examples import confirmed, examples_of, with_own_name
from hlocheck.commands.extract import Texts, read_in_checkout
from hlocheck.ir.kinds import Verdict
from hlocheck.options import Options
from hlocheck.results.extract import Extraction
from hlocheck.results.records import EXTRACTED, SKIPPED, Report, RuleResult, Site, worst
from hlocheck.results.sites import ExaminedLine
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session
from hlocheck.xla.built.driver import Driver
from hlocheck.xla.confirmation.confirmer import Confirmer

_TIMEOUTS_A_HANDLER, _TIMEOUTS_A_WHOLE_PASS = 3, 9
_GRACE_SECONDS = 30  # a proof that is under way when the time ends is finished first

_SWITCHED_OFF = "the options of this back end do not let it fire"

Lines = list[ExaminedLine]


def _examine(
    texts: Texts,
    handler: str,
    with_rules: frozenset[int],
    options: Options,
    seconds: float,
) -> Iterator[Lines]:
    from hlocheck.cpp.concolic.ranks import examine  # only a worker loads the solvers

    return examine(texts, handler, with_rules, options, seconds)


def _has_its_rules(site: Site, extraction: Extraction) -> bool:
    """Whether the extracted rules say all that a site does to values."""
    is_unread = any(each.line == site.line for each in extraction.unread)
    return site.status == EXTRACTED and site.is_elementwise and not site.gaps and not is_unread


def _examined(session: Session, path: Path, extraction: Extraction) -> Iterator[tuple[str, Lines]]:
    """Queues the handlers at once, and yields the lines of each as it ends.

    They are empty if it had not finished one rank when its time ran out.
    """
    texts, options = read_in_checkout(path), session.options
    without = {each.line for each in extraction.sites if not _has_its_rules(each, extraction)}
    with_rules = frozenset(each.line for each in extraction.sites) - without
    pending: dict[str, Lines | Future[Ending[Lines]]] = {}

    def key(name: str) -> object:
        return "lines", texts, name, options.for_verdicts

    # The largest start first, so that no core is left with one of them at the end.
    for name, _ in Counter(each for site in extraction.sites for each in site.handlers).most_common():
        seconds = options.timeout * (
            _TIMEOUTS_A_HANDLER if name.startswith("Handle") else _TIMEOUTS_A_WHOLE_PASS
        )
        job = Job(_examine, texts, name, with_rules, options, seconds)
        job.name += f" of `{name}`"
        pending[name] = session.cache.get(key(name)) or session.submit(job, seconds + _GRACE_SECONDS)

    def ended() -> Iterator[tuple[str, Lines]]:
        for done, (name, lines) in enumerate(pending.items(), 1):
            session.observer.status(f"running {name} of {path.name} with shapes, {done} of {len(pending)}")
            if isinstance(lines, Future):
                session.cache.put(key(name), lines := ending_of(lines).last or [])
            yield name, lines

    return ended()


class _Verdicts:
    """Gathers what each handler found at a line."""

    def __init__(self, by_handler: Mapping[str, Lines], rank: int) -> None:
        self._rank, self._at = rank, {(name, x.line): x for name, lines in by_handler.items() for x in lines}

    def _judged(self, site: Site) -> list[ExaminedLine | None]:
        """The lines at which the site's paths were judged. None stands for a handler with no result."""
        found: list[ExaminedLine | None] = []
        for name in site.handlers:
            own = self._at.get((name, site.line))
            callers = [self._at[name, each] for each in own.callers] if own else []
            # A helper's name may only occur in a handler, or in a part of it that no input reaches.
            is_used = own or not any(each[0] == name for each in self._at)
            found += [own, *callers] if is_used else []
        return found

    def __call__(self, site: Site, has_its_rules: bool, rules: Sequence[RuleResult]) -> Site:
        judged = self._judged(site)
        lines = [each for each in judged if each]
        ranks = [-1 if each is None or each.max_rank is None else each.max_rank for each in judged]
        gaps = [gap for each in lines for gap in each.gaps]
        if (rank := min(ranks, default=self._rank)) < self._rank:
            gaps.append(
                f"its paths at rank {max(rank + 1, min(self._rank, 1))} were not all followed in time"
            )
        if any(each.error for each in lines):
            gaps = []  # no further path can change its verdict, so those are not judged
        verdicts = [each.proved for each in lines if each.proved]
        verdicts += [Verdict.UNSOUND for each in lines if each.error]
        verdicts += [Verdict.FRAGILE for each in lines if each.warning]
        if not (verdicts or gaps) and any(each.is_switched_off for each in lines):
            return replace(site, status=SKIPPED, reason=_SWITCHED_OFF, gaps=(), rules=())
        if not verdicts:
            reason = next(iter(gaps), f"no input up to rank {self._rank} reaches it")
            if site.status == SKIPPED:
                return replace(site, reason=reason if site.handlers else site.reason)
            gaps = [reason]
        if has_its_rules:
            gaps = [f"it has its rules, but was not run in full with shapes: {each}" for each in gaps]
        own = [
            each
            for each in rules
            if each.name in site.rules or (each.source and each.source.line == site.line)
        ]
        verdict = worst(
            [
                *verdicts,
                *(each.verdict for each in own),
                *[Verdict.UNKNOWN] * bool(gaps and not has_its_rules),
            ]
        )
        return replace(
            site,
            status=EXTRACTED,
            reason=None,
            gaps=tuple(dict.fromkeys(gaps)),
            rules=tuple(each.name for each in own),
            verdict=verdict,
            max_rank=rank if rank >= 0 and verdicts else None,
            paths=sum(each.paths for each in lines),
        )


def _with_file(
    session: Session,
    report: Report,
    path: Path,
    extraction: Extraction,
    examined: Iterator[tuple[str, Lines]],
    driver: Driver | None,
) -> Report:
    confirmer, rank, results = Confirmer(session), session.options.rank, list(report.rules)
    by_handler, taken, shown = dict[str, Lines](), {each.name for each in results}, set[object]()
    with session.interruptible():
        for name, lines in examined:
            by_handler[name] = lines
            for example in (each for line in lines for each in examples_of(line, str(path), rank)):
                if (key := (example.result.source, example.result.verdict)) not in shown:
                    shown.add(key)
                    session.deliver(
                        confirmed(session, confirmer, with_own_name(example, taken), driver), results
                    )
    verdicts, own = (
        _Verdicts(by_handler, rank),
        [x for x in results if x.source and x.source.file == str(path)],
    )
    sites = {each: verdicts(each, _has_its_rules(each, extraction), own) for each in extraction.sites}
    # The first reading's doubts about anything but a site stand.
    settled = {(each.file, each.line) for each in sites}
    unread = [each for each in report.unread if (each.file, each.line) not in settled]
    switched_off = [x for x, y in sites.items() if y.reason == _SWITCHED_OFF]
    doubtful = (x for x, y in sites.items() if (y.reason or y.gaps) and x not in switched_off)
    unread += (sites[each] for each in doubtful if not _has_its_rules(each, extraction))
    without_rules = {name for x in sites if not _has_its_rules(x, extraction) for name in x.handlers}
    others = (
        (name, x) for name, lines in by_handler.items() for x in lines if (str(path), x.line) not in settled
    )
    unread += (
        Site(file=str(path), line=each.line, function=name, status=SKIPPED, reason=each.gaps[0])
        for name, each in others
        if each.gaps and name in without_rules
    )
    return replace(
        report,
        rules=tuple(results),
        sites=tuple(sites.get(each, each) for each in report.sites),
        unread=tuple(unread),
        left_out=report.left_out + len(switched_off),
    )


def with_shapes(
    session: Session,
    report: Report,
    extractions: Mapping[Path, Extraction],
    driver_of: Callable[[Path], Driver | None] = lambda _: None,
) -> Report:
    """Adds to a report of the extracted rules what each site does to tensors."""
    examined = {x: _examined(session, x, y) for x, y in extractions.items() if not session.was_interrupted}
    for path, lines in examined.items():
        if not session.was_interrupted:
            report = _with_file(session, report, path, extractions[path], lines, driver_of(path))
    return report
