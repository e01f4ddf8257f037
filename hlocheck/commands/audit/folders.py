"""Reads a checkout that is a plain folder."""

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from hlocheck.commands.audit.versions import Tree, is_cpp
from hlocheck.cpp.includes import files_on_disk


def _cpp_files(folder: Path) -> Iterable[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = (each for each in folders if not each.startswith("."))
        yield from (path for each in files if is_cpp(each) and (path := Path(parent, each)).is_file())


def tree_of_folder(folder: Path) -> Tree:
    """Has the C++ files under the folder. Links to folders, such as Bazel's, are not followed."""
    paths = {each: sha256(each.read_bytes()).hexdigest() for each in _cpp_files(folder)}
    by_blob = {blob: path.as_posix() for path, blob in paths.items()}

    def read(blobs: Iterable[str]) -> dict[str, str]:
        texts = files_on_disk([by_blob[each] for each in blobs])
        return {each: texts[by_blob[each]] for each in blobs if by_blob[each] in texts}

    return Tree({path.relative_to(folder).as_posix(): blob for path, blob in paths.items()}, read)
