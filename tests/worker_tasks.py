"""Tasks that misbehave, for the tests of the workers."""

import os
import time

from hlocheck.verifier.verify import verify_at_type


def echo(value):
    print("noise on standard output")
    yield value


def abort():
    yield "before"
    os.abort()


def hang_after_the_sweep(*arguments):
    yield next(verify_at_type(*arguments))
    time.sleep(3600)


def fail_at_the_end(*arguments):
    yield from verify_at_type(*arguments)
    raise AssertionError("a proof and a counterexample disagree")
