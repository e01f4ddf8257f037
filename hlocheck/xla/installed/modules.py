"""Has the installed XLA convert or simplify a user's module."""

from collections.abc import Iterator

from jaxlib import _hlo, _jax

from hlocheck.results.records import Crash
from hlocheck.xla.hlo.crashes import crash_on
from hlocheck.xla.hlo.sources import ModuleText, Pair
from hlocheck.xla.installed.compiler import simplified
from hlocheck.xla.installed.crashes import reduce_failure


def as_hlo(module: ModuleText) -> Iterator[ModuleText | str]:
    """Yields a module of StableHLO as XLA turns it into HLO, or why XLA refuses it."""
    try:
        computation = _jax.mlir.mlir_module_to_xla_computation(module.text, False, False)
    except RuntimeError as error:
        yield str(error)
        return
    options = _hlo.HloPrintOptions.short_parsable()
    options.print_metadata = options.print_large_constants = True
    yield ModuleText(computation.get_hlo_module().to_string(options), f"{module.file} (as HLO)")


def simplify(module: ModuleText) -> Iterator[Pair | Crash | str]:
    """Yields the module before and after the simplifier, or a crash, or why XLA refuses the module."""
    result = simplified(module.text)
    message = result.failure.message if result.failure else "the simplifier did not run"
    if result.before is None:
        yield message
    elif result.after is None:
        reduced = reduce_failure(result.before)
        yield crash_on(reduced.text if reduced else module.text, message)
    else:
        before = ModuleText(result.before, f"{module.file} (as the simplifier got it)")
        yield Pair(before, ModuleText(result.after, f"{module.file} (simplified)"), given=module)
