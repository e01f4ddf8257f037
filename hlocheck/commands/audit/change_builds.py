"""The builds of one change: each pass that it touches, and its old version if there are tests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hlocheck.commands.audit.build_tests import BuildTests
from hlocheck.commands.audit.module_tests import TestInput
from hlocheck.commands.audit.versions import Change, Tree, Version, back_end, header_of, is_cpp, is_simplifier
from hlocheck.commands.building.builds import PassBuild, build_of_file
from hlocheck.commands.check.run import ModuleChecker
from hlocheck.errors import InputError
from hlocheck.ir.rule import Rule
from hlocheck.results.audit import ModuleTests
from hlocheck.results.records import Build
from hlocheck.xla.built.builder import Builder
from hlocheck.xla.built.declarations import tokens
from hlocheck.xla.built.driver import Driver
from hlocheck.xla.built.sources import split_root


def _changed_files(change: Change, old: Tree, new: Tree) -> Iterator[str]:
    """Yields the files whose tokens the change alters, by the names under which XLA includes them."""
    for path in {path for path, _ in old.blobs.items() ^ new.blobs.items()} | set(change.others):
        if path.endswith(".proto") or (is_cpp(path) and tokens(old.text(path)) != tokens(new.text(path))):
            yield split_root(path)[1].removeprefix("third_party/tsl/")


def _untouched_simplifier(trees: tuple[Tree, Tree]) -> Iterator[tuple[str, tuple[Version, Version]]]:
    """Yields both versions of the simplifier that all back ends share, by the empty name of a back end."""
    for path in trees[1].blobs:
        if is_simplifier(path) and path.endswith("/algebraic_simplifier.cc") and not back_end(path):
            old, new = (Version(path, tree.text(path), tree.text(header_of(path))) for tree in trees)
            yield "", (old, new)
            return


class ChangeBuilds:
    """Starts the builds. They go on while the rules are read and verified."""

    def __init__(self, builder: Builder, change: Change, tests: Sequence[TestInput]) -> None:
        self._builder, self._change = builder, change
        versions = {back_end(new.file): (old, new) for old, new in change.files if new.source}
        passes = {new.file: (old, new) for old, new in change.passes if new.source}
        owners = {
            x.module.file: y for x in tests for y in passes if x.module.file.startswith(f"{y[:-3]}_test.")
        }
        others = (each.module.file for each in tests if each.module.file not in owners)
        if change.trees and any(back_end(each) not in versions for each in others):
            versions = dict(_untouched_simplifier(change.trees)) | versions
        versions |= passes
        self._tests: dict[str, list[TestInput]] = {}
        for test in tests:
            name = owners.get(test.module.file, back_end(test.module.file))
            self._tests.setdefault(name if name in versions else "", []).append(test)
        self._changed = frozenset(_changed_files(change, *change.trees) if change.trees and versions else ())
        self._files = {name: new.file for name, (_, new) in versions.items()}
        self._new = {name: self._start(new, is_old=False) for name, (_, new) in versions.items()}
        self._old = {
            name: self._start(old, is_old=True)
            for name, (old, _) in versions.items()
            if old.source and name in self._tests
        }

    def _start(self, version: Version, is_old: bool) -> PassBuild:
        if not self._change.trees:
            return build_of_file(self._builder, Path(version.file), version.header, is_old)
        tree, (root, _) = self._change.trees[not is_old], split_root(version.file)

        def read(name: str) -> str | None:
            with suppress(InputError):
                return next(
                    (
                        tree.text(each)
                        for each in (root + name, f"{root}third_party/tsl/{name}")
                        if each in tree.blobs
                    ),
                    None,
                )
            return None

        return PassBuild(
            self._builder, version.file, version.source, version.header, read, self._changed, is_old
        )

    def driver_for(self, rule: Rule) -> Driver | None:
        return self.driver_of(rule.place.file) if rule.place else None

    def driver_of(self, path: str) -> Driver | None:
        names = (name for name, file in self._files.items() if file == path)
        return next((self._new[name].driver for name in names), None)

    def tests(self, checker_for: Callable[[Driver], ModuleChecker], variants: int, ulps: int) -> ModuleTests:
        total = ModuleTests()
        for name, tests in self._tests.items():
            if name in self._new and (new := self._new[name].driver):
                old = self._old[name].driver if name in self._old else None
                total += BuildTests(new, old, checker_for(new), ulps).run(tests, variants)
            else:
                untested = tuple(f"{each.module.file}: there is no build to run it on" for each in tests)
                total += ModuleTests(in_patch=len(tests), unreadable=untested)
        return total

    def records(self, rules: Sequence[Rule]) -> Iterator[Build]:
        """Yields an entry for each build. The new ones replay the rules that the change adds or alters."""
        for name, new in self._new.items():
            own = (each for each in rules if each.place and each.place.file == self._files[name])
            yield replace(new.record(own), commit=self._change.commit)
            if new.driver and name in self._old:
                yield replace(self._old[name].record(), commit=self._change.commit)
