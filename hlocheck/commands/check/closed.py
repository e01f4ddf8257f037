"""Proves a rewrite of tensors that has no variables, by computing both sides."""

import math
import time

import numpy as np

from hlocheck.commands.check.long_sums import proved_up_to_rounding
from hlocheck.ir.rule import Rule
from hlocheck.prover.tensor.evaluating import NoValue, element_of
from hlocheck.results.policy import Policy, TypeResult

METHOD = "computing every element of both sides"
_MOST_ELEMENTS = 4096


def compare_values(rule: Rule, policy: Policy, seconds: float) -> TypeResult | None:
    """Returns None unless the sides are found to have the same bits."""
    lhs, rhs, deadline = rule.lhs, rule.rhs, time.monotonic() + seconds
    is_comparable = (lhs.type, lhs.shape) == (rhs.type, rhs.shape) and not rule.variables
    if not is_comparable or not 1 < math.prod(lhs.shape) <= _MOST_ELEMENTS:
        return None
    for index in np.ndindex(*lhs.shape):
        try:
            left, right = (element_of(each, {}, index)[0].tobytes() for each in (lhs, rhs))
        except NoValue:
            return None
        if left != right or time.monotonic() > deadline:
            return None
    # XLA may add in another order than this evaluation did.
    return proved_up_to_rounding(rule, policy, METHOD, may_round=lhs.type.part.is_float)
