"""Collects the changed code that is not harmless, and turns what was not read into report entries."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from hlocheck.commands.audit.edits import Edits, File
from hlocheck.commands.audit.headers import doubted_includes
from hlocheck.commands.audit.lexemes import Lexeme
from hlocheck.commands.audit.statements import BLOCK, Statement
from hlocheck.commands.audit.versions import ChangedHeader
from hlocheck.results.audit import ADDED, CHANGED, REMOVED, UnreadCode

_LINES_OF_ONE_ENTRY = 3


@dataclass(eq=False)
class ChangedCode:
    """Holds changed tokens and, once it is known, the `reason` that they are not read.

    `seeds` are the statements that the tokens belong to, or that use what they declare.
    """

    file: File
    lexemes: list[Lexeme]
    function: str
    statement: Statement | None = None
    seeds: list[Statement] = field(default_factory=list)
    reason: str | None = None
    affected: list[tuple[File, Statement]] = field(default_factory=list)


def changed_statements(edits: Edits) -> Iterator[ChangedCode]:
    for file, statement in edits.statements():
        lexemes = statement.lexemes or [Lexeme("{", statement.node.start_byte)]
        if statement.lexemes or (statement.parent and statement.parent.kind == BLOCK):
            yield ChangedCode(file, lexemes, file.item_at(statement).name, statement, [statement])


def _lost_end(old: File, new: File) -> tuple[int, str] | None:
    """Detects a file that was cut between two functions. Without a namespace, its braces still balance."""
    if 0 < len(new.outline.items) < len(old.outline.items) and old.source.startswith(new.source.rstrip()):
        return new.outline.items[-1].lexemes[-1].offset, "it is the start of the old file, up to here"
    return None


def changed_files(edits: Edits, changed_headers: Collection[ChangedHeader]) -> Iterator[ChangedCode]:
    for old, new in zip(edits.old, edits.new, strict=True):
        if damage := new.outline.damage or _lost_end(old, new):
            offset, what = damage
            yield ChangedCode(
                new, [Lexeme("", offset)], "", reason=f"the file is cut short or unbalanced: {what}"
            )
        for file, other in ((old, new), (new, old)):
            ours, theirs = file.outline.headers, other.outline.headers
            for header in doubted_includes(ours.keys() - theirs.keys(), theirs, file.is_old, changed_headers):
                reason = "the patch also changes this header, which is not read"
                yield ChangedCode(file, [ours[header]], "", reason=reason)


def as_unread(changes: list[ChangedCode]) -> tuple[UnreadCode, ...]:
    """Makes an entry for each run of lines. New lines hide old ones of the same function and reason."""
    unread = [each for each in changes if each.reason]
    sides = {(each.file.path[-2:], each.function, each.reason, each.file.is_old) for each in unread}
    entries = []

    def key(change: ChangedCode) -> tuple[bool, str, str, str]:
        return change.file.is_old, change.file.path, change.function, change.reason or ""

    for (is_old, path, function, reason), group in groupby(sorted(unread, key=key), key):
        is_changed = (path[-2:], function, reason, not is_old) in sides
        runs: list[list[int]] = []
        spans = ([each.file.outline.line_at(each.lexemes[at].offset) for at in (0, -1)] for each in group)
        for first, last in sorted(spans) if not (is_old and is_changed) else ():
            if runs and first <= runs[-1][1] + _LINES_OF_ONE_ENTRY:
                runs[-1][1] = max(runs[-1][1], last)
            else:
                runs.append([first, last])
        change = CHANGED if is_changed or not function else ADDED
        entries += [
            UnreadCode(
                file=path, line=first, last_line=last, function=function, reason=reason,
                change=REMOVED if is_old else change,
            )
            for first, last in runs
        ]  # fmt: skip
    return tuple(sorted(entries, key=lambda each: (each.file, each.line)))
