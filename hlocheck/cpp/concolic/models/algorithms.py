"""Models of the algorithms of the standard library, each with its twin of Abseil that takes whole
containers."""

from collections.abc import Callable, Iterable
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any

from hlocheck.cpp.concolic.machine.containers import Iterator, Range, Vector, all_equal, elements, numbers
from hlocheck.cpp.concolic.machine.operators import binary, decided, equal, integer, short_circuit, truth
from hlocheck.cpp.concolic.machine.registry import function, queries
from hlocheck.cpp.concolic.machine.types import INT64, between, converted, store, type_of
from hlocheck.cpp.concolic.machine.values import Value, at, copied, read
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.containers import append, ends
from hlocheck.semantics.tensors.algebra import Truth, negated

Model = Callable[..., Any]


def algorithm(names: str, ranges: int = 1, is_query: bool = True) -> Callable[[Model], Model]:
    """The function takes the two ends of each of its first `ranges` arguments."""

    def register(run: Model) -> Model:
        def on_containers(*arguments: Any) -> Any:
            return run(*(end for each in arguments[:ranges] for end in ends(each)), *arguments[ranges:])

        function(names, is_query=is_query)(run)
        function(" ".join(f"c_{each}" for each in names.split()), is_query=is_query)(on_containers)
        return run

    return register


def _places(first: Iterator, last: Iterator) -> list[Any]:
    return [first.item(each) for each in range(len(between(first, last)))]


def _tested(test: Value, *arguments: Any) -> Truth:
    return truth(read(test.call(list(arguments))))


def _every(is_and: bool, tests: Iterable[Callable[[], Truth]]) -> Truth:
    result: Truth = is_and
    for test in tests:
        result = short_circuit(is_and, result, test)
    return result


def _less(compare: Value | None, a: Any, b: Any) -> bool:
    return decided(_tested(compare, a, b) if compare else binary("<", a, b))


def _quantified(is_and: bool, first: Iterator, last: Iterator, test: Value) -> Truth:
    return _every(is_and, (partial(_tested, test, each) for each in _places(first, last)))


def _first(first: Iterator, last: Iterator, answers: Iterable[Any]) -> Iterator:
    return next((first.moved(index) for index, each in enumerate(answers) if decided(each)), last)


algorithm("all_of")(partial(_quantified, True))
algorithm("any_of")(partial(_quantified, False))
algorithm("none_of")(lambda *arguments: negated(_quantified(False, *arguments)))
algorithm("linear_search contains")(
    lambda a, b, x: _every(False, (partial(equal, y, x) for y in between(a, b)))
)
algorithm("find")(lambda a, b, x: _first(a, b, (equal(each, x) for each in between(a, b))))
algorithm("find_if")(lambda a, b, test: _first(a, b, (_tested(test, each) for each in _places(a, b))))
algorithm("adjacent_find")(
    lambda a, b, test=None: _first(
        a, b, (_tested(test, *x) if test else equal(*x) for x in pairwise(between(a, b)))
    )
)
algorithm("count")(lambda a, b, x: sum((integer(equal(each, x)) for each in between(a, b)), 0))
algorithm("count_if")(lambda a, b, test: sum((integer(_tested(test, x)) for x in _places(a, b)), 0))
algorithm("equal", 2)(
    lambda a, b, c, d=None: all_equal(mine := between(a, b), between(c, d or c.moved(len(mine))))
)
algorithm("for_each", is_query=False)(lambda a, b, action: [action.call([each]) for each in _places(a, b)])


@algorithm("is_sorted")
def _is_sorted(first: Iterator, last: Iterator, compare: Value | None = None) -> bool:
    return not any(_less(compare, b, a) for a, b in pairwise(between(first, last)))


def _extreme_at(is_least: bool, first: Iterator, last: Iterator) -> Iterator:
    values, best = between(first, last), 0
    for index, each in enumerate(values):
        best = index if _less(None, *((each, values[best]) if is_least else (values[best], each))) else best
    return first.moved(best)


algorithm("min_element")(partial(_extreme_at, True))
algorithm("max_element")(partial(_extreme_at, False))


def _sorted_values(first: Iterator, last: Iterator) -> list[Any]:
    if not _is_sorted(first, last):
        raise NotRead("an algorithm for sorted lists gets one that is not sorted")
    return between(first, last)


