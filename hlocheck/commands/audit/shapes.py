"""The second half of an audit: the changed code that is still unread is run on graphs with shapes."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from hlocheck.commands.audit.difference import Difference
from hlocheck.commands.audit.handover import Handover
from hlocheck.commands.audit.versions import Helpers, Tree
from hlocheck.commands.examples import examples_of
from hlocheck.cpp.includes import included_by
from hlocheck.options import Options
from hlocheck.results.audit import CHANGED, REMOVED, UnreadCode
from hlocheck.results.records import Source
from hlocheck.results.sites import ChangedSource, Coverage, ExaminedPatch, Example
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session

_TIMEOUTS_A_PATCH, _TIMEOUTS_WITHOUT_HOPE = 4.5, 1.8
_OVERBOOKING = 3
_GRACE_SECONDS = 8  # a proof that is under way when the time ends is finished first
_MOOT = "only the rewrites of elementwise ops are read"
_NO_HANDLER = "no handler or other entry of the pass that could be run calls it"
_NO_PROOF = "it was run with shapes, but that gave no proof"


@dataclass(frozen=True)
class WithShapes:
    """`difference` has what is still not read. Of the `examples`, those that are `new` are of added sites."""

    difference: Difference
    examples: tuple[Example, ...] = ()
    new: frozenset[int] = frozenset()
    rank: int | None = None


def _examine_patch(
    old: ChangedSource, new: ChangedSource, name: str, options: Options, new_only: bool, seconds: float
) -> Iterator[ExaminedPatch]:
    from hlocheck.cpp.concolic.patches import examine_patch  # only a worker loads the solvers

    return examine_patch(old, new, name, options, new_only, seconds)


def _seconds_for(left: float, handlers: int, workers: int) -> float:
    """The time of the next of some handlers. Most need far less than their share, so it gets more."""
    return min(left, left * _OVERBOOKING / -(-handlers // workers))


def _examined(session: Session, plan: Handover, names: list[str], new_only: bool) -> dict[str, ExaminedPatch]:
    """Stops at the first error. Once a pass is ruled out, the time is cut, since only an error is sought."""
    options, started, waiting = session.options, time.monotonic(), list(names)
    found, running = dict.fromkeys(names, ExaminedPatch()), dict[Future[Ending[ExaminedPatch]], str]()
    while (waiting or running) and not any(each.has_error for each in found.values()):
        has_hope = not plan.rest and not any(each.gaps for each in found.values())
        timeouts = _TIMEOUTS_A_PATCH if has_hope else _TIMEOUTS_WITHOUT_HOPE
        left = started + options.timeout * timeouts - time.monotonic()
        waiting = waiting if left > 0 else []
        while waiting and len(running) < options.worker_count:
            seconds = _seconds_for(left, len(waiting), options.worker_count)
            job = Job(_examine_patch, plan.old, plan.new, waiting[0], options, new_only, seconds)
            running[session.submit(job, seconds + _GRACE_SECONDS)] = waiting.pop(0)
        session.observer.status(f"running {', '.join(running.values())} with shapes")
        for done in wait(running, return_when=FIRST_COMPLETED).done:
            found[running.pop(done)] = ending_of(done).last or ExaminedPatch()
    return found


def _line_at(source: ChangedSource, offset: int) -> int:
    return source.source.encode(errors="replace").count(b"\n", 0, offset) + 1


def _doubts(plan: Handover, found: dict[str, ExaminedPatch], rank: int) -> Iterator[UnreadCode]:
    def unread(line: int, function: str, reason: str, change: str = CHANGED) -> UnreadCode:
        return UnreadCode(
            file=plan.file, line=line, last_line=line, function=function, change=change, reason=reason
        )

    first = _line_at(plan.new, min(plan.new.tokens)) if plan.new.tokens else 1
    for name in plan.handlers:
        if name not in found:
            yield unread(first, name, "the handler is gone, or does not parse")
        elif found[name].gaps:
            yield from (unread(line, name, reason) for line, reason in found[name].gaps.items())
        elif found[name].rank < rank:
            yield unread(first, name, f"its paths at rank {rank} were not all followed")
    for source, change in (
        () if any(each.gaps for each in found.values()) else ((plan.new, CHANGED), (plan.old, REMOVED))
    ):
        coverage = reduce(
            or_, (each.old if source is plan.old else each.new for each in found.values()), Coverage()
        )
        reasons = {
            _line_at(source, at): why
            for at, why in reversed([*coverage.shortfalls(source, source.statements)])
        }
        yield from (unread(line, "", reason, change) for line, reason in sorted(reasons.items())[:5])


def _with_helpers(plan: Handover, trees: tuple[Tree, Tree]) -> Handover:
    old, new = (
        replace(side, included=included_by(side.source, plan.file, tree.texts_of))
        for side, tree in zip((plan.old, plan.new), trees, strict=True)
    )
    return replace(plan, old=old, new=new)


def _with_shapes(
    session: Session, difference: Difference, trees: tuple[Tree, Tree] | None, new_only: bool
) -> WithShapes:
    plan = difference.handover
    names = [each for each in plan.handlers if each in plan.new.handlers] if plan else []
    if not plan or not names:
        return WithShapes(difference)
    plan = _with_helpers(plan, trees) if trees else plan
    found, rank = _examined(session, plan, names, new_only), session.options.rank
    lines = [line for each in found.values() for line in each.lines]
    has_error = any(each.has_error for each in found.values())
    changed = {_line_at(plan.new, each) for each in plan.new.tokens}
    # A proof at a site of a simplifier that the patch left alone is no news, unless it is now switched on.
    is_news = not difference.has_rules or plan.old.backends != plan.new.backends
    shown = (each if is_news or each.line in changed else replace(each, example=None) for each in lines)
    examples = {
        (x.result.source, x.result.verdict): x for each in shown for x in examples_of(each, plan.file, rank)
    }
    doubts = () if has_error else tuple(_doubts(plan, found, rank))
    earlier = [
        replace(each, reason=_NO_PROOF) if _MOOT in each.reason else each
        for each in difference.unread
        if doubts or (plan.rest and _MOOT not in each.reason)
    ]
    sites = (
        each
        for each in difference.sites
        if each.function not in plan.functions or (earlier and each.is_elementwise)
    )
    left = replace(
        difference, unread=tuple(dict.fromkeys([*earlier, *plan.rest, *doubts])), sites=tuple(sites)
    )
    added = frozenset(_line_at(plan.new, each) for each in plan.new.added)
    return WithShapes(
        left,
        tuple(examples.values()),
        added,
        None if has_error or doubts or plan.rest else min(x.rank for x in found.values()),
    )


def _in_own_file(code: UnreadCode, helpers: Helpers) -> UnreadCode:
    def spelled(match: re.Match[str]) -> str:
        file, line = helpers.place_of(int(match[1]))
        return f"line {line} of {file.rpartition('/')[2]}"

    file, line = helpers.place_of(code.line, code.change == REMOVED)
    reason = re.sub(r"\bline (\d+)", spelled, code.reason)
    return replace(code, file=file, line=line, last_line=line + code.last_line - code.line, reason=reason)


def _at_own_line(example: Example, helpers: Helpers) -> Example:
    source = example.result.source
    assert source and source.line
    return replace(example, result=replace(example.result, source=Source(*helpers.place_of(source.line))))


def with_shapes(
    session: Session, difference: Difference, trees: tuple[Tree, Tree] | None, new_only: bool
) -> WithShapes:
    found = _with_shapes(session, difference, trees, new_only)
    if not difference.has_rules:
        left = (replace(x, reason=_NO_HANDLER) if _MOOT in x.reason else x for x in found.difference.unread)
        found = replace(found, difference=replace(found.difference, unread=tuple(left)))
    if not (helpers := difference.helpers):
        return found
    unread = tuple(_in_own_file(each, helpers) for each in found.difference.unread)
    examples = tuple(_at_own_line(each, helpers) for each in found.examples)
    return replace(found, difference=replace(found.difference, unread=unread), examples=examples)
