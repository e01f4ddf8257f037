"""Findings that are confirmed together get the runs that each gets alone."""

import pytest

import hlocheck
from hlocheck.xla.confirmation import confirmer

RULES = """
rule log_pow
  types: f32 bf16
  log(pow(A, B)) => B * log(abs(A))

rule over_a_constant
  types: f32 f16
  const: C
  A / C => A * (1 / C)

rule over_a_broadcast
  types: f32 f64
  broadcast: B
  A / B => A * (1 / B)

rule times_one
  types: c64
  A * 1 => A

rule complex_quotient
  types: c64 c128
  const: C
  A / C => A * (1 / C)

rule converted_constant
  types: f32
  const: C
  when: is_nan(C) or C > 1e10
  convert(C, s32) + convert(A, s32) => convert(A, s32) + 1

rule halved
  types: s8 u32
  (A * 2) / 2 => A
"""


def runs_of(report):
    return [finding.runs for rule in report.rules for finding in rule.findings]


@pytest.fixture(scope="module")
def alone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(confirmer, "_FEWEST_IN_A_BATCH", 10**6)
        return runs_of(hlocheck.verify(RULES, cache=False))


def test_a_batch_gives_the_same_runs_in_far_fewer_jobs(alone, monkeypatch):
    jobs, ask = [], confirmer.Confirmer._ask
    monkeypatch.setattr(confirmer, "_FEWEST_IN_A_BATCH", 1)
    monkeypatch.setattr(confirmer.Confirmer, "_ask", lambda x, y, job: jobs.append(job) or ask(x, y, job))
    assert runs_of(hlocheck.verify(RULES, cache=False)) == alone
    assert {"live", "reproduced"} <= {run.status for runs in alone for run in runs}
    assert len(jobs) < 2 * len(alone)


def test_the_findings_of_a_batch_that_fails_are_run_alone(alone, monkeypatch):
    ask = confirmer.Confirmer._ask

    def failing(self, worker, job):
        if "batch" in job.name:
            failures.append(job)
            raise confirmer.WorkerFailed("the process died")
        return ask(self, worker, job)

    failures = []
    monkeypatch.setattr(confirmer, "_FEWEST_IN_A_BATCH", 1)
    monkeypatch.setattr(confirmer.Confirmer, "_ask", failing)
    assert runs_of(hlocheck.verify(RULES, cache=False)) == alone and failures
