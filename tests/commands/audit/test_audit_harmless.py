"""An edit that only looks like one of the harmless kinds is not read, and the real thing still passes."""

import pytest
from cpp_support import edited

from hlocheck.commands.audit.difference import compare_passes
from hlocheck.commands.audit.versions import Version

TWICE = "#define TWICE(a) a++; a++\n"
OVERLOADS = "int G(int& a) { return 1; } int G(const int& a) { return 2; }"
HELPER = "bool IsA(H h) { return h.a; }"

# The source, an edit of it that can change what it does, and one that cannot.
CASES = {
    "braces around a macro": (
        TWICE + "int F(int a) { if (a) { TWICE(a); } if (a) { G(); } return a; }",
        ("{ TWICE(a); }", "TWICE(a);"), ("{ G(); }", "G();"),
    ),
    "an else that ends a variable's life": (
        "int F(int a) { if (a) return 1; else { Lock l(&a); } if (G()) return 2; else { int b = G(); return b; } }",
        ("else { Lock l(&a); }", "Lock l(&a);"), ("else { int b = G(); return b; }", "int b = G(); return b;"),
    ),
    "a lambda in a log": (
        "int F(int a) { auto name = [&] { return ++a; }; return a; }",
        ("return a;", "VLOG(1) << name(); return a;"), ("return a;", "VLOG(1) << b->name(); return a;"),
    ),
    "a helper in a log": (
        "int ToString() { return ++count; } int F() { return 1; }",
        ("return 1;", "VLOG(1) << ToString(); return 1;"), ("return 1;", "VLOG(1) << b.ToString(); return 1;"),
    ),
    "a log that may abort": (
        "int F(H* h) { return 1; }",
        ("return", "LOG(INFO) << h->operand(2); return"), ("return", "VLOG(3) << h->operand(2); return"),
    ),
    "a stream in a log": (
        "int F(S& s) { return 1; }", ("return", "VLOG(1) << (s << 3); return"), ("return", "VLOG(1) << s << 3; return"),
    ),
    "a rank beside a negative number": (
        "bool F(int d) { for (int i = 0; i < a.rank(); ++i) G(); return d < b.rank(); }",
        ("b.rank()", "b.dimensions().size()"), ("a.rank()", "a.dimensions().size()"),
    ),
    "a rank in a double": (
        "double F() { double d = b.rank() - 3; return a.rank() > 1 ? d : 0; }",
        ("b.rank()", "b.dimensions().size()"), ("a.rank()", "a.dimensions().size()"),
    ),
    "const that picks an overload": (
        OVERLOADS + " int F() { int a = 0; return G(a); } int H() { int b = 0; return b; }",
        ("int a =", "const int a ="), ("int b", "const int b"),
    ),
    "const that stops a move": (
        "int F() { V a = G(); V b = std::move(a); return a.size(); }", ("V a", "const V a"), ("V b", "const V b"),
    ),
    "const that ends an override": (
        "class A : B { bool Fits(H* h) { int n = 1; return n; } };", ("h) {", "h) const {"), ("int n", "const int n"),
    ),
    "const in a test of types": (
        "bool F() { return std::is_same_v<T, int>; } int G(int a) { return a; }",
        ("T, int", "T, const int"), ("int a", "const int a"),
    ),
    "a macro before an include": (
        '#include "a.h"\n#define NDEBUG\n#include "b.h"\n',
        ('#define NDEBUG\n#include "b.h"', '#include "b.h"\n#define NDEBUG'), ('#include "a.h"\n', ""),
    ),
    "a helper's name on a method": (
        HELPER + " bool IsB(H h) { return h.b; } bool F(H h) { return IsA(h) && IsB(h) && h.IsA(); }",
        ("IsA", "IsC"), ("IsB", "IsC"),
    ),
    "a helper's name in another scope": (
        HELPER + " bool A::IsB(H h) { return h.b; } bool A::F(H h) { return IsB(h) && util::IsA(h); }",
        ("IsA", "IsC"), ("IsB", "IsC"),
    ),
    "the name of an override": (
        "class A : B { bool IsA() override { return a; } bool IsB() { return b; } bool F() { return IsA() && IsB(); } };",
        ("IsA", "IsC"), ("IsB", "IsC"),
    ),
    "a function before a using": (
        "using a::G; int F() { return G(); } int H() { return 1; }",
        ("using a::G; int F() { return G(); }", "int F() { return G(); } using a::G;"),
        ("using a::G;", "int H() { return 1; } using a::G;", "} int H() { return 1; }", "}"),
    ),
    "a function before a constant": (
        "constexpr int k = 1; int F() { return k; } int H() { return 1; }",
        ("constexpr int k = 1; int F() { return k; }", "int F() { return k; } constexpr int k = 1;"),
        ("constexpr", "int H() { return 1; } constexpr", "} int H() { return 1; }", "}"),
    ),
    "a product that looks like a parameter": (
        "int F(int rows, int columns) { std::vector<int> v(rows * columns); return v.size(); }",
        ("* columns", "* rows"), ("columns", "width"),
    ),
    "a product in a member's type": (
        "class A { std::array<int, Max(kA * kB)> a_; int Fits(H* h) const; };", ("kB", "kC"), ("H* h", "H* hlo"),
    ),
    "an extern in a function": ("int F() { extern int left; int n = left; return n; }", ("left", "right"), ("n = left; return n", "m = left; return m")),
}  # fmt: skip


@pytest.mark.parametrize(("source", "wrong", "right"), CASES.values(), ids=CASES)
def test_only_the_harmless_twin_passes(source, wrong, right):
    def unread(edit):
        return compare_passes(Version("a.cc", source), Version("a.cc", edited(source, *edit))).unread

    assert unread(wrong) and not unread(right)
