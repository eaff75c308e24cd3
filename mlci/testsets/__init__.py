"""Test sets: how one is recognised, what it has spent, and what may not read it."""
