"""The `extract` command reads the rules out of C++ files, and can write them as `.rule` files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hlocheck.cpp.includes import Included, files_on_disk, included_by
from hlocheck.errors import InputError, Place
from hlocheck.ir.types import ElementType
from hlocheck.language.limits import MAX_CPP_BYTES
from hlocheck.language.printer import print_rule
from hlocheck.language.source import read_text
from hlocheck.results.backends import ANY_BACKEND, Backends
from hlocheck.results.extract import Extraction
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session

# A source, its header, what it includes, and the back ends that run its pass.
Texts = tuple[str, str, Included, Backends]

_MOST_SECONDS = 600
_MAY_HOLD_A_PASS = re.compile(r"\b(Handle[A-Z]\w*|ExpandInstruction|RunImpl|Run)\s*\(")


def extract_text(
    source: str, file: str, header: str = "", types: Iterable[ElementType] = (),
    included: Included = (), backends: Backends = ANY_BACKEND,
) -> Extraction:  # fmt: skip
    # These are imported late, since their parser and interpreter are slow to load.
    from hlocheck.cpp.account import Account, require_a_pass, syntax_errors
    from hlocheck.cpp.parsing.unit import Unit

    require_a_pass(unit := Unit(source, file), file)
    account = Account(unit, file, header, frozenset(types) or None, None, backends, included)
    return Extraction(account.rules, account.sites, account.cases, syntax_errors(unit), account.unread)


def read_source(path: Path) -> tuple[str, str]:
    """Reads a C++ file and the header beside it, if there is one. The header has the options' defaults."""
    source, header = read_text(path, MAX_CPP_BYTES), path.with_suffix(".h")
    return source, read_text(header, MAX_CPP_BYTES) if header.is_file() else ""


def read_in_checkout(path: Path) -> Texts:
    from hlocheck.cpp.backends import backends_of

    (source, header), file = read_source(path), path.absolute().as_posix()
    return (
        source,
        header,
        included_by(source, file, files_on_disk),
        backends_of(file, source, header, files_on_disk),
    )


def passes_below(folder: Path) -> list[Path]:
    """Lists the sources that define a pass. One that cannot be read is listed, so that it is reported."""
    from hlocheck.cpp.account import has_a_pass
    from hlocheck.cpp.parsing.unit import Unit

    def holds_one(path: Path) -> bool:
        try:
            text = read_text(path, MAX_CPP_BYTES)
            return bool(_MAY_HOLD_A_PASS.search(text)) and has_a_pass(Unit(text))
        except InputError:
            return True

    sources = (each for each in sorted(folder.rglob("*.c*")) if each.suffix in (".cc", ".cpp", ".cxx"))
    return [each for each in sources if not each.stem.endswith("_test") and holds_one(each)]


def _extract(texts: Texts, file: str, types: tuple[ElementType, ...]) -> Iterator[Extraction]:
    yield extract_text(texts[0], file, texts[1], types, *texts[2:])


def extract_file(session: Session, path: Path, types: tuple[ElementType, ...] = ()) -> Extraction:
    """Reads the file in a worker, since a solver decides whether a rule's precondition can be met."""
    arguments = read_in_checkout(path), str(path), types
    return session.cache.remembered(arguments, lambda: session.run(Job(_extract, *arguments), _MOST_SECONDS))


def _renamed(extraction: Extraction, names: Mapping[str, str]) -> Extraction:
    sites, cases, unread = (
        tuple(replace(each, rules=tuple(names.get(x, x) for x in each.rules)) for each in some)
        for some in (extraction.sites, extraction.cases, extraction.unread)
    )
    rules = tuple(replace(each, name=names.get(each.name, each.name)) for each in extraction.rules)
    return Extraction(rules, sites, cases, extraction.errors, unread)


def extract_folder(session: Session, folder: Path) -> Extraction:
    """A rule whose name an earlier file has taken gets a number after it."""
    if not (paths := passes_below(folder)):
        raise InputError("the folder has no pass in it", "check the path", Place(str(folder)))
    whole = Extraction()
    for number, path in enumerate(paths, 1):
        session.observer.status(f"reading {path.name}, file {number} of {len(paths)}")
        try:
            found = extract_file(session, path)
        except InputError as error:
            found = Extraction(errors=(error.problem,))
        found = _renamed(found, {each.name: f"{each.name}_in_{number}" for each in whole.rules})
        whole = Extraction(*(a + b for a, b in zip(vars(whole).values(), vars(found).values(), strict=True)))
    return whole


def write_rules(extraction: Extraction, folder: Path, heading: str = "") -> list[Path]:
    """Writes one `.rule` file for each C++ function that gave rules, and returns their paths.

    With several passes, or one that has no handlers, a file is named for its pass.
    """
    rules, texts = {rule.name: rule for rule in extraction.rules}, dict[Path, list[str]]()
    has_several = len({each.file for each in extraction.sites}) > 1
    for site in (*extraction.sites, *extraction.cases):
        stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", site.function.removeprefix("Handle")).lower()
        if has_several or (site in extraction.sites and not site.is_elementwise):
            stem = Path(site.file).stem
        for name in filter(rules.__contains__, site.rules):
            texts.setdefault(folder / f"{stem}.rule", []).append(print_rule(rules.pop(name)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, blocks in texts.items():
            path.write_text(heading + "\n".join(blocks), encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(
            f"cannot write the rules: {error.strerror}", "choose another folder", Place(str(folder))
        ) from None
    return list(texts)
