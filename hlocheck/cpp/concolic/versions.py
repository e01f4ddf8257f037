"""One version of a patched file: which of its statements are changed, and which of those have run."""

from functools import lru_cache

from hlocheck.cpp.concolic.runs import Step
from hlocheck.cpp.concolic.source import Source
from hlocheck.results.sites import ChangedSource, Coverage


class Version:
    def __init__(self, changed: ChangedSource) -> None:
        self._changed, self._unseen = changed, dict[str, tuple[int, bool]]()
        self.source = Source(
            changed.source, changed.header, changed.included, changed.backends, changed.tokens.__contains__
        )
        self._program = self.source.program

    def is_changed(self, step: Step) -> bool:
        """Whether a statement of a handler was changed, or calls what was."""
        unit, written = self._program.unit, self._program.written
        names, own = unit.names_between(step.start, step.end), unit.function_at(step.start)
        called = written.reachable_from(each for name in names for each in written.overloads(name))
        spans = [(unit.origin(step.start), unit.origin(step.end - 1) + 1)]
        spans += (
            (each.start, each.end)
            for each in called
            if not own or not each.start <= unit.origin(own.end - 1) < each.end
        )
        return any(
            start <= each < end for start, end in spans for each in self._changed.tokens | self._changed.gone
        )

    def coverage(self) -> Coverage:
        program, origin = self._program, self._program.unit.origin
        ran = {*map(origin, program.ran), *(program.conditions[each][0] for each, _ in program.seen)}
        spans = frozenset(x for x in self._changed.statements if any(x[0] <= at < x[1] for at in ran))
        statements = frozenset(map(origin, program.statements))
        conditions, outcomes = dict(program.conditions), frozenset(program.seen)
        return Coverage(spans, statements, statements & ran, conditions, outcomes)

    def has_unseen_code(self, handler: str) -> bool:
        """Whether some changed code that a handler can reach has not run, or has not gone both ways."""
        program, changed = self._program, self._changed
        progress = len(program.ran) + len(program.seen)
        if self._unseen.get(handler, (None,))[0] != progress:
            reach = list(program.written.reachable_from(program.written.overloads(handler)))
            unseen = (at for at, _ in self.coverage().shortfalls(changed, changed.statements))
            self._unseen[handler] = progress, any(x.start <= at < x.end for at in unseen for x in reach)
        return self._unseen[handler][1]


# The handlers of one patch share its two versions.
version_of = lru_cache(2)(Version)
