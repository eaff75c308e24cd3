"""Tallies: the one computation that every measure is made of."""
