"""Loads the rules that a command is given: as objects, texts, files, folders, C++ or the shipped corpus."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path

from hlocheck.commands.extract import extract_file, passes_below
from hlocheck.commands.sites import with_shapes
from hlocheck.errors import InputError, Place, Problem, suggest
from hlocheck.ir.rule import Rule
from hlocheck.language.blocks import ARROW
from hlocheck.language.load import Loader, RuleText, shipped
from hlocheck.language.printer import print_rule
from hlocheck.options import Words, listed
from hlocheck.results.extract import Extraction
from hlocheck.results.records import CPP_SUFFIXES, Report
from hlocheck.runtime.session import Session
from hlocheck.xla.built.driver import Driver

FilePath = str | os.PathLike[str]
Rules = Rule | FilePath | Iterable[Rule | FilePath | RuleText]


def exists(text: str) -> bool:
    """Tells whether the text is the path of a file. `Path.exists` raises if it is too long to be one."""
    return os.access(text.replace("\0", ""), os.F_OK)


def _names_a_file(text: str) -> bool:
    looks_like_one = text.endswith((".rule", *CPP_SUFFIXES)) or text.startswith("corpus/")
    return not ARROW.search(text) and (looks_like_one or exists(text))


class Inputs(Loader):
    """Loads the rules, keeps only those in `names` if any are given, and reports what is wrong."""

    def __init__(
        self, session: Session, rules: Rules, types: Words = (), when: str | None = None, names: Words = ()
    ) -> None:
        super().__init__(types := tuple(listed(types)), when)
        self._session, self._overridden = session, (types, when)
        self.extractions: dict[Path, Extraction] = {}
        for item in [rules] if isinstance(rules, Rule | str | os.PathLike) else rules:
            if isinstance(item, Rule) and not types and when is None:
                self.rules.append(item)
            elif isinstance(item, Rule):
                self.add_text(print_rule(item), "<rule>")
            elif isinstance(item, RuleText):
                self.add_text(*item)
            elif isinstance(item, str) and not _names_a_file(item):
                self.add_text(item, "<text>")
            else:
                self._add_any_path(Path(item))
        self._keep_only(listed(names))
        kept = [each for each in self.rules if session.options.backend.is_among(each.backends)]
        self.rules, self._left_out = kept, len(self.rules) - len(kept)
        session.report(*self.problems)

    def add_text(self, text: str, file: str, name: str = "rule") -> None:
        key = "rules", text, file, name, self._overridden
        if known := self._session.cache.get(key):
            self.rules += known
            return
        rules, problems = len(self.rules), len(self.problems)
        super().add_text(text, file, name)
        if not self.problems[problems:]:
            self._session.cache.put(key, self.rules[rules:])

    def _add_any_path(self, path: Path) -> None:
        if path.is_dir() and not any(path.rglob("*.[rR][uU][lL][eE]")) and (passes := passes_below(path)):
            for each in passes:
                self._add_any_path(each)
            return
        if path.suffix.lower() not in CPP_SUFFIXES:
            # The path `corpus/xla` works from any folder.
            is_corpus = path.parts[:1] == ("corpus",) and ".." not in path.parts and not os.path.lexists(path)
            self.add_path(shipped(path) if is_corpus else path)
            return
        try:
            if self.overrides.when:
                hint = "write its rules with `hlocheck extract -o DIR`, and add it to one of them"
                raise InputError("a precondition cannot be added to a whole C++ file", hint, Place(str(path)))
            self.extractions[path] = extraction = extract_file(self._session, path, self.overrides.types)
            self.rules += extraction.rules
            self.problems += extraction.errors
        except InputError as error:
            self.problems.append(error.problem)

    def _keep_only(self, names: Collection[str]) -> None:
        known = [rule.name for rule in self.rules]
        for name in (each for each in names if each not in known):
            hint = suggest(name, known, "`hlocheck verify` gives the names")
            self.problems.append(Problem(f"no rule is called `{name}`", hint))
        self.rules = [rule for rule in self.rules if not names or rule.name in names]

    def with_sites(
        self, report: Report, driver_of: Callable[[Path], Driver | None] = lambda _: None
    ) -> Report:
        """Adds to the report what became of each site of the C++ files. Given types limit it to the rules."""
        report = replace(
            report,
            left_out=self._left_out,
            sites=tuple(site for each in self.extractions.values() for site in each.sites),
            cases=tuple(case for each in self.extractions.values() for case in each.cases),
            unread=tuple(site for each in self.extractions.values() for site in each.unread),
        )
        return (
            report if self._overridden[0] else with_shapes(self._session, report, self.extractions, driver_of)
        )
