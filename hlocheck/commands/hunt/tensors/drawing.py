"""Draws programs at random, with attributes at their edges.

A *recipe* is a list of ops, each with a seed for its attributes and its other operands. Each op is applied to
the result of the one before, so any edit of a recipe gives a program again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from hlocheck.commands.hunt.tensors.programs import MOST_TRIPS, TESTS, Loop, Program, literal, size_of
from hlocheck.ir.node import Interpreter, Node, Shape, constant, variable, variables_of, walk
from hlocheck.ir.types import PRED, TYPES, ElementType
from hlocheck.semantics.evaluate.formats import Array
from hlocheck.semantics.tensors import indexing, movement, reductions
from hlocheck.semantics.tensors.positions import Ints, others
from hlocheck.semantics.tensors.shapes import ShapeError
from hlocheck.semantics.tensors.table import build

S32 = TYPES["s32"]
_NUMBERS = range(-9, 10)
MOST_OF_A_SMALL_TENSOR = 64
_MOST_ELEMENTS, _MOST_READS, _MOST_STEPS = 1 << 16, 400, 5
# Some kernels are used only for large arrays.
_LARGE_SHAPES = ((64, 64), (32, 130), (257, 16), (16, 16, 17), (4, 32, 33), (2, 8, 16, 16), (4100,))
# A window's strides, low and high padding, and two dilations. The first value of each is the plain one.
_LAYOUT = ((1, 2, 2, 3), *[(0, 1, 2, 3, -1, -1, -2)] * 2, *[(1, 2, 2, 3)] * 2)
_SIZES = (1, 1, 2, 2, 2, 3, 3, 4, 5)


@dataclass(frozen=True)
class Recipe:
    type: ElementType
    seed: int
    steps: tuple[tuple[str, int], ...]
    loop_seed: int | None = None
    is_large: bool = False


class _Drawing:
    """Each method in `OPS` puts one op on top of `x`. It may raise ShapeError."""

    def __init__(self, type_: ElementType, seed: int, input_seed: int) -> None:
        self.type, self.random, self._for_inputs = type_, Random(seed), Random(f"{seed} {input_seed}")
        self.inputs: dict[Node, Array] = {}
        self.made: list[Node] = []
        self.indices: list[Node] = []

    def one_of(self, *choices: int) -> int:
        return self.random.choice(choices)

    def each(self, count: int, *choices: int) -> Ints:
        """Mostly the first choice, since few rewrites apply where every attribute is odd."""
        if self.random.random() < 0.45:
            return choices[:1] * count
        return tuple(self.random.choice((choices[0], *choices)) for _ in range(count))

    def some(self, axes: Sequence[int], least: int = 0) -> Ints:
        if len(axes) < least:
            raise ShapeError("too few axes")
        return tuple(self.random.sample(axes, self.random.randint(least, len(axes))))

    def size(self) -> int:
        return 0 if self.random.random() < 0.03 else self.random.choice(_SIZES)

    def given(
        self, type_: ElementType, shape: Shape, choices: Sequence[int], is_constant: bool = False
    ) -> Node:
        varying = shape
        if math.prod(shape) > MOST_OF_A_SMALL_TENSOR:
            axis = self.random.randrange(len(shape))
            varying = tuple(x if at == axis and x < 300 else 1 for at, x in enumerate(shape))
        is_constant &= 0 < math.prod(shape) <= 12
        random = self.random if is_constant else self._for_inputs
        numbers = np.array(random.choices(choices, k=math.prod(varying)), int)
        values = numbers.astype(type_.numpy_name).reshape(varying)
        if is_constant:
            return literal(type_, values)
        self.inputs[node := variable(f"V{len(self.inputs)}", type_, shape)] = values
        return node

    def operand(self, shape: Shape) -> Node:
        alike = [each for each in self.made if each.shape == shape]
        kind = self.random.choice(
            ("given", "given", "given", "again", "constant", "filled", "iota", "broadcast")
        )
        if kind == "again" and alike:
            return self.random.choice(alike)
        if kind == "filled":
            number = literal(
                self.type, np.array(self.one_of(0, 0, 1, -1, 2, 3, -3)).astype(self.type.numpy_name)
            )
            return movement.Broadcast(shape).on(self.type, number) if shape else number
        if kind == "iota" and shape:
            return movement.Iota(shape, self.random.randrange(len(shape))).on(self.type)
        if kind == "broadcast" and shape:
            axes = tuple(sorted(self.some(range(len(shape)))[: len(shape) - 1]))
            return movement.Broadcast(shape, axes).on(self.type, self.operand(tuple(shape[x] for x in axes)))
        return self.given(self.type, shape, _NUMBERS, kind == "constant")

    def index(self, size: int) -> Node:
        if self.indices and self.random.random() < 0.25:
            return self.random.choice(self.indices)
        edges = (0, 0, 1, 1, 2, size - 1, size, size + 1, -1, -2, 2**31 - 1, -(2**31))
        self.indices.append(self.given(S32, (), edges, self.random.random() < 0.35))
        return self.indices[-1]

    def first(self, is_large: bool) -> Node:
        if is_large:
            return self.given(self.type, self.random.choice(_LARGE_SHAPES), _NUMBERS)
        return self.operand(tuple(self.size() for _ in range(self.one_of(1, 1, 2, 2, 2, 3, 3))))

    def slice(self, x: Node) -> Node:
        starts = tuple(
            min(a, size) for a, size in zip(self.each(len(x.shape), 0, 1, 1, 2), x.shape, strict=True)
        )
        cuts = zip(starts, self.each(len(starts), 0, 1, 1, 2, 3), x.shape, strict=True)
        limits = tuple(
            min(size, max(start + self.one_of(0, 1, 1, 1), size - cut)) for start, cut, size in cuts
        )
        return movement.Slice(starts, limits, self.each(len(starts), 1, 2, 3)).on(x.type, x)

    def pad(self, x: Node) -> Node:
        low, high = (self.each(len(x.shape), 0, 1, 1, 2, -1, -2) for _ in range(2))
        value = self.random.choice((constant("0", x.type), self.operand(())))
        return movement.Pad(low, high, self.each(len(low), 0, 1, 2)).on(x.type, x, value)

    def reshape(self, x: Node) -> Node:
        sizes, at = list(x.shape), self.random.randint(0, len(x.shape))
        if self.one_of(0, 1) and (joined := sizes[at : at + self.one_of(2, 2, 3)]):
            sizes[at : at + len(joined)] = [math.prod(joined)]
        if self.one_of(0, 1) and sizes[at:]:
            part = self.random.choice([each for each in (1, 2, 2, 3, 4) if sizes[at] % each == 0])
            sizes[at : at + 1] = [part, sizes[at] // part][:: self.one_of(1, -1)]
        elif self.one_of(0, 1):
            sizes = [each for each in sizes if each != 1]
        return movement.Reshape(tuple(sizes if sizes != list(x.shape) else (*sizes[:at], 1, *sizes[at:]))).on(
            x.type, x
        )

    def transpose(self, x: Node) -> Node:
        return movement.Transpose(self.some(range(len(x.shape)), max(len(x.shape), 2))).on(x.type, x)

    def reverse(self, x: Node) -> Node:
        return movement.Reverse(self.some(range(len(x.shape)), 1)).on(x.type, x)

    def broadcast(self, x: Node) -> Node:
        at = self.random.randint(0, len(x.shape))
        shape = (*x.shape[:at], self.size(), *x.shape[at:])
        return movement.Broadcast(shape, tuple(others([at], len(shape)))).on(x.type, x)

    def concatenate(self, x: Node) -> Node:
        axis = self.some(range(len(x.shape)), 1)[0]
        sizes = (self.one_of(x.shape[axis], self.size()) for _ in range(self.one_of(1, 1, 2)))
        parts = [x, *(self.operand((*x.shape[:axis], each, *x.shape[axis + 1 :])) for each in sizes)]
        return movement.Concatenate(axis).on(x.type, *self.random.sample(parts, len(parts)))

    def _within(self, shape: Shape) -> Shape:
        return tuple(self.one_of(each, min(each, 1), max(each - 1, 0), (each + 1) // 2) for each in shape)

    def dynamic_slice(self, x: Node) -> Node:
        return indexing.DynamicSlice(self._within(x.shape)).on(x.type, x, *map(self.index, x.shape))

    def dynamic_update_slice(self, x: Node) -> Node:
        """`x` is updated, or is written into another tensor, which may be one that it was read from."""
        reads = [each for each in walk(x) if each.op == "dynamic_slice" and each.shape == x.shape]
        if reads and self.one_of(0, 1):
            whole, *starts = self.random.choice(reads).operands
            return indexing.DynamicUpdateSlice().on(x.type, whole, x, *starts)
        if self.one_of(0, 1):
            whole, update = self.operand(tuple(each + self.one_of(0, 1, 2) for each in x.shape)), x
        else:
            whole, update = x, self.operand(self._within(x.shape))
        return indexing.DynamicUpdateSlice().on(x.type, whole, update, *map(self.index, whole.shape))

    def _windows(self, x: Node) -> tuple[Node, Shape, Ints, Ints, Ints, tuple[Ints, Ints]]:
        """Draws what a gather and a scatter share: indices, a window, and four lists of dimensions."""
        mapped, window = self.some(range(len(x.shape)), 1), list(self._within(x.shape))
        batching = tuple(others(mapped, len(x.shape)))[: self.one_of(0, 0, 1)]
        collapsed = tuple(sorted(each for each in self.some(range(len(x.shape))) if each not in batching))
        for each in (*collapsed, *batching):
            window[each] = 1
        batch = [self.size() for _ in range(self.one_of(0, 1, 1, 1, 2))]
        place = self.random.randint(0, len(batch))
        batch[place:place] = [x.shape[each] for each in batching]
        edges = (0, 0, 1, 1, 2, 3, -1, max(x.shape), 2**31 - 1)
        indices = self.given(S32, (*batch, len(mapped)), edges, self.random.random() < 0.35)
        if self.random.random() < 0.15:
            indices = movement.Iota(indices.shape, self.random.randrange(len(batch) + 1)).on(S32)
        count = len(window) - len(collapsed) - len(batching)
        offsets = tuple(sorted(self.random.sample(range(count + len(batch)), count)))
        return indices, tuple(window), offsets, collapsed, mapped, (batching, (place,) * len(batching))

    def gather(self, x: Node) -> Node:
        indices, window, offsets, collapsed, mapped, batching = self._windows(x)
        return indexing.Gather(window, offsets, collapsed, mapped, *batching).on(x.type, x, indices)

    def scatter(self, x: Node) -> Node:
        indices, window, offsets, collapsed, mapped, batching = self._windows(x)
        shape = indexing.Gather(window, offsets, collapsed, mapped, *batching).on(x.type, x, indices).shape
        # XLA leaves open which of two writes to one place comes last.
        reducers = ("add", "add", "max", "min", *["set"] * 4 * (math.prod(indices.shape[:-1]) <= 1))
        op = indexing.Scatter(self.random.choice(reducers), offsets, collapsed, mapped, *batching)
        return op.on(x.type, x, indices, self.operand(shape))

    def _reducer(self) -> tuple[str, Node]:
        """A reducer with its identity, since XLA may apply an initial value any number of times."""
        if self.type.is_float:
            identities = {"max": "-inf", "min": "inf"}
        else:
            limits = np.iinfo(self.type.numpy_name)
            identities = {"max": str(limits.min), "min": str(limits.max), "mul": "1"}
        name, identity = self.random.choice([("add", "0")] * 2 + list(identities.items()))
        return name, constant(identity, self.type)

    def reduce(self, x: Node) -> Node:
        name, identity = self._reducer()
        return reductions.Reduce(tuple(sorted(self.some(range(len(x.shape)), 1))), name).on(
            x.type, x, identity
        )

    def _layout(self, rank: int) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """Few attributes are odd at once, since a special kernel is chosen only if the rest are plain."""
        odd = self.random.sample(range(len(_LAYOUT)), self.one_of(1, 1, 1, 2, 2, 3, 5))
        strides, low, high, base, window = (
            tuple(self.random.choice(values) if at in odd else values[0] for _ in range(rank))
            for at, values in enumerate(_LAYOUT)
        )
        return strides, low, high, base, window

    def reduce_window(self, x: Node) -> Node:
        (name, identity), rank = self._reducer(), len(x.shape)
        sizes = tuple(self.one_of(1, 1, 2, 2, 3, max(each, 1)) for each in x.shape)
        strides, low, high, base, window = self._layout(rank)
        strides = self.random.choice((strides, sizes))  # as in pooling
        return reductions.ReduceWindow(sizes, name, strides, low, high, base, window).on(x.type, x, identity)

    def cumsum(self, x: Node) -> Node:
        return reductions.CumulativeSum(self.some(range(len(x.shape)), 1)[0], 0, self.one_of(0, 1)).on(
            x.type, x
        )

    def dot(self, x: Node) -> Node:
        shared = self.some(range(len(x.shape)), min(len(x.shape), self.one_of(0, 1, 1)))
        rank, batches = len(shared) + self.one_of(0, 1, 1), self.one_of(0, 0, 1) * bool(shared)
        places = self.some(range(rank), rank)[: len(shared)]
        sizes = {place: x.shape[axis] for place, axis in zip(places, shared, strict=True)}
        y = self.operand(tuple(sizes.get(each, self.size()) for each in range(rank)))
        (a, own), (b, other) = self.random.sample([(x, shared), (y, places)], 2)
        return reductions.Dot(own[batches:], other[batches:], own[:batches], other[:batches]).on(x.type, a, b)

    def convolution(self, x: Node) -> Node:
        if len(x.shape) < 3:
            x = movement.Reshape((1,) * (3 - len(x.shape)) + x.shape).on(x.type, x)
        groups = self.random.choice([*[(1, 1)] * 6, (max(x.shape[1], 1), 1), (1, max(x.shape[0], 1))])
        space = [self.one_of(1, 2, 2, 3, max(each, 1)) for each in x.shape[2:]]
        kernel = self.operand((max(groups) * self.one_of(1, 1, 2), x.shape[1] // groups[0], *space))
        strides, low, high, base, window = self._layout(len(space))
        return reductions.Convolution(strides, low, high, base, window, *groups).on(x.type, x, kernel)

    def arithmetic(self, x: Node) -> Node:
        name = self.random.choice(("add", "add", "sub", "mul", "mul", "max", "min", "neg", "abs"))
        operands = [x] if name in ("neg", "abs") else self.random.sample([x, self.operand(x.shape)], 2)
        return build(name, x.type, operands)

    def division(self, x: Node) -> Node:
        """XLA leaves an integer's division by 0, and its overflow at -1, to the back end."""
        if not x.type.is_integer:
            raise ShapeError("a quotient of floats rounds")
        divisor = constant(str(self.one_of(1, 2, 3, 4, *(-2, -3) * x.type.is_signed)), x.type)
        shifted = build("add", x.type, [x, divisor]) if self.one_of(0, 0, 1) else x
        return build(self.random.choice(("div", "rem")), x.type, [shifted, divisor])

    def select(self, x: Node) -> Node:
        a, b = self.random.sample([x, self.operand(x.shape)], 2)
        test = build(self.random.choice(("lt", "le", "ge", "eq", "ne")), PRED, [a, b])
        return build("select", x.type, [test, *self.random.sample([a, b, self.operand(x.shape)], 2)])


