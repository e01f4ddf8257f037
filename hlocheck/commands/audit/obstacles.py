"""Finds obstacles: reasons, in the text of a statement or of its helpers, that it cannot be compared."""

from collections.abc import Hashable, Mapping
from functools import cached_property

from hlocheck.commands.audit import vocabulary
from hlocheck.commands.audit.edits import File
from hlocheck.commands.audit.influence import Influence
from hlocheck.commands.audit.statements import SIGNATURE, Statement
from hlocheck.cpp.account import is_elementwise
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.hlo import ANALYSES
from hlocheck.cpp.parsing.unit import Function

NOT_ELEMENTWISE = "only the rewrites of elementwise ops are read, and it serves none"


class Obstacles:
    """Each `in_` method returns the first obstacle or None. `header` is the header of the new version."""

    def __init__(self, influence: Mapping[File, Influence], header: File) -> None:
        self._influence, self._header = influence, header
        self._found: dict[Hashable, str | None] = {}

    def entries_to(self, file: File, function: Function) -> list[Function]:
        return self._served[file].get(function, [])

    @cached_property
    def _served(self) -> dict[File, dict[Function, list[Function]]]:
        """Maps each function to the elementwise handlers and the analyses that may run it."""
        served: dict[File, dict[Function, list[Function]]] = {file: {} for file in self._influence}
        for file, entries in served.items():
            unit = file.outline.unit
            for entry in (each for each in unit.functions if each.node):
                if entry.name in ANALYSES:
                    entries[entry] = [entry]
                elif not is_handler(entry) or not is_elementwise(entry):
                    continue
                for function in unit.reachable_from([entry]):
                    if function.name not in ANALYSES:
                        entries.setdefault(function, []).append(entry)
        return served

    def _in_function(self, file: File, root: Statement) -> str | None:
        function = file.function_at(root)
        if not self.entries_to(file, function):
            return NOT_ELEMENTWISE
        if not is_handler(function) and self._influence[file].users(function.name) is None:
            return f"`{function.name}` is used by code that is not read"
        return vocabulary.why_function_is_misread(file, root)

    def _in_helper(self, file: File, name: str) -> str | None:
        if (file, name) not in self._found:
            self._found[file, name] = None  # it may call itself
            for item in file.functions[name]:
                tree = file.tree(item)
                found = (
                    (self.in_statement(file, each) for each in tree.walk()) if tree else ["it does not parse"]
                )
                if reason := next(filter(None, found), None):
                    self._found[file, name] = f"in `{name}`, {reason}"
        return self._found[file, name]

    def in_statement(self, file: File, statement: Statement) -> str | None:
        """Returns the first obstacle in a statement or in the function around it."""
        root = [*statement.ancestors()][-1]
        if (root, "function") not in self._found:
            self._found[root, "function"] = self._in_function(file, root)
            for variable in vocabulary.mutable_references(root):
                self._found[root, variable] = "writes through a reference are not followed"
        if statement not in self._found:
            references = (self._found.get((root, each.local)) for each in statement.lexemes)
            self._found[statement] = (
                self._found[root, "function"]
                or vocabulary.why_not_compared(file, statement)
                or next(filter(None, references), None)
            )
        return self._found[statement]

    def in_signature(self, file: File, root: Statement) -> str | None:
        name = file.item_at(root).name
        if any(len(each.functions.get(name, ())) > 1 for each in self._influence):
            return f"`{name}` has overloads, and the choice among them is not compared"
        if (vocabulary.is_library_name(name) and not vocabulary.hides_nothing(name)) or (
            name in self._header.functions
        ):
            return f"`{name}` may hide a function that is defined elsewhere"
        return None

    def helpers(self, file: File, statement: Statement) -> list[str]:
        names = statement.form if statement.kind != SIGNATURE else ()
        return [
            name
            for before, name in zip(("", *names), names, strict=False)
            if name in file.functions and before not in (".", "->") and not vocabulary.is_trusted(name)
        ]

    def in_calls(self, file: File, statement: Statement, followed: set[str]) -> str | None:
        """Returns the first obstacle in the helpers that a statement calls, and adds them to `followed`."""
        for name in self.helpers(file, statement):
            if name not in followed:
                followed.add(name)
                inner = (each for item in file.functions[name] for each in file.tree(item).walk())  # type: ignore[union-attr]
                reason = self._in_helper(file, name) or next(
                    filter(None, (self.in_calls(file, each, followed) for each in inner)), None
                )
                if reason:
                    return reason
        return None
