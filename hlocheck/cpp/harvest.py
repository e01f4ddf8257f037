"""Runs each handler and analysis, and gathers each site's gaps and drafts (rules at concrete types)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hlocheck.cpp.entries import GENERAL_HANDLERS, narrower_handlers
from hlocheck.cpp.hlo import ARITY, ROOT, opcode_named
from hlocheck.cpp.interpreter.declarations import Argument
from hlocheck.cpp.interpreter.resolution import is_analysis
from hlocheck.cpp.interpreter.statements import Interpreter
from hlocheck.cpp.library.replacing import finish_edits, spoil_earlier_replacements
from hlocheck.cpp.parsing.unit import Function, Place, Unit
from hlocheck.cpp.rules.dimensions import Dimensions
from hlocheck.cpp.rules.drafts import Draft, drafts_of
from hlocheck.cpp.rules.redundancy import needed
from hlocheck.cpp.rules.search import Case, Search
from hlocheck.cpp.rules.translate import Gap, not_elementwise
from hlocheck.cpp.symbolic.logic import FALSE, TRUE, Atom, Fact, Formula, Substitution, all_of, is_refuted
from hlocheck.cpp.symbolic.machine import Replacement, TooManyPaths
from hlocheck.cpp.symbolic.values import (
    Given,
    Instruction,
    Special,
    TooLarge,
    Unknown,
    Value,
    alternatives_of,
)
from hlocheck.ir.types import ElementType
from hlocheck.results.backends import ANY_BACKEND, Backends, Setup

_LIMITS = {
    TooLarge: "builds too large an expression",
    TooManyPaths: "has too many paths",
    RecursionError: "is nested too deeply",
}


def handled_opcode(handler: Function) -> str:
    return opcode_named(handler.name.removeprefix("Handle"))


@dataclass
class Yield:
    """What was found at one offset. If the site is in a helper, `outer` has the sites that call the helper.

    `effects` says why the statement that starts here may change the graph in a way that was not read.
    `misfits` says why a replacement may have the wrong dimensions, which its rules would not show.
    """

    drafts: dict[Draft, None] = field(default_factory=dict)
    gaps: dict[str, None] = field(default_factory=dict)
    outer: dict[int, None] = field(default_factory=dict)
    effects: dict[str, None] = field(default_factory=dict)
    misfits: dict[str, None] = field(default_factory=dict)
    is_edit: bool = False
    backends: set[str] = field(default_factory=set)  # those whose options may let the site be reached


def _obstacle(case: Case) -> str | None:
    opcodes = (
        opcode for opcode in map(case.world.opcode, case.world.below()) if opcode and opcode not in ARITY
    )
    return next(map(not_elementwise, opcodes), None)


@dataclass(frozen=True)
class Settings:
    options_on_by_default: frozenset[str]
    preferred_types: frozenset[ElementType]
    backends: Backends = ANY_BACKEND


class Harvest:
    """Runs functions with their macros expanded, and records the results at offsets in the original file."""

    def __init__(self, unit: Unit, settings: Settings) -> None:
        self._written, self._unit = unit, unit.expanded
        self._options, self._types = settings.options_on_by_default, settings.preferred_types
        self._backends = settings.backends
        self.yields: dict[int, Yield] = {}
        self.returns: dict[int, Place] = {}  # the cases of the analyses
        self._unfolded: dict[Atom, Formula | None] = {}

    def at(self, offset: int) -> Yield:
        return self.yields.setdefault(offset, Yield())

    def _at(self, expanded_offset: int) -> Yield:
        return self.at(self._unit.origin(expanded_offset))

    def _add_case(self, expanded_offset: int, analysis: Function) -> None:
        offset, function = (
            self._unit.origin(expanded_offset),
            self._written.function_at(self._unit.origin(analysis.end - 1)),
        )
        self.returns[offset] = Place(offset, self._written.line_at(offset), function)

    def add(self, yields: dict[int, Yield]) -> None:
        for offset, more in yields.items():
            found = self.at(offset)
            found.drafts |= more.drafts
            found.gaps |= more.gaps
            found.outer |= more.outer
            found.effects |= more.effects
            found.misfits |= more.misfits
            found.is_edit |= more.is_edit
            found.backends |= more.backends

    @contextmanager
    def _within_limits(self, offsets: list[int], subject: str, start: int = 0) -> Iterator[None]:
        try:
            yield
        except tuple(_LIMITS) as error:
            reason = f"{subject} {_LIMITS[type(error)]}"
            for offset in offsets:
                self._at(offset).gaps[reason] = None
            if not offsets:
                self._at(start).effects[reason] = None

    def _run(
        self, function: Function, instruction: Given, condition: Formula = TRUE
    ) -> tuple[Interpreter, Value]:
        interpreter = Interpreter(self._unit, self._options)
        interpreter.condition = condition
        return interpreter, interpreter.run_function(
            function, (), [Argument(instruction), Argument(Special.OPTIONS)]
        )

    def _unfold(self, vouched: Atom) -> Formula | None:
        if vouched not in self._unfolded:
            self._unfolded[vouched] = None
            if definitions := [
                each for each in self._unit.overloads(vouched.detail) if each.node and is_analysis(each)
            ]:
                interpreter, result = self._run(definitions[0], Given(vouched.path))
                self._unfolded[vouched] = interpreter.truth(result)
        return self._unfolded[vouched]

    def _dispatched_to(self, handler: Function) -> Formula:
        """The condition under which XLA's visitor calls the handler."""
        if handler.name not in GENERAL_HANDLERS:
            return Atom(Fact.OPCODE, ROOT, handled_opcode(handler))
        arities = {name: arity for arity, name in enumerate(GENERAL_HANDLERS[:2], 1)}
        taken = set(map(handled_opcode, narrower_handlers(self._unit, handler)))
        if handler.name in arities:
            taken |= {name for name, arity in ARITY.items() if arity != arities[handler.name]}
        return all_of(~Atom(Fact.OPCODE, ROOT, name) for name in sorted(taken))

    def handler(self, handler: Function) -> None:
        reachable = set(self._unit.reachable_from([handler]))
        offsets = [offset for offset, site in self._unit.sites.items() if site.function in reachable]
        with self._within_limits(offsets, f"`{handler.name}`", handler.start):
            interpreter, _ = self._run(handler, Given(ROOT), self._dispatched_to(handler))
            for offset, label in interpreter.effects:
                # A base class's handler makes rewrites of its own, which its own file accounts for.
                if label.strip("`") not in (handler.name, *GENERAL_HANDLERS):
                    self._at(offset).effects[f"{label} is not understood, and may change the graph"] = None
            spoil_earlier_replacements(interpreter)
            finish_edits(interpreter)
            for edit in interpreter.edits:
                self._at(edit.sites[0]).is_edit = True
            searches: dict[int, Search] = {}
            for replacement in filter(lambda each: each.sites, interpreter.replacements):
                offset, *inner = replacement.sites
                for each in inner:
                    self._at(each).outer[self._unit.origin(offset)] = None
                with self._within_limits([offset], "its condition"):
                    self._replacement(
                        replacement, searches.setdefault(offset, Search(self._unfold, self._types))
                    )
            for span, label in interpreter.unread_code:
                names = self._unit.names_between(span.start, span.stop)
                callees = set(
                    self._unit.reachable_from(each for name in names for each in self._unit.overloads(name))
                )
                for offset in offsets:
                    if offset in span or self._unit.sites[offset].function in callees:
                        self._at(offset).gaps[f"it depends on {label}, which is not understood"] = None

    def _may_hold_in(self, backend: Setup, condition: Formula) -> bool:
        def decide(atom: Atom) -> Formula | None:
            if atom.fact is not Fact.OPTION:
                return None
            name = atom.detail.removeprefix("not ")
            default = name in self._options
            may_leave, may_keep = (backend.allows(name, each, default) for each in (not default, default))
            return None if may_leave and may_keep else TRUE if may_leave else FALSE

        if backend.arguments is None:
            return True
        return (rest := Substitution(decide)(condition)) is condition or not is_refuted(rest)

    def _add_backends(self, found: Yield, condition: Formula) -> None:
        found.backends |= {each.name for each in self._backends if self._may_hold_in(each, condition)}

    def _replacement(self, replacement: Replacement, search: Search) -> None:
        old, found = replacement.old, self._at(replacement.sites[0])
        self._add_backends(found, replacement.condition)
        for condition, new in alternatives_of(replacement.new):
            cases = search.cases(replacement.condition & condition)
            if isinstance(old, Given) and isinstance(new, Instruction):
                self._draft(found, cases, old, new)
                continue
            unknown = next(
                (each.label for each in (old, new) if isinstance(each, Unknown)), "what is no instruction"
            )
            if case := next(cases, None):
                found.gaps[_obstacle(case) or f"it depends on {unknown}, which is not understood"] = None
        for name in search.other_types:
            found.gaps[f"it may rewrite the type `{name}`, which is not modelled"] = None

    def _draft(self, found: Yield, cases: Iterator[Case], old: Given, new: Instruction | str) -> None:
        patterns = {}
        for case in needed(cases, new):
            try:
                found.drafts |= dict.fromkeys(drafts_of(case, old.path, new))
            except Gap as gap:
                found.gaps[str(gap)] = None
            else:
                patterns[case.world] = case.equal_dimensions
        if not isinstance(new, str):
            misfits = (Dimensions(*each).misfit_in_place_of(old, new) for each in patterns.items())
            found.misfits |= dict.fromkeys(filter(None, misfits))

    def analysis(self, function: Function) -> None:
        """Runs an analysis, and drafts rules for each `return` that may say yes."""
        with self._within_limits([function.start], f"`{function.name}`"):
            if function.node is None:
                self._at(function.start).gaps[does_not_parse(function)] = None
            else:
                self._cases(function)
        if self._unit.origin(function.start) in self.yields:
            self._add_case(function.start, function)

    def _cases(self, function: Function) -> None:
        interpreter, _ = self._run(function, Given(ROOT))
        for exit_ in interpreter.returns:
            if (says_yes := exit_.condition & interpreter.truth(exit_.value)) is not FALSE:
                offset = exit_.node.start_byte
                self._add_case(offset, function)
                self._add_backends(self._at(offset), says_yes)
                with self._within_limits([offset], "its condition"):
                    self._draft(
                        self._at(offset),
                        Search(self._unfold, self._types).cases(says_yes),
                        Given(ROOT),
                        function.name,
                    )
        for label in dict.fromkeys(label for _, label in (*interpreter.unread_code, *interpreter.effects)):
            self._at(function.start).gaps[f"it has {label}, which is not understood"] = None


def does_not_parse(function: Function) -> str:
    return f"`{function.name}` does not parse: there is a syntax error near line {function.error_line}"
