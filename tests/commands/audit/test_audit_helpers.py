"""A patch to the helpers that a simplifier calls in other files is audited, in any folder with XLA's layout."""

from difflib import unified_diff

import pytest
from cpp_support import edited
from tensor_cpp import tensor_handler

import hlocheck

SIMPLIFIER, HEADER, SOURCE = "xla/service/algebraic_simplifier.cc", "xla/axes.h", "xla/axes.cc"
FILES = {
    SIMPLIFIER: '#include "xla/axes.h"\n'
    + tensor_handler("Reverse", "if (Axes::AreShort(hlo)) return ReplaceInstruction(hlo, x);"),
    HEADER: """namespace xla {
class Axes {
 public:
  static bool AreShort(const HloInstruction* hlo, int64_t most = 1);
  static int64_t Count(const HloInstruction* hlo);
};
}
""",
    SOURCE: """namespace xla {
namespace {
bool IsShort(const Shape& shape, int64_t axis, int64_t most) {
  return shape.dimensions(axis) <= most;
}
}
bool Axes::AreShort(const HloInstruction* hlo, int64_t most) {
  for (int64_t axis : hlo->dimensions()) {
    if (!IsShort(hlo->shape(), axis, most)) return false;
  }
  return true;
}
int64_t Axes::Count(const HloInstruction* hlo) { return 1; }
}
""",
}
WRONG = SOURCE, "<= most", "<= most + 1"


def checkout(folder, path=None, old=None, new=None):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(edited(text, old, new) if name == path else text)
    return folder


def patched(folder, path, old, new):
    sides = (each.splitlines(True) for each in (FILES[path], edited(FILES[path], old, new)))
    (patch := folder / "change.diff").write_text("".join(unified_diff(*sides, f"a/{path}", f"b/{path}")))
    return hlocheck.audit(repo=checkout(folder / "old"), patch=patch, confirm=False, jobs=1)


def test_a_mistake_in_a_helper_is_an_error_at_the_site_that_it_breaks(tmp_path):
    result = patched(tmp_path, *WRONG)
    (rule,) = result.rules
    assert (result.exit_code, rule.source.file, rule.source.line) == (1, SIMPLIFIER, 5)
    assert result.helpers == result.not_looked_at == (SOURCE,)


@pytest.mark.parametrize(
    ("path", "old", "new", "code"),
    [
        (SOURCE, "<= most", "< most + 1", 0),
        (SOURCE, "{ return 1; }", "{ return 2; }", 0),
        (HEADER, "most = 1", "most = 2", 3),
    ],
    ids=["a refactor", "a function that no simplifier calls", "a default argument"],
)
def test_other_changes_to_the_file(tmp_path, path, old, new, code):
    assert patched(tmp_path, path, old, new).exit_code == code


def test_a_helper_that_cannot_be_run_is_not_read_at_its_own_line(tmp_path):
    result = patched(tmp_path, SOURCE, "<= most", "<= Lucky(most)")
    assert result.exit_code == 3 and (SOURCE, 4) in {(each.file, each.line) for each in result.unread}


@pytest.mark.parametrize("file", ["", SIMPLIFIER], ids=["two folders", "two files in them"])
def test_two_checkouts(tmp_path, file):
    old, new = checkout(tmp_path / "old"), checkout(tmp_path / "new", *WRONG)
    assert hlocheck.audit(old=old / file, new=new / file, confirm=False, jobs=1).exit_code == 1
