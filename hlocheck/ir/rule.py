"""A rewrite rule, generic in its element type."""

from dataclasses import dataclass, field

from hlocheck.errors import Place
from hlocheck.ir.kinds import Kind, Verdict
from hlocheck.ir.node import Node, variables_of, walk
from hlocheck.ir.types import ElementType

BACKENDS = ("cpu", "gpu")


@dataclass(frozen=True)
class Expectation:
    """One item of an `expect:` line: a verdict, a kind that is found, or one that is proved absent."""

    subject: Verdict | Kind
    absent: bool = False

    def __str__(self) -> str:
        return f"no {self.subject}" if self.absent else str(self.subject)


@dataclass(frozen=True)
class Rule:
    """`lhs => rhs` wherever `when` holds. Nodes of the type `OWN` take each of `types` in turn.

    `unread` names conditions of the source that `when` lacks, so a counterexample may not meet them.
    """

    name: str
    lhs: Node
    rhs: Node
    when: Node | None
    types: tuple[ElementType, ...]
    const: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    allow: tuple[Kind, ...] = ()
    expect: tuple[Expectation, ...] = ()
    source: str | None = None
    place: Place | None = field(default=None, compare=False)
    when_place: Place | None = field(default=None, compare=False)
    broadcast: tuple[str, ...] = ()
    unread: str | None = None
    backends: tuple[str, ...] = BACKENDS  # those whose options may let it fire

    @property
    def is_complex(self) -> bool:
        """Whether it has a complex number at each of its types."""
        types = {node.type for node in walk(self.lhs, self.rhs)}
        return all(any(each.at(own).is_complex for each in types) for own in self.types)

    @property
    def variables(self) -> tuple[Node, ...]:
        return tuple(sorted(variables_of(self.lhs, self.rhs, self.when), key=lambda node: node.label))
