import sys

import numpy as np
import pytest

# Tests run the verifier in their own process, so they set it up as a worker does.
sys.set_int_max_str_digits(0)


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield
