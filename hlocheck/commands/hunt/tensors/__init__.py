"""`hunt --tensors`: searches small tensor programs for results that the installed compiler gets wrong."""
