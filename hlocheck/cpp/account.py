"""The rules of a file, and an account of each site: extracted, or skipped and why."""

import re
from dataclasses import replace
from functools import cached_property

from hlocheck.cpp.defaults import options_on_by_default
from hlocheck.cpp.entries import GENERAL_HANDLERS, entries_of, is_handler, runs_to_a_fixed_point
from hlocheck.cpp.harvest import (
    Harvest,
    Settings,
    Yield,
    does_not_parse,
    handled_opcode,
)
from hlocheck.cpp.hlo import ANALYSES, ELEMENTWISE, USUAL_TYPES
from hlocheck.cpp.includes import Included
from hlocheck.cpp.interpreter.resolution import is_analysis
from hlocheck.cpp.outside import HOOKS, doubts_outside_handlers
from hlocheck.cpp.parallel import run_handlers
from hlocheck.cpp.parsing.unit import Function, Place, Unit
from hlocheck.cpp.rules.commutation import distinct
from hlocheck.cpp.rules.drafts import Draft
from hlocheck.cpp.rules.generalise import finished, generalised, why_inexpressible
from hlocheck.cpp.rules.naming import named
from hlocheck.cpp.rules.translate import NO_SIGN, NO_SUCH_PATTERN, NOT_ELEMENTWISE
from hlocheck.errors import InputError, Problem
from hlocheck.errors import Place as FilePlace
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import ElementType
from hlocheck.results.backends import ANY_BACKEND, Backends, admitting
from hlocheck.results.records import EXTRACTED, SKIPPED, Site

_OF_A_TENSOR_OP, _ALSO_OF_A_TENSOR_OP = f", which {NOT_ELEMENTWISE}", "calls it too, and is not elementwise"
_NO_RULE = "it gives no elementwise rule, so only `verify` and `audit` judge it, with shapes"
_SCALARS_ONLY = "its rules are for scalars, and only `verify` and `audit` run it with shapes"
_NO_SITE = "it has no call that replaces an instruction, and what else it may change is not read"
_IDLE = re.compile(rb"\{\s*return\s+(\w+::)*(OkStatus|OK)\(\s*\);\s*\}\Z")


def is_elementwise(handler: Function) -> bool:
    return handler.name in GENERAL_HANDLERS or handled_opcode(handler) in ELEMENTWISE


def _is_in_doubt(site: Site) -> bool:
    """Whether part of the site was not read. What it does for a tensor op's handler does not count."""
    reasons = (each for each in (site.reason, *site.gaps) if each and each != NO_SIGN)
    return any(not each.endswith((_OF_A_TENSOR_OP, _ALSO_OF_A_TENSOR_OP)) for each in reasons)


def has_a_pass(unit: Unit) -> bool:
    return any(entries_of(each) or any(map(is_analysis, each.functions)) for each in (unit, unit.expanded))


def require_a_pass(unit: Unit, file: str) -> None:
    if not has_a_pass(unit):
        is_cpp = unit.functions or unit.is_well_formed
        message = "the file has no handler, and no pass in it" if is_cpp else "the file is not C++"
        hint = "give a source that defines a handler such as `HandleAdd`, `ExpandInstruction` or `RunImpl`"
        raise InputError(message, hint, FilePlace(file))


def syntax_errors(unit: Unit) -> tuple[Problem, ...]:
    """The place at which the file stops being C++, if there is one. What lies there may hide any rewrite."""
    if (offset := unit.expanded.error_offset) is None:
        return ()
    code, hint = unit.expanded.code, "the rewrites of a function that does not parse are not checked"
    if code.count(b"{") > code.count(b"}"):
        message = "the file ends before all its braces are closed"
        return (
            Problem(message, f"it may have been cut short; {hint}", unit.place_at(len(unit.source.rstrip()))),
        )
    return (Problem("there is a syntax error near here", hint, unit.place_at(unit.expanded.origin(offset))),)


