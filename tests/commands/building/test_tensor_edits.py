"""No random edit of a tensor site passes an audit if a build shows it to be wrong."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from edit_judge import SWITCH, choose, is_wrong_on, random_edits, with_every_edit
from path_judge import Sampling
from support import run_cli
from xla_support import SIMPLIFIER, needs_xla, xla_file

from hlocheck.commands.building.builds import build_of_file
from hlocheck.cpp.concolic.source import Source
from hlocheck.options import Options
from hlocheck.runtime.session import Session
from hlocheck.xla.built.builder import Builder

FLAGS = "--new-only --no-confirm --jobs 1 --timeout 2.7"
EDITS, CONTROLS = 300, 30  # the controls fail their audits, and show that the build can tell


def examples_of(source, name):
    sampling = Sampling(source, name, most=8)
    for rank in (1, 2, 3):
        sampling.run(rank, 3 * rank)
    return [each for _, each in sampling.examples.values() if "results = " not in each.module]


@needs_xla
@pytest.mark.long
@pytest.mark.usefixtures("shared_builds")
def test_no_edit_passes_that_the_build_shows_to_be_wrong(tmp_path, monkeypatch):
    text, header = xla_file(SIMPLIFIER), xla_file(SIMPLIFIER.replace(".cc", ".h"))
    source, code = Source(text, header, ()), text.encode()
    (old := tmp_path / "old.cc").write_bytes(code)
    old.with_suffix(".h").write_text(header)
    edits = random_edits(source.program.written, EDITS, seed=0)

    def exit_code(number):
        (new := tmp_path / f"{number}.cc").write_bytes(edits[number].applied(code))
        found = run_cli("audit", "--old", str(old), "--new", str(new), *FLAGS.split()).returncode
        print(
            number, source.program.written.line_at(edits[number].start), edits[number].word, found, flush=True
        )
        return found

    with ThreadPoolExecutor(2) as threads:
        codes = dict(zip(edits, threads.map(exit_code, range(EDITS)), strict=True))
    built = [x for x in edits if codes[x] == 0] + [x for x in edits if codes[x] == 1][:CONTROLS]
    (path := tmp_path / "algebraic_simplifier.cc").write_bytes(with_every_edit(code, built))
    monkeypatch.setenv(SWITCH, "0")
    with Session(Options()) as session:
        build = build_of_file(Builder(session), path, header)
        examples = {name: examples_of(source, name) for name in {x for each in built for x in each.handlers}}
        driver, wrong = build.required(), []
        right = {name: [x for x in some if not is_wrong_on(driver, x)] for name, some in examples.items()}
        for number, edit in enumerate(built, 1):
            choose(driver, number)
            wrong += [edit] * any(is_wrong_on(driver, x) for name in edit.handlers for x in right[name])
    print(
        Counter(codes.values()),
        "shown wrong:",
        Counter(map(codes.get, wrong)),
        sum(map(len, right.values())),
        "modules",
    )
    assert [(source.program.written.line_at(x.start), x.word) for x in wrong if codes[x] == 0] == []
    assert set(codes.values()) <= {0, 1, 3} and len(wrong) >= CONTROLS // 3
