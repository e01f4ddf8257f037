"""Pairs the statements of a handler with those of its old version, and compares their runs."""

import re
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher

from hlocheck.cpp.concolic.machine.containers import Iterator as CppIterator
from hlocheck.cpp.concolic.machine.containers import Span
from hlocheck.cpp.concolic.machine.expressions import Callback
from hlocheck.cpp.concolic.machine.statements import sequence
from hlocheck.cpp.concolic.machine.values import Opaque, Pointer
from hlocheck.cpp.concolic.models.literals import UNKNOWN
from hlocheck.cpp.concolic.models.patterns import Pattern
from hlocheck.cpp.concolic.runs import Ending, Handler, Outcome, Step, Stretch
from hlocheck.cpp.concolic.snapshots import difference, leaves
from hlocheck.cpp.concolic.stages import is_written_in
from hlocheck.semantics.tensors.algebra import Truth, either

# The snapshot of one of these does not say what it refers to.
_INDIRECT = (Pointer, Span, CppIterator, Callback, Pattern)
_WORD = re.compile(rb"\w+|\S")

IsChanged = Callable[[Step], bool]


def _is_known(snapshot: Hashable) -> bool:
    return not any((isinstance(x, Opaque) and x.term is None) or x is UNKNOWN[0] for x in leaves(snapshot))


def _is_plain(snapshot: Hashable) -> bool:
    return _is_known(snapshot) and not any(x is y for x in leaves(snapshot) for y in _INDIRECT)


def _is_read_in(code: bytes, name: str) -> bool:
    """A statement whose first use of a variable is the capture of a pattern does not read the old value."""
    use = re.search(rb"(\bm::\w+\(\s*&)?(?<![\w.>:])%b\b" % re.escape(name).encode(), code)
    return bool(use and not use[1])


class Counterpart:
    """The old statements that a changed one takes the place of."""

    def __init__(self, pairing: "Pairing", number: int, olds: range) -> None:
        new, old = pairing.new, pairing.old
        steps = old.steps[olds.start : olds.stop]
        before = new.variables_before(number), old.variables_before(olds.start)
        keys = {before[0][x]: before[1][x] for x in before[0].keys() & before[1].keys() - pairing.unpaired}
        self.stretch = Stretch(steps, keys, old.variables, old.defaults)
        self._names = new.variables_before(number + 1), old.variables_before(olds.stop)
        rests = new.steps[number + 1 :], old.steps[olds.stop :]
        code = new.text_of([new.steps[number]]) + b"\n" + old.text_of(steps)
        self._written = {
            name
            for names, earlier in zip(self._names, before, strict=True)
            for name in names
            if name not in earlier or is_written_in(code, name)
        }
        self._compared, self.leaves_alike = set[str](), True
        for handler, names, rest in zip((new, old), self._names, rests, strict=True):
            for name in names:
                readers = [each for each in rest if _is_read_in(handler.text_of([each]), name)]
                if all(name in each for each in self._names) and name not in pairing.unpaired:
                    self._compared |= {name} if readers else set()
                elif name in self._written:
                    # A changed statement that reads it is compared in its turn, but no other is.
                    self.leaves_alike &= pairing.unchanged.isdisjoint(readers)

    def _difference_in(self, name: str, new: Outcome, old: Outcome) -> Truth:
        pairs = [(each, names[name]) for each, names in zip((new, old), self._names, strict=True)]
        values, types = [x.variables.get(key) for x, key in pairs], {x.types.get(key) for x, key in pairs}
        is_reference = any(getattr(each, "is_reference", False) for each in types)
        if name in self._written and (len(types) > 1 or is_reference or not all(map(_is_plain, values))):
            return True
        return difference(*values)

    def difference(self, new: Outcome, old: Outcome) -> Truth:
        """A condition on sizes, without which the two runs do the same."""
        if new.ending is not old.ending or new.ending is Ending.NOT_READ or not _is_known(new.effects):
            return True
        found = [difference(new.effects, old.effects)]
        if new.ending is Ending.PAUSED:
            found += (
                not self.leaves_alike,
                *(self._difference_in(x, new, old) for x in sorted(self._compared)),
            )
        return either(*found)


class Pairing:
    """`counterparts` are by the number of the new statement. Raises NotRead.

    Where old statements are gone, an empty one is put into the new handler to stand for them.
    """

    def __init__(self, old: Handler, new: Handler, was_changed: IsChanged, is_changed: IsChanged) -> None:
        self.old, self.new, self.unchanged = old, new, set[Step]()
        self.unpaired = set[str]()  # the names that may stand for other variables in the two versions
        for handler in (old, new):
            handler.steps[:] = (x for x in handler.steps if x.start < x.end)
        was, now = ([b" ".join(_WORD.findall(x.text_of([y]))) for y in x.steps] for x in (old, new))
        steps, ranges = list[Step](), dict[int, range]()
        for kind, start, end, first, last in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
            for olds, news in self._parts(range(start, end), new.steps[first:last]):
                befores = old.steps[olds.start : olds.stop]
                if len(befores) != len(news) or any([*map(was_changed, befores), *map(is_changed, news)]):
                    at = new.steps[first].start if new.steps[first:] else new.function.end
                    for each in news[:-1]:
                        ranges[len(steps)] = range(olds.start, olds.start)
                        steps.append(each)
                    ranges[len(steps)], news = olds, news[-1:] or [Step(at, at, sequence([]))]
                else:
                    self.unchanged |= {*befores, *news}
                    self._add_unpaired(*(() if kind == "equal" else ((old, befores), (new, news))))
                steps += news
        new.steps[:] = steps
        self._pair_parameters()
        if (last := len(steps) - 1) in ranges:
            ranges[last] = range(ranges[last].start, len(old.steps))
        self.counterparts = {number: Counterpart(self, number, olds) for number, olds in ranges.items()}

    @staticmethod
    def _parts(olds: range, news: Sequence[Step]) -> list[tuple[range, Sequence[Step]]]:
        if len(olds) != len(news):
            return [(olds, news)]
        return [(range(at, at + 1), [each]) for at, each in zip(olds, news, strict=True)]

    def _add_unpaired(self, *sides: tuple[Handler, Sequence[Step]]) -> None:
        """A harmless edit of a declaration may have changed its names."""
        names = [
            [x for x, at in map(str.split, handler.variables) if steps[0].start <= int(at) < steps[-1].end]
            for handler, steps in sides
        ]
        self.unpaired |= {*names[0], *names[1]} if names and names[0] != names[1] else set()

    def _pair_parameters(self) -> None:
        names = [set(each.variables_before(0)) for each in (self.old, self.new)]
        self.unpaired |= names[0] ^ names[1]
