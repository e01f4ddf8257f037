"""Chooses the changed code that the comparison of rules left unread, but that can be run on graphs with
shapes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from hlocheck.commands.audit import vocabulary
from hlocheck.commands.audit.changed_code import ChangedCode, as_unread
from hlocheck.commands.audit.edits import Edits, File
from hlocheck.commands.audit.obstacles import Obstacles
from hlocheck.commands.audit.statements import BLOCK, SIGNATURE, TEST, Statement
from hlocheck.commands.audit.versions import Version
from hlocheck.cpp.entries import entries_of
from hlocheck.cpp.hlo import ANALYSES
from hlocheck.cpp.parsing.unit import REPLACING_CALL, Function
from hlocheck.results.audit import UnreadCode
from hlocheck.results.sites import ChangedSource

# A run takes these for granted or gives them no effect, so it cannot show what is lost with one of them.
_UNSEEN_CARE = re.compile(
    r"""ReplaceInstructionIf\w+ | \w*Layout\w* | \w*layout\w* | HasSideEffect | Identical
      | MarkAs\w+ | changed_ | order
      | SameShape | SameElementType\w* | Equal | Compatible\w* | \w*Ignoring\w+
      | (WithShape)?(Equal|Compatible)To | SetupDerivedInstruction | IsDead | IsTuple | IsArray
      | (?i:\w*(sharding|control|dynamic_dim|is_dynamic|is_static|precision|spars|accuracy)\w*)
      | \w*(frontend|backend)\w*
      | (?i:\w*(tile|memory_space|element_size|subbyte|4bit|f8|_sorted|unique_|async|fusion)\w*)
      | F[468]E\w+ | [SU][124] | TOKEN | OPAQUE_TYPE""",
    re.VERBOSE,
)
# With one of these, even added code may do harm that a run does not show.
_UNSEEN_EFFECT = re.compile(
    r"""clear_\w*(sharding|layout) | set_\w*(sharding|layout|attributes|precision|algorithm) | Identical
      | mutable_precision_config | DefaultPrecisionConfig | ComparisonType | ComparisonOrder
      | kFloatTotalOrder | int(8|16)_t | uint(8|16|32)_t | unsigned | short | char | float | volatile""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Handover:
    """`rest` is the unread code that running the `handlers` cannot clear.

    `functions` are all that they call.
    """

    file: str
    old: ChangedSource
    new: ChangedSource
    handlers: tuple[str, ...]
    functions: frozenset[str]
    rest: tuple[UnreadCode, ...]


def _root(statement: Statement) -> Statement:
    return [*statement.ancestors()][-1]


def _holds_a_rewrite(statement: Statement) -> bool:
    return any(REPLACING_CALL.fullmatch(word) for each in statement.walk() for word in each.texts)


def _is_whole(statement: Statement, paired: Collection[Statement]) -> bool:
    """Whether the statement is part of a rewrite that was added or removed with all its conditions."""
    top = [each for each in statement.ancestors() if each not in paired][-1:]
    is_closed = all(each.kind in ("if_statement", BLOCK, SIGNATURE) for each in top)
    return is_closed and any(map(_holds_a_rewrite, top))


def _moved(statements: list[Statement], others: list[Statement]) -> set[Statement]:
    """Those inside an `if` that holds a rewrite, and that the `others` have word for word.

    The patch has not changed their conditions. It has changed when the `if` itself is tested.
    """

    def ifs(some: list[Statement]) -> set[Statement]:
        return {x for each in some for x in each.ancestors() if x.kind == "if_statement"}

    twins = {each.whole for each in ifs(others)}
    branches = (y for x in ifs(statements) if x.whole in twins and _holds_a_rewrite(x) for y in x.children)
    return {inner for each in branches if each.kind != TEST for inner in each.walk()}


