"""Comparing rows with a reference: drift, concept shift and performance."""
