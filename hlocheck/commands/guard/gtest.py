"""Writes a test for XLA's `algebraic_simplifier_test.cc`."""

import re
import textwrap
from collections.abc import Sequence

from hlocheck.ir.node import Node
from hlocheck.results.records import Finding
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.table import OPS, has_opcodes
from hlocheck.xla.hlo.writer import RuleModules, regression_test

_TEMPLATE = """\
TEST_F(AlgebraicSimplifierTest, Keeps{name}) {{
  {comment}
  constexpr absl::string_view kModuleStr = R"(
{module}  )";
  ASSERT_OK_AND_ASSIGN(auto m, ParseAndReturnVerifiedModule(kModuleStr));
{settings}  ASSERT_OK(AlgebraicSimplifier(default_options_).Run(m.get()));
  EXPECT_THAT(m->entry_computation()->root_instruction(),
              GmockMatch({pattern}));
}}
"""


def _setting(requirement: str, header: str) -> str:
    """A rule leaves out the `enable_` of an option's name."""
    name = requirement.removeprefix("not ")
    is_plain = re.search(rf"\bset_{re.escape(name)}\(", header) or (not header and name != "fast_math")
    value = str(name == requirement).lower()
    return f"  default_options_.set_{'enable_' * (not is_plain)}{name}({value});\n"


def _pattern(node: Node, parameters: Sequence[Node]) -> str:
    if not node.operands:
        return f"m::Parameter({parameters.index(node)})" if node in parameters else "m::Constant()"
    name = "Broadcast" if node.op == "broadcast" else OPS[node.op].cpp_name
    return f"m::{name}({', '.join(_pattern(each, parameters) for each in node.operands)})"


def gtest_of(instance: Instance, finding: Finding, header: str) -> str | None:
    """The test passes if the pass leaves the rule's left side as it is."""
    rule, text = instance.rule, regression_test(instance, finding)
    if not text or not has_opcodes(instance.written_lhs):
        return None
    (comment, _, module), modules = text.partition("\n"), RuleModules(instance, finding.inputs)
    return _TEMPLATE.format(
        name="".join(each.capitalize() for each in re.findall(r"[A-Za-z0-9]+", rule.name)),
        comment=comment,
        pattern=_pattern(modules.placed(instance.written_lhs), modules.parameters),
        module=textwrap.indent(module, "    "),
        settings="".join(_setting(each, header) for each in rule.requires),
    )
