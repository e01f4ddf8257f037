"""Models of the calls that put one instruction in the place of another."""

from collections.abc import Iterable
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.machine.containers import elements
from hlocheck.cpp.concolic.machine.operators import concrete
from hlocheck.cpp.concolic.machine.registry import CONSTANTS, METHOD_FAMILIES, Model, function, method
from hlocheck.cpp.concolic.machine.values import OK, Opaque, Token, forced
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.instructions import (
    ENTRY,
    MODULE,
    Instruction,
    every_instruction,
    given,
    is_op,
    known_users,
    made,
    on_actual,
    other_users,
    user_count,
)
from hlocheck.cpp.concolic.models.shape_functions import compatible
from hlocheck.cpp.concolic.models.shapes import Shape

SIMPLIFIER = Token("simplifier")
CONSTANTS.update(computation_=ENTRY, simplifier_=SIMPLIFIER)


def _begin(what: str, old: Instruction, new: Instruction | None, checks_shapes: bool) -> None:
    world.objects.setdefault("fired", []).append(tuple(world.sites))
    world.require(old is not None and new is not None, f"`{what}` gets a null pointer")
    assert new
    world.require(
        not (old.actual.is_removed or new.actual.is_removed),
        f"`{what}` gets an instruction that it has replaced",
    )
    if checks_shapes:
        fits = compatible(old.actual.shape, new.actual.shape)
        world.require(fits, f"`{what}` fails, since the replacement has another shape or type")


def _redirect(old: Instruction, users: Iterable[Instruction], new: Instruction) -> None:
    for user in (each.actual for each in users if each.actual is not new):
        if (
            user.name
            and inputs.is_user(user.name)
            and inputs.canonical(inputs.parsed(user.name)[0]) == old.name
        ):
            user.set_operand(inputs.slot_of(user.name), new)
        for slot in range(forced(user.arity)) if user.listed or not inputs.is_user(str(user.name)) else ():
            if user.operand(slot) is old:
                user.set_operand(slot, new)


def _move_other_users(old: Instruction, new: Instruction) -> None:
    """Those outside the known graph leave with the first replacement, so a second does not reach them."""
    if new.successor and not old.successor:
        raise NotRead("it puts back an instruction that it has replaced")
    old.successor = old.successor or new


def _replace_uses(what: str, checks_shapes: bool, old: Instruction, new: Instruction, *_: Any) -> Any:
    _begin(what, old, new, checks_shapes)
    old, new = old.actual, new.actual
    named = (name for name in list(world.objects["given"]) if inputs.parsed(name)[:2] == (old.name, "^"))
    _redirect(old, [*known_users(old), *map(given, named)], new)
    _move_other_users(old, new)
    return OK


def _doubt_operands(removed: Instruction) -> None:
    """XLA removes each operand too that has no other user, and so on down."""
    inputs_ = world.objects.get("given", {})
    successors = {each.successor.actual for each in every_instruction() if each.successor}
    for each in [x.actual for name, x in inputs_.items() if inputs.parsed(name)[:2] == (removed.name, ".")]:
        is_used = each in successors or not all(user.may_be_removed for user in known_users(each))
        if not (each.may_be_removed or is_used):
            each.may_be_removed = True
            _doubt_operands(each)


def replace_instruction(old: Instruction, new: Instruction, *flags: Any) -> Any:
    _replace_uses("ReplaceInstruction", True, old, new)
    old.actual.is_removed = True
    _doubt_operands(old.actual)
    return True if flags else OK


def _replace_with_new(old: Instruction, new: Instruction, *_: Any) -> Any:
    return replace_instruction(old, new)


def _replace_some_uses(old: Instruction, users: Any, new: Instruction) -> Any:
    _begin("ReplaceUsesWith", old, new, True)
    _redirect(old, elements(users), new.actual)
    if old.name == inputs.ROOT and not other_users(old):
        _move_other_users(old, new.actual)  # it was the root of the computation
    return OK


def _replace_operand(checks_shapes: bool, user: Instruction, slot: Any, new: Instruction) -> Any:
    _begin("ReplaceOperandWith", user.operand(slot), new, checks_shapes)
    user.set_operand(concrete(slot), new.actual)
    return OK


function("ReplaceInstruction")(replace_instruction)
function("ReplaceWithNewInstruction")(_replace_with_new)
function("MarkAsChanged MarkAsMaybeChanged UpdateLayout")(lambda *_: None)
for _names, _run in {
    "ReplaceAllUsesWith": lambda *x: _replace_uses("ReplaceAllUsesWith", True, *x),
    "ReplaceAllUsesWithDifferentShape": lambda *x: _replace_uses("ReplaceAllUsesWith", False, *x),
    "ReplaceUsesWith": _replace_some_uses,
    "ReplaceOperandWith": lambda *x: _replace_operand(True, *x),
    "ReplaceOperandWithDifferentShape": lambda *x: _replace_operand(False, *x),
}.items():
    method(Instruction, _names)(on_actual(_run))


def _root() -> Instruction:
    """The handled instruction is the root if it has no user.

    Otherwise the root is one that no code reaches.
    """
    handled = given(inputs.ROOT)
    return made("parameter", Shape()) if user_count(handled) else handled


def _remove(_: Token, instruction: Instruction) -> Any:
    """Only an instruction that nothing can use any more may go."""
    gone = instruction.actual
    if known_users(gone) or (gone.name and not gone.successor):
        raise NotRead("it removes an instruction that it has not replaced")
    gone.is_removed = True
    return OK


def _refuse(*_: Any) -> Any:
    raise NotRead("a module's configuration is not modelled")


# The computation, its module and the pass are one object each, and their methods have distinct names.
_OF_OWNERS = {
    "AddInstruction": Model(lambda _, new, *__: new),
    "AddEmbeddedComputation": Model(lambda _, new: new),
    "ReplaceInstruction": Model(lambda _, old, new, *flags: replace_instruction(old, new, *flags)),
    "ReplaceWithNewInstruction": Model(lambda _, *x: _replace_with_new(*x)),
    "CreateConstantWithLayoutUpdated": Model(
        lambda _, literal: made("constant", literal.shape, literal=literal)
    ),
    "RemoveInstruction": Model(_remove),
    "IsSafelyRemovable": Model(lambda _, x: not is_op(x, ("parameter",))),
    "UpdateLayout": Model(lambda *_: None, is_query=True),
    "root_instruction": Model(lambda _: _root()),
    "parent": Model(lambda _: MODULE, is_query=True),
    "config": Model(_refuse),
    "mutable_original_value_recovery_table": Model(lambda _: Opaque("a table for debugging")),
    **dict.fromkeys(
        ("IsAsyncComputation", "IsFusionComputation", "has_lhs", "has_rhs"),
        Model(lambda _: False, is_query=True),
    ),
}
METHOD_FAMILIES[Token] = lambda _, name: _OF_OWNERS.get(name)
