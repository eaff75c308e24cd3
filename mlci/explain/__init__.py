"""Where a model fails and what it relies on: slices, explanation tables and attributions."""
