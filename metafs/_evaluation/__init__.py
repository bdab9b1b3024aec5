"""Held-out evaluation: of one estimator by `evaluate`, and of many by `compare`."""
