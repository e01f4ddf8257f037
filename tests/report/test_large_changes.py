"""A report hides no large change: not in its headline, and not behind the short spelling of a float."""

import pytest
from support import check

from hlocheck.report import html, text

EVERY_DIGIT, MORE, OPEN = "differ in every digit", "more than their last bits", "not ruled out"


@pytest.mark.parametrize(
    ("rule", "type_", "words"),
    [
        ("A + 1e8 - 1e8 => A", "f32", EVERY_DIGIT),
        ("A + 1 - 1 => A", "f64", EVERY_DIGIT),
        ("log(sqrt(A)) => log(A) * 0.5", "f16", EVERY_DIGIT),
        ("when: 1000 < A < 2000 and 1e9 < B < 1e11\nA + B - B => A", "f32", EVERY_DIGIT),
        ("vars: X: T[N]\nreverse(X + 1 - 1, [0]) => reverse(X, [0])", "f32", EVERY_DIGIT),
        ("vars: X: T[N]\nreduce(X, 0, [0]) => reduce(reverse(X, [0]), 0, [0])", "f32", EVERY_DIGIT),
        ("allow: nonfinite\nA - A => 0", "f32", EVERY_DIGIT),
        ("when: 1000 < A < 2000\nA + 1e6 - 1e6 => A", "f32", MORE),
        ("vars: X: T[3]\nwhen: X > 0\nreduce(X, 0, [0]) => reduce(reverse(X, [0]), 0, [0])", "f32", OPEN),
        ("A / 10 => A * 0.1", "f64", OPEN),
        ("A / 10 => A * 0.1", "f16", None),
        ("A + 0 => A", "f32", None),
    ],
)
def test_the_headline_of_a_pass_says_how_large_the_change_can_be(rule, type_, words):
    result = check(rule, type_)
    assert result.verdict == "sound"
    assert [each for each in (EVERY_DIGIT, MORE, OPEN) if each in text.sentence(result)] == [words] * bool(
        words
    )


def test_the_page_and_the_line_of_a_long_run_say_it_too():
    result = check("A + 1e8 - 1e8 => A", "f32")
    assert EVERY_DIGIT in html.fragment(result) and EVERY_DIGIT in next(text.brief_lines(result)).plain


@pytest.mark.parametrize(
    ("rule", "type_", "step", "shown"),
    [
        ("when: A == 1933000000\nconvert(convert(A, f32), s32) => A", "s32", "convert(A, f32)", "1932999936.0 (rounds; ideally 1933000000.0)"),
        ("convert(convert(1933000000, f32), s32) + A => A", "s32", "convert(1933000000, f32)", "1932999936.0 (rounds)"),
        ("when: A == 1933000000\nconvert(A, s32) => 0", "f32", "A", "1932999936.0"),
        ("A * 0.1 => A", "f32", "0.1", "0.100000001 (rounds; ideally 0.1)"),
        ("A * 0.1 => A", "f64", "0.1", "0.10000000000000001 (rounds; ideally 0.1)"),
        ("A * 1e30 => A", "bf16", "1e30", "1.0003e+30 (rounds; ideally 1e+30)"),
        ("when: A == 1e-20\nA + 1 - 1 => A", "f32", "A + 1", "1.0 (rounds)"),
        ("A + 1 - 1 => A", "f32", "A + 1", "1.0 (rounds; ideally 1.00000001)"),
        ("A * 0.5 => A", "f32", "A * 0.5", "1.0"),
    ],
)  # fmt: skip
def test_a_trace_shows_the_step_that_rounds(rule, type_, step, shown):
    lines = [" ".join(each.plain.split()) for each in text.rule_lines(check(rule, type_), verbose=True)]
    assert any(each.removeprefix("left ") == f"{step} = {shown}" for each in lines), "\n".join(lines)
