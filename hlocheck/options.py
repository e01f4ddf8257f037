"""The settings of a run."""

import math
import os
from dataclasses import dataclass
from enum import StrEnum

from hlocheck.errors import InputError
from hlocheck.ir.kinds import Kind


class Engine(StrEnum):
    AUTO = "auto"
    Z3 = "z3"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


class Framework(StrEnum):
    JAX = "jax"
    TENSORFLOW = "tensorflow"

    @property
    def title_(self) -> str:
        return "JAX" if self is Framework.JAX else "TensorFlow"


DEFAULT_TIMEOUT = 20.0
DEFAULT_GUARD_TIMEOUT = 50.0
DEFAULT_CHECK_TIMEOUT = 5.0
DEFAULT_HUNT_TIMEOUT = 3.0
DEFAULT_HUNT_TYPES = ("f32", "s32")
DEFAULT_BUDGET = 60.0
DEFAULT_VARIANTS = 24
DEFAULT_BOUND = 3
MAX_BOUND = 64
DEFAULT_ULPS = 4
MAX_ULPS = 1_000_000


@dataclass(frozen=True)
class Options:
    engine: Engine = Engine.AUTO
    timeout: float = DEFAULT_TIMEOUT  # seconds for one rule at one type
    ulps: int = DEFAULT_ULPS
    deny: frozenset[Kind] = frozenset()
    allow: frozenset[Kind] = frozenset()
    confirm: bool = True
    device: Device = Device.AUTO
    jobs: int | None = None
    # Work as hard on the kinds that a rule's `expect:` names as on those that decide its verdict.
    pursue_expectations: bool = False
    # Make no further effort to prove `exact`, once an error is found or all are ruled out.
    errors_suffice: bool = False
    bound: int = DEFAULT_BOUND  # the largest value of a symbolic size
    framework: Framework = Framework.JAX
    cache: bool = False
    cluster: str | None = None  # the address of a Dask scheduler

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError("the timeout must be a positive number of seconds")
        if not 0 <= self.ulps <= MAX_ULPS:
            raise InputError(f"ulps must be between 0 and {MAX_ULPS:,}")
        if not 1 <= self.bound <= MAX_BOUND:
            raise InputError(f"the bound must be between 1 and {MAX_BOUND}")
        if self.jobs is not None and self.jobs < 1:
            raise InputError("jobs must be 1 or more")
        if both := self.deny & self.allow:
            raise InputError(f"`{min(both)}` is both denied and allowed", "keep one of the two")

    @property
    def for_verdicts(self) -> tuple[object, ...]:
        """The settings that a verdict may depend on."""
        kinds = tuple(sorted(self.deny)), tuple(sorted(self.allow))
        return (
            self.engine,
            self.timeout,
            self.ulps,
            kinds,
            self.pursue_expectations,
            self.errors_suffice,
            self.bound,
        )

    @property
    def out_of_time(self) -> str:
        """The reason for what the timeout left undecided."""
        return f"the time limit of {self.timeout:g} s ran out"

    @property
    def worker_count(self) -> int:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or min(usable or 1, 16)
