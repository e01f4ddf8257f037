"""The jobs that name the simplifier's rewrite from its dumps. Slow imports are put off until one runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from hlocheck.ir.kinds import Kind
from hlocheck.ir.rule import Rule
from hlocheck.ir.values import read_bits
from hlocheck.options import Options
from hlocheck.results.explain import Culprit
from hlocheck.results.records import Crash
from hlocheck.xla.hlo.crashes import crash_on
from hlocheck.xla.hlo.dumps import steps_in
from hlocheck.xla.hlo.parser import parse_module
from hlocheck.xla.installed.crashes import reduce_failure

if TYPE_CHECKING:
    from hlocheck.commands.explain.suspects import Suspect

_OPTIONS = Options(timeout=1.5, errors_suffice=True)


def reduced_failure(folder: Path, message: str) -> Iterator[Crash]:
    """Yields a small module on which the compiler fails. This forks, so its worker must have run no JAX."""
    steps = steps_in(folder)
    for step in [each for each in steps if not each.after] or steps[:1]:
        reduced = reduce_failure(text := step.before.read_text())
        yield crash_on(reduced.text if reduced else text, message)


def find_suspects(folder: Path, arguments: list[Any], platform: str) -> Iterator["Suspect | None"]:
    """Yields suspects, up to the first step with a large change. None marks what could not be examined."""
    from hlocheck.commands.explain.suspects import Examination

    jax.config.update("jax_default_device", jax.devices(platform)[0])
    yield from [None] * (not steps_in(folder))
    for step in steps_in(folder):
        before, after = step.before.read_text(), step.after.read_text() if step.after else None
        if after and before != after:
            try:
                examination = Examination(parse_module(before, "dump"), parse_module(after, "dump"), platform)
                found = list(examination.suspects([arguments]))
            except Exception:  # a module with a callback, say, cannot be run here
                found = [None]
            yield from found
            if any(each and each.is_far for each in found):
                return


def _kind_at(scalar: Rule | None, values: dict[str, str]) -> Kind | None:
    """The kind of difference that an elementwise rule shows at these values."""
    from hlocheck.prover.scalar.classify import Difference, classify
    from hlocheck.semantics.ops.instance import Instance

    with suppress(ValueError, KeyError):
        if scalar and (instance := Instance(scalar, scalar.types[0])).is_scalar:
            inputs = {each.label: read_bits(each.type, values[each.label]) for each in instance.variables}
            judged = classify(instance, inputs, _OPTIONS.ulps, agree=lambda _: False)
            return judged.kind if isinstance(judged, Difference) else None
    return None


def judge(suspect: "Suspect") -> Iterator[Culprit]:
    """Verifies a suspect, in its smallest form that is not plainly more general than the actual rewrite."""
    from hlocheck.commands.check.local import LocalRewrites
    from hlocheck.commands.check.rewrites import as_elementwise
    from hlocheck.xla.corpus import entry_for

    local, choices = LocalRewrites(_OPTIONS), []
    for form in suspect.forms:
        scalar, result = as_elementwise(form.rule), local.result_of(form.rule)
        entry = entry_for(scalar.lhs, scalar.rhs, is_sure=True) if scalar else None
        choices.append((form, result, entry))
        if entry or all(each.kind is not Kind.VALUE for each in result.findings):
            break
    else:
        is_bare = all(not each.operands for each in suspect.forms[0].rule.lhs.operands)
        form, result, entry = choices[: 1 + is_bare][-1]
    named, kind = (
        replace(result, name=entry.name if entry else "rewrite"),
        _kind_at(as_elementwise(form.rule), form.values),
    )
    yield Culprit(
        **vars(named), values=form.values, lhs=suspect.lhs, rhs=suspect.rhs, corpus=entry, kind=kind
    )
