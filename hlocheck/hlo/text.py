"""HLO text from its syntax, and small edits of it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hlocheck.hlo.syntax import ArrayShape, Computation, HloShape, Instruction, Module, in_order

# These hold only of the module as it was given.
_LEFT_OUT = ("metadata", "sharding", "control-predecessors", "origin")


def unfused(module: str) -> str:
    """A back end takes only fusions of its own making."""
    calls = re.sub(r"(?<![\w.%-])fusion\(", "call(", re.sub(r",\s*kind=k\w+", "", module))
    return re.sub(r"\bcalls=", "to_apply=", calls)


def _shape_text(shape: HloShape | None) -> str:
    if isinstance(shape, ArrayShape):
        layout = f"{{{','.join(map(str, shape.layout))}}}" if shape.layout else ""
        return (
            f"{shape.type}[{','.join('<=' * shape.is_dynamic + str(size) for size in shape.sizes)}]{layout}"
        )
    return "" if shape is None else f"({', '.join(map(_shape_text, shape))})"


def _computation_text(computation: Computation) -> str:
    listed, order = set(computation.instructions), in_order(computation)
    names = {each: f"%{each.name}" if each in listed else f"%inline.{at}" for at, each in enumerate(order)}
    lines = (
        f"  {'ROOT ' * (each is computation.root)}{names[each]} = {_shape_text(each.shape)} "
        f"{each.opcode}({each.literal or ', '.join(names[operand] for operand in each.operands)})"
        + "".join(f", {key}={value}" for key, value in each.attributes.items() if key not in _LEFT_OUT)
        for each in order
    )
    return f"%{computation.name} {{\n" + "\n".join(lines) + "\n}\n"


def _callees(module: Module, computation: Computation) -> list[Computation]:
    """With theirs, and each before its callers."""
    found: dict[Computation, None] = {}
    for instruction in in_order(computation):
        values = (value for key, value in instruction.attributes.items() if key not in _LEFT_OUT)
        for name in re.findall(r"[\w.-]+", " ".join(each for each in values if '"' not in each)):
            callee = module.computations.get(name)
            if callee and callee not in found and callee.offset < computation.offset:
                found |= dict.fromkeys([*_callees(module, callee), callee])
    return list(found)


def module_text(module: Module, entry: Computation | None = None) -> str:
    entry = entry or module.entry
    parts = [*map(_computation_text, _callees(module, entry)), f"ENTRY {_computation_text(entry)}"]
    return f"HloModule {module.name}\n\n" + "\n".join(parts)


def with_results(computation: Computation, results: Sequence[Instruction]) -> Computation:
    """It keeps its parameters, and gives a tuple."""
    root = Instruction("hlocheck.results", 0, "tuple", None, list(results))
    parameters = [each for each in computation.instructions if each.opcode == "parameter"]
    needed = in_order(replace(computation, instructions=[*parameters, root], root=root))
    return replace(computation, instructions=needed, root=root)


def fragment(computation: Computation, inside: Iterable[Instruction], root: Instruction) -> Computation:
    """What `root` takes from outside becomes a parameter."""
    kept, copies, count = set(inside), dict[Instruction, Instruction](), 0

    def copy(each: Instruction) -> Instruction:
        nonlocal count
        if each not in copies:
            if each in kept and each.opcode != "parameter":
                copies[each] = replace(each, operands=list(map(copy, each.operands)))
            else:
                copies[each] = Instruction(
                    each.name, each.offset, "parameter", each.shape, literal=str(count)
                )
                count += 1
        return copies[each]

    result = copy(root)
    return replace(computation, instructions=list(copies.values()), root=result)
