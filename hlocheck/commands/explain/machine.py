"""Compiles and runs code. Each worker has a machine, and the caller has one for code that is `local`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from hlocheck.commands.explain.comparison import Array, distance
from hlocheck.commands.explain.plans import Code, Instruction, NudgedRun, PlainRun, Plan, TooLong
from hlocheck.commands.explain.shortcuts import by_numpy
from hlocheck.xla.installed.compiler import WITHOUT_SIMPLIFIER, compiled
from hlocheck.xla.installed.forking import Failure, gist

Options = Mapping[str, Any]


class Machine:
    """Each method returns a `Failure` in place of an error of XLA."""

    def __init__(self, platform: str) -> None:
        self._platform = platform
        self._compiled: dict[object, Callable[..., list[Array]] | Failure] = {}
        self._latest: tuple[int, PlainRun] | None = None

    def _compile(self, code: Code, options: Options) -> Callable[..., list[Array]]:
        if code.local:
            return code.local(options)
        executable, device = (
            compiled(code.stablehlo, dict(options), self._platform, code.devices),
            jax.devices(self._platform)[0],
        )
        return lambda *arrays: [
            np.asarray(x) for x in executable.execute(jax.device_put(list(arrays), device))
        ]

    def _callable(self, code: Code, options: Options) -> Callable[..., list[Array]] | Failure:
        if (key := (code.stablehlo, code.local, *options.items())) not in self._compiled:
            try:
                self._compiled[key] = self._compile(code, options)
            except jax.errors.JaxRuntimeError as error:
                self._compiled[key] = Failure(gist(str(error)), is_crash=False)
        return self._compiled[key]

    def compile(self, codes: Sequence[Code], options: Options) -> Failure | None:
        results = (self._callable(each, options) for each in codes)
        return next((each for each in results if isinstance(each, Failure)), None)

    def run(self, code: Code, options: Options, arguments: list[Array]) -> list[Array] | Failure:
        function = self._callable(code, options)
        try:
            return function if isinstance(function, Failure) else function(*arguments)
        except jax.errors.JaxRuntimeError as error:
            return Failure(gist(str(error)), is_crash=False)

    def _op(self, is_eager: bool, op: Instruction, operands: list[Array]) -> list[Array]:
        if not (code := op.code):
            return [by_numpy(op.name, op.numbers, operands, flushes=self._platform == "cpu")]
        results = self.run(code, {} if is_eager else WITHOUT_SIMPLIFIER, operands)
        # Some ops rely on the simplifier to bring them into a form that the back end takes.
        if isinstance(results, Failure) and isinstance(results := self.run(code, {}, operands), Failure):
            raise RuntimeError(results.message)
        return results

    def op_by_op(self, key: int, plan: Plan, arguments: list[Array], wanted: str) -> Any:
        """Returns the results, and the attribute of the run that is `wanted`, if one is."""
        run = PlainRun(partial(self._op, plan.is_eager))
        try:
            results = run(plan, arguments)
        except (TooLong, RuntimeError) as error:
            return Failure(str(error) or "its loops are too long", is_crash=False)
        self._latest = key, run
        return results, getattr(run, wanted, None)

    def spread(
        self, key: int, plan: Plan, arguments: list[Array], results: list[Array], seeds: range
    ) -> list[Array]:
        """How far each element of the plain run's results moves, at most, in some nudged runs."""
        if not self._latest or self._latest[0] != key:
            self.op_by_op(key, plan, arguments, "")
        assert self._latest
        runs = [
            NudgedRun(partial(self._op, plan.is_eager), self._latest[1], seed, self._platform != "cpu")(
                plan, arguments
            )
            for seed in seeds
        ]
        return [np.max([distance(each, run[at]) for run in runs], axis=0) for at, each in enumerate(results)]


@cache
def _machine(platform: str, devices: int) -> Machine:
    jax.config.update("jax_enable_x64", True)
    if platform == "cpu":
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", devices)
    np.seterr(all="ignore")
    return Machine(platform)


def ask(platform: str, devices: int, method: str, *arguments: Any) -> Iterator[Any]:
    """The job through which a worker's machine is used."""
    yield getattr(_machine(platform, devices), method)(*arguments)
