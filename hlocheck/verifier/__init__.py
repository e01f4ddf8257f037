"""The verifier: for one rule at one type, find each kind of counterexample or prove it absent."""
