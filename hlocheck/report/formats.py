"""The formats other than text in which a result can be written."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hlocheck.report.markdown import markdown
from hlocheck.report.sarif import sarif


@dataclass(frozen=True)
class Format:
    """`render` takes a command's result, and whether that is an audit of each commit of a range."""

    render: Callable[[Any, bool], str]
    commands: str = ""  # those that offer it, if not all do

    def is_for(self, command: str) -> bool:
        return not self.commands or command in self.commands.split()


def _html(result: Any, _: bool) -> str:
    from hlocheck.report.html import page  # slow to import

    return page(result).encode("ascii", "xmlcharrefreplace").decode()


FORMATS = {
    "json": Format(lambda result, _: json.dumps(result.to_dict(), indent=1)),
    "markdown": Format(markdown, "audit"),
    "sarif": Format(lambda audit, _: json.dumps(sarif(audit), indent=1), "audit"),
    "html": Format(_html, "verify confirm guard hunt audit"),
}
