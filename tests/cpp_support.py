"""C++ in XLA's idiom, written for these tests."""

from support import ROOT

from hlocheck.dsl.printer import print_expression, print_rewrite
from hlocheck.extraction import extract_text
from hlocheck.ir.types import GROUPS


def handler(op, body, helpers=""):
    """`hlo` is the instruction, and `lhs` and `rhs` are its first two operands. The body starts at line 5."""
    return f"""namespace xla {{ namespace m = match; {" ".join(helpers.split())}
absl::Status Visitor::Handle{op}(HloInstruction* hlo) {{
  HloInstruction *a, *b, *c, *lhs = hlo->mutable_operand(0);
  HloInstruction* rhs = hlo->mutable_operand(1);
  {body}
  return absl::OkStatus();
}}
}}
"""


def summary(rule):
    types = " ".join(type_.name for type_ in rule.types)
    for group in ("int", "signed", "unsigned", "float"):
        types = types.replace(" ".join(type_.name for type_ in GROUPS[group]), group)
    fields = {
        "when": rule.when and print_expression(rule.when),
        "broadcast": ", ".join(rule.broadcast),
        "requires": ", ".join(rule.requires),
        "unread": rule.unread,
    }
    return "; ".join(
        [print_rewrite(rule), types, *(f"{key} {value}" for key, value in fields.items() if value)]
    )


def extracted(source):
    return extract_text(source, "simplifier.cc")


def summaries(source):
    return sorted(map(summary, extracted(source).rules))


SIMPLIFIER_FILE = ROOT / "tests/cpp/simplifier.cc"
SIMPLIFIER = SIMPLIFIER_FILE.read_text()


def edited(source, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def line_of(text, source=SIMPLIFIER):
    return source[: source.index(text)].count("\n") + 1
