"""Loads rules from texts, files and folders. An error in one rule does not stop the others from loading."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hlocheck.errors import InputError, Place, Problem
from hlocheck.ir.rule import Rule
from hlocheck.language.blocks import Form, split_blocks
from hlocheck.language.fields import read_types
from hlocheck.language.limits import MAX_FILE_BYTES
from hlocheck.language.rules import Overrides, build_rule
from hlocheck.language.source import Span, read_text
from hlocheck.language.syntax import parse_syntax

# A file of prose would otherwise give an error for each of its lines.
MAX_PROBLEMS_PER_FILE = 20
MAX_PROBLEMS_OF_NAMED_RULES = 1_000


class RuleText(NamedTuple):
    """The text of rules, with the file that messages name and the name for a rule that has none."""

    text: str
    file: str
    name: str


def shipped(path: Path) -> Path:
    """Finds a part of the corpus, which a wheel has in the package and a checkout has beside it."""
    return next((base / path for base in Path(__file__).parents[1:3] if os.path.lexists(base / path)), path)


class Loader:
    def __init__(self, types: Iterable[str] = (), when: str | None = None) -> None:
        self.rules: list[Rule] = []
        self.problems: list[Problem] = []
        type_names = " ".join(types)
        self.overrides = Overrides(
            read_types(Span.whole(type_names, "--type")) if type_names else (),
            parse_syntax(Span.whole(when, "--when")) if when is not None else None,
        )

    def add_text(self, text: str, file: str, name: str = "rule") -> None:
        """Rules with no name of their own are called `name`, numbered if the text has several rules."""
        if len(text) > MAX_FILE_BYTES:
            message = f"the text is past the limit of {MAX_FILE_BYTES:,} bytes"
            self.problems.append(Problem(message, "split it", Place(file)))
            return
        if "\0" in text:
            message = "the file is binary, or text that is not UTF-8"
            self.problems.append(Problem(message, "save it as UTF-8", Place(file)))
            return
        blocks = list(split_blocks(Span.whole(text.removeprefix("\ufeff"), file)))
        if not blocks:
            self.problems.append(
                Problem("there is no rule here", "write one, such as `A + 0 => A`", Place(file))
            )
        problems: list[Problem] = []
        for number, block in enumerate(blocks, 1):
            is_named = block[0].form is Form.HEADER
            if len(problems) >= (MAX_PROBLEMS_OF_NAMED_RULES if is_named else MAX_PROBLEMS_PER_FILE):
                message = f"stopped reading the file after {len(problems):,} errors"
                problems.append(Problem(message, "is it a rule file?", block[0].whole.place()))
                break
            try:
                self.rules.append(
                    build_rule(block, f"{name}_{number}" if len(blocks) > 1 else name, self.overrides)
                )
            except InputError as error:
                problems.append(error.problem)
        self.problems += problems

    def add_path(self, path: Path) -> None:
        """Loads a file, or every `.rule` file below a folder."""
        try:
            files = sorted(path.rglob("*.[rR][uU][lL][eE]")) if path.is_dir() else [path]
        except OSError:
            files = [path]  # reading it reports the cause
        if not files:
            self.problems.append(
                Problem("the folder has no `.rule` file, and no pass", "check the path", Place(str(path)))
            )
        for file in files:
            try:
                self.add_text(read_text(file, MAX_FILE_BYTES), str(file), re.sub(r"[\s#:]+", "_", file.stem))
            except InputError as error:
                self.problems.append(error.problem)
