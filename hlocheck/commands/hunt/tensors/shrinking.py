"""Reduces a program that shows a fault to a small one that still shows one of that kind."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hlocheck.commands.hunt.tensors.compiler import Compiler, Fault
from hlocheck.commands.hunt.tensors.drawing import MOST_OF_A_SMALL_TENSOR, never_rounds
from hlocheck.commands.hunt.tensors.programs import Program, size_of
from hlocheck.ir.node import Node, substituted, variable
from hlocheck.prover.tensor.evaluating import NoValue
from hlocheck.semantics.evaluate.formats import Array
from hlocheck.semantics.tensors.movement import Pad, Slice
from hlocheck.semantics.tensors.reductions import Convolution, ReduceWindow
from hlocheck.semantics.tensors.shapes import ShapeError
from hlocheck.semantics.tensors.table import tensor_op
from hlocheck.xla.hlo.writer import with_shapes

_MOST_TRIES = 60
_USUAL = {"strides": 1, "low": 0, "high": 0, "interior": 0, "base_dilations": 1, "window_dilations": 1}


def kind_of_failure(message: str) -> str:
    """The place in XLA's source if the message has one, and otherwise its words."""
    place = re.search(r"\w+\.(?:cc|h):\d+", message)
    return place[0] if place else re.sub(r"\S*[\d%\[]\S*", "", message)[:60]


def _values_of(program: Program, node: Node) -> Iterator[Array]:
    """Yields values for an input that takes the place of a step: those of the step first."""
    if size_of(node) <= MOST_OF_A_SMALL_TENSOR and not program.loop:
        with suppress(NoValue):
            values = [program.element(each, node) for each in np.ndindex(node.shape)]
            yield np.array(values, node.type.numpy_name).reshape(node.shape)
            return
    yield np.ones([min(each, 1) for each in node.shape], node.type.numpy_name)
    last = [min(size, 1) if axis + 1 < len(node.shape) else size for axis, size in enumerate(node.shape)]
    if np.prod(last) < 300:
        yield (np.arange(np.prod(last, dtype=int)) % 7 + 1).astype(node.type.numpy_name).reshape(last)


def _with_usual_attributes(node: Node) -> Iterator[Node]:
    if isinstance(op := tensor_op(node), ReduceWindow | Convolution | Pad | Slice):
        for name, usual in _USUAL.items():
            if set(values := getattr(op, name, ())) - {usual}:
                with suppress(ShapeError):
                    changes: dict[str, Any] = {name: (usual,) * len(values)}
                    yield replace(op, **changes).on(node.type, *node.operands)


def _smaller(program: Program) -> Iterator[Program]:
    root, steps = program.root, program.steps
    if loop := program.loop:
        count = np.array(loop.start, loop.counter.type.numpy_name)
        yield Program(root, {**program.inputs, loop.counter: count})
    else:
        yield from (replace(program, root=each) for each in steps[:-1] if size_of(each))
    for step in steps[-2::-1]:
        new = variable(f"V{len(program.inputs)}x", step.type, step.shape)
        for values in _values_of(program, step):
            yield Program(substituted(root, {step: new}), {**program.inputs, new: values}, loop).renamed()
    for step in steps:
        alike = (
            each for each in step.operands[:3] if (each.type, len(each.shape)) == (step.type, len(step.shape))
        )
        for other in (*alike, *_with_usual_attributes(step)):
            with suppress(ShapeError):
                if size_of(new := with_shapes(root, {step: other})) and (not loop or new.shape == root.shape):
                    yield replace(program, root=new)
    for each in program.parameters:
        if program.inputs[each].size > 4:
            ones = np.ones([1] * len(each.shape), each.type.numpy_name)
            yield replace(program, inputs={**program.inputs, each: ones})


def shrunk(compiler: Compiler, program: Program, fault: Fault) -> tuple[Program, Fault]:
    kind, tries = kind_of_failure(fault.message), 0
    while True:
        for each in (x for x in _smaller(program) if x.steps and never_rounds(x)):
            if (tries := tries + 1) > _MOST_TRIES:
                return program, fault
            if (found := compiler.fault(each, {}, fault.index)) and kind_of_failure(found.message) == kind:
                program, fault = each, found
                break
        else:
            return program, fault
