"""The difference in meaning between two versions of one file. Only what may differ is extracted."""

from collections import Counter
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from difflib import SequenceMatcher

from hlocheck.auditor.fingerprints import Fingerprints, follow_renames
from hlocheck.auditor.pairing import Pair, pair_rules
from hlocheck.auditor.results import ADDED, CHANGED, REMOVED, TouchedSite
from hlocheck.auditor.versions import Version
from hlocheck.extractor.account import Account, is_elementwise
from hlocheck.extractor.cpp.unit import Place, Unit
from hlocheck.extractor.rules.translate import COMPLEX, NO_SUCH_PATTERN
from hlocheck.ir.rule import Rule
from hlocheck.results import SKIPPED, Site
from hlocheck.workers import Worker

_MOST_HANDLERS_IN_ONE_PROCESS = 4
_SECONDS_TO_EXTRACT = 600
_OVERRIDE = "no handler of this file calls it, so it may serve the rewrites of another"
_SILENT_EDIT = "it edits an instruction in place, by calls that are not understood"


@dataclass(frozen=True)
class _Reading:
    rules: tuple[Rule, ...]
    sites: dict[int, Site]  # by offset, the cases of the analyses included


@dataclass(frozen=True)
class Difference:
    pairs: tuple[Pair, ...] = ()
    sites: tuple[TouchedSite, ...] = ()


def read(version: Version, roots: set[str], unit: Unit | None = None) -> Iterator[_Reading]:
    account = Account(unit or Unit(version.source), version.file, version.header, only=roots)
    yield _Reading(account.rules, {offset: account.site_at(offset) for offset in account.offsets})


def _read_both(old: Fingerprints, new: Fingerprints, roots: set[str]) -> tuple[_Reading, _Reading]:
    is_long = (
        sum(is_elementwise(old.roots[name][0]) for name in roots & old.roots.keys())
        > _MOST_HANDLERS_IN_ONE_PROCESS
    )
    with ThreadPoolExecutor(1) as threads, closing(Worker()) as worker:
        task = worker.stream(f"{__name__}:read", old.version, roots, seconds=_SECONDS_TO_EXTRACT)
        elsewhere = threads.submit(lambda: list(task)) if is_long else None
        (after,) = read(new.version, roots, new.unit)
        (before,) = elsewhere.result() if elsewhere else read(old.version, roots, old.unit)
    return before, after


def _in_play(old: Fingerprints, new: Fingerprints, roots: set[str]) -> set[str]:
    """The functions that the roots call, before or after."""
    return {
        function.name
        for side in (old, new)
        for function in side.unit.reachable_from(each for name in roots for each in side.roots.get(name, ()))
    }


def _sites(prints: Fingerprints, reading: _Reading, names: set[str]) -> list[tuple[Site, Hashable]]:
    unit = prints.unit
    functions = {each for each in unit.functions if each.name in names}
    places = (Place(offset, site.line, unit.function_at(offset)) for offset, site in reading.sites.items())
    sites = [
        (reading.sites[each.offset], prints.of_place(each))
        for each in places
        if each.function in (None, *functions)
    ]
    for reason, marks in (
        (_SILENT_EDIT, prints.silent_edits(functions)),
        (_OVERRIDE, prints.overrides(functions)),
    ):
        for place, fingerprint in marks:
            name = place.function.name if place.function else ""
            site = Site(
                file=prints.version.file, line=place.line, function=name, status=SKIPPED, reason=reason
            )
            sites.append((site, fingerprint))
    return sites


def _only_in(sites: list[tuple[Site, Hashable]], others: list[tuple[Site, Hashable]]) -> list[Site]:
    spare, touched = Counter(fingerprint for _, fingerprint in others), []
    for site, fingerprint in sites:
        spare[fingerprint] -= 1
        touched += [site] if spare[fingerprint] < 0 else []
    return touched


def _same_sites(old: Unit, new: Unit, gone: list[Site], come: list[Site]) -> dict[int, int]:
    """The old line of each touched site that is still there, and its new one."""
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
        yield TouchedSite(**vars(site), change=change, is_complex_only=site.reason == COMPLEX)


def compare(old_version: Version, new_version: Version) -> Difference:
    old, new = Fingerprints(old_version), Fingerprints(new_version)
    follow_renames(old, new)
    edited = {name for name in old.roots | new.roots if old.text_of(name) != new.text_of(name)}
    roots = {name for name in edited if old.meaning_of(name) != new.meaning_of(name)}
    if not roots and old.unit.is_well_formed and new.unit.is_well_formed:
        return Difference()
    before, after = _read_both(old, new, roots)
    names = _in_play(old, new, roots)
    old_sites, new_sites = _sites(old, before, names), _sites(new, after, names)
    gone, come = _only_in(old_sites, new_sites), _only_in(new_sites, old_sites)
    lines = _same_sites(old.unit, new.unit, gone, come)
    touched_rules = {name for site in come for name in site.rules}
    doubted = {rule for rule in after.rules if rule.unread and rule.name in touched_rules}
    touched = [
        each for site in come for each in _touched(site, CHANGED if site.line in lines.values() else ADDED)
    ]
    touched += [each for site in gone if site.line not in lines for each in _touched(site, REMOVED)]
    return Difference(tuple(pair_rules(before.rules, after.rules, lines, doubted)), tuple(touched))
