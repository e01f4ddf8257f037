"""What a hunt has learnt so far. The caller's process keeps it, and hands it to each round."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from hlocheck.results.hunt import HuntedCrash, HuntedRule


@dataclass(frozen=True)
class Cause:
    """`failure` is empty for a wrong result, and `features` has the ops of the reduced program."""

    compiler_pass: str | None
    failure: str
    features: frozenset[str]
    entry: HuntedRule | HuntedCrash = field(compare=False)

    def covers(self, other: "Cause") -> bool:
        """A failure is known by its message. A wrong result is known by its pass and its fewest ops."""
        is_alike = (self.compiler_pass, self.failure) == (other.compiler_pass, other.failure)
        has_words = "." in self.failure or "Check" in self.failure
        return is_alike and (has_words or self.features == other.features)


@dataclass
class Search:
    """`rewrites` has each way in which the simplifier changed ops, with a recipe that leads to it."""

    rewrites: dict[str, Any] = field(default_factory=dict)
    causes: list[Cause] = field(default_factory=list)
    sightings: Counter[Cause] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, news: "Search") -> None:
        self.rewrites |= news.rewrites
        self.sightings += news.sightings
        self.counts += news.counts
        self.causes += (x for x in news.causes if x not in self.causes)

    def entries(self) -> list[HuntedRule | HuntedCrash]:
        """One for each cause, from its smallest program."""
        kept = Counter[Cause]()
        for cause in sorted(self.causes, key=lambda each: (len(each.features), len(each.entry.script))):
            kept[next((each for each in kept if each.covers(cause)), cause)] += self.sightings[cause]
        return [replace(cause.entry, programs=count) for cause, count in kept.items()]
