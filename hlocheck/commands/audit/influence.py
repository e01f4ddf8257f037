"""Finds the statements that a changed one can affect through variables, branches and callers."""

import re
from collections.abc import Iterable, Iterator

from hlocheck.commands.audit.calls import callee
from hlocheck.commands.audit.edits import File
from hlocheck.commands.audit.statements import LOOPS, SIGNATURE, TEST, Statement
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.hlo import ANALYSES
from hlocheck.cpp.parsing.syntax import EXITS, always_leaves, descendants, field
from hlocheck.cpp.parsing.unit import REPLACING_CALL


def _variables(statement: Statement, is_captured: bool) -> set[int]:
    """Returns the locals whose address the statement takes if `is_captured`, and else those it just names."""
    return {
        each.local
        for before, each in zip(("", *statement.texts), statement.lexemes, strict=False)
        if each.local not in (None, each.offset) and each.local is not None and (before == "&") == is_captured
    }


def _written(statement: Statement) -> set[int]:
    is_bare = statement.kind == "declaration" and {"=", "(", "{", "ASSIGN_OR_RETURN"}.isdisjoint(
        statement.texts
    )
    declared = {each.offset for each in statement.lexemes if each.local == each.offset}
    targets = [
        field(node, "arguments") if node.type == "call_expression" else node.named_children[0]
        for node in statement.nodes
        if node.type in ("assignment_expression", "update_expression")
        or (node.type == "call_expression" and callee(node) in ("swap", "move"))
    ]
    offsets = {node.start_byte for target in targets for node in descendants(target)}
    assigned = {each.local for each in statement.lexemes if each.offset in offsets and each.local is not None}
    return (
        (set() if is_bare and "*" in statement.texts else declared) | assigned | _variables(statement, True)
    )


class _Flow:
    """Tracks data and control dependences between the statements of one function."""

    def __init__(self, root: Statement, rewriters: set[str]) -> None:
        self._order, self._rewriters = list(root.walk()), rewriters
        self._position = {each: index for index, each in enumerate(self._order)}
        self._reads = {each: _variables(each, False) for each in self._order}
        self._writes = {each: _written(each) for each in self._order}
        # A lambda, a stored pattern or a reference reads and writes where it is used.
        holders: dict[int, Statement] = {}
        for each in self._order:
            for holder in [holders[name] for name in self._reads[each] if name in holders]:
                self._reads[each] |= self._reads[holder] | _variables(holder, True)
                self._writes[each] |= self._writes[holder] - holders.keys()
            if each.kind in ("declaration", "expression_statement") and "&" in each.texts:
                holders |= dict.fromkeys(self._writes[each] - _variables(each, True), each)
            if "metadata" in each.texts or any(  # `&x->metadata()` and `a & x` read `x`
                node.type == "binary_expression" and node.children[1].type == "&" for node in each.nodes
            ):
                self._reads[each] |= _variables(each, True)

    def _rewrites(self, statement: Statement) -> bool:
        return any(word in self._rewriters or REPLACING_CALL.fullmatch(word) for word in statement.texts)

    def _ends_a_rewrite(self, exit_: Statement) -> bool:
        """Whether the handler leaves here because it has just replaced the instruction."""
        block = exit_.parent
        assert block and block.parent
        before = block.children[: block.children.index(exit_) + 1]
        tests = [each for each in block.parent.children if each.kind == TEST and "!" not in each.texts[:1]]
        outcomes = {name for each in self._order if self._rewrites(each) for name in self._writes[each]}
        return any(map(self._rewrites, (*before, *tests))) or any(
            len(each.texts) == 1 and self._reads[each] & outcomes for each in tests
        )

    def _controlled(self, statement: Statement) -> Iterator[Statement]:
        """Yields the statements that are control-dependent on this one."""
        yield from statement.walk()
        siblings = statement.parent.children if statement.parent else [statement]
        later = siblings[siblings.index(statement) + 1 :]
        if statement.kind == TEST:
            yield from (each for one in later for each in one.walk())
        elif statement.kind == "case_statement":
            yield from later[: not always_leaves(statement.node)]
            yield from (each for each in siblings if each.texts[:1] == ("default",))
        elif statement.kind in EXITS and not self._ends_a_rewrite(statement):
            cases = (each for each in statement.ancestors() if each.kind == "case_statement")
            case = next(cases, None)
            is_closed = case and always_leaves(case.node) and "break" not in str(case.whole)
            scope = case.walk() if case and is_closed else self._order
            yield from (each for each in scope if self._position[each] > self._position[statement])
        yield from (each for each in statement.ancestors() if each.kind in LOOPS)

    def _is_captured_anew(self, reader: Statement, variable: int, since: int) -> bool:
        """Whether a `Match` that must have held for the reader to run has set the variable again."""
        for inner in reader.ancestors():
            siblings = inner.parent.children if inner.parent else [inner]
            for test in siblings[: siblings.index(inner)]:
                if test.kind != TEST:
                    break  # the branch for when the tests fail, or no `if` at all
            else:
                if any(
                    test.texts[:1] == ("Match",)
                    and test.node.type == "call_expression"
                    and "AnyOf" not in test.texts
                    and variable in _variables(test, True)
                    and self._position[test] > since
                    for test in siblings[: siblings.index(inner)]
                ):
                    return True
        return False

    def successors(self, statement: Statement) -> Iterator[Statement]:
        yield from self._controlled(statement)
        position, written = self._position[statement], self._writes[statement]
        for reader in self._order[position + 1 :] if written else ():
            if any(
                not self._is_captured_anew(reader, each, position) for each in self._reads[reader] & written
            ):
                yield reader


class Influence:
    """Tracks dependences across the functions of one version of a simplifier."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._flows: dict[Statement, _Flow] = {}
        self._successors: dict[Statement, list[Statement]] = {}

    def users(self, name: str) -> list[Statement] | None:
        """Returns the statements that use a name, or None if code that is not parsed uses it."""
        found = []
        for item in self._file.outline.items:
            is_declaration = not item.is_function and re.search(rf"^[^=#]*\b{name}\b", item.spelling)
            if name in item.words and not is_declaration:
                if not (tree := self._file.tree(item)):
                    return None
                found += [
                    each
                    for each in tree.walk()
                    if each.form.count(name) > (each.kind == SIGNATURE and item.name == name)
                ]
        return found

    def _next(self, statement: Statement) -> list[Statement]:
        if statement not in self._successors:
            root = [*statement.ancestors()][-1]
            if root not in self._flows:
                self._flows[root] = _Flow(root, self._file.outline.rewriters)
            function = self._file.function_at(root)
            # What an analysis promises its callers is fixed, and each of its cases is checked against that.
            is_entry = is_handler(function) or function.name in ANALYSES
            callers = [] if is_entry else self.users(function.name) or []
            self._successors[statement] = [*self._flows[root].successors(statement), *callers]
        return self._successors[statement]

    def reach(self, statements: Iterable[Statement]) -> Iterator[Statement]:
        """Yields the given statements, and then all that they can affect, nearest first."""
        queue = list(dict.fromkeys(statements))
        seen = set(queue)
        for statement in queue:
            yield statement
            fresh = [each for each in dict.fromkeys(self._next(statement)) if each not in seen]
            seen.update(fresh)
            queue += fresh