OPS: dict[str, Callable[[_Drawing, Node], Node]] = {
    name: getattr(_Drawing, name)
    for name in """slice pad reshape transpose reverse broadcast concatenate dynamic_slice
        dynamic_update_slice gather scatter reduce reduce_window cumsum dot convolution arithmetic division
        select""".split()  # noqa: SIM905
}


# Libraries have kernels for these on large arrays of floats. Those with more attributes count more.
_OF_LIBRARIES = (*["reduce_window"] * 5, *["convolution"] * 4, "dot", "reduce")
_SHARE_FOR_LIBRARIES = 0.45


def terms_of(node: Node) -> int:
    """At most how many elements of each operand go into one of the result."""
    shapes = [each.shape for each in node.operands]
    match node.op:
        case "reduce":
            return math.prod(shapes[0][each] for each in reductions.Reduce.of(node).dimensions)
        case "reduce_window":
            return math.prod(reductions.ReduceWindow.of(node).sizes)
        case "dot":
            return math.prod(shapes[0][each] for each in reductions.Dot.of(node).x_contracting)
        case "cumsum":
            return shapes[0][reductions.CumulativeSum.of(node).dimension]
        case "convolution":
            return math.prod(shapes[1][1:])
    return math.prod(shapes[1][:-1]) if node.op == "scatter" else 1


