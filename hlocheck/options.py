"""The options of a run. Each is declared once here, and becomes a keyword of the API and a flag from that."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from hlocheck.errors import InputError, suggest
from hlocheck.ir.kinds import Kind, read_kind

Words = str | Iterable[str]
Kinds = frozenset[Kind]

DEFAULT_ULPS = 4
MAX_ULPS = 1_000_000
MAX_BOUND = 64
MAX_RANK = 5


class Engine(StrEnum):
    AUTO = "auto"
    Z3 = "z3"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


class Backend(StrEnum):
    ANY = "any"
    CPU = "cpu"
    GPU = "gpu"

    def is_among(self, backends: Iterable[str]) -> bool:
        return self is Backend.ANY or self in backends


class Framework(StrEnum):
    JAX = "jax"
    TENSORFLOW = "tensorflow"

    @property
    def title_(self) -> str:
        return "JAX" if self is Framework.JAX else "TensorFlow"


@dataclass(frozen=True)
class Flag:
    """Describes an option to users. A `neutral` one cannot change a verdict, so the cache ignores it."""

    help: str
    metavar: str | None = None
    short: str | None = None
    neutral: bool = False


@dataclass(frozen=True, kw_only=True)
class Options:
    """A field without a `Flag` is set only by hlocheck itself."""

    confirm: Annotated[bool, Flag("Run each counterexample on the real compiler.", neutral=True)] = True
    device: Annotated[Device, Flag("auto: the GPU too, if there is one.", neutral=True)] = Device.AUTO
    framework: Annotated[Framework, Flag("What runs the counterexamples.", neutral=True)] = Framework.JAX
    repro: Annotated[Path | None, Flag("Write a script for each counterexample.", "DIR", neutral=True)] = None
    engine: Annotated[Engine, Flag("z3: search with Z3's floating-point theory alone.")] = Engine.AUTO
    timeout: Annotated[float, Flag("Time for one rule at one type.", "SECONDS")] = 20.0
    jobs: Annotated[int | None, Flag("Worker processes. Default: one a core.", None, "-j", True)] = None
    cluster: Annotated[str | None, Flag("Work on this Dask scheduler.", "ADDRESS", neutral=True)] = None
    cache: Annotated[bool, Flag("Keep results on disk, and use them again.", neutral=True)] = True
    ulps: Annotated[int, Flag("How many values may lie between two close results.")] = DEFAULT_ULPS
    bound: Annotated[int, Flag("The largest size to try, if a proof at every size fails.", "SIZE")] = 3
    rank: Annotated[int, Flag("The highest rank at which C++ is run.", "RANK")] = 3
    backend: Annotated[Backend, Flag("Keep only the rules that can fire in this back end.")] = Backend.ANY
    deny: Annotated[Kinds, Flag("Make a kind an error. Repeatable.", "KIND")] = frozenset()
    allow: Annotated[Kinds, Flag("Make a kind a note. Repeatable.", "KIND")] = frozenset()
    # Work as hard on the kinds that a rule's `expect:` names as on those that decide its verdict.
    pursue_expectations: bool = False
    # Make no further effort to prove `exact`, once an error is found or all are ruled out.
    errors_suffice: bool = False
    # With this off, a tensor rule gets only its bounded proof, which the tests compare the other with.
    tries_every_size: bool = True
    # What is left of `timeout` for one stage of the work on a rule.
    seconds_left: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError("the timeout must be a positive number of seconds")
        if not 0 <= self.ulps <= MAX_ULPS:
            raise InputError(f"ulps must be between 0 and {MAX_ULPS:,}")
        if not 1 <= self.bound <= MAX_BOUND:
            raise InputError(f"the bound must be between 1 and {MAX_BOUND}")
        if not 0 <= self.rank <= MAX_RANK:
            raise InputError(f"the rank must be between 0 and {MAX_RANK}")
        if self.jobs is not None and self.jobs < 1:
            raise InputError("jobs must be 1 or more")
        if both := self.deny & self.allow:
            raise InputError(f"`{min(both)}` is both denied and allowed", "keep one of the two")

    @staticmethod
    def read(given: Mapping[str, Any]) -> "Options":
        """Makes options of the plain values that a user gives, such as `device="GPU"` or `deny="range"`."""
        return Options(**{name: _read(TYPES.get(name), value) for name, value in given.items()})

    @property
    def for_verdicts(self) -> tuple[object, ...]:
        """The values that a verdict may depend on, in a form that is the same in every process."""
        values = (value for name, value in vars(self).items() if not (name in FLAGS and FLAGS[name].neutral))
        return tuple(tuple(sorted(each)) if isinstance(each, frozenset) else each for each in values)

    @property
    def out_of_time(self) -> str:
        """The reason that is given for what the timeout left undecided."""
        return f"the time limit of {self.timeout:g} s ran out"

    @property
    def worker_count(self) -> int:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or min(usable or 1, 16)


_DECLARED = {each.name: get_args(each.type) for each in fields(Options) if get_origin(each.type) is Annotated}
TYPES: dict[str, Any] = {name: type_ for name, (type_, _) in _DECLARED.items()}
FLAGS: dict[str, Flag] = {name: flag for name, (_, flag) in _DECLARED.items()}


def listed(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def is_choice(type_: Any) -> bool:
    return isinstance(type_, type(StrEnum))


def _read(type_: Any, value: Any) -> Any:
    if type_ == Kinds:
        return frozenset(read_kind(name) for each in listed(value) for name in re.findall(r"[^\s,]+", each))
    if type_ == Path | None and value is not None:
        return Path(value)
    if is_choice(type_) and value.lower() not in list(type_):
        raise InputError(f"unknown {type_.__name__.lower()} `{value}`", suggest(value, type_))
    return type_(value.lower()) if is_choice(type_) else value
