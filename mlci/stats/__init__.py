"""Intervals and tests, in NumPy and SciPy alone."""
