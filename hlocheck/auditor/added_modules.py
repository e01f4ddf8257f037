"""The HLO modules that a patch adds to tests, or changes there."""

import re
from collections.abc import Iterator

from unidiff.patch import PatchedFile

from hlocheck.checking.sources import ModuleText

_RAW_STRING = re.compile(r'R"(\w*)\((.*?)\)\1"', re.DOTALL)
# Where a test fills in a type or a number.
_TYPE_PLACEHOLDER = re.compile(r"(?:%s|\$\d|\$\{?\w+\}?)(?=\[)")


def is_test(path: str) -> bool:
    return "simplifier" in path and path.endswith(("test.cc", ".hlo"))


def added_modules(part: PatchedFile) -> Iterator[ModuleText]:
    """Those that stand whole in a hunk."""
    for hunk in part:
        lines = list(hunk.target_lines())
        text = "".join(line.value for line in lines)
        spans = (
            [(0, len(text))]
            if part.path.endswith(".hlo")
            else [each.span(2) for each in _RAW_STRING.finditer(text)]
        )
        for start, end in spans:
            first, last = text.count("\n", 0, start), text.count("\n", 0, end)
            if re.search(r"\bHloModule\b|\bENTRY\b", text[start:end]) and any(
                each.is_added for each in lines[first : last + 1]
            ):
                for module in text[start:end].split("// -----"):
                    yield ModuleText(
                        _TYPE_PLACEHOLDER.sub("f32", module), f"{part.path}:{lines[first].target_line_no}"
                    )
