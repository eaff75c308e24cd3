"""Measures, assertions and checks, with one module for each family."""
