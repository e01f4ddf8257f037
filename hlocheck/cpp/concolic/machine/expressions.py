"""Compiles the expressions of C++ to Python functions of a frame."""

import re
from collections.abc import Callable
from typing import Any

from hlocheck.cpp.concolic.machine.containers import Braced
from hlocheck.cpp.concolic.machine.operators import binary, branched, real, short_circuit, truth
from hlocheck.cpp.concolic.machine.registry import constant_named, function_named, method_of
from hlocheck.cpp.concolic.machine.scopes import Code, Scope
from hlocheck.cpp.concolic.machine.types import Frame, Type, constructed, converted, store
from hlocheck.cpp.concolic.machine.values import (
    COMPARISONS,
    OK,
    Cell,
    Opaque,
    Place,
    Token,
    Unset,
    Unsigned,
    Value,
    pointer_to,
    read,
)
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.entries import HANDLER_NAME
from hlocheck.cpp.parsing.syntax import Name, Syntax, field, name_of, text
from hlocheck.semantics.tensors.algebra import Condition, Truth, negated

THIS = Token("this")
_CASTS = ("static_cast", "implicit_cast", "const_cast")
_SPELLINGS = {"bitand": "&", "bitor": "|", "compl": "~", "and": "&&", "or": "||", "not": "!", "not_eq": "!="}
_NAMES = ("identifier", "qualified_identifier", "template_function", "primitive_type", "type_identifier")
# These give a value and never a place.
_RVALUES = ("binary", "unary", "number", "lambda", "true", "false", "null", "string", "initializer")


class Callback(Value):
    """A function that is passed as a value."""

    def __init__(self, call: Callable[[list[Any]], Any], identity: object) -> None:
        self._call, self._identity = call, identity

    def call(self, arguments: list[Any]) -> Any:
        return self._call(arguments)

    def truth(self) -> Truth:
        return True

    def snapshot(self) -> Any:
        return Callback, self._identity


def failing(error: Exception) -> Code:
    def fail(_: Frame) -> Any:
        raise error.with_traceback(None)

    return fail


def _operator(node: Syntax) -> str:
    return _SPELLINGS.get(spelled := text(field(node, "operator")), spelled)


def _target(pointer: Any) -> Any:
    if pointer is None:
        raise Crash("it follows a null pointer")
    return pointer.target() if isinstance(pointer, Value) else pointer


def _object(value: Any) -> Value:
    if not isinstance(value, Value):
        raise (
            Crash("it follows a null pointer")
            if value is None
            else NotRead("it takes a number for an object")
        )
    return value


def _number(node: Syntax, _: Scope) -> Code:
    spelled = text(node).replace("'", "").replace(" ", "").lower()
    if whole := re.fullmatch(r"([-+]?)(0x[0-9a-f]+|0b[01]+|\d+)(u?)(l*)(u?)", spelled):
        digits = re.sub(r"^0(?=\d)", "0o", whole[2])
        number = int(whole[1] + digits, 0)
        if (whole[3] or whole[5]) and number < 0:
            raise NotRead("a negative unsigned literal is not modelled")
        value: Any = Unsigned(number) if whole[3] or whole[5] else number
    else:
        value = real(float(spelled.rstrip("fl")), 32 if spelled.endswith("f") else 64)
    return lambda _: value


def _setting(name: Name, scope: Scope) -> Code | None:
    is_own = scope.unit in (scope.program.unit, scope.program.header) and not name.scope
    return scope.program.setting(name.last) if is_own else None


