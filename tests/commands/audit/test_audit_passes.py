"""A change to a pass that cannot be run is not read, unless it is harmless. Other files are only listed."""

import json

import pytest
from cpp_support import edited, line_of
from git_support import commit, git
from support import run_cli

import hlocheck
from hlocheck.commands.audit import sources

EXPANDER = """#include "xla/square_expander.h"
#include "xla/numbers.h"
namespace xla {
absl::StatusOr<HloInstruction*> SquareExpander::ExpandInstruction(HloInstruction* square) {
  HloInstruction* side = square->mutable_operand(0);  // the only one
  TF_ASSIGN_OR_RETURN(auto* area, MakeBinaryHlo(HloOpcode::kMultiply, side, side));
  return area;
}
}
"""
FILES = {
    "xla/square_expander.cc": EXPANDER,
    "xla/square_expander.h": "class SquareExpander : public OpExpanderPass {\n  int limit_ = 2;\n};\n",
    "xla/base.h": "template <class T>\nclass Base : public xla::HloModulePass {};\n",
    "xla/gpu/derived.h": '#include "xla/base.h"\nclass Derived final\n    : public Base<int> {};\n',
    "xla/gpu/derived.cc": '#include "xla/gpu/derived.h"\nbool Derived::Fits(int n) { return n < 2; }\n',
    "xla/local.cc": "namespace {\nstruct Local : HloModulePass {\n  int Limit() { return 2; }\n};\n}\n",
    "xla/gpu/indented.cc": '#include "xla/gpu/derived.h"\n/*static*/ int Derived::Limit() { return 2; }\n',
    "xla/generic.cxx": '#include "xla/base.h"\ntemplate <class T> int Base<T>::Limit() { return 2; }\n',
    "xla/aliased.cc": "typedef HloModulePass Old;\nclass Aliased : public Old { int limit_ = 2; };\n",
    "xla/mixed.cc": "class Mixed : std::tuple<int>, HloModulePass, Counted<int> { int limit_ = 2; };\n",
    "xla/numbers.h": "// Not a class Numbers : public HloModulePass {\nconstexpr int kLimit = 2;\n",
    "xla/pipeline.cc": '#include "xla/square_expander.h"\nvoid Add(Pipeline& p) { p.Add<SquareExpander>(2); }\n',
    "xla/square_expander_test.cc": "class Fake : public HloModulePass { int limit_ = 2; };\n",
    "BUILD": "size = 2\n",
}
WRONG = edited(EXPANDER, "kMultiply", "kAdd")


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q")
    commit(tmp_path, "start", FILES)
    return tmp_path


def audit(repo, files):
    commit(repo, "change", files)
    return hlocheck.audit("change", repo=repo, confirm=False, jobs=1)


def test_an_expander_that_does_not_say_what_it_matches_is_not_read(repo):
    result = audit(repo, {"xla/square_expander.cc": WRONG})
    assert result.exit_code == 3 and line_of("kAdd", WRONG) in {each.line for each in result.unread}
    assert any("InstructionMatchesPattern" in each.reason for each in result.unread)
    assert {*result.passes} == {each.file for each in result.unread} == {"xla/square_expander.cc"}


def test_its_harmless_twin_passes(repo):
    twin = edited(EXPANDER, "TF_ASSIGN", "ABSL_ASSIGN", "side", "edge", "only one", "operand")
    twin = edited(twin, "  return", "  VLOG(2) << area->ToString();\n  return")
    moved = {
        "xla/moved/square_expander.cc": twin,
        "xla/moved/square_expander.h": FILES["xla/square_expander.h"],
    }
    result = audit(repo, moved | {path.replace("moved/", ""): None for path in moved})
    assert (result.exit_code, result.passes) == (0, ("xla/moved/square_expander.cc",))


