"""The C++ that `guard` gives for XLA's simplifier is pasted into it, and its tests are compiled and run."""

import subprocess

import pytest
from xla_support import SIMPLIFIER, needs_xla, xla_file

import hlocheck
from hlocheck.commands.building.builds import build_of_file
from hlocheck.cpp.parsing.unit import Unit
from hlocheck.options import Options
from hlocheck.runtime.session import Session
from hlocheck.xla.built.builder import Builder
from hlocheck.xla.built.toolchain import FLAGS, LIBRARIES
from hlocheck.xla.corpus import shipped_rules

# The wheel has no GoogleTest. Each test prints its name and whether its assertion holds.
FIXTURE = r"""
#include <iostream>
#include "xla/hlo/parser/hlo_parser.h"
#include "xla/hlo/transforms/simplifiers/algebraic_simplifier.h"
#include "xla/service/pattern_matcher.h"
using namespace xla;
namespace m = match;
std::vector<void (*)()> tests;
struct AlgebraicSimplifierTest {
  AlgebraicSimplifierTest() { default_options_.set_run_to_fixed_point(false); }
  auto ParseAndReturnVerifiedModule(absl::string_view text) { return ParseAndReturnUnverifiedModule(text); }
  AlgebraicSimplifierOptions default_options_;
};
#define TEST_F(Base, Name) struct Name : Base { const char* name = #Name; void Body(); }; \
  int added##Name = (tests.push_back([] { Name().Body(); }), 0); void Name::Body()
#define ASSERT_OK_AND_ASSIGN(target, status) target = (status).value()
#define ASSERT_OK(status) (status).value()
#define GmockMatch(...) (__VA_ARGS__)
#define EXPECT_THAT(root, pattern) std::cout << name << (Match(root, pattern) ? " passes\n" : " fails\n")
int main() { for (auto test : tests) test(); }
"""


def pasted(source, guards):
    """Puts each guard before the statement of its site."""
    unit, code = Unit(source), source.encode()
    for line, snippet in sorted(guards, reverse=True):
        offset, site = next(each for each in unit.sites.items() if each[1].line == line)
        node = site.function.node.descendant_for_byte_range(offset, offset)
        while node.parent.type != "compound_statement":
            node = node.parent
        is_status = b"StatusOr" not in site.function.node.child_by_field_name("type").text
        block = f"{{\n{snippet}\nif (!is_safe) return {'absl::OkStatus()' if is_status else 'false'};\n}}\n"
        code = code[: node.start_byte] + block.encode() + code[node.start_byte :]
    return code.decode()


@needs_xla
@pytest.mark.long
@pytest.mark.usefixtures("shared_builds")
def test_each_test_fails_without_its_guard_and_passes_with_it(tmp_path):
    (path := tmp_path / "algebraic_simplifier.cc").write_text(source := xla_file(SIMPLIFIER), "utf-8")
    path.with_suffix(".h").write_text(xla_file(SIMPLIFIER.replace(".cc", ".h")), "utf-8")
    names = [each.name for each in shipped_rules() if str(each.expect[0]) == "unsound"]
    guards = hlocheck.guard(path, names=names, timeout=15)
    rules = [x for x in guards.rules if x.test_f and any(each.cpp for each in x.proposals)]
    print(len(guards.rules), "rules,", len(rules), "with C++")
    assert len(rules) >= 8
    (mended := tmp_path / "mended.cc").write_text(
        pasted(source, [(x.source.line, y.cpp) for x in rules for y in x.proposals if y.cpp])
    )
    (tmp_path / "tests.cc").write_text(FIXTURE + "".join(each.test_f for each in rules))
    with Session(Options()) as session:
        builder = Builder(session)
        builds = [build_of_file(builder, each, path.with_suffix(".h").read_text()) for each in (path, mended)]
        tools, program = builder.toolchain, tmp_path / "tests"
        flags = *FLAGS, "-w", *(f"-I{each}" for each in tools.include_folders), f"-L{tools.wheel}"
        libraries = *(f"-l:{each}" for each in LIBRARIES), "-Wl,--allow-shlib-undefined"
        subprocess.run(
            [*tools.compiler, *flags, tmp_path / "tests.cc", *libraries, "-o", program], check=True
        )
        for expected, build in zip(("fails", "passes"), builds, strict=True):
            driver = build.required()
            lines = subprocess.check_output(
                program, env=driver._environment, cwd=driver._program.parent, text=True
            )
            outcomes = dict(map(str.split, lines.splitlines()))
            assert len(outcomes) == len(rules)
            assert {name for name, each in outcomes.items() if each != expected} == set()