def _name(node: Syntax, scope: Scope) -> Code:
    name = name_of(node)
    if not name.scope and (key := scope.variable(name.last)):
        return lambda frame: frame[key]
    if name.last == "changed_":
        return lambda _: world.objects.setdefault("changed", Cell(Opaque("`changed_`")))
    if code := _setting(name, scope) or scope.program.constant(name, scope):
        return code
    if (value := constant_named(name.scope, name.last)) is not None:
        arguments = _templates(name, scope) if callable(value) else None
        return (lambda frame: value(*arguments(frame))) if arguments else lambda _: value
    if call := _function(name, scope):
        return lambda frame: Callback(lambda arguments: call(frame, arguments), node.start_byte)
    if name.scope and re.fullmatch(r"k[A-Z]\w*|[A-Z][A-Z0-9_]+", name.last):
        return lambda _: f"{name.scope}::{name.last}"
    raise NotRead(f"`{text(node)}` has no model")


def _templates(name: Name, scope: Scope) -> Callable[[Frame], list[Any]]:
    """Each argument is a type, unless it names a value."""

    def argument(node: Syntax) -> Code:
        inner = node.child_by_field_name("type") or node
        if "literal" in node.type or re.search(r"::k[A-Z]", text(node)) or scope.variable(text(node)):
            return value_of(inner, scope)
        return scope.type(node).within

    codes = list(map(argument, name.arguments))
    return lambda frame: [each(frame) for each in codes]


def _function(name: Name, scope: Scope) -> Callable[[Frame, list[Any]], Any] | None:
    """The file's own definition comes first, then a model, and then a definition in another file."""
    own = scope.program.function(name, scope.unit)
    if not own and "Visitor" in name.scope and HANDLER_NAME.fullmatch(name.last):
        return lambda *_: OK  # a base class makes rewrites of its own, which its own file accounts for
    model = None if own else function_named(name.scope, name.last)
    if not (model or own or (own := scope.program.foreign_function(name))):
        return None
    templates = _templates(name, scope) if own or (model and model.is_template) else lambda _: []
    if model:
        return lambda frame, arguments: model(name.last, templates(frame), arguments)
    assert own
    return lambda frame, arguments: own(templates(frame), arguments)


def _method_call(callee: Syntax, arguments: list[Code], scope: Scope) -> Code:
    name, is_arrow = name_of(field(callee, "field")), text(field(callee, "operator")) == "->"
    if field(callee, "argument").type == "this" and (call := _function(name, scope)):
        return lambda frame: call(frame, [each(frame) for each in arguments])
    receiver, templates = value_of(field(callee, "argument"), scope), _templates(name, scope)
    spelled = name.last

    def run(frame: Frame) -> Any:
        value = read(_target(receiver(frame))) if is_arrow else receiver(frame)
        if value is None and is_arrow:
            raise Crash("it follows a null pointer")
        model = method_of(value, spelled)
        given = [value, *[each(frame) for each in arguments]]
        return model(spelled, templates(frame) if model.is_template else [], given)

    return run


def _plain_call(node: Syntax, scope: Scope) -> Code:
    callee = field(node, "function")
    arguments = [place_of(each, scope) for each in field(node, "arguments").named_children]
    if callee.type == "field_expression":
        return _method_call(callee, arguments, scope)
    name = name_of(callee)
    if callee.type not in _NAMES or (not name.scope and scope.variable(name.last)) or _setting(name, scope):
        function = value_of(callee, scope)
        return lambda frame: _object(function(frame)).call([each(frame) for each in arguments])
    if name.last in _CASTS:
        if name.last == "const_cast" and not re.match(r"Hlo\w+\s*\*", text(name.arguments[0])):
            raise NotRead("a `const_cast` lets it change what it may only read")
        target = scope.type(name.arguments[0])
        if target.is_reference:
            return arguments[0]
        return lambda frame: converted(target.within(frame), read(arguments[0](frame)))
    if call := _function(name, scope):
        return lambda frame: call(frame, [each(frame) for each in arguments])
    if type_ := scope.named_type(callee):
        return lambda frame: constructed(type_.within(frame), [read(each(frame)) for each in arguments])
    raise NotRead(f"`{name.last}` has no model")


