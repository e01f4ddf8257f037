"""The `extract` command reads the rules out of a C++ file, and can write them as `.rule` files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hlocheck.errors import InputError, Place
from hlocheck.ir.types import ElementType
from hlocheck.language.limits import MAX_CPP_BYTES
from hlocheck.language.printer import print_rule
from hlocheck.language.source import read_text
from hlocheck.results.extract import Extraction
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session

_MOST_SECONDS = 600


def extract_text(source: str, file: str, header: str = "", types: Iterable[ElementType] = ()) -> Extraction:
    # These are imported late, since their parser and interpreter are slow to load.
    from hlocheck.cpp.account import Account, require_handlers, syntax_errors
    from hlocheck.cpp.parsing.unit import Unit

    require_handlers(unit := Unit(source, file), file)
    account = Account(unit, file, header, frozenset(types) or None)
    return Extraction(account.rules, account.sites, account.cases, syntax_errors(unit), account.unread)


def read_source(path: Path) -> tuple[str, str]:
    """Reads a C++ file and the header beside it, if there is one. The header has the options' defaults."""
    source, header = read_text(path, MAX_CPP_BYTES), path.with_suffix(".h")
    return source, read_text(header, MAX_CPP_BYTES) if header.is_file() else ""


def _extract(source: str, file: str, header: str, types: tuple[ElementType, ...]) -> Iterator[Extraction]:
    yield extract_text(source, file, header, types)


def extract_file(session: Session, path: Path, types: tuple[ElementType, ...] = ()) -> Extraction:
    """Reads the file in a worker, since a solver decides whether a rule's precondition can be met."""
    source, header = read_source(path)
    job = Job(_extract, source, str(path), header, types)
    return session.cache.remembered(
        (source, str(path), header, types), lambda: session.run(job, _MOST_SECONDS)
    )


def write_rules(extraction: Extraction, folder: Path, heading: str = "") -> list[Path]:
    """Writes one `.rule` file for each C++ function that gave rules, and returns their paths."""
    rules, texts = {rule.name: rule for rule in extraction.rules}, dict[Path, list[str]]()
    for site in (*extraction.sites, *extraction.cases):
        stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", site.function.removeprefix("Handle")).lower()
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
