"""The table of library functions. A call goes to the first whose annotations fit its arguments."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from hlocheck.extractor.symbolic.machine import Machine
from hlocheck.extractor.symbolic.values import Cell, Value


@dataclass(frozen=True)
class Call:
    """`receiver` is the variable that a method is called on, if it is called on one."""

    machine: Machine
    name: str
    template_arguments: tuple[Value, ...] = ()
    receiver: Cell | None = None

    @property
    def template_argument(self) -> Value:
        return self.template_arguments[0] if self.template_arguments else None


@dataclass(frozen=True)
class _Model:
    function: Callable[..., Value]
    classes: tuple[Any, ...]
    required: int
    rest: Any

    def fits(self, arguments: tuple[Value, ...]) -> bool:
        extra = arguments[len(self.classes) :]
        return (
            len(arguments) >= self.required
            and all(map(isinstance, arguments, self.classes))
            and all(self.rest and isinstance(each, self.rest) for each in extra)
        )


_MODELS: dict[str, list[_Model]] = {}
Function = TypeVar("Function", bound=Callable[..., Value])


def models(names: str) -> Callable[[Function], Function]:
    """Each name is `Function`, `scope::Function` or `.method`, whose first argument is its receiver.

    A model returns None for a call that it does not understand after all.
    """

    def register(function: Function) -> Function:
        _, *parameters = inspect.signature(function).parameters.values()
        fixed = [each for each in parameters if each.kind is not each.VAR_POSITIONAL]
        rest = next((each.annotation for each in parameters if each not in fixed), None)
        required = sum(each.default is each.empty for each in fixed)
        model = _Model(function, tuple(each.annotation for each in fixed), required, rest)
        for name in names.split():
            _MODELS.setdefault(name, []).append(model)
        return function

    return register


def is_modelled(name: str) -> bool:
    return name in _MODELS


def run_model(key: str, call: Call, arguments: tuple[Value, ...]) -> Value:
    """None if the call is not understood."""
    results = (model.function(call, *arguments) for model in _MODELS.get(key, ()) if model.fits(arguments))
    return next((result for result in results if result is not None), None)
