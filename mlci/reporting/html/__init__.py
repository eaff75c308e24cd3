"""The report: one HTML file, with no script, that asks nothing of the network."""
