"""What a worker reports once it has run a handler on graphs with shapes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hlocheck.ir.kinds import Verdict
from hlocheck.ir.node import Node
from hlocheck.ir.rule import Rule
from hlocheck.results.backends import ANY_BACKEND, Backends
from hlocheck.results.records import RuleResult


@dataclass(frozen=True)
class Example:
    """One module that reaches a line of the C++, with the verdict on what the handler makes of it.

    `after` is the module that it makes. That and `rule` are None if the result is not well-formed.
    """

    result: RuleResult
    rule: Rule | None
    module: str
    after: str | None
    parameters: tuple[Node, ...]


@dataclass(frozen=True)
class ExaminedLine:
    """A site, or a statement that crashes. Every path to it was run and judged up to `max_rank`.

    `proved` is the worst verdict of its proofs. A site in a helper is judged at the `callers` that name it.
    """

    line: int
    paths: int
    proved: Verdict | None
    max_rank: int | None
    gaps: tuple[str, ...]
    notes: tuple[str, ...]
    callers: tuple[int, ...]
    error: Example | None
    warning: Example | None
    example: Example | None
    backends: tuple[str, ...]  # those whose options let some path come here
    is_switched_off: bool  # paths come here, but none in the back end that was asked for


Span = tuple[int, int]


@dataclass(frozen=True)
class ChangedSource:
    """One version of a file, with the byte offsets of what a patch changes in it.

    `tokens` are those of the changed `statements`, and `checks` those of them that are in a `CHECK`. `added`
    has the start of each statement that is new with all that it holds, and `gone` that of each statement of a
    rewrite that was removed whole. `moved` has the tokens inside the branches of a rewrite that moved whole.
    """

    source: str
    header: str
    handlers: frozenset[str]
    statements: frozenset[Span]
    tokens: frozenset[int]
    checks: frozenset[int]
    added: frozenset[int]
    gone: frozenset[int] = frozenset()
    moved: frozenset[int] = frozenset()
    included: tuple[tuple[str, str], ...] = ()  # the texts of each included header and its source
    backends: Backends = ANY_BACKEND


@dataclass(frozen=True)
class Coverage:
    """What has run of the changed code: its `spans`, which of its `statements` `ran`, and how its conditions
    went."""

    spans: frozenset[Span] = frozenset()
    statements: frozenset[int] = frozenset()
    ran: frozenset[int] = frozenset()
    conditions: dict[int, tuple[int, str]] = field(default_factory=dict)  # the offset and the text of each
    outcomes: frozenset[tuple[int, bool]] = frozenset()

    def __or__(self, other: "Coverage") -> "Coverage":
        return Coverage(*(a | b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def shortfalls(self, changed: ChangedSource, spans: Iterable[Span]) -> Iterator[tuple[int, str]]:
        """Yields the offset of each piece of changed code that has not run or has not gone both ways."""
        for start in sorted(
            {*(each[0] for each in spans if each not in self.spans), *self.statements - self.ran}
            - changed.moved
        ):
            yield start, "no input reaches it"
        exempt = changed.checks | changed.moved
        for identity, (offset, text) in self.conditions.items():
            for way in (True, False) if offset not in exempt else ():
                if (identity, way) not in self.outcomes:
                    yield offset, f"no input makes `{text[:80]}` {str(way).lower()}"


@dataclass(frozen=True)
class ExaminedPatch:
    """What a patch does in one handler, up to `rank`. `gaps` say by line why that is no proof."""

    rank: int = -1
    lines: tuple[ExaminedLine, ...] = ()
    gaps: dict[int, str] = field(default_factory=dict)
    new: Coverage = field(default_factory=Coverage)
    old: Coverage = field(default_factory=Coverage)

    @property
    def has_error(self) -> bool:
        return any(each.error for each in self.lines)
