"""Finds in C++ text the few declarations that a build must know. The compiler checks all the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources
from string import Template

from hlocheck.xla.built.toolchain import NotBuilt

_COMMENT = re.compile(
    r"""R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|(//.*|/\*(?s:.*?)\*/)"""
)
_TOKEN = re.compile(r"""\w+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\S""")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_TYPE = re.compile(
    r"\b(?:enum\s+)?(?:class|struct|union|enum)\s+(?:(?:\[\[.*?\]\]|alignas\(.*?\)|[A-Z_]{4,})\s+)*"
    r"((?:\w+::)*\w+)?\s*(?:<[^;{}()]*>\s*)?(?:final\s*)?(?::[^;{}]*)?\{"
)
# Beside types themselves, these can decide how a type is laid out.
_SETTING = re.compile(
    r"^[ \t]*#[ \t]*(?!include)\w+(?:\\\n|.)*|\b(?:using\s+\w+\s*=|typedef\b|constexpr\b[^;(){}]*[={])[^;]*;",
    re.MULTILINE,
)
_NUMBER = r"bool|int|u?int\d+_t|double|float"
_SETTER = re.compile(rf"\bvoid\s+set_(\w+)\(\s*(?:const\s+)?({_NUMBER})\s+\w+\s*\)")
_FIELD = re.compile(rf"[;{{]\s*({_NUMBER})\s+(\w+)\s*(?=[=;{{])")
_ANALYSIS = r"^(?:static\s+)?bool\s+((?:\w+::)?(IsPositive|IsNonNegative))\([^;{]*\{"


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: " " if match[2] else match[0], text)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(without_comments(text))


def includes(text: str) -> list[str]:
    return _INCLUDE.findall(text)


def types_in(text: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the whole definition of each outermost class, union or enum."""
    code, end = without_comments(text), 0
    while head := _TYPE.search(code, end):
        depth, end = 1, len(code)
        for token in _TOKEN.finditer(code, head.end()):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                end = token.end()
                break
        yield head[1] or "an unnamed type", code[head.start() : end]


def changed_type(old: str, new: str) -> str | None:
    """Names a type, alias, constant or macro of the old header that is not the same in the new one."""

    def definitions(text: str) -> dict[tuple[str, ...], str]:
        settings = ((" ".join(each.split())[:60], each) for each in _SETTING.findall(without_comments(text)))
        return {tuple(tokens(definition)): name for name, definition in (*types_in(text), *settings)}

    before, after = definitions(old), definitions(new)
    directives = (name for each, name in after.items() if each[0] == "#" and each not in before)
    return next((name for each, name in before.items() if each not in after), next(directives, None))


@dataclass(frozen=True)
class Interface:
    """How to call a pass. `setters` has the C++ type of each option, and `own_classes` are its header's."""

    pass_class: str
    options_class: str | None
    visitor: str | None
    setters: tuple[tuple[str, str], ...]
    analyses: tuple[tuple[str, str], ...]  # each qualified name, and the plain one
    own_classes: tuple[str, ...]
    has_fields: bool = False  # whether an option is assigned to, and has no setter
    arguments: tuple[str, ...] = ()  # for a constructor that takes no object of options
    fields: tuple[str, ...] = ()  # declares the variables that those arguments name

    def adapter(self, source: str) -> str:
        """Returns the C++ that includes the source and joins its pass to the driver."""
        template = resources.files(__package__).joinpath("adapter.cc.in").read_text("utf-8")
        form = "{} = static_cast<{}>(value)" if self.has_fields else "set_{}(static_cast<{}>(value))"
        setters = (
            f'    if (name == "{name}") options.{form.format(name, type_)};' for name, type_ in self.setters
        )
        analyses = (
            f'  if (action == "{plain}") return Ask(&{qualified}, entry->root_instruction(), options);'
            for qualified, plain in self.analyses
        )
        return Template(template).substitute(
            source=source,
            pass_class=self.pass_class,
            options=self.options_class or "Arguments",
            fields="\n".join(self.fields),
            arguments=", ".join(self.arguments),
            visitor=self.visitor or "None",
            setters="\n".join(setters),
            analyses="\n".join(analyses),
        )


def _parameters(name: str, body: str) -> list[tuple[str, str, str]]:
    """The type, the name and the default of each parameter of a class's first constructor."""
    constructor = re.search(rf"(?<![~\w]){name}\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)", body)
    pieces, depth = [""], 0
    for letter in constructor[1] if constructor else "":
        depth += (letter in "(<{") - (letter in ")>}")
        pieces[-1:] = [pieces[-1], ""] if letter == "," and not depth else [pieces[-1] + letter]
    found = (
        re.fullmatch(r"(?:const\s+)?(.*?)\s*\b(\w+)(?:\s*=\s*(.*))?", x.strip(), re.DOTALL) for x in pieces
    )
    return [(each[1], each[2], each[3] or "") for each in found if each]


def _with_arguments(interface: Interface, body: str) -> Interface:
    """A number or a `bool` can be set by its name. Any other argument keeps its default, or is empty."""
    parameters = _parameters(interface.pass_class, body)
    plain = {name: (type_, default) for type_, name, default in parameters if re.fullmatch(_NUMBER, type_)}
    nested = set(re.findall(r"\b(?:using|enum|class|struct)\s+(\w+)\s*[={]", body)) - {interface.pass_class}
    parameters = [
        (f"{interface.pass_class}::" * (x.rstrip("& ") in nested) + x, y, z) for x, y, z in parameters
    ]
    return replace(
        interface,
        setters=tuple((name, type_) for name, (type_, _) in plain.items()),
        has_fields=True,
        arguments=tuple(
            f"options.{name}"
            if name in plain
            else f"{type_.rstrip('& ')}{{}}"
            if default in ("", "{}")
            else default
            for type_, name, default in parameters
        ),
        fields=tuple(f"  {type_} {name} = {default or '{}'};" for name, (type_, default) in plain.items()),
    )


def interface_of(source: str, header: str, included: list[str]) -> Interface:
    """`included` has the headers in which to look for a class of options that the pass does not define."""
    declared = dict(types_in(header))
    own = declared | dict(types_in(source))
    passes = [name for name, body in own.items() if re.search(r"\bstring_view\s+name\(\)\s*const", body)]
    if not passes:
        raise NotBuilt("neither the source nor its header defines a pass, that is, a class with a `name()`")
    name = passes[0]
    taken = re.search(rf"\b{name}\(\s*(?:const\s+)?(\w+Options)\b", own[name])
    setters, has_fields = list[tuple[str, str]](), False
    if taken:
        texts = (header, source, *included)
        bodies = (
            body for text in texts if taken[1] in text for each, body in types_in(text) if each == taken[1]
        )
        public = next(bodies, "").partition("private:")[0]
        has_fields = public.startswith("struct") and not _SETTER.search(public)
        setters = [(y, x) for x, y in _FIELD.findall(public)] if has_fields else _SETTER.findall(public)
    analyses = re.findall(_ANALYSIS, without_comments(source), re.MULTILINE) if taken else []
    plain = [each for _, each in analyses]
    visitor = f"{name}Visitor"
    # A visitor that takes more than the options and the pass cannot be made.
    is_plain = re.search(rf"\b{visitor}\([^,()]*,[^,()]*\)", own.get(visitor, ""))
    interface = Interface(
        name,
        taken[1] if taken else None,
        visitor if taken and is_plain else None,
        tuple(setters),
        tuple(each for each in analyses if plain.count(each[1]) == 1),
        tuple(declared),
        has_fields,
    )
    return interface if taken else _with_arguments(interface, own[name])
