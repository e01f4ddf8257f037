"""Decides for every changed token whether it is harmless, compared or not read.

A changed statement counts as compared only if all of this holds of it, and of each statement that it can
affect: it uses only C++ that a rule captures in full, the extractor reaches it for some graph, and its sites
were read without a gap and build instructions whose dimensions fit.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from hlocheck.commands.audit import declarations, vocabulary
from hlocheck.commands.audit.calls import callee
from hlocheck.commands.audit.changed_code import ChangedCode, as_unread, changed_files, changed_statements
from hlocheck.commands.audit.edits import Edits, File, FunctionEdit
from hlocheck.commands.audit.handover import Handover, handover
from hlocheck.commands.audit.influence import Influence
from hlocheck.commands.audit.lexemes import Lexeme
from hlocheck.commands.audit.obstacles import NOT_ELEMENTWISE, Obstacles
from hlocheck.commands.audit.outline import Item
from hlocheck.commands.audit.statements import BLOCK, SIGNATURE, TEST, Statement
from hlocheck.commands.audit.tracing import Trace
from hlocheck.commands.audit.versions import ChangedHeader, Version
from hlocheck.cpp.parsing.syntax import Syntax
from hlocheck.cpp.parsing.syntax import field as part
from hlocheck.cpp.parsing.unit import REPLACING_CALL, Function
from hlocheck.cpp.rules import translate
from hlocheck.cpp.rules.translate import NO_SIGN, NO_SUCH_PATTERN
from hlocheck.results.audit import UnreadCode
from hlocheck.results.backends import DEFAULT, changed_settings
from hlocheck.results.records import Site

_NOT_REACHED = "no elementwise instruction of the types that are checked reaches it"
_UNSEEN = "no rule changes, but shapes or types do, which may matter for mixed precision or for narrow types"
_DECLINES = re.compile(r"(return (false|OkStatus \( \)|nullopt|nullptr)|break|LOG \( FATAL \)) ;")
_OWNERS = (b"computation_", b"simplifier_")  # a visitor has one of each, so no rule names them


@dataclass(frozen=True)
class Extracted:
    """Holds the sites of one version by byte offset, and the lines of the sites whose rules changed."""

    sites: Mapping[int, Site]
    changed_lines: Collection[int]


def _why_item_is_unread(item: Item) -> str:
    if item.texts[0].startswith("#"):
        return "a directive of the preprocessor is not compared"
    if item.is_function:
        return (
            "the function does not parse, is in another scope, or uses other macros or overloads than before"
        )
    return "a declaration outside any function is not compared"


def _branches(statement: Statement) -> Iterator[Syntax]:
    """Yields the parts of a statement that may or may not run, such as the arms of a `?:`."""
    if statement.kind not in (SIGNATURE, BLOCK, "case_statement"):
        is_declared = statement.kind == TEST and statement.node.type == "declaration"
        yield (is_declared and statement.node.child_by_field_name("value")) or statement.node
    for node in statement.nodes[1:] if statement.kind != TEST else statement.nodes:
        if node.type == "conditional_expression":
            yield from node.named_children[1:]
        elif node.type == "binary_expression" and part(node, "operator").type in ("&&", "||", "and", "or"):
            yield part(node, "right")
        elif node.type.endswith(("_statement", "declaration")) and node.parent:
            is_fatal = (node.text or b"").startswith(b"LOG(FATAL)")
            yield from [node] * (node.parent.type == "compound_statement" and not is_fatal)


class Accounting:
    """Judges a change to a simplifier. The constructor reads only the text, and `finish` runs the code."""

    def __init__(self, old: Version, new: Version, changed_headers: Collection[ChangedHeader] = ()) -> None:
        self._edits = edits = Edits(old, new)
        self._old, self._new = edits.old[0], edits.new[0]
        self._versions = {self._old: old, self._new: new}
        self._influence = {file: Influence(file) for file in self._versions}
        self._obstacles = Obstacles(self._influence, edits.new[1])
        self.rules_in_any_order: set[str] = set()  # rules that may also fire in total order
        self._changes = list(self._find_changes())
        self._changes += changed_files(edits, changed_headers)
        self._changes += self._uses_of_settings(changed_settings(old.backends, new.backends))
        if self._old.functions and not self._new.functions:
            reason = "the file is gone, or is cut short before its first function"
            self._changes = [ChangedCode(self._old, self._old.outline.items[0].lexemes, "", reason=reason)]
        self._final = {each for each in self._changes if each.reason}
        for change in self._open:
            change.reason = self._follow(change)
        for edit in edits.functions:
            self._check_unseen_guards(edit)

    @property
    def is_empty(self) -> bool:
        """Whether every changed token is harmless."""
        return not self._changes

    @property
    def unread(self) -> tuple[UnreadCode, ...]:
        return as_unread(self._changes)

    @property
    def handover(self) -> Handover | None:
        unread = [each for each in self._changes if each.reason]
        return handover(self._edits, self._obstacles, self._versions, unread, self._final) if unread else None

    def give_up(self) -> None:
        """Marks every change as one that no comparison of rules has read."""
        for change in (each for each in self._changes if each not in self._final):
            change.reason = NOT_ELEMENTWISE

    def _find_changes(self) -> Iterator[ChangedCode]:
        edits = self._edits
        items = list(edits.items)
        for change in changed_statements(edits):
            assert change.statement
            if change.file in self._versions:
                yield change
            elif (each := (change.file, change.file.item_at(change.statement))) not in items:
                items.append(each)
        for file, item in items:
            is_unused = declarations.is_unused_setter(edits, file, item)
            if not is_unused and not declarations.declares_edited_function(edits, file, item):
                yield from self._declared(file, item)

    def _declared(self, file: File, item: Item) -> Iterator[ChangedCode]:
        source = self._old if file.is_old else self._new
        option = declarations.option_of(file, item)
        names = [option] if option else declarations.constants_of(file, item) if file is source else []
        uses = [self._influence[source].users(name) for name in names]
        change = ChangedCode(
            file, item.lexemes, item.name, seeds=[each for use in uses for each in use or ()]
        )
        other = (self._edits.new if file.is_old else self._edits.old)[file is not source]
        if (
            not names
            or None in uses
            or (option and f"{option}_" in source.outline.words - file.outline.words)
        ):
            is_inline = item.is_function and file is not source
            change.reason = (
                "the functions of a header are not read" if is_inline else _why_item_is_unread(item)
            )
        elif not change.seeds and option and f"{option}_" in other.outline.words:
            change.reason = "this file does not use the option, so its effect lies elsewhere"
        yield change

    def _uses_of_settings(self, settings: Mapping[str, set[str]]) -> Iterator[ChangedCode]:
        """A statement counts as changed if it reads an option that some back end now sets differently."""
        for (option, arguments), file in product(settings.items(), self._versions):
            for name in {option, f"enable_{option}"} & file.outline.words:
                reason = f"a back end now computes `{option}` in another way, which is not compared"
                if (uses := self._influence[file].users(name)) is None:
                    yield ChangedCode(
                        file, [Lexeme("", 0)], "", reason=f"`{name}` is used by code that is not read"
                    )
                for use in uses or ():
                    where = file, use.lexemes, file.item_at(use).name
                    yield ChangedCode(*where, seeds=[use])
                    if not file.is_old and arguments - {"true", "false", DEFAULT}:
                        yield ChangedCode(*where, reason=reason)

    def _check_unseen_guards(self, edit: FunctionEdit) -> None:
        """A test that no rule shows may be added to narrow a rewrite, but removed only with its rewrite."""
        alignment = edit.alignment
        paired = {*alignment.partners, *alignment.partners.values()}

        def whole_rewrite(statement: Statement) -> Statement | None:
            top = [each for each in statement.ancestors() if each not in paired][-1:]
            words = (word for each in top for inner in each.walk() for word in inner.texts)
            return top[0] if any(map(REPLACING_CALL.fullmatch, words)) else None

        come = {rewrite.whole for rewrite in map(whole_rewrite, alignment.added) if rewrite}
        care = Counter(word for each in alignment.added for word in vocabulary.unseen_care(each))
        tests = {each.whole for each in alignment.added if each.kind == TEST}
        for change in self._open:
            statement, lost = change.statement, list[str]()
            if statement in alignment.added and not vocabulary.only_narrows(statement):
                lost = vocabulary.unseen_tests(statement)
            elif statement in alignment.removed:
                rewrite = whole_rewrite(statement)
                if not rewrite or (come and rewrite.whole not in come):
                    care.subtract(words := vocabulary.unseen_care(statement))
                    lost = [each for each in words if care[each] < 0]
                    has_moved = statement.whole in tests and statement.parent in alignment.partners
                    lost += vocabulary.unseen_tests(statement) if not has_moved else []
            if lost:
                change.reason = f"`{lost[0]}` bears on shapes, layouts, effects or types that no rule shows"

    def _affected(self, change: ChangedCode) -> Iterator[tuple[File, Statement]]:
        """Yields what a change can affect. For old code, this includes the new version of each statement."""
        seeds = change.seeds
        if change.file.is_old:
            seeds = []
            for statement in self._influence[self._old].reach(change.seeds):
                yield self._old, statement
                seeds += filter(None, [self._edits.partner(statement)])
        yield from ((self._new, each) for each in self._influence[self._new].reach(seeds))

    def _follow(self, change: ChangedCode) -> str | None:
        """Records what a change can affect, and returns the first obstacle to comparing it, or None."""
        root = change.statement if change.statement and change.statement.kind == SIGNATURE else None
        if root and (reason := self._obstacles.in_signature(change.file, root)):
            return reason
        followed = {file: {change.function} for file in self._versions}
        for file, statement in self._affected(change):
            change.affected.append((file, statement))
            followed[file].add(file.item_at(statement).name)
            if reason := self._obstacles.in_statement(file, statement) or self._obstacles.in_calls(
                file, statement, followed[file]
            ):
                return _at(change, file, statement, reason)
        return None

    @property
    def _open(self) -> list[ChangedCode]:
        return [each for each in self._changes if not each.reason]

    def _entries_of(self, file: File) -> dict[Function, None]:
        statements = (statement for each in self._open for side, statement in each.affected if side is file)
        functions = dict.fromkeys(map(file.function_at, statements))
        return {entry: None for function in functions for entry in self._obstacles.entries_to(file, function)}

    @property
    def entries(self) -> set[str]:
        """Names the handlers and analyses whose rules must be compared."""
        return {entry.name for file in self._versions for entry in self._entries_of(file)}

    def _sites_of(self, change: ChangedCode, sites: Mapping[File, Extracted]) -> Iterator[tuple[File, int]]:
        """Yields the offsets of the sites, and of the cases of analyses, that a change can affect."""
        for file, statement in change.affected:
            yield from ((file, each.offset) for each in statement.lexemes if each.offset in sites[file].sites)
            unit, names = file.outline.unit, self._obstacles.helpers(file, statement)
            if names:
                called = set(unit.reachable_from(each for name in names for each in unit.overloads(name)))
                is_source = change.function in {each.name for each in called}
                yield from (
                    (file, offset)
                    for offset, place in unit.sites.items()
                    if place.function in called and not is_source and offset in sites[file].sites
                    if place.function and not REPLACING_CALL.fullmatch(place.function.name)
                )

    def doubted_lines(self, new: Extracted) -> set[int]:
        """Returns the lines of the new sites that a change can affect."""
        sites = {self._old: Extracted({}, ()), self._new: new}
        return {new.sites[offset].line for each in self._open for _, offset in self._sites_of(each, sites)}

    def finish(self, old: Extracted, new: Extracted) -> None:
        """Runs the handlers, and marks as not read each change that the extractor did not fully cover."""
        extracted, names = {self._old: old, self._new: new}, self.entries
        traces = {}
        for file, version in self._versions.items():
            entries = (each for each in file.outline.unit.functions if each.name in names and each.node)
            traces[file] = Trace(version, file.outline.unit, entries)
        doubles = [traces[file].double_replacements() for file in (self._old, self._new)]
        faults: dict[tuple[File, int], str | None] = {}
        unseen = []
        for offset, site in new.sites.items():
            if site.line in new.changed_lines and traces[self._new].fires_in_total_order(offset):
                self.rules_in_any_order.update(site.rules)
        for change in self._open:
            sites = list(dict.fromkeys(self._sites_of(change, extracted)))
            for file, offset in (each for each in sites if each not in faults):
                site, other = extracted[file].sites[offset], traces[self._new if file.is_old else self._old]
                faults[file, offset] = _fault_at(file, site, traces[file], offset, other)
            reasons = (
                _at(change, file, statement, reason)
                for file, statement in change.affected
                if (
                    reason := _why_not_run(
                        statement, traces[file], statement is change.statement, file.is_old
                    )
                )
                and not (file.is_old and reason == _NOT_REACHED and _is_dead(sites, extracted))
            )
            change.reason = next(filter(None, map(faults.get, sites)), None) or next(reasons, None)
            if len(doubles[1]) > len(doubles[0]) and change.affected:
                change.reason = (
                    change.reason or "the handler may now go on after it has replaced its instruction"
                )
            lines = ((file, extracted[file].sites[offset].line) for file, offset in sites)
            if not any(line in extracted[file].changed_lines for file, line in lines):
                unseen += [change] * (not _is_dead(sites, extracted))
        _check_unseen_shapes([each for each in unseen if not each.reason])


def _is_dead(sites: list[tuple[File, int]], extracted: Mapping[File, Extracted]) -> bool:
    """Whether the sites are all in the old version, and no instruction reached any of them."""
    return bool(sites) and all(
        file.is_old and extracted[file].sites[offset].reason == NO_SUCH_PATTERN for file, offset in sites
    )


def _at(change: ChangedCode, file: File, statement: Statement, reason: str) -> str:
    if statement is change.statement:
        return reason
    line = file.outline.line_at(statement.node.start_byte)
    reason = "only the rewrites of elementwise ops are read" if reason == NOT_ELEMENTWISE else reason
    return f"it can affect {'the old ' * file.is_old}line {line}, where {reason}"


def _fault_at(file: File, site: Site, trace: Trace, offset: int, other: Trace) -> str | None:
    gap = site.reason or next(iter(site.gaps), None)
    if gap == NO_SIGN or (file.is_old and gap == NO_SUCH_PATTERN):
        return None
    # A site that only tests for an op such as `iota` has no rule, but it can be seen to fire as it did.
    if gap and not (gap.endswith(translate.NOT_ELEMENTWISE) and trace.rewrites_alike(offset, other)):
        return (
            f"it can affect the site at {'the old ' * file.is_old}line {site.line}, which is not read in full"
        )
    hazard = None if file.is_old else trace.hazard(offset)
    return hazard and f"at line {site.line} {hazard}"


def _why_not_run(statement: Statement, trace: Trace, is_changed: bool, is_old: bool) -> str | None:
    if not trace.is_complete:
        return "the extractor could not run its handler to the end"
    only_declines = _DECLINES.fullmatch(" ".join(statement.texts))
    if (is_changed or not only_declines) and not all(map(trace.reaches, _branches(statement))):
        return _NOT_REACHED
    for node in statement.nodes:
        if node.type.endswith("identifier") and node.text not in _OWNERS and trace.is_unknown(node):
            return f"the value of `{(node.text or b'').decode()}` is not known"
        is_call = node.type == "call_expression"
        is_opaque = is_call and (callee(node) == "equal_to" or vocabulary.passes_metadata(node.parent))
        if is_call and is_changed and not is_opaque and trace.is_unknown(node):
            return f"the result of `{callee(node)}` is not known"
        if is_call and trace.takes_a_missing_operand(node):
            return "it takes an operand that the instruction does not have"
        if is_call and not is_old and trace.may_abort(node):
            return f"`{callee(node)}` may be asked of an instruction that has none"
        if node.type == "field_expression" and not is_old and trace.may_be_null(part(node, "argument")):
            return "a pointer may be null"
        if is_call and not is_old and (fault := trace.misbuilds(node)):
            return fault
        if (
            node.type == "binary_expression"
            and node.children[1].type in ("/", "%")
            and trace.is_unknown(node)
        ):
            return "it may divide by zero"
    if statement.texts[:1] in (("CHECK",), ("RET_CHECK",)):
        condition = (
            part(statement.nodes[1], "arguments") if statement.nodes[1].type == "call_expression" else None
        )
        if not condition or not all(map(trace.always_holds, condition.named_children)):
            return "a check may fail"
    elif statement.texts[:1] and statement.texts[0].endswith("CHECK"):
        return "a check may fail"
    if is_changed and "FATAL" in statement.texts[:3]:
        return "a check may fail"
    return None


def _check_unseen_shapes(changes: Iterable[ChangedCode]) -> None:
    """Marks as not read each change of shapes or types, given changes that left every rule as it was."""
    changes = [each for each in changes if each.statement]
    said = {each: set(vocabulary.shapes_and_types(each.statement)) for each in changes if each.statement}
    for change, words in said.items():
        others = (said[each] for each in changes if each.file is not change.file)
        if words - set[str]().union(*others):
            change.reason = _UNSEEN
