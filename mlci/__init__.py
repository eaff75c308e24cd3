"""Continuous integration for machine-learning models."""
