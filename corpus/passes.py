"""Makes corpus/passes from a checkout of XLA's reference commit: `python corpus/passes.py CHECKOUT`."""

import csv
import os
import sys
from dataclasses import replace
from pathlib import Path

from regenerate import HEADING, expecting

import hlocheck
from hlocheck.commands.extract import write_rules

FOLDER = Path(__file__).absolute().parent / "passes"
PASSES = {
    "xla/hlo/transforms/expanders": """comparison_expander dot_decomposer dynamic_index_splitter
        logistic_expander optimization_barrier_expander reduce_decomposer reshape_decomposer
        stochastic_convert_decomposer""",
    "xla/hlo/transforms/simplifiers": """batch_dot_simplification broadcast_canonicalizer conv_operand_swapper
        convert_mover convert_operand_folder dead_dynamic_update_slice_elimination dot_dimension_merger
        dynamic_dimension_simplifier gather_simplifier reshape_mover simplify_fp_conversions slice_hoister
        tree_reduction_rewriter tuple_simplifier zero_sized_hlo_elimination""",
    "xla/backends/gpu/transforms": """dot_dimension_sorter dot_normalizer move_copy_to_users
        reduction_dimension_grouper""",
    "xla/service": "scatter_simplifier",
}


def write_errors(path: Path, report: hlocheck.Report) -> None:
    """Writes the module of each error, under what a build of the pass does with it."""
    for rule in (each for each in report.rules if each.verdict == "unsound"):
        finding, (build,) = rule.findings[0], report.builds
        runs = [f"{each.framework} {each.version}: {each.status}: {each.reason}" for each in finding.runs]
        remarks = [
            f"{path}:{rule.source.line}",
            rule.rule,
            f"{finding.kind}: {finding.remark or finding.inputs}",
        ]
        remarks += [*runs, *rule.assumptions, *[f"not built: {build.reason}"] * bool(build.reason)]
        text = "".join(f"// {' '.join(each.split())}\n" for each in remarks) + (finding.module or "")
        (FOLDER / f"{path.stem}_{rule.source.line}.hlo").write_text(text)


def write_its_rules(path: Path) -> None:
    if (extraction := hlocheck.extract(path)).rules:
        results = hlocheck.verify(extraction.rules, confirm=False).rules
        write_rules(
            replace(extraction, rules=tuple(map(expecting, extraction.rules, results))), FOLDER, HEADING
        )


def main(checkout: str) -> None:
    FOLDER.mkdir(exist_ok=True)
    for stale in (*FOLDER.glob("*.rule"), *FOLDER.glob("*.hlo")):
        stale.unlink()
    os.chdir(checkout)
    paths = [Path(folder, f"{name}.cc") for folder, names in PASSES.items() for name in names.split()]
    report = hlocheck.verify(paths, confirm=False)
    with (FOLDER / "sites.tsv").open("w", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["file", "line", "verdict", "max_rank", "paths", "what is left"])
        for site in report.sites:
            left = site.reason or "; ".join(site.gaps)
            table.writerow([site.file, site.line, site.verdict or "skipped", site.max_rank, site.paths, left])
    for path in paths:
        write_its_rules(path)
        if any(x.verdict == "unsound" and x.source.file == str(path) for x in report.rules):
            write_errors(path, hlocheck.verify(path, build=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
