import os
import sys
import uuid

import numpy as np
import pytest

# Tests run the verifier in their own process, so they set it up as a worker does.
sys.set_int_max_str_digits(0)
# For fixtures that serve several tests. No folder can be made there, so they have no cache.
os.environ["HLOCHECK_CACHE"] = os.devnull


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HLOCHECK_CACHE", str(tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex))


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield
