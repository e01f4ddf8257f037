"""Finds the line of Python that an instruction comes from, in its metadata and the module's debug tables."""

import re
from collections.abc import Iterator

from hlocheck.results.explain import PythonLine
from hlocheck.xla.hlo.parser import STRING
from hlocheck.xla.hlo.syntax import Instruction, Module

_OF_A_LIBRARY = re.compile(r"[\\/](site|dist)-packages[\\/]|^<frozen")


def _fields(text: str) -> dict[str, str]:
    return {key: value.strip('"') for key, value in re.findall(rf"(\w+)=(\d+|{STRING})", text)}


def _stack(module: Module, metadata: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yields the file and the line of each frame, from the innermost outwards."""
    yield metadata.get("source_file", ""), metadata.get("source_line", "")
    frames, places, files = (module.tables.get(x, {}) for x in ("StackFrames", "FileLocations", "FileNames"))
    # Some versions of XLA print a parent's number plus one. The first frame has no parent, so it tells.
    shift = _fields(frames.get("1", "")).get("parent_frame_id") == "1"
    number = metadata.get("stack_frame_id", "")
    for _ in frames:
        frame = _fields(frames.get(number, ""))
        place = _fields(places.get(frame.get("file_location_id", ""), ""))
        yield files.get(place.get("file_name_id", ""), "").strip('"'), place.get("line", "")
        if not re.fullmatch(r"\d{1,9}", parent := frame.get("parent_frame_id", "")):
            return
        number = str(int(parent) - shift)


def python_line(module: Module, instruction: Instruction) -> PythonLine | None:
    """The innermost line outside installed packages. It has no text, since the file may have changed."""
    metadata = _fields(instruction.attributes.get("metadata", ""))
    stack = [
        (file, line) for file, line in _stack(module, metadata) if file and re.fullmatch(r"\d{1,9}", line)
    ]
    own = [each for each in stack if not _OF_A_LIBRARY.search(each[0])]
    op = metadata.get("op_name", instruction.opcode).rpartition("/")[2]
    return next((PythonLine(file, int(line), "", op) for file, line in own or stack), None)