def _call(node: Syntax, scope: Scope) -> Code:
    code, callee = _plain_call(node, scope), field(node, "function")
    if (site := scope.program.site_at(callee, scope.unit)) is None:
        return code
    keys = {name: key for name, key in scope.names.items() if isinstance(key, str)}

    def run(frame: Frame) -> Any:
        if scope.program.on_site:
            scope.program.on_site(site, {name: frame[key] for name, key in keys.items() if key in frame})
        world.sites.append(site)
        try:
            return code(frame)
        except (Crash, NotRead) as error:
            vars(error).setdefault("sites", tuple(world.sites))
            raise
        finally:
            world.sites.pop()

    return run


def _field(node: Syntax, scope: Scope) -> Code:
    owner, name = value_of(field(node, "argument"), scope), text(field(node, "field"))
    if field(node, "argument").type == "this":
        return _name(field(node, "field"), Scope(scope.program, scope.unit))
    if text(field(node, "operator")) == "->":
        return lambda frame: _object(read(_target(owner(frame)))).member(name)
    return lambda frame: _object(owner(frame)).member(name)


def _subscript(node: Syntax, scope: Scope) -> Code:
    owner, (inner,) = value_of(field(node, "argument"), scope), field(node, "indices").named_children
    index = value_of(inner, scope)
    return lambda frame: method_of(value := owner(frame), "[]")("[]", [], [value, index(frame)])


def _binary(node: Syntax, scope: Scope) -> Code:
    name = _operator(node)
    if name in ("&&", "||"):
        first, second = (condition_of(field(node, each), scope) for each in ("left", "right"))
        is_and = name == "&&"

        def logical(frame: Frame) -> Truth:
            if type(left := first(frame)) is bool:
                return second(frame) if left == is_and else left
            return short_circuit(is_and, left, lambda: second(frame))

        return logical
    left, right = (value_of(field(node, each), scope) for each in ("left", "right"))

    def run(frame: Frame) -> Any:
        return binary(name, left(frame), right(frame))

    return _watched(node, scope, run) if name in COMPARISONS else run


def _unary(node: Syntax, scope: Scope) -> Code:
    if (name := _operator(node)) == "!":
        condition = condition_of(field(node, "argument"), scope)
        return lambda frame: negated(condition(frame))
    operand = value_of(field(node, "argument"), scope)
    if name == "~":
        return lambda frame: binary("-", -1, operand(frame))
    return lambda frame: binary("*", operand(frame), -1 if name == "-" else 1)


def _pointer(node: Syntax, scope: Scope) -> Code:
    if _operator(node) == "&":
        place = place_of(field(node, "argument"), scope)
        return lambda frame: pointer_to(place(frame))
    pointer = value_of(field(node, "argument"), scope)
    return lambda frame: _target(pointer(frame))


def _assignment(node: Syntax, scope: Scope) -> Code:
    place, value = place_of(field(node, "left"), scope), value_of(field(node, "right"), scope)
    name = _operator(node).removesuffix("=")

    def run(frame: Frame) -> Any:
        new, target = value(frame), place(frame)
        return store(target, binary(name, read(target), new) if name else new)

    return run


def _update(node: Syntax, scope: Scope) -> Code:
    place, name = place_of(field(node, "argument"), scope), _operator(node)[0]
    is_prefix = node.children[0].type in ("++", "--")

    def run(frame: Frame) -> Any:
        old = read(target := place(frame))
        store(target, binary(name, old, 1))
        return target if is_prefix else old

    return run


def _conditional(node: Syntax, scope: Scope) -> Code:
    condition = condition_of(field(node, "condition"), scope)
    arms = [place_of(field(node, each), scope) for each in ("consequence", "alternative")]

    def run(frame: Frame) -> Any:
        if not isinstance(test := condition(frame), Condition):
            return arms[not test](frame)
        return branched(test, *(lambda arm=arm: _unless_an_object(arm(frame)) for arm in arms))

    return run