class _Chooser:
    def __init__(self, edits: Edits, obstacles: Obstacles) -> None:
        self._edits, self._obstacles = edits, obstacles
        alignments = [each.alignment for each in edits.functions]
        self.paired = {x for each in alignments for pair in each.partners.items() for x in pair}
        added = [x for each in alignments for x in each.added]
        removed = [x for each in alignments for x in each.removed]
        # A rewrite that is gone takes its care with it, unless it may have come back elsewhere.
        has_new_rewrite = any(REPLACING_CALL.fullmatch(word) for each in added for word in each.texts)
        self.gone = set() if has_new_rewrite else {each for each in removed if _is_whole(each, self.paired)}
        self._lost = self._words(x for x in removed if x not in self.gone) - self._words(added)
        self._come = self._words(added) - self._words(removed)
        self.moved = _moved(removed, added) | _moved(added, removed)
        self._callers: dict[File, dict[Function, list[Function]]] = {}

    @staticmethod
    def _words(statements: Iterable[Statement]) -> Counter[str]:
        return Counter(
            word for each in statements for word in (*each.form, *vocabulary.type_comparisons(each))
        )

    def entries(self, file: File, statement: Statement) -> list[Function]:
        """The functions that may run the statement, and that nothing in the file calls."""
        if file not in self._callers:
            unit, callers = file.outline.unit, self._callers.setdefault(file, {})
            reach = {each: set(unit.reachable_from([each])) for each in unit.functions}
            called = {x for each, found in reach.items() for x in found if x is not each}
            for entry in (
                each
                for each in reach
                if each not in called or each in entries_of(unit) or each.name in ANALYSES
            ):
                for function in reach[entry]:
                    callers.setdefault(function, []).append(entry)
        return self._callers[file].get(file.function_at(statement), [])

    def obstacle(self, file: File, statement: Statement) -> str | None:
        root, entries = _root(statement), self.entries(file, statement)
        if not entries or not set(entries) <= set(entries_of(file.outline.unit)):
            return "it does not serve the handlers alone"
        if statement is root and (reason := self._obstacles.in_signature(file, root)):
            return reason
        if reason := vocabulary.why_function_is_misread(file, root) or vocabulary.why_not_run(
            file, statement
        ):
            return reason
        for word in (*statement.form, *vocabulary.type_comparisons(statement)):
            is_lost = file.is_old and statement not in self.gone and self._lost[word]
            is_come = not file.is_old and self._come[word]
            if (is_lost and (word == vocabulary.TYPE_COMPARISON or _UNSEEN_CARE.fullmatch(word))) or (
                is_come and _UNSEEN_EFFECT.fullmatch(word)
            ):
                return f"`{word}` bears on layouts, effects, widths or types that are not modelled"
        return None


def _changed_source(
    file: File, version: Version, statements: list[Statement], chooser: _Chooser
) -> ChangedSource:
    def tokens(some: Iterable[Statement]) -> frozenset[int]:
        return frozenset(
            x for each in some for x in (each.node.start_byte, *(y.offset for y in each.lexemes))
        )

    gone = frozenset(each.node.start_byte for each in statements if each in chooser.gone)
    statements = [each for each in statements if each not in chooser.gone]
    return ChangedSource(
        version.source,
        version.header,
        frozenset(each.name for each in entries_of(file.outline.unit) if each.node),
        frozenset((each.node.start_byte, each.node.end_byte) for each in statements),
        tokens(statements),
        tokens(each for each in statements if each.texts and "CHECK" in each.texts[0]),
        frozenset(
            each.node.start_byte for each in statements if each not in chooser.paired and not file.is_old
        ),
        gone,
        tokens(each for each in statements if each in chooser.moved),
        backends=version.backends,
    )


def handover(
    edits: Edits,
    obstacles: Obstacles,
    versions: Mapping[File, Version],
    changes: list[ChangedCode],
    final: Collection[ChangedCode],
) -> Handover | None:
    """`changes` are all those that are not read.

    The reasons of the `final` ones stand, whatever a run shows.
    """
    chooser, (old, new) = _Chooser(edits, obstacles), versions
    statements: dict[File, list[Statement]] = {old: [], new: []}
    rest, handlers = list[ChangedCode](), dict[str, None]()
    for change in changes:
        file = old if change.file.is_old else new
        seeds = [] if change in final else change.seeds
        reason = next(filter(None, (chooser.obstacle(file, each) for each in seeds)), None)
        if reason or not seeds:
            is_moot = reason and "only the rewrites of elementwise" in (change.reason or "")
            rest.append(replace(change, reason=reason) if is_moot else change)
        statements[file] += seeds
        entries = (
            x for each in seeds for x in chooser.entries(file, each) if x in entries_of(file.outline.unit)
        )
        handlers |= dict.fromkeys(each.name for each in entries)
    if not handlers:
        return None
    before, after = (_changed_source(file, versions[file], statements[file], chooser) for file in (old, new))
    units = (each.outline.unit for each in (old, new))
    functions = (
        x.name for unit in units for name in handlers for x in unit.reachable_from(unit.overloads(name))
    )
    return Handover(versions[new].file, before, after, tuple(handlers), frozenset(functions), as_unread(rest))
