"""A tensor program with its inputs: what it must give, and its source in JAX."""

import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hlocheck.ir.node import Node, constant, lettered, substituted, variables_of, walk
from hlocheck.ir.types import ElementType
from hlocheck.prover.tensor.evaluating import element_of
from hlocheck.results.records import Values
from hlocheck.semantics.evaluate.formats import Array
from hlocheck.semantics.tensors.movement import Stack
from hlocheck.semantics.tensors.positions import Ints
from hlocheck.xla.confirmation import script
from hlocheck.xla.confirmation.literals import dtype_source, input_source

TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
MOST_TRIPS = 3


def spelled(values: Array) -> Values:
    return list(map(spelled, values)) if np.ndim(values) else str(values).lower()


def literal(type_: ElementType, values: Array) -> Node:
    numbers = [constant(str(each), type_) for each in np.ravel(values)]
    return Stack(np.shape(values)).on(type_, *numbers) if np.ndim(values) else numbers[0]


@dataclass(frozen=True)
class Loop:
    """Feeds a program's result back into the variable `state`, while `counter` passes a test."""

    state: Node
    counter: Node
    start: int
    test: str
    limit: int
    stride: int

    @property
    def counts(self) -> Iterator[int]:
        """It stops one past `MOST_TRIPS`, even if the loop would not."""
        for count in range(self.start, self.start + (MOST_TRIPS + 1) * self.stride, self.stride):
            if not TESTS[self.test](count, self.limit):
                return
            yield count


class _Body(script.Body):
    def interpret(self, node: Node, operands: list[str]) -> str:
        if node.op == Stack.name:
            return (
                f"np.array([{', '.join(x.label for x in node.operands)}], {node.type}).reshape({node.shape})"
            )
        return super().interpret(node, operands)

    def line(self, expression: str) -> str:
        # XLA clamps the indices in both modes, but only in this one does JAX say so.
        return super().line(expression.replace("promise_in_bounds", "clip"))


@dataclass(frozen=True, eq=False)
class Program:
    """An input has length 1 along each axis on which it repeats."""

    root: Node
    inputs: Mapping[Node, Array]
    loop: Loop | None = None

    @cached_property
    def meaning(self) -> Node:
        """The program as one expression, with its loop unrolled."""
        if not (loop := self.loop):
            return self.root
        state = loop.state
        for count in loop.counts:
            counter = constant(str(count), loop.counter.type)
            state = substituted(self.root, {loop.state: state, loop.counter: counter})
        return state

    @cached_property
    def parameters(self) -> list[Node]:
        every = variables_of(self.root, self.loop.state if self.loop else None)
        return [each for each in every if not self.loop or each is not self.loop.counter]

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return {each.label: np.broadcast_to(self.inputs[each], each.shape) for each in self.parameters}

    @property
    def steps(self) -> list[Node]:
        return [each for each in walk(self.root) if each.op not in ("var", "const", Stack.name)]

    def renamed(self) -> "Program":
        names = lettered(self.root, *((self.loop.state, self.loop.counter) if self.loop else ()))
        loop = self.loop and replace(
            self.loop, state=names[self.loop.state], counter=names[self.loop.counter]
        )
        inputs = {names[each]: self.inputs[each] for each in self.parameters}
        return Program(substituted(self.root, names), inputs, loop)

    def element(self, index: Ints, node: Node | None = None) -> Array:
        """By hlocheck's own evaluation. Raises NoValue."""
        return element_of(node or self.meaning, self.arrays, index)[0]

    @cached_property
    def source(self) -> str:
        """Defines the function `f`."""
        body, names = _Body(), ", ".join(each.label for each in self.parameters)
        result = body(self.root)
        lines = [*body.lines, f"return {result}"]
        if loop := self.loop:
            count, state = loop.counter.label, loop.state.label
            lines = [
                "def step(carried):",
                *(f"    {each}" for each in (f"{count}, {state} = carried", *body.lines)),
                f"    return {count} + {loop.stride}, {result}",
                f"first = np.int32({loop.start}), {state}",
                f"return lax.while_loop(lambda carried: carried[0] {loop.test} {loop.limit}, step, first)[1]",
            ]
        types = "".join(f"{x} = {dtype_source(x)}\n" for x in dict.fromkeys(y.type for y in walk(self.root)))
        return f"{script.IMPORTS}{types}\n\ndef f({names}):\n" + "".join(f"    {each}\n" for each in lines)

    @property
    def spelled_inputs(self) -> dict[str, Values]:
        return {each.label: spelled(self.inputs[each]) for each in self.parameters}

    def script(self, index: Ints = (), expected: Array = None, is_eager: bool = False) -> str:
        """Prints an element beside the `expected` one. With none, it only compiles and runs the program."""
        given = self.spelled_inputs
        values = "".join(f"    {input_source(x, given[x.label])},\n" for x in self.parameters)
        at = f"[{', '.join(map(str, index))}]" * bool(index)
        lines = [
            f'print("expected   ", "{expected}")' * (expected is not None),
            f'print("with jit   ", jax.jit(f)(*arguments){at})',
            f'print("without jit", f(*jax.device_put(arguments)){at})' * is_eager,
        ]
        return f"{self.source}\n\narguments = [\n{values}]\n" + "".join(f"{x}\n" for x in lines if x)


def size_of(node: Node) -> int:
    return math.prod(node.shape)
