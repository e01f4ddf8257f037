"""Two sides at concrete types and sizes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hlocheck.ir.node import Node, variables_of, walk
from hlocheck.ops.instance import Instance
from hlocheck.tensors.op import ShapeError
from hlocheck.tensors.sizes import Shaping, Sizes, small_sizes, symbols_of
from hlocheck.tensors.table import TENSOR_OPS, build


@dataclass(frozen=True)
class Case:
    """A module may have several results. `fault` says why the right side cannot be compared."""

    lhs: tuple[Node, ...]
    rhs: tuple[Node, ...]
    variables: tuple[Node, ...]
    when: Node | None = None
    sizes: Sizes = field(default_factory=dict)
    fault: str | None = None

    @property
    def shapes_agree(self) -> bool:
        lhs, rhs = ([(each.type, each.shape) for each in side] for side in (self.lhs, self.rhs))
        return lhs == rhs and not self.fault


@dataclass(frozen=True)
class Cases:
    """`bound` is the largest size, if any is a symbol. `faults` gathers why left sides were ill-formed."""

    each: Iterable[Case]
    bound: int | None = None
    faults: list[str] = field(default_factory=list)


def case_at(instance: Instance, sizes: Sizes) -> Case:
    """Raises ShapeError if the left side or the precondition is ill-formed."""
    shaping = Shaping(sizes)
    lhs, when = shaping(instance.written_lhs), instance.written_when and shaping(instance.written_when)
    variables = tuple(map(shaping, instance.variables))
    try:
        rhs = shaping(instance.written_rhs)
    except ShapeError as error:
        return Case((lhs,), (), variables, when, sizes, str(error))
    # A literal stands for a tensor of any shape, here as in an op.
    if lhs.shape and not variables_of(rhs) and not any(node.op in TENSOR_OPS for node in walk(rhs)):
        rhs = build("broadcast", rhs.type, [rhs], [lhs.shape])
    return Case((lhs,), (rhs,), variables, when, sizes)


def cases_of(instance: Instance, bound: int) -> Cases:
    choices, faults = small_sizes(symbols_of(instance.written_lhs), bound), []

    def each() -> Iterator[Case]:
        for sizes in choices.sizes:
            try:
                yield case_at(instance, sizes)
            except ShapeError as error:
                faults.append(str(error))

    return Cases(each(), choices.bound, faults)
