"""Shares the budget of `hunt --tensors` among short rounds, so that an interrupted hunt loses little."""

import copy
import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from importlib import metadata
from typing import Any

from hlocheck.commands.hunt.tensors.search import Search
from hlocheck.errors import InputError
from hlocheck.ir.types import ElementType
from hlocheck.options import Framework
from hlocheck.results.hunt import Hunt, HuntedRule
from hlocheck.results.records import counted
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session
from hlocheck.xla.installed.forking import Failure

_SECONDS_A_ROUND, _SECONDS_TO_OVERRUN = 10, 90


def _search_for(*arguments: Any) -> Iterator[Search | Failure]:
    from hlocheck.commands.hunt.tensors.rounds import search_for  # only a worker loads JAX

    return search_for(*arguments)


def _require_usable(session: Session, types: Sequence[ElementType]) -> None:
    if session.options.framework is not Framework.JAX:
        raise InputError("tensor programs are run through JAX only", "leave out --framework")
    if narrow := [each for each in types if each.bits < (32 if each.is_float else 8)]:
        raise InputError(
            f"cannot hunt tensors at the type {narrow[0]}", "name f32, f64 or an integer of 8 bits or more"
        )


def hunt_tensors(session: Session, budget: float, seed: int, types: Sequence[ElementType]) -> Hunt:
    _require_usable(session, types)
    search, end, numbers = Search(), time.monotonic() + budget, itertools.count()
    jobs = set[Future[Ending[Search | Failure]]]()
    with session.interruptible():
        while True:
            while len(jobs) < session.options.worker_count and (
                (left := end - time.monotonic()) > 1 or not (jobs or search.counts)
            ):
                seconds, own_seed = min(left, _SECONDS_A_ROUND), f"{seed} {next(numbers)}"
                job = Job(_search_for, seconds, own_seed, types, copy.deepcopy(search), session.options)
                jobs.add(session.submit(job, _SECONDS_A_ROUND + _SECONDS_TO_OVERRUN))
            if not jobs:
                break
            done, jobs = wait(jobs, return_when=FIRST_COMPLETED)
            for news in (ending_of(each).last for each in done):
                if isinstance(news, Failure):
                    raise InputError(
                        f"the device cannot be used: {news.message}", "choose another with --device"
                    )
                search.add(news or Search(counts=Counter(["rounds that were stopped"])))
            causes = counted(len(search.entries()), "cause")
            session.observer.status(f"ran {search.counts['programs']:,} programs, and found {causes}")
    entries, names = search.entries(), Counter[str]()
    rules = []
    for each in (x for x in entries if isinstance(x, HuntedRule)):
        names[each.name] += 1
        rules.append(replace(each, name=each.name + f"_{names[each.name]}" * (names[each.name] > 1)))
    return Hunt(
        rules=tuple(rules),
        crashes=tuple(each for each in entries if not isinstance(each, HuntedRule)),
        expressions=search.counts["programs"],
        rewritten=search.counts["rewritten"],
        tensors=True,
        kinds_of_rewrite=len(search.rewrites),
        sent_to_the_prover=search.counts["sent to the prover"],
        refused=search.counts["refused"],
        seed=seed,
        version=metadata.version("jaxlib"),
        ulps=session.options.ulps,
    )
