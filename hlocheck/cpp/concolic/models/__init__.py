"""Models of the functions that passes call. Importing this package registers them all."""

from hlocheck.cpp.concolic.models import (  # noqa: F401
    algorithms,
    builders,
    containers,
    element_types,
    indexing,
    inference,
    layouts,
    literals,
    modules,
    options,
    patterns,
    replacing,
    reshapes,
    settings,
    shape_functions,
    shapeless,
)
