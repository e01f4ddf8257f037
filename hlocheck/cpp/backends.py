"""Reads from the back ends' source which of them run a pass, and how each sets its options."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from hlocheck.cpp.parsing.respell import silence
from hlocheck.results.backends import ANY_BACKEND, DEFAULT, Backends

# These are the files that build each back end's pipelines, by their paths below the folder `xla`.
_COMPILERS = {
    "cpu": ("service/cpu/cpu_compiler.cc",),
    "gpu": ("service/gpu/gpu_compiler.cc", "service/gpu/nvptx_compiler.cc", "service/gpu/amdgpu_compiler.cc"),
}
_SETTER = r"(?:\.|->)\s*set_(?:enable_)?(\w+)\s*\(([^;]*)\)\s*;"
_PASS = re.compile(r"\bclass\s+(\w+)\s*(?:final\s*)?:\s*public\s+\w*(?:Pass\w*|Expander|Simplifier)\b")
_METHOD = re.compile(r"\b(\w+)::(?:Run|RunImpl|ExpandInstruction)\s*\(")


def compiler_paths(file: str) -> dict[str, list[str]]:
    """The paths of each back end's files, in the checkout that a file lies in."""
    roots = [each for each in PurePosixPath(file).parents if each.name == "xla"]
    return {name: [str(x / each) for x in roots for each in paths] for name, paths in _COMPILERS.items()}


def is_compiler(path: str) -> bool:
    return any(path in each for each in compiler_paths(path).values())


def _rest_of_block(code: str, start: int) -> Iterator[tuple[int, str]]:
    """Yields each statement from here to the end of the block, with the depth of its braces or `#if`s."""
    depth = 0
    for piece in re.compile(r"\s*(#.*|[^;{}#]*[;{}])").finditer(code, start):
        yield depth, piece[1]
        depth += piece[1].endswith("{") or bool(re.match(r"#\s*if", piece[1]))
        depth -= piece[1].endswith("}") or bool(re.match(r"#\s*endif", piece[1]))
        if depth < 0:
            return


def _always_set(code: str, declaration: re.Match[str]) -> set[str]:
    """The options that a new variable is given before anything else uses it."""
    name, found = declaration[1], set()
    for depth, statement in _rest_of_block(code, code.index(";", declaration.end(1)) + 1):
        if not depth and (setter := re.fullmatch(rf"{name}\s*{_SETTER}", statement)):
            found.add(setter[1])
        elif re.search(rf"\b{name}\b(?!\s*\.\s*set_)", statement):
            break
    return found


@lru_cache(16)
def _code(text: str) -> str:
    return silence(text.replace("\r\n", "\n").encode(errors="replace")).decode(errors="replace")


def _arguments(code: str, class_name: str, header: str) -> tuple[tuple[str, tuple[str, ...]], ...] | None:
    made = list(
        re.finditer(rf"\b{class_name}\s+(\w+)\s*(?:;|\{{|\([^;{{]*(?:\{{\s*\}}[^;{{]*)*\)\s*;)", code)
    )
    names = "|".join(re.findall(rf"\b{class_name}\s+(\w+)", code))
    if not made or re.search(rf"[(,=]\s*&\s*(?:{names})\b", code):
        return None  # they are made or changed elsewhere
    always = set.intersection(*(_always_set(code, each) for each in made))
    always = set() if re.search(rf"\b{class_name}\s*[({{]", code) else always
    known, found = set(re.findall(r"\bset_(?:enable_)?(\w+)\(", header)), dict[str, set[str]]()
    for option, argument in re.findall(_SETTER, code):
        if option in known or not known:
            found.setdefault(option, set() if option in always else {DEFAULT}).add("".join(argument.split()))
    return tuple((option, tuple(sorted(found[option]))) for option in sorted(found))


def backends_of(
    file: str, source: str, header: str, read: Callable[[list[str]], Mapping[str, str]]
) -> Backends:
    """`read` gives the texts of those paths that exist. A pass that no back end names may run in any."""
    paths = compiler_paths(file)
    texts = read([path for each in paths.values() for path in each])
    codes = {name: "\n".join(_code(texts[x]) for x in each if x in texts) for name, each in paths.items()}
    own = _code(header) + _code(source)
    classes = "|".join({*_PASS.findall(own), *_METHOD.findall(own)})
    # A derived class is mostly named for its base, as `GpuAlgebraicSimplifier` is.
    naming = [name for name, code in codes.items() if classes and re.search(rf"(?:{classes})\b", code)]
    options = re.search(r"\b(\w+Options)\s*&?\s*options_?\b", own)
    has_accessors = options and not re.search(rf"\bstruct\s+{options[1]}\b", own)
    return tuple(
        replace(each, arguments=_arguments(code, options[1], header)) if options and has_accessors else each
        for each in ANY_BACKEND
        if not (code := codes[each.name]) or each.name in naming or not naming
    )
