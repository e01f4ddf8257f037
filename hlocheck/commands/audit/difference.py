"""Computes how two versions of a simplifier differ in meaning. Only what may differ is extracted."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from hlocheck.commands.audit.accounting import Accounting, Extracted
from hlocheck.commands.audit.fingerprints import Fingerprints, follow_renames
from hlocheck.commands.audit.handover import Handover
from hlocheck.commands.audit.pairing import Pair, pair_rules
from hlocheck.commands.audit.versions import ChangedHeader, Helpers, Version
from hlocheck.cpp.account import Account, is_elementwise
from hlocheck.cpp.parsing.unit import Unit
from hlocheck.cpp.rules.translate import NO_SIGN, NO_SUCH_PATTERN
from hlocheck.ir.rule import Rule
from hlocheck.results.audit import ADDED, CHANGED, REMOVED, TouchedSite, UnreadCode
from hlocheck.results.records import SKIPPED, Site
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.workers import Worker

_MOST_HANDLERS_IN_ONE_PROCESS = 4
_SECONDS_TO_EXTRACT = 600
_OVERRIDE = "no handler of this file calls it, so it may serve the rewrites of another"
_SILENT_EDIT = "it edits an instruction in place, by calls that are not understood"


@dataclass(frozen=True)
class _Reading:
    rules: tuple[Rule, ...]
    sites: list[tuple[Site, Hashable]]  # each site has its fingerprint beside it
    by_offset: dict[int, Site]


@dataclass(frozen=True)
class Difference:
    pairs: tuple[Pair, ...] = ()
    sites: tuple[TouchedSite, ...] = ()
    unread: tuple[UnreadCode, ...] = ()
    was_compared: bool = False  # false if every change was harmless
    in_any_order: frozenset[Rule] = frozenset()  # new rules whose code ignores the order of a `compare`
    handover: Handover | None = None
    helpers: Helpers | None = None  # set if its lines are those of the longer texts that this has
    has_rules: bool = True  # false if none were extracted


def _read(side: Fingerprints, roots: set[str], names: set[str]) -> _Reading:
    account = Account(side.unit, side.version.file, side.version.header, None, roots, side.version.backends)
    functions = {each for each in side.unit.functions if each.name in names}
    places = [place for place in account.places if place.function is None or place.function in functions]
    by_offset = {place.offset: account.site_at(place.offset) for place in places}
    sites = [(by_offset[place.offset], side.of_place(place)) for place in places]
    for reason, marks in (
        (_SILENT_EDIT, side.silent_edits(functions)),
        (_OVERRIDE, side.overrides(functions)),
    ):
        for place, fingerprint in marks:
            name = place.function.name if place.function else ""
            site = Site(file=side.version.file, line=place.line, function=name, status=SKIPPED, reason=reason)
            sites.append((site, fingerprint))
    return _Reading(account.rules, sites, by_offset)


def read_in_worker(version: Version, roots: set[str], names: set[str]) -> Iterator[_Reading]:
    yield _read(Fingerprints(version), roots, names)


def _read_both(old: Fingerprints, new: Fingerprints, roots: set[str]) -> tuple[_Reading, _Reading]:
    names = _in_play(old, new, roots)
    handlers = sum(is_elementwise(old.roots[name][0]) for name in roots & old.roots.keys())
    if handlers <= _MOST_HANDLERS_IN_ONE_PROCESS:
        return _read(old, roots, names), _read(new, roots, names)
    with ThreadPoolExecutor(1) as thread, closing(Worker()) as worker:
        task = worker.stream(Job(read_in_worker, old.version, roots, names), _SECONDS_TO_EXTRACT)
        before = thread.submit(lambda: list(task))
        after = _read(new, roots, names)
        return before.result()[0], after


def _in_play(old: Fingerprints, new: Fingerprints, roots: set[str]) -> set[str]:
    """Names the functions that are reachable from the roots in either version."""
    return {
        function.name
        for side in (old, new)
        for function in side.unit.reachable_from(each for name in roots for each in side.roots.get(name, ()))
    }


def _only_in(sites: list[tuple[Site, Hashable]], others: list[tuple[Site, Hashable]]) -> list[Site]:
    spare, touched = Counter(fingerprint for _, fingerprint in others), []
    for site, fingerprint in sites:
        spare[fingerprint] -= 1
        touched += [site] if spare[fingerprint] < 0 else []
    return touched


def _same_sites(old: Unit, new: Unit, gone: list[Site], come: list[Site]) -> dict[int, int]:
    """Maps the old line of each changed site that is still there to its new line."""
    lines: dict[int, int] = {}
    texts = [unit.code.split(b"\n") for unit in (old, new)]
    for function in dict.fromkeys(site.function for site in gone):
        before, after = ([site.line for site in side if site.function == function] for side in (gone, come))
        calls = [
            [b" ".join(text[line - 1].split()) for line in side]
            for text, side in zip(texts, (before, after), strict=True)
        ]
        for kind, start, end, new_start, new_end in SequenceMatcher(
            None, calls[0], calls[1], autojunk=False
        ).get_opcodes():
            if kind in ("equal", "replace"):
                lines.update(zip(before[start:end], after[new_start:new_end], strict=False))
    return lines


def _touched(site: Site, change: str) -> Iterator[TouchedSite]:
    was_dead = change == REMOVED and site.reason == NO_SUCH_PATTERN
    if (site.reason or site.gaps) and not was_dead:
        yield TouchedSite(**vars(site), change=change, is_complex_only=site.reason == NO_SIGN)


def compare(
    old_version: Version, new_version: Version, changed_headers: Collection[ChangedHeader] = ()
) -> Difference:
    """Compares two versions. `changed_headers` are the paths of the other headers that the patch changes."""
    accounting = Accounting(old_version, new_version, changed_headers)
    if accounting.is_empty:
        return Difference()
    old, new = Fingerprints(old_version), Fingerprints(new_version)
    follow_renames(old, new)
    edited = {name for name in old.roots | new.roots if old.text_of(name) != new.text_of(name)}
    roots = {name for name in edited if old.meaning_of(name) != new.meaning_of(name)} | accounting.entries
    before, after = _read_both(old, new, roots)
    gone, come = _only_in(before.sites, after.sites), _only_in(after.sites, before.sites)
    lines = _same_sites(old.unit, new.unit, gone, come)
    affected = accounting.doubted_lines(Extracted(after.by_offset, ()))
    in_doubt = [*come, *(site for site in after.by_offset.values() if site.line in affected)]
    touched_rules = {name for site in in_doubt for name in site.rules}
    doubted = {rule for rule in after.rules if rule.unread and rule.name in touched_rules}
    touched = [
        each for site in come for each in _touched(site, CHANGED if site.line in lines.values() else ADDED)
    ]
    touched += [each for site in gone if site.line not in lines for each in _touched(site, REMOVED)]
    pairs = tuple(pair_rules(before.rules, after.rules, lines, doubted))
    changed = [each for each in pairs if not each.reads_alike]
    accounting.finish(
        _extracted(before, [each.old for each in changed]), _extracted(after, [each.new for each in changed])
    )
    in_any_order = frozenset(rule for rule in after.rules if rule.name in accounting.rules_in_any_order)
    return Difference(pairs, tuple(touched), accounting.unread, True, in_any_order, accounting.handover)


def compare_passes(old: Version, new: Version, changed_headers: Collection[ChangedHeader] = ()) -> Difference:
    """Compares two versions of a pass other than a simplifier, by leaving all to the run with shapes."""
    accounting = Accounting(old, new, changed_headers)
    accounting.give_up()
    return Difference(
        (), (), accounting.unread, not accounting.is_empty, handover=accounting.handover, has_rules=False
    )


def compare_helpers(helpers: Helpers) -> Difference:
    """The rules of elementwise ops rest on models of the helpers, so they cannot be compared."""
    return replace(compare_passes(helpers.old, helpers.new), helpers=helpers)


def _extracted(reading: _Reading, changed: list[Rule | None]) -> Extracted:
    names = {rule.name for rule in changed if rule}
    sites = reading.by_offset
    return Extracted(sites, {site.line for site in sites.values() if names.intersection(site.rules)})
