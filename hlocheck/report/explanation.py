"""Renders the result of `explain`, which says why a function changes under jit."""

from collections.abc import Iterator

from rich.text import Text

from hlocheck.report.style import line
from hlocheck.report.text import verdict_label
from hlocheck.results.explain import SIMPLIFIER, Culprit, Explanation, PythonLine


def headline(explanation: Explanation) -> str:
    machine = f"{explanation.device.upper()}, jaxlib {explanation.version}"
    if explanation.wrong_without_jit and not (explanation.where or explanation.jit):
        return f"The result is wrong with and without jit ({machine}): {explanation.reason}."
    if not explanation.differs:
        return f"jit does not change the result ({machine})."
    what = "changes the result" if explanation.where or not explanation.jit else "fails"
    what += ", but only by rounding" * explanation.only_rounding
    if explanation.cause == SIMPLIFIER:
        cause = "XLA's algebraic simplifier is the cause"
    elif explanation.compiler_pass:
        cause = f"XLA's pass `{explanation.compiler_pass}` is the cause"
    else:
        cause = "No pass is to blame"
    return f"jit {what} ({machine}). {cause}: {explanation.reason}."


def _field(name: str, *parts: str | tuple[str, str]) -> Text:
    return line(1, (f"{name:16}", "dim"), *parts)


def _python_lines(python: PythonLine | None) -> Iterator[Text]:
    if python:
        yield _field(
            "your line",
            f"{python.file}:{python.line}, at `{python.op}`",
            f" inside `{python.inside}`" * bool(python.inside),
        )
        yield from [_field("", python.text)] * bool(python.text)


def _culprit_lines(culprit: Culprit) -> Iterator[Text]:
    yield _field("rewrite", (culprit.rule, "bold"))
    yield _field("verdict", verdict_label(culprit))
    values = ", ".join(f"{name} = {value}" for name, value in culprit.values.items())
    yield _field("your values", f"at {values} " * bool(values), f"it gives {culprit.rhs}, not {culprit.lhs}")
    yield from [_field("why", culprit.kind.meaning)] if culprit.kind else ()
    if entry := culprit.corpus:
        yield _field("in corpus/xla", entry.name)
        yield _field("", entry.source)


def explanation_lines(explanation: Explanation) -> Iterator[Text]:
    yield line(0, (headline(explanation), "bold"))
    if explanation.where:
        yield from (Text(), _field("in", explanation.where), _field("without jit", explanation.eager or ""))
        yield _field("with jit", explanation.jit or "")
        if explanation.jit_without_simplifier:
            yield _field("simplifier off", explanation.jit_without_simplifier)
    elif explanation.jit:
        yield from (Text(), _field("with jit", explanation.jit))
    if explanation.crash:
        yield _field("it fails on", (explanation.crash.expression, "bold"))
    yield from _python_lines(explanation.python)
    for culprit in explanation.rules:
        yield from (Text(), *_culprit_lines(culprit))
    if explanation.workarounds:
        yield from (Text(), line(0, ("Workarounds, each tried on your arguments:", "bold")))
        yield from (line(1, f"- {each}") for each in explanation.workarounds)
    for note in explanation.notes:
        yield from (Text(), line(0, note))


def plain_text(explanation: Explanation) -> str:
    return "\n".join(each.plain for each in explanation_lines(explanation))