algorithm("binary_search")(lambda a, b, x: any(decided(equal(each, x)) for each in _sorted_values(a, b)))
algorithm("lower_bound")(lambda a, b, x: a.moved(sum(_less(None, each, x) for each in _sorted_values(a, b))))
algorithm("upper_bound")(
    lambda a, b, x: a.moved(sum(not _less(None, x, each) for each in _sorted_values(a, b)))
)


@algorithm("accumulate")
def _accumulate(first: Iterator, last: Iterator, total: Any, combine: Value | None = None) -> Any:
    for each in between(first, last):
        total = converted(
            type_of(total), read(combine.call([total, each])) if combine else binary("+", total, each)
        )
    return total


class BackInserter(Value):
    def __init__(self, vector: Vector) -> None:
        self.vector = vector


def _written(output: Iterator | BackInserter, values: Iterable[Any]) -> Any:
    for value in list(map(copied, values)):
        if isinstance(output, BackInserter):
            append(output.vector, value)
        else:
            store(output.target(), value)
            output = output.moved(1)
    return output


@algorithm("sort stable_sort", is_query=False)
def _sort(first: Iterator, last: Iterator, compare: Value | None = None) -> None:
    _written(first, sorted(between(first, last), key=cmp_to_key(lambda a, b: -_less(compare, a, b))))


def _on_sets(keeps: Callable[[bool, bool], int], *ends_and_output: Any) -> Any:
    """`keeps` says how many copies of a value to write, given whether each list has it."""
    *limits, output = ends_and_output
    a, b = (numbers(Vector(_sorted_values(*limits[start : start + 2]))) for start in (0, 2))
    if len(set(a)) < len(a) or len(set(b)) < len(b):
        raise NotRead("an algorithm for sets gets a list with a value twice")
    return _written(output, (x for x in sorted({*a, *b}) for _ in range(keeps(x in a, x in b))))


_SET_ALGORITHMS: dict[str, Callable[[bool, bool], int]] = {
    "merge": lambda a, b: a + b,
    "set_union": lambda a, b: 1,
    "set_intersection": lambda a, b: a and b,
    "set_difference": lambda a, b: not b,
    "set_symmetric_difference": lambda a, b: a != b,
}
for _name, _keeps in _SET_ALGORITHMS.items():
    algorithm(_name, 2, is_query=False)(partial(_on_sets, _keeps))
_WRITERS: dict[str, Model] = {
    "reverse": lambda a, b: _written(a, between(a, b)[::-1]),
    "iota": lambda a, b, start: _written(a, (binary("+", start, x) for x in range(len(_places(a, b))))),
    "fill": lambda a, b, value: _written(a, [value] * b.binary("-", a, False)),
    "copy": lambda a, b, output: _written(output, between(a, b)),
    "copy_if": lambda a, b, output, test: _written(
        output, (x for x in between(a, b) if decided(_tested(test, x)))
    ),
    "transform": lambda a, b, output, change: _written(
        output, (read(change.call([x])) for x in _places(a, b))
    ),
}
for _name, _run in _WRITERS.items():
    algorithm(_name, is_query=False)(_run)


def is_permutation(axes: list[int]) -> bool:
    return sorted(axes) == list(range(len(axes)))


def permutation_of(value: Any) -> list[int]:
    world.require(is_permutation(axes := numbers(value)), f"{axes} is used as a permutation, and is none")
    return axes


def inverse(axes: list[int]) -> list[int]:
    return list(map(axes.index, range(len(axes))))


def _permuted(values: Range, axes: list[int]) -> Vector:
    world.require(len(elements(values)) == len(axes), "a permutation has another length than its list")
    return Vector((copied(at(elements(values), each)) for each in axes), values.element)


queries(
    "",
    {
        "back_inserter": BackInserter,
        "distance": lambda a, b: b.binary("-", a, False),
        "next": lambda a, count=1: a.binary("+", count, False),
        "prev": lambda a, count=1: a.binary("-", count, False),
        "PositionInContainer": lambda x, value: (
            _first(*ends(x), (equal(y, value) for y in elements(x))).index - x.start
        ),
        "IsPermutation": lambda x: is_permutation(numbers(x)),
        "IsIdentityPermutation": lambda x: numbers(x) == list(range(len(elements(x)))),
        "InversePermutation": lambda x: Vector(inverse(permutation_of(x)), INT64),
        "ComposePermutations": lambda a, b: _permuted(a, numbers(b)),
        "Permute": lambda x, axes: _permuted(x, permutation_of(axes)),
        "PermuteInverse": lambda x, axes: _permuted(x, inverse(permutation_of(axes))),
    },
)
