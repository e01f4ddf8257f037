from contextlib import closing

import pytest

import hlocheck
from hlocheck.workers import Worker, WorkerFailed


def test_a_worker_that_aborts_is_reported_and_replaced():
    received = []
    with closing(Worker()) as worker:
        with pytest.raises(WorkerFailed, match="Aborted"):
            received.extend(worker.stream("worker_tasks:abort", seconds=60))
        received.extend(worker.stream("worker_tasks:echo", "after", seconds=60))
    assert received == ["before", "after"]


def test_a_solver_that_hangs_is_killed_and_what_was_found_is_kept(monkeypatch):
    monkeypatch.setattr("hlocheck.runner._VERIFIER", "worker_tasks:hang_after_the_sweep")
    hung, found = hlocheck.verify(
        ["A * 1 => A", "A * 0 => 0"], types="f32", timeout=1, confirm=False, jobs=2
    ).rules
    assert hung.verdict == "unknown" and "time limit" in hung.undecided[0].reason
    assert found.verdict == "unsound"


def test_a_verifier_that_fails_vouches_for_no_proof(monkeypatch):
    monkeypatch.setattr("hlocheck.runner._VERIFIER", "worker_tasks:fail_at_the_end")
    (result,) = hlocheck.verify("A * 1 => A", types="f32", confirm=False).rules
    assert result.verdict == "unknown" and not result.proofs and "disagree" in result.undecided[0].reason
