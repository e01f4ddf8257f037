"""The result of `hunt`. These classes are its JSON report."""

from dataclasses import dataclass

from hlocheck.results.records import CorpusEntry, Crash, Firing, Report, RuleResult


@dataclass(frozen=True, kw_only=True)
class HuntedRule(RuleResult):
    """All but `corpus` are of `--tensors`. `programs` counts those that showed this cause."""

    corpus: CorpusEntry | None = None
    compiler_pass: str | None = None
    wrong_without_jit: bool = False
    script: str = ""
    report: str = ""  # in Markdown, for XLA's tracker
    programs: int = 0


@dataclass(frozen=True)
class HuntedCrash(Crash):
    compiler_pass: str | None = None
    script: str = ""
    report: str = ""
    programs: int = 0


@dataclass(frozen=True, kw_only=True)
class Hunt(Report):
    """`rewritten` counts the compiled `expressions` that changed, and `unverified` the rules left over."""

    rules: tuple[HuntedRule, ...]
    crashes: tuple[Crash, ...] = ()
    corpus: tuple[Firing, ...] = ()
    expressions: int = 0
    rewritten: int = 0
    unverified: int = 0
    seed: int = 0
    version: str = ""  # of jaxlib
    tensors: bool = False  # whether the expressions were tensor programs, which the next three count too
    kinds_of_rewrite: int = 0
    sent_to_the_prover: int = 0
    refused: int = 0  # by JAX or XLA

    @property
    def exit_code(self) -> int:
        if super().exit_code not in (0, 3):
            return super().exit_code
        return 1 if self.crashes else 0 if self.tensors else super().exit_code