def _unless_an_object(result: Any) -> Any:
    """The scalars of a `?:` can be merged only as values.

    So it is not read as the target of an assignment.
    """
    return result if isinstance(result, Place) and isinstance(result.peek(), Value) else read(result)


def _made(type_: Type, value: Code) -> Code:
    return lambda frame: converted(type_.within(frame), value(frame))


def _braced(node: Syntax, scope: Scope) -> Code:
    codes = [value_of(each, scope) for each in node.named_children]
    return lambda frame: Braced([each(frame) for each in codes])


def _sequence(node: Syntax, scope: Scope) -> Code:
    first, second = (place_of(field(node, each), scope) for each in ("left", "right"))
    return lambda frame: (first(frame), second(frame))[1]


def _constant(value: Any) -> Callable[[Syntax, Scope], Code]:
    return lambda *_: lambda _: value


def _string(node: Syntax, _: Scope) -> Code:
    value = Opaque("a string", text(node))
    return lambda _: value


_COMPILERS: dict[str, Callable[[Syntax, Scope], Code]] = {
    **dict.fromkeys((*_NAMES, "template_type"), _name),
    **dict.fromkeys(("string_literal", "concatenated_string", "char_literal"), _string),
    **dict.fromkeys(("null", "nullptr"), _constant(None)),
    "true": _constant(True),
    "false": _constant(False),
    "this": _constant(THIS),
    "number_literal": _number,
    "parenthesized_expression": lambda node, scope: place_of(node.named_children[0], scope),
    "call_expression": _call,
    "field_expression": _field,
    "subscript_expression": _subscript,
    "binary_expression": _binary,
    "unary_expression": _unary,
    "pointer_expression": _pointer,
    "assignment_expression": _assignment,
    "update_expression": _update,
    "conditional_expression": _conditional,
    "comma_expression": _sequence,
    "initializer_list": _braced,
    "lambda_expression": lambda node, scope: scope.program.compile_lambda(node, scope),
    **dict.fromkeys(
        ("cast_expression", "compound_literal_expression"),
        lambda node, scope: _made(scope.type(field(node, "type")), value_of(field(node, "value"), scope)),
    ),
}


def place_of(node: Syntax, scope: Scope) -> Code:
    """The code gives a `Place` if the expression is an lvalue.

    What cannot be read fails only if it is run.
    """
    try:
        if node.type not in _COMPILERS:
            raise NotRead(f"a {node.type.replace('_', ' ')} is not modelled")
        return _COMPILERS[node.type](node, scope)
    except NotRead as error:
        return failing(error)


def value_of(node: Syntax, scope: Scope) -> Code:
    if node.type == "identifier" and (key := scope.variable(text(node))):

        def variable(frame: Frame) -> Any:
            place = frame[key]
            return place.value if type(place) is Cell and type(place.value) is not Unset else place.get()

        return variable
    code = place_of(node, scope)
    if node.type.startswith(_RVALUES):
        return code
    return lambda frame: result.get() if isinstance(result := code(frame), Place) else result


def _watched(node: Syntax, scope: Scope, code: Code) -> Code:
    """Records which outcomes a condition has, if an audit needs to know."""
    if (identity := scope.program.watch(node, scope.unit)) is None:
        return code

    def run(frame: Frame) -> Any:
        result = code(frame)
        for outcome, condition in ((True, result), (False, negated(result))):
            if (identity, outcome) not in scope.program.seen and world.is_possible(condition):
                scope.program.seen.add((identity, outcome))
        return result

    return run


def condition_of(node: Syntax, scope: Scope) -> Code:
    code = value_of(node, scope)
    is_compound = node.type in ("parenthesized_expression", "unary_expression") or (
        node.type == "binary_expression" and _operator(node) in ("&&", "||", *COMPARISONS)
    )

    def run(frame: Frame) -> Truth:
        return result if type(result := code(frame)) is bool else truth(result)

    return run if is_compound or node.type in ("true", "false") else _watched(node, scope, run)
