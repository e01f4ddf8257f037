"""Models of the functions that the simplifier calls. Importing this package registers them all."""

from hlocheck.cpp.concolic.models import (  # noqa: F401
    algorithms,
    builders,
    containers,
    element_types,
    indexing,
    inference,
    layouts,
    literals,
    options,
    patterns,
    replacing,
    reshapes,
    shape_functions,
)
