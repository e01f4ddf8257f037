"""Finds the items and statements that differ between two versions, once harmless changes are set aside."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from hlocheck.commands.audit.alignment import Alignment
from hlocheck.commands.audit.outline import Item, Outline, outline_of
from hlocheck.commands.audit.statements import Statement, statements_of
from hlocheck.commands.audit.versions import Version
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.parsing.unit import Function

# A method that takes one of these names starts to override that of XLA's visitor or pass.
_VIRTUAL = ("Preprocess", "Postprocess", "FinishVisit", "ShouldProcessNode", "Run", "RunImpl")


def _brought_in(item: Item) -> str | None:
    """Returns the name that a `using` or a constant declares, or `namespace` for a `using namespace`."""
    if item.is_in_class or item.is_function:
        return None
    if item.texts[0] == "using":
        return "namespace" if "namespace" in item.words else item.name
    variable = re.match(r"[^(#]*?(\w+) [={]", item.spelling)
    return variable[1] if variable else None


class File:
    """Holds one source file or header, before or after the patch, and parses its functions on demand."""

    def __init__(self, path: str, source: str, is_old: bool) -> None:
        self.path, self.source, self.is_old = path, source, is_old
        self.outline: Outline = outline_of(source, path)
        self._trees: dict[Item, Statement | None] = {}
        self.item_of: dict[Statement, Item] = {}  # by the root of its tree

    def tree(self, item: Item) -> Statement | None:
        """Returns the statement tree of an item, or None unless the item is a function that parses."""
        if item not in self._trees:
            function = self.outline.function_of(item)
            self._trees[item] = tree = statements_of(self.outline, item, function) if function else None
            self.item_of |= {tree: item} if tree else {}
        return self._trees[item]

    def item_at(self, statement: Statement) -> Item:
        return self.item_of[[*statement.ancestors()][-1]]

    def function_at(self, statement: Statement) -> Function:
        function = self.outline.function_of(self.item_at(statement))
        assert function
        return function

    @cached_property
    def functions(self) -> dict[str, list[Item]]:
        found: dict[str, list[Item]] = {}
        for item in self.outline.items:
            if item.is_function:
                found.setdefault(item.name, []).append(item)
        return found

    @cached_property
    def keys(self) -> dict[Item, Hashable]:
        """Gives each item its context, which must be equal for two items to count as the same.

        The context is its scope, its `#if` conditions, the macros and overloads that it can see, and the
        constants and `using`s that come too late for it to see.
        """
        items = self.outline.items
        free = [each for each in items if each.is_free]
        counts = Counter(each.name for each in free if each.is_function or each.texts[0] == "using")
        contested = {name for name, count in counts.items() if count > 1} | self.outline.macros
        visible: dict[str, frozenset[Hashable]] = {}
        keys: dict[Item, Hashable] = {}
        later = [(each, name) for each in items if (name := _brought_in(each))]
        for item in items:
            later = [pair for pair in later if pair[0] is not item]
            unseen = {each.texts for each, name in later if name == "namespace" or name in item.words}
            seen = frozenset((name, visible.get(name)) for name in contested & item.words)
            keys[item] = item.scope, item.conditions, seen, frozenset(unseen if item.is_function else ())
            if item.name in contested and item.is_free:
                head = item.texts[: item.texts.index("{")] if item.is_function else item.texts
                tree = self.tree(item)
                visible[item.name] = visible.get(item.name, frozenset()) | {tree.form if tree else head}
        return keys


@dataclass(frozen=True)
class FunctionEdit:
    """Describes a function that parses, and that was added, removed or changed."""

    old: File
    new: File
    alignment: Alignment


def _may_be_another(name: str, files: tuple[File, File]) -> bool:
    """Whether the name also stands for a method of some object, of a base class or of another scope."""
    items = [each for file in files for each in file.outline.items if name in each.words]
    heads = [each.spelling.partition("{")[0] for each in items if each.name == name]
    owners = {owner for head in heads for owner in re.findall(rf"\w+ ::(?= {name} \()", head)}
    uses = {use for each in items for use in re.findall(rf"(\S+ (?:\.|->|::)) {name}\b", each.spelling)}
    return not uses <= {*owners, "this ->"} or any(
        re.search(r"\b(virtual|override|final)\b", head) for head in heads
    )


def _renamed_helpers(old: tuple[File, File], new: tuple[File, File]) -> dict[str, str]:
    """Maps the new name of each renamed helper to its old one, if the new name was not in use before."""

    def only_in(one: tuple[File, File], other: tuple[File, File]) -> dict[Hashable, str]:
        source, known = one[0], other[0].outline.words | other[1].outline.words
        names = {name for name in source.functions if name not in known and name not in _VIRTUAL}
        found: dict[Hashable, str] = {}
        for name in sorted(names):
            trees = [source.tree(each) for each in source.functions[name]]
            is_called = any(name in each.words and each.name != name for each in source.outline.items)
            is_called = is_called and not _may_be_another(name, one)
            if is_called and all(tree and not is_handler(source.function_at(tree)) for tree in trees):
                forms = (word for tree in filter(None, trees) for each in tree.walk() for word in each.form)
                found[tuple("@" if word in names else word for word in forms)] = name
        return found

    gone = only_in(old, new)
    return {name: gone[form] for form, name in only_in(new, old).items() if form in gone} if gone else {}


class Edits:
    """Holds the changed `functions`, and as `items` all other changed code, or code that does not parse."""

    def __init__(self, old: Version, new: Version) -> None:
        self.old, self.new = (
            (File(each.file, each.source, is_old), File(each.header_file, each.header, is_old))
            for each, is_old in ((old, True), (new, False))
        )
        self.items: list[tuple[File, Item]] = []
        self.functions: list[FunctionEdit] = []
        self.partners: dict[Item, Item] = {}  # from the old function to the new
        if self.new[0].outline.damage and not self.old[0].outline.damage:
            return  # the damage is reported, and all that follows it would seem to have changed
        self._renamed = _renamed_helpers(self.old, self.new)
        for before, after in zip(self.old, self.new, strict=True):
            if before.outline is not after.outline:
                self._compare_declarations(before, after)
            self._compare_functions(before, after)

    def _key(self, file: File, item: Item) -> Hashable:
        renames = not file.is_old and not item.words.isdisjoint(self._renamed)
        texts = tuple(self._renamed.get(each, each) for each in item.texts) if renames else item.texts
        return texts, file.keys[item][:2] if renames or self._was_renamed(item) else file.keys[item]  # type: ignore[index]

    def _was_renamed(self, item: Item) -> bool:
        return not item.words.isdisjoint(self._renamed.values())

    def _compare_declarations(self, old: File, new: File) -> None:
        """Records the declarations that changed or moved, since the order of members and globals matters."""
        olds, news = ([each for each in file.outline.items if not each.is_function] for file in (old, new))
        keys = [self._key(old, each) for each in olds], [self._key(new, each) for each in news]
        for kind, start, end, new_start, new_end in SequenceMatcher(None, *keys, False).get_opcodes():
            if kind != "equal":
                self.items += [(old, each) for each in olds[start:end]]
                self.items += [(new, each) for each in news[new_start:new_end]]

    def _compare_functions(self, old: File, new: File) -> None:
        gone: dict[Hashable, list[Item]] = {}
        for item in (each for each in old.outline.items if each.is_function):
            gone.setdefault(self._key(old, item), []).append(item)
        come = []
        for item in (each for each in new.outline.items if each.is_function):
            if same := gone.get(self._key(new, item)):
                self.partners[same.pop(0)] = item
            else:
                come.append(item)
        left = [item for items in gone.values() for item in items]
        for item in come:
            name = self._renamed.get(item.name, item.name)
            origin = next((each for each in left if each.name == name), None)
            left = [each for each in left if each is not origin]
            self._compare_function(old, new, origin, item)
        for item in left:
            self._compare_function(old, new, item, None)

    def _compare_function(self, old: File, new: File, before: Item | None, after: Item | None) -> None:
        sides = [(file, item) for file, item in ((old, before), (new, after)) if item]
        places = {self._key(file, item)[1] for file, item in sides}  # type: ignore[index]
        if len(places) > 1 or not all(file.tree(item) for file, item in sides):
            self.items += sides
            return
        self.partners |= {before: after} if before and after else {}
        alignment = Alignment(
            old.tree(before) if before else None, new.tree(after) if after else None, self._renamed
        )
        if alignment.removed or alignment.added:
            self.functions.append(FunctionEdit(old, new, alignment))

    def statements(self) -> Iterator[tuple[File, Statement]]:
        for edit in self.functions:
            yield from ((edit.new, each) for each in edit.alignment.added)
            yield from ((edit.old, each) for each in edit.alignment.removed)

    def partner(self, statement: Statement) -> Statement | None:
        """Returns the new version of an old statement, or None if it was removed."""
        for edit in self.functions:
            if statement in edit.alignment.partners or statement in edit.alignment.removed:
                return edit.alignment.partners.get(statement)
        old, new = self.old[0], self.new[0]
        if (item := old.item_at(statement)) not in self.partners:
            return None  # its new version does not parse, and is reported as such
        trees = old.tree(item), new.tree(self.partners[item])
        return Alignment(*trees, self._renamed).partners.get(statement)
