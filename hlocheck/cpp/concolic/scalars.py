"""Reads the elementwise rules of an expander or a driver, from its runs on scalars."""

import itertools
from collections.abc import Iterator

from hlocheck.cpp.concolic.exploring import precise_paths
from hlocheck.cpp.concolic.graph.graphs import Rewrite, walk
from hlocheck.cpp.concolic.graph.meaning import Meaning
from hlocheck.cpp.concolic.graph.opcodes import ELEMENTWISE
from hlocheck.cpp.concolic.machine.world import Knowledge, Limits
from hlocheck.cpp.concolic.runs import Ending, Handler, Outcome, Start
from hlocheck.cpp.concolic.source import Source
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.harvest import Yield
from hlocheck.cpp.includes import Included
from hlocheck.cpp.rules.casts import literal
from hlocheck.cpp.rules.drafts import Draft
from hlocheck.ir.node import Node, Rewriting
from hlocheck.ir.node import walk as walk_nodes
from hlocheck.results.backends import Backends
from hlocheck.semantics.ops.complex import NotModelled
from hlocheck.semantics.ops.table import OPS
from hlocheck.semantics.tensors.shapes import ShapeError, gathered

_MOST_PATHS, _MOST_TYPINGS = 400, 400


def _is_elementwise(rewrite: Rewrite) -> bool:
    """A constant of the input is left out, since the code may have tested its value."""
    given = {each.opcode for each in walk(*rewrite.before)}
    return len(rewrite.before) == 1 and bool(given - {"parameter"}) and given <= {*ELEMENTWISE, "parameter"}


def _concrete_runs(handler: Handler, path: Outcome, rewrite: Rewrite) -> Iterator[Outcome]:
    """Runs a path again at each of its types. Such a run makes no guess, so its rule is a real one."""
    for types in itertools.islice(itertools.product(*(x for _, x in rewrite.domains)), _MOST_TYPINGS):
        chosen = {("in", lazy.key): (name,) for (lazy, _), name in zip(rewrite.domains, types, strict=True)}
        run = handler.run(Start(path.knowledge.adding(chosen)), Limits(0, True, {}))
        if run.ending is Ending.REWRITE and run.sites == path.sites:
            yield run


def _tidied(node: Node) -> Node:
    if node.op == "const":
        return literal(node.rounded_literal, node.type)
    return node.operands[0] if node.op == "broadcast" else node


def _draft(handler: Handler, run: Outcome) -> Draft | None:
    assert run.rewrite
    meaning, tidy = Meaning({}), Rewriting(_tidied)
    try:
        with gathered():
            (lhs,), (rhs,) = (meaning(side[0]) for side in (run.rewrite.before, run.rewrite.after))
    except (ShapeError, NotModelled, ValueError):
        return None
    lhs, rhs, requires = tidy(lhs), tidy(rhs), handler.defaults.changed_in(run.knowledge.choices)
    is_plain = all(not x.shape and x.op in (*OPS, "var", "const") for x in walk_nodes(lhs, rhs))
    if not is_plain or lhs.op == "var" or lhs.type is not rhs.type or any("=" in each for each in requires):
        return None
    return Draft(lhs, rhs, None, frozenset(), frozenset(), requires, (), frozenset())


def scalar_yields(text: str, header: str, included: Included, backends: Backends) -> dict[int, Yield]:
    """Returns drafts by the offset of their site. They need not cover all that it does."""
    yields: dict[int, Yield] = {}
    for handler in Source(text, header, included, backends).handlers.values():
        paths = () if is_handler(handler.function) else precise_paths(handler, Knowledge(), Limits(0))
        for path in itertools.islice(paths, _MOST_PATHS):
            if (
                path.ending is Ending.REWRITE
                and len(path.sites) == 1
                and path.rewrite
                and _is_elementwise(path.rewrite)
            ):
                for run in _concrete_runs(handler, path, path.rewrite):
                    found = yields.setdefault(path.sites[0][0], Yield())
                    found.drafts |= dict.fromkeys(filter(None, [_draft(handler, run)]))
                    found.backends.update(handler.defaults.backends_for(run.knowledge.choices))
    return yields
