"""A second opinion on the reading of C++: a module for each path goes through the compiled handler."""

import math
import re
import time
from collections import Counter
from itertools import islice, takewhile

import numpy as np

from hlocheck.cpp.concolic.examining import Examination
from hlocheck.cpp.concolic.exploring import precise_paths
from hlocheck.cpp.concolic.judging import Claim, Judge
from hlocheck.cpp.concolic.machine.world import Knowledge, Limits, world
from hlocheck.cpp.concolic.models.instructions import has_changes
from hlocheck.cpp.concolic.runs import Ending, Handler
from hlocheck.cpp.concolic.witnesses import Witnesses
from hlocheck.options import Options
from hlocheck.xla.built.driver import DriverFailed

_DECLINES = "it declines"
_NUMPY_TYPES = {"f": "float", "s": "int", "u": "uint", "c": "complex"}


class Sampling(Examination):
    """Proves nothing, and keeps an example of the 1st, 2nd, 4th, 8th... path to each site."""

    def __init__(self, source, name, most):
        super().__init__(source, name, Options(), lambda _: True)
        self.examples, self._most, self._tried = {}, most, Counter()

    def take(self, outcome, number):
        line = self.handler.program.written.line_at(outcome.sites[0][0]) if outcome.sites else None
        key = line, self.limits.max_rank
        self._tried[key] += outcome.ending is Ending.REWRITE
        is_due = self._tried[key] in {2**at for at in range(self._most)}
        if outcome.ending is Ending.REWRITE and line and is_due:
            for real in islice((x for x in self._refined(outcome, number) if not isinstance(x, str)), 1):
                assignment = {each: values[0] for each, values in real.rewrite.domains}
                if found := self.witnesses.example(real, Claim(real.rewrite, False, True), assignment):
                    self.examples[found.example.module] = line, found.example


class Declining(Handler):
    """Ends in a crash wherever it changes nothing, since only a rewrite or a crash has a module."""

    def _comes_through(self, steps, frame):
        super()._comes_through(steps, frame)
        world.require(has_changes(), _DECLINES)


def declined(source, name, seconds):
    """Yields examples of inputs that a handler was read to leave alone, those that it asks most about first."""
    own, judge, end = source.handlers[name], Judge(Options()), time.monotonic() + seconds / 2
    handler = Declining(own.program, own.function, own.defaults, own.oracle)
    paths = takewhile(lambda _: time.monotonic() < end, precise_paths(handler, Knowledge(), Limits(2)))
    by_last_question = {}
    for each in (x for x in paths if x.message == _DECLINES and x.rewrite):
        by_last_question.setdefault(
            (each.offsets, (each.forks[-1:] and each.forks[-1].label[0]) or len(each.trail)), each
        )
    end = time.monotonic() + seconds / 2
    for each in sorted(by_last_question.values(), key=lambda x: -len(x.trail)):
        assignment = {x: values[0] for x, values in each.rewrite.domains}
        if time.monotonic() < end and (
            found := Witnesses(handler, judge, 2).example(each, Claim(each.rewrite, False, True), assignment)
        ):
            yield from [found.example] * (found.result.findings[0].remark == _DECLINES)


def opinion_of_a_declined(driver, example):
    settings = driver.settings(example.result.requires)
    try:
        given = driver.verified(example.module, settings)
    except DriverFailed:
        return "not tried: XLA refuses the module"
    if "results = " in example.module:
        return "not tried: the handled instruction is not the root"
    try:
        built = driver.simplified(example.module, settings, is_root_only=True)
    except DriverFailed as failure:
        return f"MISMATCH: the handler fails: {failure}"
    return (
        "left alone"
        if _live_opcodes(built) == _live_opcodes(given)
        else f"MISMATCH: it is rewritten to {built}"
    )


def _live_opcodes(module):
    """The opcodes that the entry's root depends on, each with its shape."""
    entry = module[module.index("ENTRY") :]
    found = re.findall(r"(ROOT )?%?([\w.-]+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)", entry)
    lines = {
        name: (opcode, re.sub(r"\{.*?\}", "", shape), operands) for _, name, shape, opcode, operands in found
    }
    live, waiting = {}, [name for is_root, name, *_ in found if is_root]
    while waiting:
        name = waiting.pop()
        live[name] = lines[name][:2]
        waiting += (
            each
            for each in re.findall(r"[A-Za-z_][\w.-]*", lines[name][2])
            if each in lines and each not in live
        )
    return set(live.values())


def inputs_for(example, seed):
    """Small whole numbers, so that the order of a sum does not matter."""
    draw, arrays = np.random.default_rng(seed), []
    for each in example.parameters:
        values = draw.integers(0, 2 if each.type.name == "pred" else 4, math.prod(each.shape))
        if each.type.name == "bf16":
            arrays.append((values.astype("float32").view("uint32") >> 16).astype("uint16").tobytes())
        else:
            kind = (
                "bool" if each.type.name == "pred" else _NUMPY_TYPES[each.type.name[0]] + each.type.name[1:]
            )
            arrays.append(values.astype(kind).tobytes())
    return arrays


def values_of(driver, module, example):
    return [driver.evaluated(module, inputs_for(example, seed)) for seed in range(2)]


def opinion(driver, example):
    """An opinion that starts with `MISMATCH` is a fault of the reading."""
    settings = driver.settings(example.result.requires)
    if "results = " in example.module:
        return "not tried: the handled instruction is not the root"
    try:
        driver.verified(example.module, settings)
    except DriverFailed as failure:
        return f"MISMATCH: XLA refuses the module: {failure}"
    try:
        built = driver.simplified(example.module, settings, is_root_only=True)
    except DriverFailed as failure:
        return f"MISMATCH: the handler fails: {failure}" if example.rule else "fails, as was read"
    if not example.rule:
        return "MISMATCH: the handler does not fail"
    if not example.after:
        return "not tried: it makes a constant that is not modelled"
    try:
        expected = driver.verified(example.after)
    except DriverFailed as failure:
        return f"MISMATCH: XLA refuses what was read: {failure}"
    try:
        if values_of(driver, built, example) != values_of(driver, expected, example):
            return "MISMATCH: other values"
    except DriverFailed:
        return (
            "the same ops, not evaluated"
            if _live_opcodes(built) == _live_opcodes(expected)
            else "MISMATCH: other ops"
        )
    return (
        "the same ops and values"
        if _live_opcodes(built) == _live_opcodes(expected)
        else "the same values, by other ops"
    )
