"""Stand-alone scripts for a report's counterexamples."""

import re
from pathlib import Path

from hlocheck.confirmation.confirmer import situate
from hlocheck.confirmation.script import reproducer
from hlocheck.confirmation.stored import rule_of
from hlocheck.errors import InputError, Place
from hlocheck.results import Report


def write_reproducers(report: Report, folder: Path) -> list[Path]:
    scripts: dict[str, str] = {}
    for result in report.rules:
        if not result.findings:
            continue
        rule = rule_of(result)
        for finding in result.findings:
            remarks = [f"{result.name}: {result.rule}", *([f"when: {result.when}"] if result.when else [])]
            remarks.append(
                f"{finding.kind}: the left side is {finding.lhs}, and the right side {finding.rhs}"
            )
            stem = name = re.sub(
                r"[^a-z0-9]", "_", f"{result.name[:80]}_{finding.kind}_{finding.type}".lower()
            )
            copies = 1
            while name in scripts:
                copies += 1
                name = f"{stem}_{copies}"
            scripts[name] = reproducer(*situate(rule, finding), remarks)
    paths = [folder / f"{name}.py" for name in scripts]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in zip(paths, scripts.values(), strict=True):
            path.write_text(text, encoding="ascii")
    except OSError as error:
        message = f"cannot write the scripts: {error.strerror}"
        raise InputError(message, "give --repro a folder that you can write to", Place(str(folder))) from None
    return paths
