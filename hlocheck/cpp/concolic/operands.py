"""The pass visits operands first, so a handler never gets an input in which one of them is rewritten."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from hlocheck.cpp.concolic.exploring import precise_paths
from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.machine.world import Knowledge, Limits
from hlocheck.cpp.concolic.runs import Ending, Handler, Outcome
from hlocheck.semantics.tensors.sizes import Sizes

_MOST_PATHS = 40


@dataclass(frozen=True)
class Operands:
    handlers: Mapping[str, Handler]  # by opcode
    limits: Limits

    def _handled(self, known: Knowledge) -> Iterator[tuple[str, Handler]]:
        """Yields each operand whose form is decided, with its handler."""
        for name in sorted(key[1] for key in known.choices if key[0] == "form"):
            is_operand = inputs.parsed(name)[1] == "." and "@" not in name and "^" not in name
            opcode, *others = known.choices.get(("in", ("opcode", name)), (None, None))
            if is_operand and not others and ("alias", name) not in known.choices and opcode in self.handlers:
                yield name, self.handlers[opcode]

    def always_change(self, outcome: Outcome) -> bool:
        """Whether some operand is rewritten for every input of a path, under any options."""
        for name, handler in self._handled(outcome.knowledge):
            paths = precise_paths(handler, outcome.knowledge, self.limits, root=name)
            if all(x.ending is Ending.REWRITE for x in islice(paths, _MOST_PATHS)) and paths.is_finished:
                return True
        return False

    def survivors(self, outcome: Outcome, sizes: Sizes | None = None) -> tuple[list[Knowledge], bool]:
        """Returns the inputs of a path whose operands are left alone, and whether that is all of them."""
        found, is_whole, limits = [outcome.knowledge], True, replace(self.limits, is_plain=True, sizes=sizes)
        for name, handler in self._handled(outcome.knowledge):
            left = []
            for known in found:
                outcomes = list(
                    islice(paths := precise_paths(handler, known, limits, root=name), _MOST_PATHS)
                )
                left += [x.knowledge for x in outcomes if x.ending is Ending.NOTHING]
                left += [known] * any(x.ending in (Ending.NOT_READ, Ending.CRASH) for x in outcomes)
                is_whole &= paths.is_finished
            found, is_whole = left[:_MOST_PATHS], is_whole and len(left) <= _MOST_PATHS
        # Only the facts are kept, since the other handlers took for granted a structure that may be wrong.
        return [Knowledge(outcome.knowledge.choices, each.facts) for each in found], is_whole
