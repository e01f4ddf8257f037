"""Results on disk. An entry that is damaged, or that cannot be read or written, is as good as absent."""

import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

Stored = TypeVar("Stored")

_MOST_BYTES = 500_000_000
_SECONDS_TO_WAIT = 5
_LIBRARIES = ("z3-solver", "bitwuzla", "gmpy2", "numpy", "lark", "tree-sitter", "tree-sitter-cpp")


def installed_versions(*distributions: str) -> list[str]:
    found = []
    for name in distributions:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return found


@cache
def source_digest() -> str:
    """Of hlocheck's own code. A version number would miss an edit in a checkout."""
    files = sorted(path for path in Path(__file__).parent.rglob("*.*") if path.suffix in (".py", ".lark"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


@cache
def _versions() -> str:
    return repr((source_digest(), sys.version, installed_versions(*_LIBRARIES)))


class Cache:
    """A key is anything whose `repr` says all that the value depends on."""

    def __init__(self, is_on: bool) -> None:
        self._is_on, self._lock = is_on, threading.Lock()

    @cached_property
    def _store(self) -> Any:
        import diskcache  # slow to import
        import platformdirs

        folder = Path(os.environ.get("HLOCHECK_CACHE") or platformdirs.user_cache_dir("hlocheck"))
        with suppress(Exception):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            return diskcache.Cache(folder, _SECONDS_TO_WAIT, size_limit=_MOST_BYTES, sqlite_synchronous=0)
        return None

    @staticmethod
    def _name(key: object) -> bytes:
        return hashlib.sha256(f"{_versions()}{key!a}".encode()).digest()

    def get(self, key: object) -> Any:
        """None if there is no sound entry."""
        if self._is_on:
            with suppress(Exception), self._lock:
                entry = self._store.get(name := self._name(key))
                if entry[:32] == hashlib.sha256(name + entry[32:]).digest():
                    return pickle.loads(entry[32:])
        return None

    def put(self, key: object, value: object) -> None:
        if self._is_on:
            with suppress(Exception), self._lock:
                name, data = self._name(key), pickle.dumps(value)
                self._store.set(name, hashlib.sha256(name + data).digest() + data)

    def remembered(self, key: object, compute: Callable[[], Stored]) -> Stored:
        if (value := self.get(key)) is None:
            self.put(key, value := compute())
        return value
