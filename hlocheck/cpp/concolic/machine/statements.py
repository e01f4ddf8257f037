"""Compiles the statements of C++. Each gives None, or a `Jump` that leaves it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hlocheck.cpp.concolic.machine.containers import Map, Range, Struct
from hlocheck.cpp.concolic.machine.expressions import condition_of, failing, place_of, value_of
from hlocheck.cpp.concolic.machine.operators import binary, branched, decided, equal, truth
from hlocheck.cpp.concolic.machine.scopes import Code, Scope
from hlocheck.cpp.concolic.machine.types import (
    AUTO,
    INT,
    PLAIN,
    Frame,
    Type,
    bound,
    constructed,
    converted,
    default,
)
from hlocheck.cpp.concolic.machine.values import Cell, Failed, Item, Lazy, read, unless_failed
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.interpreter.unknown_calls import only_reads
from hlocheck.cpp.parsing.macros import is_log, split_stream
from hlocheck.cpp.parsing.syntax import (
    EXITS,
    PARSER,
    Syntax,
    declared_name,
    descendants,
    field,
    name_of,
    specifiers,
    text,
)
from hlocheck.semantics.tensors.algebra import Condition

_MOST_STEPS = 100_000
_MOST_SYMBOLIC_ROUNDS = 8
_CHECK = re.compile(r"(?:TF_|ABSL_)?(?:RET_|Q)?CHECK(?:_(EQ|NE|LT|LE|GT|GE))?")
_PASSES_ERRORS_ON = re.compile(r"\w*(RETURN_IF_ERROR|CHECK_OK)")
_RELATIONS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}


@dataclass(frozen=True, eq=False, slots=True)
class Jump:
    value: Any = None


BREAK, CONTINUE = Jump(), Jump()


def _nothing(_: Frame) -> None:
    return None


def sequence(codes: list[Code]) -> Code:
    def run(frame: Frame) -> Any:
        for code in codes:
            if jump := code(frame):
                return jump
        return None

    return codes[0] if len(codes) == 1 else run


def _block(node: Syntax, scope: Scope) -> Code:
    inner = scope.inner()
    return sequence([statement_of(each, inner) for each in node.named_children])


def _log(expression: Syntax, head: Syntax, name: str) -> Code:
    if "FATAL" in text(head):
        return failing(Crash("it reaches `LOG(FATAL)`"))
    for node in descendants(expression):
        callee = field(node, "function") if node.type == "call_expression" and node != head else None
        is_method = bool(callee and callee.type == "field_expression")
        is_effect = callee and not only_reads(
            name_of(field(callee, "field") if is_method else callee), is_method
        )
        if (
            "V" not in name
            and "DCHECK" not in name
            and (is_effect or node.type.startswith(("assign", "update")))
        ):
            raise NotRead("a log may have an effect")
    return _nothing


def _reads_only_settings(node: Syntax, scope: Scope) -> Callable[[Frame], bool]:
    """Whether each variable in an expression is a setting, or points into a list that is one."""
    names = {text(each) for each in descendants(node) if each.type in ("identifier", "this")}
    keys = list(filter(None, map(scope.variable, names)))
    members = {each for each in names if each.endswith("_") or each == "this"} - scope.names.keys()
    if not (keys or members) or not all(map(scope.program.setting, members)):
        return lambda _: False
    return lambda frame: all(
        id(getattr(frame[key].peek(), "items", None)) in world.objects.get("settings", ()) for key in keys
    )


def _expression(node: Syntax, scope: Scope) -> Code:
    if not node.named_children:
        return _nothing
    head, name = split_stream(expression := node.named_children[0])
    if head.type == "call_expression" and is_log(name):
        return _log(expression, head, name)
    if head.type == "call_expression" and (check := _CHECK.fullmatch(name)):
        first, *rest = (value_of(each, scope) for each in field(head, "arguments").named_children)
        fault = f"`{' '.join(text(head).split())[:120]}` fails"
        is_of_settings = _reads_only_settings(field(head, "arguments"), scope)

        def checked(frame: Frame) -> None:
            value = first(frame)
            holds = binary(_RELATIONS[check[1]], value, rest[0](frame)) if check[1] else truth(value)
            if is_of_settings(frame):
                world.assume(holds)  # it says what the pass may be given, whatever the module is
            else:
                world.require(holds, fault)

        return checked
    # A status that is an error raises Crash where it is made, so there is nothing to pass on.
    is_status = head.type == "call_expression" and _PASSES_ERRORS_ON.fullmatch(name)
    code = place_of(field(head, "arguments").named_children[0] if is_status else expression, scope)

    def run(frame: Frame) -> None:
        unless_failed(code(frame)) if is_status else code(frame)

    return run


def binder(type_: Type, name: Syntax, scope: Scope) -> Callable[[Frame, Any], None]:
    """Declares a name, or those of a structured binding. The result gives them their values."""
    is_generic = "parameter" in repr(type_)
    if name.type != "structured_binding_declarator":
        key = scope.declare(name)

        def bind(frame: Frame, argument: Any) -> None:
            frame[key] = bound(type_.within(frame) if is_generic else type_, argument)

        return bind
    keys = list(map(scope.declare, name.named_children))

    def bind_each(frame: Frame, argument: Any) -> None:
        if not isinstance(whole := bound(type_, argument).get(), Struct) or len(whole.fields) != len(keys):
            raise NotRead("a structured binding of this value is not modelled")
        frame.update(zip(keys, whole.fields.values(), strict=True))

    return bind_each


def _arguments(declarator: Syntax) -> tuple[Syntax, list[Syntax]]:
    """`T x(a, b)` parses as the declaration of a function, so its arguments are parsed again."""
    tree = PARSER.parse(b"auto x = f%b;" % (field(declarator, "parameters").text or b"")).root_node
    if tree.has_error:
        raise NotRead("a local declaration of a function is not modelled")
    call = next(each for each in descendants(tree) if each.type == "call_expression")
    return field(declarator, "declarator"), field(call, "arguments").named_children


def _catching(code: Code) -> Code:
    def run(frame: Frame) -> Any:
        offset, depth, changes = world.offset, len(world.calls), len(world.objects.get("fired", ()))
        try:
            return code(frame)
        except Crash as crash:
            if not crash.is_status or len(world.objects.get("fired", ())) > changes:
                raise
            world.offset, world.calls[depth:] = offset, []
            return Failed(str(crash))

    return run


def _declarator(base: Syntax, declarator: Syntax, value: Syntax | None, scope: Scope) -> Code:
    type_, name = scope.declared(base, declarator), declared_name(declarator)[0]
    given = value.named_children if value and value.type == "argument_list" else None
    if name.type == "function_declarator":
        name, given = _arguments(name)
    if type_ is AUTO and value and re.fullmatch(r"-?\d{1,9}", text(value)):
        type_ = INT
    if given is not None and type_.is_reference:
        value, given = given[0], None
    codes = [value_of(each, scope) for each in given or ()]
    initial = place_of(value, scope) if value and given is None else None
    bind = binder(type_, name, scope)
    if initial and re.match(r"(absl::)?Status(Or\b|$)", text(base)):
        initial = _catching(initial)
    if initial:
        return lambda frame: bind(frame, initial(frame))
    if given is not None:
        return lambda frame: bind(frame, constructed(type_.within(frame), [each(frame) for each in codes]))
    key = scope.declare(name)
    return lambda frame: frame.update(
        {key: Cell(default(type_.within(frame), False), type_.within(frame), True)}
    )


def _declaration(node: Syntax, scope: Scope) -> Code:
    words, base = specifiers(node), field(node, "type")
    if words & {"static", "thread_local", "extern"} and not (
        "constexpr" in words or ("const" in words and re.fullmatch(r"[^=(]*=[\s\d.{},-]*;", text(node)))
    ):
        raise NotRead("a `static` variable keeps its value from one call to the next")
    codes = [statement_of(base, scope)] if base.child_by_field_name("body") else []
    for each in node.children_by_field_name("declarator"):
        value = each.child_by_field_name("value") or node.child_by_field_name("value")
        codes.append(_declarator(base, each, value, scope))
    return sequence(codes)


def _head(clause: Syntax, scope: Scope) -> tuple[Code, Code]:
    """Returns the initialiser and the test of an `if`, a `while` or a `switch`."""
    first, test = clause.child_by_field_name("initializer"), field(clause, "value")
    start = statement_of(first.named_children[0], scope) if first else _nothing
    if test.type != "declaration":
        is_switch = clause.parent and clause.parent.type == "switch_statement"
        return start, (value_of if is_switch else condition_of)(test, scope)
    declare, name = _declaration(test, scope), declared_name(field(test, "declarator"))[0]
    tested = condition_of(name, scope)
    return start, lambda frame: declare(frame) or tested(frame)


def _if(node: Syntax, scope: Scope) -> Code:
    start, test = _head(field(node, "condition"), scope := scope.inner())
    other = node.child_by_field_name("alternative")
    parts = [field(node, "consequence"), *(other.named_children if other else ())]
    first, second = (*(statement_of(each, scope.inner()) for each in parts), _nothing)[:2]
    can_merge = not any(each.type in EXITS for part in parts for each in descendants(part))

    def run(frame: Frame) -> Any:
        start(frame)
        if type(condition := test(frame)) is bool:
            return first(frame) if condition else second(frame)
        if can_merge:
            return branched(condition, lambda: first(frame), lambda: second(frame))
        return (first if world.holds(condition) else second)(frame)

    return run


def _offset(node: Syntax, scope: Scope) -> int | None:
    """Code of another file is reported at the statement that called it."""
    return node.start_byte if scope.unit is scope.program.unit else None


def _loop(
    start: Code, test: Code, update: Code, body: Code, offset: int | None, tests_first: bool = True
) -> Code:
    def run(frame: Frame) -> Any:
        start(frame)
        symbolic_rounds, is_tested = 0, tests_first
        while True:
            world.steps += 1
            world.offset, world.moment = offset or world.offset, world.steps
            condition = test(frame) if is_tested else True
            symbolic_rounds, is_tested = symbolic_rounds + isinstance(condition, Condition), True
            if not decided(condition):
                return None
            if symbolic_rounds > _MOST_SYMBOLIC_ROUNDS or world.steps > _MOST_STEPS:
                raise NotRead("the length of a loop depends on a size, or has no end")
            if (jump := body(frame)) and jump is not CONTINUE:
                return None if jump is BREAK else jump
            update(frame)

    return run


def _for(node: Syntax, scope: Scope) -> Code:
    first, test, update = map(node.child_by_field_name, ("initializer", "condition", "update"))
    scope = scope.inner()
    start = (statement_of if first.type == "declaration" else place_of)(first, scope) if first else _nothing
    return _loop(
        start,
        condition_of(test, scope) if test else lambda _: True,
        place_of(update, scope) if update else _nothing,
        statement_of(field(node, "body"), scope),
        _offset(node, scope),
    )


def _while(node: Syntax, scope: Scope) -> Code:
    clause, scope, tests_first = field(node, "condition"), scope.inner(), node.type == "while_statement"
    start, test = _head(clause, scope) if tests_first else (_nothing, condition_of(clause, scope))
    return _loop(
        start, test, _nothing, statement_of(field(node, "body"), scope), _offset(node, scope), tests_first
    )


def _range_for(node: Syntax, scope: Scope) -> Code:
    if node.child_by_field_name("initializer"):
        raise NotRead("an initialiser in a loop over a range is not modelled")
    source, declarator = value_of(field(node, "right"), scope), field(node, "declarator")
    bind = binder(
        scope.declared(field(node, "type"), declarator), declared_name(declarator)[0], scope := scope.inner()
    )
    body = statement_of(field(node, "body"), scope)

    def run(frame: Frame) -> Any:
        if not isinstance(whole := source(frame), Range | Map):
            raise NotRead("a loop over this value is not modelled")
        if isinstance(whole, Map) and not whole.is_ordered and whole.items[1:]:
            world.notes.add("A hash table is taken to give its entries in the order of their insertion.")
        for at in range(whole.start, whole.stop):
            bind(frame, Item(whole.items, at, whole.element if isinstance(whole, Range) else None))
            if (jump := body(frame)) and jump is not CONTINUE:
                return None if jump is BREAK else jump
        return None

    return run


def _switch(node: Syntax, scope: Scope) -> Code:
    start, subject = _head(field(node, "condition"), scope := scope.inner())
    labels, bodies = list[Code | None](), list[Code]()
    for case in field(node, "body").named_children:
        if case.type != "case_statement":
            raise NotRead("a statement before the first `case` is not modelled")
        label = case.child_by_field_name("value")
        labels.append(label and value_of(label, scope))
        bodies.append(sequence([statement_of(each, scope) for each in case.named_children if each != label]))
    # Labels that lead to the same statements need no fork between them.
    is_empty = [
        case.named_child_count == bool(label)
        for case, label in zip(field(node, "body").named_children, labels, strict=True)
    ]
    entries = [
        next((x for x in range(at, len(labels)) if not is_empty[x]), len(labels)) for at in range(len(labels))
    ]
    otherwise = entries[labels.index(None)] if None in labels else len(labels)

    def run(frame: Frame) -> Any:
        start(frame)
        value, cases = (
            subject(frame),
            [(code(frame), at) for code, at in zip(labels, entries, strict=True) if code],
        )
        if isinstance(value, Lazy):
            entry = value.split(lambda each, table=dict(cases): table.get(each, otherwise))
        else:
            entry = next((at for label, at in cases if decided(equal(value, label))), otherwise)
        jump = sequence(bodies[entry:])(frame)
        return None if jump is BREAK else jump

    return run


def _return(node: Syntax, scope: Scope) -> Code:
    if not node.named_children:
        return lambda _: Jump()
    code, type_ = place_of(node.named_children[0], scope), scope.result
    if type_.is_reference:
        return lambda frame: Jump(code(frame))
    return lambda frame: Jump(converted(type_.within(frame), unless_failed(read(code(frame)))))


def _type_definition(node: Syntax, scope: Scope) -> Code:
    if node.type == "enum_specifier":
        names = [field(each, "name") for each in field(node, "body").named_children]
        if "=" in text(node):
            raise NotRead("an `enum` with values is not modelled")
        scope.names[text(field(node, "name"))] = PLAIN
        values = {scope.declare(each): f"{text(field(node, 'name'))}::{text(each)}" for each in names}
        return lambda frame: frame.update({key: Cell(each) for key, each in values.items()})
    is_struct = node.type == "struct_specifier"
    scope.names[text(field(node, "name"))] = (
        scope.struct(node) if is_struct else scope.type(field(node, "type"))
    )
    return _nothing


_COMPILERS: dict[str, Callable[[Syntax, Scope], Code]] = {
    "compound_statement": _block,
    "expression_statement": _expression,
    "declaration": _declaration,
    "if_statement": _if,
    "for_statement": _for,
    "for_range_loop": _range_for,
    "while_statement": _while,
    "do_statement": _while,
    "switch_statement": _switch,
    "return_statement": _return,
    "break_statement": lambda *_: lambda _: BREAK,
    "continue_statement": lambda *_: lambda _: CONTINUE,
    "attributed_statement": lambda node, scope: statement_of(node.named_children[-1], scope),
    "static_assert_declaration": lambda *_: _nothing,
    **dict.fromkeys(("alias_declaration", "struct_specifier", "enum_specifier"), _type_definition),
}


def statement_of(node: Syntax, scope: Scope) -> Code:
    """What cannot be read fails only if it is run."""
    try:
        if node.type not in _COMPILERS:
            raise NotRead(f"a {node.type.replace('_', ' ')} is not modelled")
        code = _COMPILERS[node.type](node, scope)
    except NotRead as error:
        code = failing(error)
    if node.type == "compound_statement" or code is _nothing or scope.unit is not scope.program.unit:
        return code
    offset, ran = node.start_byte, scope.program.ran
    if scope.program.is_watched(scope.unit.origin(offset)):
        scope.program.statements.add(offset)

    def run(frame: Frame) -> Any:
        world.steps += 1
        world.offset, world.moment = offset, world.steps
        ran.add(offset)
        return code(frame)

    return run