class Reads(Interpreter[int]):
    """Roughly how much work one element is to evaluate."""

    def interpret(self, node: Node, operands: list[int]) -> int:
        picks_one = node.op in ("tensor", "concatenate", "pad")
        return 1 + max(terms_of(node), 1) * (max(operands) if picks_one else sum(operands)) if operands else 1


class _Magnitudes(Interpreter[float]):
    """Bounds the finite floats of each node, and of every partial sum that leads to it."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self._inputs = program.inputs

    def interpret(self, node: Node, operands: list[float]) -> float:
        if not node.type.is_float:
            return 0
        if node.op in ("var", "const"):
            values = np.asarray(self._inputs[node] if node.op == "var" else node.rounded_literal, float)
            values = np.abs(values[np.isfinite(values)])
            return float(values.max(initial=1)) if (values % 1 == 0).all() else math.inf
        if node.op in ("mul", "dot", "convolution"):
            return max(terms_of(node), 1) * math.prod(operands)
        if node.op == "iota":
            return max(node.shape)
        adds = node.op in ("add", "sub", "scatter", "cumsum") or "add" in node.attributes
        return max(terms_of(node), 1) * sum(operands) if adds else max(operands)


def never_rounds(program: Program) -> bool:
    """Whether each float stays a small whole number, so that any order of the sums gives one result."""
    magnitudes = _Magnitudes(program)
    floats = (each for each in walk(program.meaning) if each.type.is_float)
    return all(magnitudes(each) <= 2.0**each.type.precision for each in floats)


def _looped(program: Program, random: Random) -> Program:
    root, every = program.root, variables_of(program.root)
    states = [each for each in every if (each.type, each.shape) == (root.type, root.shape)]
    state = random.choice(states) if states else variable("State", root.type, root.shape)
    counters = [each for each in every if (each.type, each.shape) == (S32, ()) and each is not state]
    stride, start = random.choice((1, 1, 2, 3, 5, -1, -2)), random.choice((0, 0, 1, 2, -1))
    limit = start + random.randint(-1, 3 * abs(stride)) * (1 if stride > 0 else -1)
    counter = random.choice(counters) if counters else variable("Count", S32, ())
    loop = Loop(state, counter, start, random.choice(list(TESTS)), limit, stride)
    if len(list(loop.counts)) > MOST_TRIPS:
        return program
    if states:
        return replace(program, loop=loop)
    ones = np.ones([min(each, 1) for each in root.shape], root.type.numpy_name)
    return Program(build("add", root.type, [state, root]), {**program.inputs, state: ones}, loop)


def program_of(recipe: Recipe, input_seed: int = 0) -> Program | None:
    """Returns None if no op fits, or if the program is too large to evaluate or may round."""
    drawing = _Drawing(recipe.type, recipe.seed, input_seed)
    drawing.made.append(drawing.first(recipe.is_large))
    for name, seed in recipe.steps:
        drawing.random = Random(seed)
        try:
            made = OPS[name](drawing, drawing.made[-1])
        except ShapeError:
            continue
        drawing.made += [made] * (size_of(made) <= _MOST_ELEMENTS and len(made.shape) <= 4)
    program = Program(drawing.made[-1], drawing.inputs)
    if recipe.loop_seed is not None:
        program = _looped(program, Random(recipe.loop_seed))
    is_of_use = drawing.made[1:] and size_of(program.root) and Reads()(program.meaning) <= _MOST_READS
    return program if is_of_use and never_rounds(program) else None


def _step(random: Random, near: Sequence[tuple[str, int]]) -> tuple[str, int]:
    """Many rewrites join two ops of one kind, so a neighbour's op is favoured."""
    names = [name for name, _ in near] if near and random.random() < 0.25 else list(OPS)
    return random.choice(names), random.getrandbits(32)


