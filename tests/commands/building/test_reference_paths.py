"""What each path of XLA's handlers was read to make, against what the compiled handler makes."""

from collections import Counter

import pytest
from path_judge import Sampling, declined, opinion, opinion_of_a_declined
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


@needs_xla
@pytest.mark.long
@pytest.mark.usefixtures("shared_builds")
def test_a_module_that_was_read_to_be_left_alone_is_left_alone(tmp_path):
    """A model that declines too often would hide the inputs for which a rewrite is wrong."""
    (path := tmp_path / "algebraic_simplifier.cc").write_text(text := xla_file(SIMPLIFIER), "utf-8")
    source = Source(text, xla_file(SIMPLIFIER.replace(".cc", ".h")), ())
    with Session(Options()) as session:
        driver = build_of_file(Builder(session), path).driver
        examples = [each for name in source.handlers for each in declined(source, name, 4)]
        opinions = [(opinion_of_a_declined(driver, each), each) for each in examples]
    faults = [(text, each.module, each.result.requires) for text, each in opinions if "MISMATCH" in text]
    print(Counter(text[:30] for text, _ in opinions), *(f"\nFAULT {x} {y} {z}" for x, y, z in faults))
    assert not faults and sum(text == "left alone" for text, _ in opinions) >= 100