class Account:
    """Runs a file's handlers and says what became of each site. `types` narrows the types of the rules. If
    `only` names the handlers to run, the account is valid only for their sites."""

    def __init__(
        self,
        unit: Unit,
        file: str,
        header: str = "",
        types: frozenset[ElementType] | None = None,
        only: set[str] | None = None,
        backends: Backends = ANY_BACKEND,
        included: Included = (),
    ) -> None:
        self.unit, self._file, self._types = unit, file, types
        self._handlers = list(entries_of(unit))
        analyses = [each for each in unit.expanded.functions if is_analysis(each)]
        options = options_on_by_default(header, unit.source.decode())
        self._settings = settings = Settings(options, USUAL_TYPES | (types or frozenset()), backends)
        self._harvest = Harvest(unit, settings)
        runnable = [
            each
            for each in entries_of(unit.expanded)
            if each.node and is_handler(each) and is_elementwise(each)
        ]
        chosen = [each for each in runnable if only is None or each.name in only]
        for yields in run_handlers(unit, settings, chosen, may_share=only is None):
            self._harvest.add(yields)
        for analysis in analyses:
            self._harvest.analysis(analysis)
        if only is None and not all(map(is_handler, self._handlers)):
            from hlocheck.cpp.concolic.scalars import scalar_yields  # slow to import

            self._harvest.add(scalar_yields(unit.source.decode(), header, included, backends))
        self._places = dict(sorted((unit.sites | self._harvest.returns).items()))
        self._rules_at = self._gather_rules()

    @cached_property
    def _unfounded(self) -> set[str]:
        """The analyses for which every case that says yes depends on code that was not understood."""
        cases: dict[str, list[Yield]] = {}
        for offset, place in self._harvest.returns.items():
            cases.setdefault(place.function.name if place.function else "", []).append(
                self._harvest.at(offset)
            )
        unfounded = {
            name for name, yields in cases.items() if any(each.drafts or each.gaps for each in yields)
        }
        for _ in ANALYSES:
            for name, yields in cases.items():
                if any(
                    not draft.unread and not draft.analyses & unfounded
                    for each in yields
                    for draft in each.drafts
                ):
                    unfounded.discard(name)
        return unfounded

    def _with_doubts(self, draft: Draft) -> Draft:
        # A case that was not understood is assumed to accept floats, but it may accept no integer.
        is_doubtful = any(node.type.is_integer for node in draft.nodes)
        doubts = (
            f"whether `{name}` accepts any integer"
            for name in sorted(draft.analyses & self._unfounded)
            if is_doubtful
        )
        return replace(draft, unread=(*draft.unread, *doubts), analyses=frozenset())

    def _backends_of(self, rule: Rule, found: Yield) -> tuple[str, ...]:
        options = {each.removeprefix("not "): not each.startswith("not ") for each in rule.requires}
        names = admitting(self._settings.backends, options, self._settings.options_on_by_default)
        return tuple(each for each in names if each in found.backends)

    def _gather_rules(self) -> dict[int, list[Rule]]:
        rules: dict[tuple[object, Rule], Rule] = {}
        keys_at: dict[int, list[tuple[object, Rule]]] = {}
        for offset, place in self._places.items():
            found, at_site = self._harvest.at(offset), []
            drafts = list(map(self._with_doubts, found.drafts))
            # What holds of real numbers often fails for complex ones, so the two get separate rules.
            groups = ([each for each in drafts if each.is_complex == kind] for kind in (False, True))
            forms = (form for group in groups for form in generalised(group, self._types))
            for rule in distinct([finished(draft, types) for draft, types in forms]):
                if gap := why_inexpressible(rule):
                    found.gaps[gap] = None
                else:
                    at_site.append(rule)
            # Several edits in place make one rewrite, which is reported at the first of them.
            keys_at[offset] = [(place.function if found.is_edit else offset, rule) for rule in at_site]
            for key in keys_at[offset]:
                where = FilePlace(self._file, place.line)
                rule = replace(key[1], source=f"{self._file}:{place.line}", place=where, when_place=where)
                rules.setdefault(key, replace(rule, backends=self._backends_of(rule, found)))
        rules = dict(zip(rules, named(list(rules.values())), strict=True))
        return {offset: [rules[key] for key in keys] for offset, keys in keys_at.items()}

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys(rule for rules in self._rules_at.values() for rule in rules))

    @cached_property
    def _callers(self) -> dict[Function, list[Function]]:
        """For each function, the handlers from which it can be reached."""
        callers: dict[Function, list[Function]] = {}
        for handler in self._handlers:
            for function in self.unit.reachable_from([handler]):
                callers.setdefault(function, []).append(handler)
        return callers | {handler: [handler] for handler in self._handlers if not is_elementwise(handler)}

    def _why_unreached(self, place: Place) -> str:
        if place.function is None:
            return "it is outside any function that parses"
        if place.function.node is None:
            return does_not_parse(place.function)
        handlers = self._callers.get(place.function, [])
        if not all(map(is_handler, handlers)):
            return _NO_RULE
        elementwise = [each for each in handlers if is_elementwise(each)]
        if place.offset in self.unit.sites and not elementwise:
            opcodes = " or ".join(f"`{handled_opcode(each)}`" for each in handlers[:3])
            return f"it rewrites {opcodes}{_OF_A_TENSOR_OP}" if handlers else "no handler calls it"
        broken = (each for each in self.unit.reachable_from(elementwise) if each.node is None)
        if culprit := next(
            (each for each in broken if place.function in self.unit.reachable_from([each])), None
        ):
            return does_not_parse(culprit)
        return NO_SUCH_PATTERN

    def site_at(self, offset: int) -> Site:
        place, found, rules = self._places[offset], self._harvest.at(offset), self._rules_at[offset]
        handlers = self._callers.get(place.function, []) if place.function else []
        # A helper that only passes its arguments on is read wherever it is called.
        is_extracted = bool(rules or (found.drafts and not found.gaps.keys() - {NO_SIGN})) or any(
            self._rules_at[each] for each in found.outer
        )
        gaps = [gap for gap in found.gaps if gap != NO_SIGN]
        if rules:
            others = (each for each in handlers if not is_elementwise(each))
            gaps += [f"`{x.name}` {_ALSO_OF_A_TENSOR_OP}" if is_handler(x) else _SCALARS_ONLY for x in others]
        inherited = (gap for each in found.outer for gap in self._harvest.at(each).gaps)
        reasons = [*gaps, *found.gaps, *inherited]
        return Site(
            file=self._file,
            line=place.line,
            function=place.function.name if place.function else "",
            status=EXTRACTED if is_extracted else SKIPPED,
            reason=None if is_extracted else next(iter(reasons), None) or self._why_unreached(place),
            gaps=tuple(gaps) if is_extracted else (),
            rules=tuple(rule.name for rule in rules),
            handlers=tuple(each.name for each in handlers),
            is_elementwise=any(map(is_elementwise, handlers)),
        )

    @property
    def places(self) -> list[Place]:
        """The locations of the sites and of the analyses' cases, in the order of the file."""
        return list(self._places.values())

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        return tuple(map(self.site_at, self.unit.sites))

    @property
    def cases(self) -> tuple[Site, ...]:
        return tuple(map(self.site_at, sorted(self._harvest.returns)))

    def _effect_at(self, offset: int, reason: str) -> Site:
        function = self.unit.function_at(offset)
        return Site(
            file=self._file,
            line=self.unit.line_at(offset),
            function=function.name if function else "",
            status=SKIPPED,
            reason=reason,
            handlers=tuple(each.name for each in self._callers.get(function, ())) if function else (),
            is_elementwise=True,
        )

    @property
    def _without_sites(self) -> list[Function]:
        """The entries of a pass other than a simplifier that do something, but reach no site."""
        with_sites = {
            x
            for each in self.unit.sites.values()
            if each.function
            for x in self._callers.get(each.function, ())
        }
        entries = () if runs_to_a_fixed_point(self.unit) else self._handlers
        return [
            x for x in entries if x not in with_sites and not _IDLE.search(self.unit.code, x.start, x.end)
        ]

    @property
    def unread(self) -> tuple[Site, ...]:
        """The places at which an elementwise op may be rewritten in a way that no rule describes."""
        sites = (
            replace(site, gaps=(*site.gaps, *self._harvest.at(offset).misfits))
            for offset, site in zip(self.unit.sites, self.sites, strict=True)
        )
        doubtful = list(filter(_is_in_doubt, (*sites, *self.cases)))
        effects = (
            self._effect_at(offset, next(iter(found.effects)))
            for offset, found in sorted(self._harvest.yields.items())
            if found.effects
        )
        lines = {each.line for each in doubtful}
        hooks = (
            self._effect_at(each.start, "it may change the graph, and is no handler")
            for each in self.unit.functions
            if each.name in HOOKS
            and each not in self._handlers
            and each.name not in {site.function for site in doubtful}
        )
        doubts = (
            *doubts_outside_handlers(self.unit),
            *((each.start, _NO_SITE) for each in self._without_sites),
        )
        others = (*effects, *(self._effect_at(*each) for each in doubts))
        return (*doubtful, *hooks, *dict.fromkeys(each for each in others if each.line not in lines))