@pytest.mark.parametrize(
    "path",
    [
        "xla/square_expander.h",
        "xla/gpu/derived.cc",
        "xla/local.cc",
        "xla/gpu/indented.cc",
        "xla/generic.cxx",
        "xla/aliased.cc",
        "xla/mixed.cc",
    ],
)
def test_a_pass_is_found_by_its_ancestors(repo, path):
    result = audit(repo, {path: edited(FILES[path], "2", "3")})
    assert (result.exit_code, [each.file for each in result.unread]) == (3, [path])


@pytest.mark.parametrize(
    "files",
    [
        {"xla/local.cc": None},
        {"xla/new.cc": FILES["xla/local.cc"]},
        {"xla/local.cc": edited(FILES["xla/local.cc"], " : HloModulePass", "")},
        {"xla/square_expander.cc": EXPANDER.removesuffix("}\n")},
    ],
    ids=["deleted", "added", "no longer a pass", "cut short"],
)
def test_a_pass_that_comes_or_goes_is_not_read(repo, files):
    assert audit(repo, files).exit_code == 3


def test_other_files_are_listed_and_do_not_set_the_exit_code(repo):
    paths = ["BUILD", "xla/numbers.h", "xla/pipeline.cc", "xla/square_expander_test.cc"]
    commit(repo, "change", {path: edited(FILES[path], "2", "3") for path in paths})
    run = run_cli("audit", "change", "--repo", repo, "--no-confirm")
    assert run.returncode == 0 and f"not looked at  {', '.join(paths)}" in run.stdout
    assert "4 other files" in run.stdout.splitlines()[-1]


def test_two_files_of_a_pass(tmp_path):
    for name, text in {"old": EXPANDER, "new": WRONG}.items():
        (tmp_path / f"{name}.cc").write_text(text)
        (tmp_path / f"{name}.h").write_text(FILES["xla/square_expander.h"])
    run = run_cli("audit", "--old", "old.cc", "--new", "new.cc", "--format", "json", cwd=tmp_path)
    assert (run.returncode, json.loads(run.stdout)["passes"]) == (3, ["new.cc"])


def test_a_history_has_its_other_passes_or_says_that_it_left_them_out(repo, monkeypatch):
    commit(repo, "other", {"xla/pipeline.cc": ""})
    commit(repo, "wrong", {"xla/square_expander.cc": WRONG})
    result = hlocheck.audit("start..wrong", repo=repo, each=True, confirm=False, jobs=1)
    assert [(each.subject, each.exit_code) for each in result.commits] == [("wrong", 3)]
    monkeypatch.setattr(sources, "_MOST_OTHER_COMMITS", 1)
    result = hlocheck.audit("start..wrong", repo=repo, each=True, confirm=False, jobs=1)
    assert (result.exit_code, result.commits, result.skipped_commits) == (3, (), 2)


def guarded(name, code):
    return f"#ifndef {name}_H_\n#define {name}_H_\n{code}#endif\n"


def including(header):
    return {"xla/square_expander.cc": edited(EXPANDER, "xla/numbers.h", header)}


NUMBERS, MACRO = FILES["xla/numbers.h"], "#define kMultiply kAdd\n"
MOVED = including("xla/util/limits.h") | {"xla/numbers.h": None}
HEADERS = {
    "moved": (0, MOVED | {"xla/util/limits.h": guarded("LIMITS", f"#include <map>\n{NUMBERS}")}),
    "moved and edited": (3, MOVED | {"xla/util/limits.h": edited(NUMBERS, "2", "3")}),
    "moved into a namespace": (3, MOVED | {"xla/util/limits.h": f"namespace xla {{\n{NUMBERS}}}\n"}),
    "moved, and includes a new one": (
        3, MOVED | {"xla/util/limits.h": f'#include "xla/m.h"\n{NUMBERS}', "xla/m.h": MACRO},
    ),
    "moved, and includes a new one through another": (
        3,
        MOVED | {
            "xla/util/limits.h": f'#include "xla/other.h"\n{NUMBERS}',
            "xla/other.h": '#include "xla/m.h"\nconstexpr int kLimit = 3;\n',
            "xla/m.h": MACRO,
        },
    ),
    "exchanged for another that moved": (
        3, MOVED | {"xla/other.h": None, "xla/util/limits.h": "constexpr int kLimit = 3;\n", "xla/n.h": NUMBERS},
    ),
    "deleted for another": (3, including("xla/other.h") | {"xla/numbers.h": None}),
    "edited and no longer included": (0, including("cmath.h") | {"xla/numbers.h": MACRO}),
    "edited and now included": (3, including("xla/other.h") | {"xla/other.h": MACRO}),
    "new, with the name of the pass's own": (3, including("b/square_expander.h") | {"b/square_expander.h": MACRO}),
}  # fmt: skip


