"""One round of the search, in a worker. It draws programs, and has both judges look at them."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from hlocheck.commands.check.modules import check_modules
from hlocheck.commands.hunt.tensors import drawing
from hlocheck.commands.hunt.tensors.causes import by_name, cause_of, features_of
from hlocheck.commands.hunt.tensors.compiler import Compiler, Fault, fault_in
from hlocheck.commands.hunt.tensors.programs import Program
from hlocheck.commands.hunt.tensors.search import Cause, Search
from hlocheck.commands.hunt.tensors.shrinking import kind_of_failure, shrunk
from hlocheck.errors import InputError
from hlocheck.ir.kinds import Level
from hlocheck.ir.types import ElementType
from hlocheck.options import Device, Options
from hlocheck.prover.tensor.arrays import dense, read_tensor
from hlocheck.xla.hlo.sources import ModuleText, Pair
from hlocheck.xla.installed.compiler import without
from hlocheck.xla.installed.forking import Failure

_SHARE_OF_FRESH_PROGRAMS, _SHARE_OF_THE_PROVER = 0.6, 0.15
_SECONDS_A_PROOF = 0.5
_INDEXING, _INPUTS_FOR_INDICES = ("dynamic_slice", "dynamic_update_slice", "gather", "scatter"), 4
# After so many reduced programs with one cause, a program that looks like them is only counted.
_SIGHTINGS_TO_TRUST = 2
_OPCODE = re.compile(r" = \S+ ([a-z-]+)\(")


def _change_of_ops(before: str, after: str) -> str:
    """Stands for the rewrites that fired, by the ops that went and came."""
    old, new = (Counter(_OPCODE.findall(each)) for each in (before, after))
    gone, come = (sorted(set(each) - {"constant", "parameter"}) for each in (old - new, new - old))
    return f"{' '.join(gone)} => {' '.join(come)}"


class _Round:
    def __init__(self, compiler: Compiler, known: Search, options: Options) -> None:
        self._compiler, self._known, self.news = compiler, known, Search()
        self._options = replace(options, timeout=min(options.timeout, _SECONDS_A_PROOF))
        self._start, self._proving = time.monotonic(), 0.0

    def _is_another_sighting(self, cause: Cause, program: Program, fault: Fault) -> bool:
        if self._known.sightings[cause] + self.news.sightings[cause] < _SIGHTINGS_TO_TRUST:
            return False
        if cause.failure != kind_of_failure(fault.message) or not cause.features <= features_of(program):
            return False
        if cause.failure or cause.features != features_of(program):
            return bool(cause.failure)
        return not cause.compiler_pass or self._compiler.is_right(
            program, without(cause.compiler_pass), fault
        )

    def _note(self, program: Program, fault: Fault) -> None:
        causes = self._known.causes + self.news.causes
        if not (cause := next((x for x in causes if self._is_another_sighting(x, program, fault)), None)):
            # The script dumps nothing, so the fault must show without dumps too.
            if not (again := self._compiler.fault(program, {}, fault.index)):
                return
            cause = cause_of(self._compiler, *shrunk(self._compiler, program, again), causes)
            self.news.causes += [cause] * (cause not in causes)
        self.news.sightings[cause] += 1

    def _counterexamples(self, program: Program, before: str, after: str) -> Iterator[Program]:
        """Yields the program with the inputs at which the prover tells two modules apart."""
        pair = Pair(ModuleText(before, "before"), ModuleText(after, "after"), is_one_compilation=True)
        with suppress(InputError):
            *_, checked = check_modules(pair, self._options)
            self.news.counts["sent to the prover"] += 1
            for finding in (each for each in checked.findings if each.level is Level.ERROR):
                inputs = dict(program.inputs)
                for parameter, own in by_name(program, pair.read()[0].parameters).items():
                    if (parameter.type, parameter.shape) == (own.type, own.shape):
                        bits = dense(read_tensor(parameter, finding.inputs[parameter.label]), own.shape)
                        inputs[own] = bits[..., 0].astype(f"uint{own.type.bits}").view(own.type.numpy_name)
                yield replace(program, inputs=inputs)

    def _ask_the_prover(self, program: Program, before: str, after: str) -> None:
        started = time.monotonic()
        suspects = [x for x in self._counterexamples(program, before, after) if drawing.never_rounds(x)]
        self._proving += time.monotonic() - started
        for each in suspects:
            if fault := self._compiler.fault(each, {}):
                self._note(each, fault)

    def try_one(self, recipe: drawing.Recipe) -> None:
        if not (program := drawing.program_of(recipe)):
            return
        has_indices = any(each.op in _INDEXING for each in program.steps)
        twins = [
            x for at in range(1, _INPUTS_FOR_INDICES * has_indices) if (x := drawing.program_of(recipe, at))
        ]
        outcome = self._compiler.watched(program, *twins)
        if isinstance(first := outcome.results[0], Failure) and not first.is_internal:
            self.news.counts["refused"] += 1
            return
        self.news.counts.update(programs=1, rewritten=bool(outcome.steps))
        for each, result in zip((program, *twins), outcome.results, strict=False):
            if fault := fault_in(each, result):
                self._note(each, fault)
                return
        is_small = all(each.size <= drawing.MOST_OF_A_SMALL_TENSOR for each in program.arrays.values())
        for step in outcome.steps:
            change = _change_of_ops(*step)
            if change not in self._known.rewrites and change not in self.news.rewrites:
                self.news.rewrites[change] = recipe
                has_time = self._proving < _SHARE_OF_THE_PROVER * (time.monotonic() - self._start)
                if is_small and has_time and program.parameters:
                    self._ask_the_prover(program, *step)


def search_for(
    seconds: float, seed: str, types: Sequence[ElementType], known: Search, options: Options
) -> Iterator[Search | Failure]:
    """Yields the news so far after each cause that it finds, and at the end."""
    np.seterr(all="ignore")
    random, compiler = Random(seed), Compiler(None if options.device is Device.AUTO else options.device.value)
    with compiler:
        if isinstance(compiler.device, Failure):
            yield compiler.device
            return
        end, this, told = time.monotonic() + seconds, _Round(compiler, known, options), 0
        recipes = list(known.rewrites.values())
        while time.monotonic() < end or not this.news.counts:
            pool = [*recipes, *this.news.rewrites.values()]
            is_fresh = not pool or random.random() < _SHARE_OF_FRESH_PROGRAMS
            this.try_one(
                drawing.fresh(random, types) if is_fresh else drawing.varied(random, random.choice(pool))
            )
            if len(this.news.causes) > told:
                told = len(this.news.causes)
                yield this.news
        yield this.news