def fresh(random: Random, types: Sequence[ElementType]) -> Recipe:
    if random.random() < _SHARE_FOR_LIBRARIES:
        floats = [each for each in types if each.is_float]
        one = random.choice(_OF_LIBRARIES), random.getrandbits(32)
        return Recipe(random.choice([*types, *floats * 4]), random.getrandbits(32), (one,), is_large=True)
    steps = list[tuple[str, int]]()
    for _ in range(random.choice((1, 1, 2, 2, 2, 3, 3, 4))):
        steps.append(_step(random, steps[-2:]))
    loop_seed = random.getrandbits(32) if random.random() < 0.08 else None
    return Recipe(
        random.choice(types), random.getrandbits(32), tuple(steps), loop_seed, random.random() < 0.1
    )


def varied(random: Random, recipe: Recipe) -> Recipe:
    steps, at = list(recipe.steps), random.randrange(len(recipe.steps))
    match random.randrange(5):
        case 0:
            return replace(recipe, seed=random.getrandbits(32))
        case 1 | 2:
            steps[at] = steps[at][0], random.getrandbits(32)
        case 3:
            steps[at] = _step(random, steps)
        case _:
            steps.insert(at + random.randrange(2), _step(random, steps))
    return replace(recipe, steps=tuple(steps[-_MOST_STEPS:]))