@pytest.mark.parametrize(("exit_code", "files"), HEADERS.values(), ids=HEADERS)
def test_an_include_may_follow_a_header_that_only_moved(repo, exit_code, files):
    commit(repo, "more", {"xla/other.h": "constexpr int kLimit = 3;\n"})
    assert audit(repo, files).exit_code == exit_code


@pytest.mark.parametrize(
    ("old", "new", "exit_code"),
    [
        ("OLD_H_", "NEW_H_", 0),
        ("#ifndef OLD_H_", "#ifndef NEW_H_", 3),
        ("OLD_H_", "NDEBUG", 3),
        ("m = match", "m = mine", 3),
        ("tensorflow::errors", "tsl::errors", 0),
        ("tensorflow::errors::Internal", "tsl::errors::Aborted", 3),
        ("tensorflow::errors", "mine::errors", 3),
    ],
)
def test_a_guard_after_the_includes_and_a_namespace_may_be_renamed(repo, old, new, exit_code):
    code = (
        'class Late : HloModulePass {\n  Status Fail() { return tensorflow::errors::Internal("no"); }\n};\n'
    )
    header = "#include <map>\n" + guarded("OLD", f"namespace m = match;\n{code}")
    commit(repo, "more", {"xla/late.h": header})
    assert audit(repo, {"xla/late.h": header.replace(old, new)}).exit_code == exit_code


SETTER = "void set_test(Test test) { test_ = std::move(test); }"


@pytest.mark.parametrize(
    ("base", "old", "new", "exit_code"),
    [
        ("", "", SETTER, 0),
        ("", SETTER, "", 0),
        ("", "", SETTER.replace("test_", "other_"), 3),
        ("", SETTER, SETTER.replace("(Test", "(Narrow"), 3),
        (": public Base", "", SETTER, 3),
        ("", "Options() { set_test(1); }", f"Options() {{ set_test(1); }} {SETTER}", 3),
    ],
)
def test_a_setter_that_the_simplifier_never_names_may_come_or_go(repo, base, old, new, exit_code):
    before, after = (f"class Options {base} {{\n  {each}\n  Test test_;\n}};\n" for each in (old, new))
    source = "Status AlgebraicSimplifierVisitor::HandleAdd(HloInstruction* add) { return OkStatus(); }\n"
    commit(repo, "more", {"xla/algebraic_simplifier.h": before, "xla/algebraic_simplifier.cc": source})
    assert audit(repo, {"xla/algebraic_simplifier.h": after}).exit_code == exit_code


@pytest.mark.parametrize(
    ("source", "left_behind", "exit_code"),
    [
        (EXPANDER, '#include "xla/squarer.h"\n', 0),
        (WRONG, '#include "xla/squarer.h"\n', 3),
        (EXPANDER, edited(FILES["xla/square_expander.h"], "2", "3"), 3),
    ],
    ids=["forwarded", "wrong source", "wrong old header"],
)
def test_a_pass_may_take_a_new_name_and_leave_a_header_that_forwards(repo, source, left_behind, exit_code):
    files = {
        "xla/squarer.cc": edited(source, "square_expander.h", "squarer.h"),
        "xla/squarer.h": FILES["xla/square_expander.h"],
        "xla/square_expander.cc": None,
        "xla/square_expander.h": left_behind,
    }
    assert audit(repo, files).exit_code == exit_code
