"""What each path of XLA's handlers was read to make, against what the compiled handler makes."""

from collections import Counter

import pytest
from path_judge import Sampling, opinion
from xla_support import SIMPLIFIER, needs_xla, xla_file

from hlocheck.commands.building.builds import build_of_file
from hlocheck.cpp.concolic.source import Source
from hlocheck.options import Options
from hlocheck.runtime.session import Session
from hlocheck.xla.built.builder import Builder


@needs_xla
@pytest.mark.usefixtures("shared_builds")
@pytest.mark.parametrize(
    "handlers",
    [["HandleReverse", "HandlePad"], pytest.param(None, marks=pytest.mark.long)],
    ids=["two handlers", "all"],
)
def test_a_module_of_each_path_is_rewritten_as_was_read(handlers, tmp_path):
    (path := tmp_path / "algebraic_simplifier.cc").write_text(text := xla_file(SIMPLIFIER), "utf-8")
    source, opinions = Source(text, xla_file(SIMPLIFIER.replace(".cc", ".h")), ()), []
    with Session(Options()) as session:
        driver = build_of_file(Builder(session), path).driver
        for name in handlers or source.handlers:
            sampling = Sampling(source, name, most=10)
            for rank in (1, 2) if handlers else (1, 2, 3):
                sampling.run(rank, 4 * rank)
            opinions += ((opinion(driver, each), line, each) for line, each in sampling.examples.values())
    print(Counter(each[0] for each in opinions), len({each[1] for each in opinions}), "sites")
    faults = [(text, line, each.module, each.after) for text, line, each in opinions if "MISMATCH" in text]
    assert not faults and sum(each[0] == "the same ops and values" for each in opinions) >= 20
